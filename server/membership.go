package server

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/shoal/shoal/cluster"
)

// join takes the node into its cluster, once its data is loaded.
func (s *Server) join() error {
	s.configuring.Lock()
	defer s.configuring.Unlock()
	cfg := s.config.Load()
	secret, err := s.busSecret(cfg)
	if err != nil {
		return fmt.Errorf("cluster-secret-file: %w", err)
	}
	options := cluster.Options{
		Dir: cfg.Dir, Bind: cfg.Bind, Port: cfg.Port, BusPort: cfg.BusPort(),
		AnnounceHost: cfg.ClusterAnnounceIP, AnnouncePort: cfg.ClusterAnnouncePort, AnnounceBusPort: cfg.ClusterAnnounceBusPort,
		TLSPort:      cmp.Or(cfg.ClusterAnnounceTLSPort, cfg.TLS.Port),
		ExternalHost: cfg.ExternalAnnounceHost, ExternalPort: cmp.Or(cfg.ExternalAnnouncePort, cfg.ExternalPort),
		Replicas: cfg.ClusterReplicas, Zone: cfg.ClusterZone, Secret: secret,
		Settings: clusterSettings(cfg), Logger: s.log, Replication: s.replication, Keyspace: s.keyspace,
		Relay: s.relay, Subscribers: slotUsers{s.registry, s}, EndImports: s.endImports, OpenTap: s.replication.OpenTap, AnswerQuery: s.answerQuery,
		Catalog: s.catalog, Brought: s.brought(), Guarded: s.needsPassword, Fail: s.fail, ServeStatus: s.serveStatus,
	}
	if cfg.SecretIsPassword() {
		options.Password = s.joiningPassword
	}
	for _, seed := range cfg.ClusterSeeds {
		options.Seeds = append(options.Seeds, fmt.Sprintf("%s@%d", seed.Addr(), seed.BusPort))
	}
	node, err := cluster.Start(options)
	if err == nil {
		s.cluster.Store(node)
	}
	return err
}

// resetCluster implements CLUSTER RESET.
func (s *Server) resetCluster(hard bool) error {
	s.configuring.Lock()
	defer s.configuring.Unlock()
	if s.ctx.Err() != nil {
		return errors.New("ERR The node is shutting down")
	}
	next, err := s.cluster.Load().Reset(hard)
	if next != nil {
		s.cluster.Store(next)
		return err
	}
	s.fail(fmt.Errorf("after CLUSTER RESET: %w", err))
	return err
}

// joined returns the cluster, or the reply to give without it.
func (s *Server) joined() (*cluster.Cluster, error) {
	if node := s.cluster.Load(); node != nil {
		return node, nil
	}
	if s.config.Load().ClusterEnabled {
		return nil, errLoading
	}
	return nil, errNoCluster
}

func (s *Server) redirect(slot int, via cluster.Listener) error {
	node, err := s.joined()
	if err != nil {
		return err
	}
	return node.Redirect(slot, via)
}

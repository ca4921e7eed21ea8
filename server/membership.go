package server

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/config"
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

// fail stops a node that cannot go on.
func (s *Server) fail(cause error) {
	select {
	case s.failed <- cause:
	default:
	}
}

func (c *client) clusterRecover(node *cluster.Cluster, args []string) error {
	if len(args) > 1 {
		return engine.ErrSyntax
	}
	report, err := node.Recover(strings.Join(args, ""), c.via)
	c.reply.Verbatim(report)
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

func (s *Server) busSecret(cfg *config.Config) (string, error) {
	if cfg.ClusterSecret != "" || cfg.ClusterSecretFile == "" {
		return cmp.Or(cfg.ClusterSecret, cfg.RequirePass), nil
	}
	path := cfg.Path(cfg.ClusterSecretFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createSecret(path); err == nil {
			s.log.Info("made a new bus secret, which every node of the cluster must share", zap.String("file", path))
		}
		if err == nil || errors.Is(err, fs.ErrExist) {
			content, err = os.ReadFile(path)
		}
	}
	secret := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
	if err == nil && secret == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	return secret, err
}

// createSecret links a finished file into place, so that of several nodes
// starting on one volume, one wins and none reads half a secret.
func createSecret(path string) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".secret-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(rand.Text() + rand.Text() + "\n")
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Link(file.Name(), path)
}

package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/server/acl"
	"github.com/shoal/shoal/server/observe"
	"github.com/shoal/shoal/server/page"
	"github.com/shoal/shoal/server/web"
)

// site is the node as its HTTP port sees it.
type site struct {
	*Server
	links page.Links
}

// website is the node's part in its own page and in others'.
type website struct {
	web  *web.Server
	tell func(after time.Time) page.Sheet
}

func (s *Server) prepareWebsite() {
	s.website = website{web.New(s.ctx, &site{Server: s}, s.log), page.Promptly(s.sheet)}
}

func (s *site) TLS() *tls.Config            { return s.secured.Load().Server }
func (s *site) Users() *acl.Users           { return s.users }
func (s *site) CertificatesNameUsers() bool { return s.config.Load().TLS.UserField == "cn" }
func (s *site) Protected() bool             { return s.isProtected() }

func (s *site) Names() []string {
	cfg := s.config.Load()
	machine, _ := os.Hostname()
	names := append(cfg.HTTPNames(), machine, cfg.ClusterAnnounceIP, cfg.ExternalAnnounceHost)
	for _, seed := range cfg.ClusterSeeds {
		names = append(names, seed.Host)
	}
	return names
}

func (s *site) Forbids(user *acl.User) string {
	needed := []string{"info"}
	if s.config.Load().ClusterEnabled {
		needed = append(needed, "cluster|info", "cluster|nodes")
	}
	for _, name := range needed {
		if check(user, s.commands.Named(name), [][]byte{[]byte(name)}) != nil {
			return name
		}
	}
	return ""
}

func (s *site) Denied(reason acl.Reason, object, user, address string) {
	incident := acl.Incident{Reason: reason, Context: "toplevel", Object: object, Username: user[:min(len(user), maxLoggedBytes)]}
	s.denials.Add(incident, "addr="+address+" name=http", time.Now(), s.config.Load().ACLLogMaxLen)
}

func (s *site) Ready(wholeCluster bool) error {
	switch node := s.cluster.Load(); {
	case s.whileLoading() != nil || s.replication.Loading():
		return errors.New("loading the data")
	case node == nil:
		return nil
	case wholeCluster:
		return node.Ready()
	default:
		return node.NodeReady()
	}
}

func (s *site) Figures() web.Figures {
	if !s.enter() {
		return web.Figures{Calls: func(func(string, *observe.Counts) bool) {}}
	}
	defer s.running.Done()
	r := newReport(s.Server)
	for _, section := range s.infoSections() {
		section.write(r)
	}
	if node := s.cluster.Load(); node != nil {
		for name, value := range remote.ParseInfo(node.Info()) {
			kind := web.Plain
			if strings.HasPrefix(name, "cluster_stats_") || strings.HasPrefix(name, "total_") {
				kind = web.Total
			}
			r.put(kind, name, value)
		}
	}
	return web.Figures{Fields: r.fields, Calls: r.called()}
}

func (s *site) Members() []page.Member {
	cfg, node := s.config.Load(), s.cluster.Load()
	machine, _ := os.Hostname()
	members := []page.Member{{
		Addr: net.JoinHostPort(machine, strconv.Itoa(cmp.Or(cfg.Port, cfg.TLS.Port))),
		Ask:  func(_ context.Context, after time.Time) page.Sheet { return s.tell(after) },
	}}
	if node == nil {
		return members
	}
	members[0].ID, members[0].Addr = node.ID(), node.Name(topology.NodeID(node.ID()))
	for _, id := range node.Topology().NodeIDs() {
		if string(id) == node.ID() {
			continue
		}
		dial := func(ctx context.Context) (net.Conn, error) { return node.DialStatus(ctx, id) }
		members = append(members, page.Member{ID: string(id), Addr: node.Name(id),
			Ask: func(ctx context.Context, after time.Time) page.Sheet {
				return s.links.Ask(ctx, string(id), dial, after)
			}})
	}
	return members
}

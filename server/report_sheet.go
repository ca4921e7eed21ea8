package server

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shoal/shoal/cluster"
	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/internal/health"
	"github.com/shoal/shoal/server/observe"
	"github.com/shoal/shoal/server/page"
)

func (s *Server) serveStatus(conn net.Conn) { page.Serve(conn, s.tell) }

// sheet is the node's part of any node's page.
func (s *Server) sheet(after time.Time) page.Sheet {
	if !s.enter() {
		return page.Sheet{Report: health.Report{Failure: "shutting down"}}
	}
	defer s.running.Done()
	r := newReport(s)
	for _, section := range infoSections {
		if !section.isLong() && section.title != "Errorstats" {
			section.write(r)
		}
	}
	sheet := page.Sheet{Report: health.Report{Info: string(r.appendLines(nil)), Settings: map[string]string{}}, At: r.now}
	for pair := range slices.Chunk(r.cfg.Get(health.Settings), 2) {
		sheet.Settings[pair[0]] = pair[1]
	}
	var all observe.Counts
	for _, counts := range r.called() {
		all.Add(counts)
	}
	sheet.Times = all.Histogram
	if node := s.cluster.Load(); node != nil {
		s.addCluster(&sheet, node, after)
	}
	return sheet
}

func (s *Server) addCluster(sheet *page.Sheet, node *cluster.Cluster, after time.Time) {
	sheet.ID, sheet.ClusterInfo, sheet.ClusterNodes = node.ID(), node.Info(), node.Nodes(cluster.External)
	for _, event := range node.Events(after) {
		sheet.Events = append(sheet.Events, page.Event(event))
	}
	t := node.Topology()
	own := t.Nodes[topology.NodeID(node.ID())]
	for _, m := range t.MigrationsOf(own.Shard) {
		if m.State != topology.Running {
			continue
		}
		moving := health.Migration{From: string(m.Source), To: string(m.Target), LastError: m.LastError}
		for _, slots := range m.Slots {
			moving.Slots = append(moving.Slots, [2]int{slots.First, slots.Last})
		}
		sheet.Migrations = append(sheet.Migrations, moving)
	}
	if cfg := s.config.Load(); cfg.HTTPPort != 0 && own.Host != "" {
		scheme := []string{"http://", "https://"}[bit(cfg.TLS.Port != 0)]
		address := net.JoinHostPort(strings.ToLower(cmp.Or(own.ExternalHost, own.Host)), strconv.Itoa(cfg.HTTPPort))
		sheet.Door = page.Door{Origin: scheme + address, Key: s.web.Key()}
	}
}

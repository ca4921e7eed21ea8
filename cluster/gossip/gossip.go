// Package gossip says which nodes seem alive and where they are, through
// memberlist. It never decides who owns what, and failover does not wait for it.
package gossip

import (
	"context"
	"encoding/binary"
	"fmt"
	"log"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/topology"
)

// Options configure Start. The functions must not wait.
type Options struct {
	Self topology.NodeID
	// Boot tells this process from earlier ones with the same id.
	Boot    uint64
	Network Network
	// Address returns the node's bus address, and Offset the end of its log.
	Address func() string
	Offset  func() int64
	// Changed is called when a node comes or goes.
	Changed func()
	Logger  *zap.Logger
}

// Sighting is what is known of one node.
type Sighting struct {
	Alive bool
	// Since is when Alive last changed, or when gossip started.
	Since time.Time
	// Seen is when it last answered a probe, and Offset what it said then.
	Seen   time.Time
	Offset int64
}

type member struct {
	Sighting
	// boots holds the names that memberlist believes alive. A restarted node
	// has two for a while.
	boots map[string]struct{}
	// refused overrides memberlist, which takes seconds to notice a crash.
	refused bool
}

// Gossip is one node's membership list.
type Gossip struct {
	opts      Options
	list      *memberlist.Memberlist
	transport *transport
	stop      context.CancelFunc
	started   time.Time

	mu      sync.Mutex
	members map[topology.NodeID]*member
}

// Start begins with a list of one.
func Start(opts Options) (*Gossip, error) {
	ctx, stop := context.WithCancel(context.Background())
	g := &Gossip{opts: opts, stop: stop, started: time.Now(), members: map[topology.NodeID]*member{}}
	g.transport = &transport{ctx, opts.Network, make(chan *memberlist.Packet, 256), make(chan net.Conn)}

	config := memberlist.DefaultLANConfig()
	config.Name = fmt.Sprintf("%s.%x", opts.Self, opts.Boot)
	config.Transport, config.RequireNodeNames = g.transport, true
	config.Delegate, config.Events, config.Ping = delegate{g}, delegate{g}, delegate{g}
	config.Logger = log.New(logWriter{opts.Logger}, "", 0)
	config.TCPTimeout = 2 * time.Second
	// Packets already travel by TCP, and compressing one costs more than sending it.
	config.DisableTcpPings, config.EnableCompression = true, false
	config.SuspicionMaxTimeoutMult = 2
	// Nothing urgent rides on gossip, and an idle node should seldom wake.
	config.GossipInterval = 500 * time.Millisecond
	var err error
	if g.list, err = memberlist.Create(config); err != nil {
		stop()
		return nil, fmt.Errorf("starting gossip: %w", err)
	}
	return g, nil
}

// Close stops gossiping. The closing links tell the others.
func (g *Gossip) Close() {
	g.stop()
	_ = g.list.Shutdown()
}

// Packet takes a packet from the bus.
func (g *Gossip) Packet(packet []byte) {
	select {
	case g.transport.packets <- &memberlist.Packet{Buf: packet, From: placeholder, Timestamp: time.Now()}:
	default:
	}
}

// Stream takes a stream from the bus.
func (g *Gossip) Stream(conn net.Conn) {
	select {
	case g.transport.streams <- conn:
	case <-g.transport.ctx.Done():
		conn.Close()
	}
}

// Join trades lists with a node. memberlist gives up on a node that stays out
// of reach, so this must be repeated for those that seem dead.
func (g *Gossip) Join(id topology.NodeID) error {
	_, err := g.list.Join([]string{string(id) + "/" + placeholder.String()})
	return err
}

// Announce spreads the node's new address. It does not wait for that to end.
func (g *Gossip) Announce() { _ = g.list.UpdateNode(time.Nanosecond) }

// Reachable notes what the bus found when it dialled a node.
func (g *Gossip) Reachable(id topology.NodeID, reachable bool) {
	g.update(id, func(m *member) { m.refused = !reachable })
}

// Sighting returns what is known of a node.
func (g *Gossip) Sighting(id topology.NodeID) Sighting {
	g.mu.Lock()
	defer g.mu.Unlock()
	if m := g.members[id]; m != nil {
		return m.Sighting
	}
	return Sighting{Since: g.started}
}

func (g *Gossip) update(id topology.NodeID, change func(*member)) {
	g.mu.Lock()
	m := g.members[id]
	if m == nil {
		m = &member{Sighting: Sighting{Since: time.Now()}, boots: map[string]struct{}{}}
		g.members[id] = m
	}
	change(m)
	alive := len(m.boots) > 0 && !m.refused
	changed := alive != m.Alive
	if changed {
		m.Alive, m.Since = alive, time.Now()
	}
	g.mu.Unlock()
	if changed {
		g.opts.Changed()
	}
}

// delegate receives memberlist's callbacks. They hold its lock, so they copy
// what they need and never call it.
type delegate struct{ *Gossip }

func (d delegate) NotifyJoin(node *memberlist.Node) {
	d.NotifyUpdate(node)
	d.update(idOf(node.Name), func(m *member) { m.boots[node.Name], m.refused, m.Seen = struct{}{}, false, time.Now() })
}

func (d delegate) NotifyUpdate(node *memberlist.Node) {
	d.opts.Network.Suggest(idOf(node.Name), string(node.Meta))
}

func (d delegate) NotifyLeave(node *memberlist.Node) {
	d.update(idOf(node.Name), func(m *member) { delete(m.boots, node.Name) })
}

func (d delegate) NodeMeta(limit int) []byte {
	address := d.opts.Address()
	return []byte(address[:min(len(address), limit)])
}

func (d delegate) AckPayload() []byte {
	return binary.AppendVarint(nil, d.opts.Offset())
}

func (d delegate) NotifyPingComplete(node *memberlist.Node, _ time.Duration, payload []byte) {
	offset, _ := binary.Varint(payload)
	d.update(idOf(node.Name), func(m *member) { m.Seen, m.Offset = time.Now(), offset })
}

func (delegate) NotifyMsg([]byte)                {}
func (delegate) GetBroadcasts(int, int) [][]byte { return nil }
func (delegate) LocalState(bool) []byte          { return nil }
func (delegate) MergeRemoteState([]byte, bool)   {}

// logWriter passes memberlist's lines to zap. Its warnings and errors are about
// peers that come and go, which the cluster reports in its own words.
type logWriter struct{ logger *zap.Logger }

func (w logWriter) Write(line []byte) (int, error) {
	w.logger.Debug("Gossip", zap.String("line", strings.TrimSpace(string(line))))
	return len(line), nil
}

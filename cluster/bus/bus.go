// Package bus is the one port that a cluster's nodes talk through.
//
// A connection opens with a greeting that names its purpose, its cluster and
// both ends. It then carries one-way messages, a raw stream, or one call. Only
// calls may cross between clusters. With a secret everything runs inside TLS;
// without one, only loopback addresses are dialled or accepted.
//
// Nodes are addressed by id. The bus keeps the addresses that it has been told
// of, and checks at each greeting that the right node answered.
package bus

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/internal/admission"
)

// Channel says which layer a message is for.
type Channel byte

// The channels.
const (
	GossipPackets Channel = iota + 1
	RaftMessages
	FailoverMessages
	CatalogMessages
)

// Purpose says what a connection carries.
type Purpose string

// The purposes of raw streams.
const (
	GossipStream      Purpose = "gossip"
	ReplicationStream Purpose = "replication"
	RelayStream       Purpose = "relay"
	MigrationStream   Purpose = "migration"
	QueryStream       Purpose = "query"
	StatusStream      Purpose = "status"
)

const (
	forMessages Purpose = "messages"
	forCall     Purpose = "call"
)

// Handler receives what arrives. Its methods run concurrently.
type Handler interface {
	// Message owns payload. It holds up the sender's later messages.
	Message(from topology.NodeID, channel Channel, payload []byte)
	// Stream may use conn after it returns, and must close it.
	Stream(from topology.NodeID, purpose Purpose, conn net.Conn)
	// Call answers a node that may be in another cluster, or in none.
	Call(ctx context.Context, request []byte) []byte
	// Reachable reports that a link to a node opened, or that one closed and
	// the next was refused.
	Reachable(id topology.NodeID, reachable bool)
	// Moved reports that Host has changed.
	Moved()
}

// Options configure a Bus.
type Options struct {
	Self topology.NodeID
	// Bind follows the syntax of Redis's bind.
	Bind []string
	Port int
	// AnnounceHost, if empty, is learned from connections.
	AnnounceHost string
	AnnouncePort int
	Secret       string
	// Password is set if Secret is the password. It returns the one that lets a node join now, or "".
	Password func() string
	Logger   *zap.Logger
	// Superseded, if set, is told of a node whose cluster has taken the place of
	// this one. It must not wait.
	Superseded func(by topology.NodeID)
}

// Bus is one node's end of the bus.
type Bus struct {
	opts Options
	// keys is nil if the bus is in plain.
	keys      *keyring
	listeners []net.Listener
	// sources are the addresses bound, unless one of them is a wildcard.
	sources []net.IP
	handler Handler
	ctx     context.Context
	stop    context.CancelFunc
	wg      sync.WaitGroup

	sent, received, sentBytes atomic.Int64

	mu      sync.Mutex
	cluster topology.ClusterID
	formers []topology.ClusterID
	host    string
	peers   map[topology.NodeID]*peer
	// conns holds the open connections of the present cluster.
	conns                  map[*trackedConn]struct{}
	blockedFrom, blockedTo []topology.NodeID
	lastComplaint          time.Time
}

// Listen takes the port. Nothing is accepted before Serve.
func Listen(opts Options) (*Bus, error) {
	b := &Bus{opts: opts, host: opts.AnnounceHost, peers: map[topology.NodeID]*peer{}, conns: map[*trackedConn]struct{}{}}
	b.ctx, b.stop = context.WithCancel(context.Background())
	err := b.listen()
	if err == nil && opts.Secret != "" {
		b.keys, err = newKeyring(opts)
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Bus) listen() error {
	anywhere := false
	for _, bind := range b.opts.Bind {
		host, optional := strings.CutPrefix(bind, "-")
		network := "tcp4"
		if strings.Contains(host, ":") {
			network = "tcp6"
		}
		if host == "*" || host == "::*" {
			host = ""
		}
		config := net.ListenConfig{KeepAliveConfig: keepAlive}
		listener, err := config.Listen(b.ctx, network, net.JoinHostPort(host, strconv.Itoa(b.opts.Port)))
		if err != nil {
			if optional && !isAddressInUse(err) {
				continue
			}
			return fmt.Errorf("cannot listen on the cluster bus port %d: %w", b.opts.Port, err)
		}
		b.listeners = append(b.listeners, listener)
		if ip := listener.Addr().(*net.TCPAddr).IP; ip.IsUnspecified() {
			anywhere = true
		} else {
			b.sources = append(b.sources, ip)
		}
	}
	if len(b.listeners) == 0 {
		return errors.New("none of the bind addresses is available for the cluster bus")
	}
	if anywhere {
		b.sources = nil
	}
	if b.host == "" && len(b.sources) > 0 {
		b.host = b.sources[0].String()
		if i := slices.IndexFunc(b.sources, func(ip net.IP) bool { return !ip.IsLoopback() }); i >= 0 {
			b.host = b.sources[i].String()
		}
	}
	return nil
}

// Serve starts to accept. It must come before any method that dials.
func (b *Bus) Serve(handler Handler) {
	b.handler = handler
	greetings := new(admission.Lobby)
	for _, listener := range b.listeners {
		b.wg.Go(func() { b.accept(listener, greetings) })
	}
}

// Close ends every connection and waits for the handlers to return.
func (b *Bus) Close() {
	b.mu.Lock()
	b.stop()
	b.mu.Unlock()
	for _, listener := range b.listeners {
		listener.Close()
	}
	b.closeConns(func(*trackedConn) bool { return true })
	b.wg.Wait()
}

// SetCluster puts the node in a cluster, and cuts it off from any earlier one.
// formers are the ids that the cluster had before its recoveries.
func (b *Bus) SetCluster(cluster topology.ClusterID, formers ...topology.ClusterID) {
	b.mu.Lock()
	b.cluster, b.formers = cluster, formers
	b.mu.Unlock()
	b.closeConns(func(c *trackedConn) bool { return c.cluster != cluster })
}

// Host returns the host that peers can reach this node at, or "" if it is not
// known yet.
func (b *Bus) Host() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.host
}

// Counts returns how many messages have been sent and received.
func (b *Bus) Counts() (sent, received int64) { return b.sent.Load(), b.received.Load() }

// SentBytes counts what every kind of connection has carried, before encryption.
func (b *Bus) SentBytes() int64 { return b.sentBytes.Load() }

// Block stands in for a partition. Messages from the nodes in from and to those
// in to vanish. Streams and calls need both directions, so they fail if either
// is blocked.
func (b *Bus) Block(from, to []topology.NodeID) {
	b.mu.Lock()
	b.blockedFrom, b.blockedTo = from, to
	b.mu.Unlock()
	b.closeConns(func(c *trackedConn) bool { return c.purpose != forMessages && b.blockedLocked(c.peer) })
}

func (b *Bus) blockedLocked(id topology.NodeID) bool {
	return slices.Contains(b.blockedFrom, id) || slices.Contains(b.blockedTo, id)
}

// learnHost adopts the local end of an accepted connection as the node's host,
// if it has none, only a loopback one, or one that the machine has lost.
func (b *Bus) learnHost(local net.Addr) {
	ip := local.(*net.TCPAddr).IP
	if b.opts.AnnounceHost != "" || len(b.sources) > 0 {
		return
	}
	b.mu.Lock()
	old := net.ParseIP(b.host)
	moved := old == nil || !old.Equal(ip) && !ip.IsLoopback() && (old.IsLoopback() || !isLocal(old))
	if moved {
		b.host = ip.String()
	}
	b.mu.Unlock()
	if moved {
		b.handler.Moved()
	}
}

func isLocal(ip net.IP) bool {
	addresses, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(addresses, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}

// complain logs at most one refusal every few seconds.
func (b *Bus) complain(peer string, err error) {
	b.mu.Lock()
	due := time.Since(b.lastComplaint) > 5*time.Second
	if due {
		b.lastComplaint = time.Now()
	}
	b.mu.Unlock()
	if due {
		b.opts.Logger.Warn("Refused a cluster bus connection", zap.String("peer", peer), zap.Error(err))
	}
}

package bus

import (
	"cmp"
	"errors"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/shoal/shoal/cluster/topology"
)

// keepAlive notices within seconds that an idle peer's address is gone.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 2 * time.Second, Interval: time.Second, Count: 3}

// pace makes an idle connection's probes rarer in a large cluster, where a node
// has a few with each of the others. It needs mu.
func (b *Bus) pace(socket net.Conn) {
	const perPeer = 100 * time.Millisecond
	paced := keepAlive
	if paced.Idle = time.Duration(len(b.peers)) * perPeer; paced.Idle > keepAlive.Idle {
		_ = socket.(*net.TCPConn).SetKeepAliveConfig(paced)
	}
}

var errBlocked = errors.New("traffic with the node is blocked")

func isAddressInUse(err error) bool { return errors.Is(err, syscall.EADDRINUSE) }

// trackedConn is a greeted connection that the bus can close.
type trackedConn struct {
	net.Conn
	// socket is underneath Conn. Closing it never waits to say goodbye.
	socket  net.Conn
	bus     *Bus
	peer    topology.NodeID
	cluster topology.ClusterID
	purpose Purpose
	inbound bool
	opened  time.Time
}

func (c *trackedConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	c.bus.sentBytes.Add(int64(n))
	return n, err
}

func (c *trackedConn) Close() error {
	c.bus.mu.Lock()
	delete(c.bus.conns, c)
	c.bus.mu.Unlock()
	return c.socket.Close()
}

// track admits a connection, unless things have changed since its greeting.
func (b *Bus) track(c *trackedConn) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.ctx.Err() != nil:
		return net.ErrClosed
	case c.purpose != forMessages && b.blockedLocked(c.peer):
		return errBlocked
	case c.purpose == forCall:
	case c.cluster == "" || c.cluster != b.cluster:
		return errOtherCluster
	default:
		c.opened, b.conns[c] = time.Now(), struct{}{}
		b.pace(c.socket)
	}
	return nil
}

// closeConns calls match with the lock held.
func (b *Bus) closeConns(match func(*trackedConn) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for c := range b.conns {
		if match(c) {
			delete(b.conns, c)
			c.socket.Close()
		}
	}
}

// Link is a connection that carries messages one way.
type Link struct {
	Peer    topology.NodeID
	Inbound bool
	Opened  time.Time
	// QueuedBytes wait to be sent on it.
	QueuedBytes int64
}

// Links lists the open links in order of peer.
func (b *Bus) Links() (links []Link) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for c := range b.conns {
		if c.purpose != forMessages {
			continue
		}
		link := Link{Peer: c.peer, Inbound: c.inbound, Opened: c.opened}
		if p := b.peers[c.peer]; p != nil && !c.inbound {
			link.QueuedBytes = max(0, p.queuedBytes.Load())
		}
		links = append(links, link)
	}
	slices.SortFunc(links, func(x, y Link) int { return cmp.Or(cmp.Compare(x.Peer, y.Peer), x.Opened.Compare(y.Opened)) })
	return links
}

package bus

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/shoal/shoal/cluster/topology"
)

const (
	// queuedMessages is how many may wait for one peer. Later ones are dropped.
	queuedMessages = 256
	keptAddresses  = 3
	connectTimeout = time.Second
	writeTimeout   = 2 * time.Second
	minRedial      = 5 * time.Millisecond
	maxRedial      = 500 * time.Millisecond
)

var errNoAddress = errors.New("the node's address is not known")

// peer is the way to one node. Messages go out on a link that this node dials,
// and come in on one that the peer dials.
type peer struct {
	id topology.NodeID
	// addresses are tried in turn, from the front. The bus's lock guards them
	// and the two fields below.
	addresses []string
	queue     chan []byte
	stop      context.CancelFunc
	// retry cuts short the wait after a failed dial.
	retry chan struct{}
	// queuedBytes is the size of what is in queue.
	queuedBytes atomic.Int64
}

// taken notes that a frame has left the queue, and returns it.
func (p *peer) taken(frame []byte) []byte {
	p.queuedBytes.Add(-int64(len(frame)))
	return frame
}

func (p *peer) retryNow() {
	select {
	case p.retry <- struct{}{}:
	default:
	}
}

// Suggest adds an address at which a node may be found.
func (b *Bus) Suggest(id topology.NodeID, address string) {
	if id == b.opts.Self || address == "" {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.peers[id]
	if p == nil {
		p = &peer{id: id, retry: make(chan struct{}, 1)}
		b.peers[id] = p
	}
	if !slices.Contains(p.addresses, address) {
		p.addresses = slices.Insert(p.addresses[:min(len(p.addresses), keptAddresses-1)], 0, address)
		p.retryNow()
	}
}

// Drop forgets a node's addresses and closes the connections with it.
func (b *Bus) Drop(id topology.NodeID) {
	b.mu.Lock()
	if p := b.peers[id]; p != nil && p.stop != nil {
		p.stop()
	}
	delete(b.peers, id)
	b.mu.Unlock()
	b.closeConns(func(c *trackedConn) bool { return c.peer == id })
}

// Send queues a message and never waits. The message may be lost.
func (b *Bus) Send(to topology.NodeID, channel Channel, payload []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.peers[to]
	if p == nil || b.ctx.Err() != nil || slices.Contains(b.blockedTo, to) {
		return
	}
	if p.queue == nil {
		ctx, stop := context.WithCancel(b.ctx)
		p.queue, p.stop = make(chan []byte, queuedMessages), stop
		b.wg.Go(func() { b.runLink(ctx, p) })
	}
	frame := appendFrame(make([]byte, 0, 5+len(payload)), byte(channel), payload)
	select {
	case p.queue <- frame:
		p.queuedBytes.Add(int64(len(frame)))
		b.sent.Add(1)
	default:
	}
}

// Open returns a raw stream to a node of the same cluster.
func (b *Bus) Open(ctx context.Context, to topology.NodeID, purpose Purpose) (net.Conn, error) {
	conn, _, err := b.dialPeer(ctx, to, purpose)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// dialPeer tries the node's first address, and sends it to the back if it fails.
func (b *Bus) dialPeer(ctx context.Context, to topology.NodeID, purpose Purpose) (*trackedConn, string, error) {
	b.mu.Lock()
	p := b.peers[to]
	if p == nil {
		b.mu.Unlock()
		return nil, "", errNoAddress
	}
	address, blocked := p.addresses[0], purpose != forMessages && b.blockedLocked(to)
	b.mu.Unlock()
	if blocked {
		return nil, "", errBlocked
	}
	conn, err := b.dial(ctx, address, purpose, to)
	if err != nil {
		b.mu.Lock()
		if p.addresses[0] == address {
			p.addresses = append(p.addresses[1:], address)
		}
		b.mu.Unlock()
		if Misconfigured(err) {
			b.complain(address, err)
		}
	}
	return conn, address, err
}

// runLink keeps a link open for as long as there is something to send. When a
// link closes it dials again at once, to find out whether the node is gone.
func (b *Bus) runLink(ctx context.Context, p *peer) {
	var first []byte
	lastWorked, wait := "", minRedial
	for ctx.Err() == nil {
		conn, address, err := b.dialPeer(ctx, p.id, forMessages)
		if err == nil {
			b.handler.Reachable(p.id, true)
			opened := time.Now()
			pump(ctx, conn, first, p)
			first, lastWorked = nil, address
			if time.Since(opened) > maxRedial {
				wait = minRedial
				continue
			}
		} else if address == lastWorked && (errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, errOtherNode)) {
			lastWorked = ""
			b.handler.Reachable(p.id, false)
		}
		// What has waited this long is out of date.
		for first = nil; len(p.queue) > 0; {
			p.taken(<-p.queue)
		}
		select {
		case <-time.After(wait):
			wait = min(2*wait, maxRedial)
		case <-p.retry:
			wait = minRedial
		case <-ctx.Done():
		}
		if lastWorked == "" || wait == maxRedial {
			select {
			case first = <-p.queue:
				p.taken(first)
			case <-ctx.Done():
			}
		}
	}
}

// pump writes messages until the link fails.
func pump(ctx context.Context, conn *trackedConn, batch []byte, p *peer) {
	failFast(conn.socket)
	closed := make(chan struct{})
	go func() {
		_, _ = conn.Read(make([]byte, 1))
		close(closed)
	}()
	defer func() {
		conn.Close()
		<-closed
	}()
	for {
		for len(p.queue) > 0 && len(batch) < firstChunkBytes {
			batch = append(batch, p.taken(<-p.queue)...)
		}
		if len(batch) > 0 {
			_ = conn.SetWriteDeadline(time.Now().Add(writeTimeout))
			if _, err := conn.Write(batch); err != nil {
				return
			}
		}
		select {
		case batch = <-p.queue:
			p.taken(batch)
		case <-closed:
			return
		case <-ctx.Done():
			return
		}
	}
}

// heardFrom notes that a node has just dialled this one, so is worth dialling.
func (b *Bus) heardFrom(id topology.NodeID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p := b.peers[id]; p != nil {
		p.retryNow()
	}
}

func (b *Bus) receive(from topology.NodeID, link io.Reader) {
	for {
		channel, payload, err := readFrame(link, MaxMessageBytes)
		if err != nil {
			return
		}
		b.mu.Lock()
		blocked := slices.Contains(b.blockedFrom, from)
		b.mu.Unlock()
		if !blocked {
			b.received.Add(1)
			b.handler.Message(from, Channel(channel), payload)
		}
	}
}

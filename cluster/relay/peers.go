package relay

import (
	"context"
	"net"
	"time"

	"github.com/shoal/shoal/cluster/topology"
)

const (
	minRedial, maxRedial = 10 * time.Millisecond, 250 * time.Millisecond
	// With more than fewPeers, a failed dial is followed by a pause that grows
	// with their number. A peer that starts ends it, by dialling this node.
	fewPeers                  = 8
	redialPerPeer, maxRespite = 50 * time.Millisecond, 5 * time.Second
)

// Dialer opens a connection to a peer.
type Dialer func(context.Context) (net.Conn, error)

// state is that of the link that this node dials.
type state int

const (
	down state = iota
	// trying lasts from a sign that the peer is in reach until it has said what
	// it wants, or the dial has failed.
	trying
	up
)

// peer is a node that this one dials, and expects to listen to. The
// relay's mu guards it.
type peer struct {
	state state
	// late is set once the peer has failed to dial in time.
	late bool
	// begin allows the first dial, and wake hastens a later one.
	begin, wake signal
}

// setState needs mu.
func (r *Relay) setState(p *peer, next state) {
	if p.state == trying {
		r.trying.Add(-1)
	}
	if p.state = next; next == trying {
		r.trying.Add(1)
	}
	r.announce()
}

// retry needs mu.
func (r *Relay) retry(p *peer) {
	switch p.state {
	case down:
		r.setState(p, trying)
		p.wake.raise()
	case trying:
		p.wake.raise() // The dial under way may have been refused already.
	case up:
	}
}

// Connect dials every peer from now on, whether or not a client needs it.
func (r *Relay) Connect() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.connect()
}

// connect needs mu.
func (r *Relay) connect() {
	if !r.connected {
		r.connected = true
		for _, p := range r.peers {
			p.begin.raise()
		}
	}
}

// Reachable says that a peer has just answered, and so is worth dialling now.
func (r *Relay) Reachable(id topology.NodeID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p := r.peers[id]; p != nil {
		r.retry(p)
	}
}

// Expect adds a peer, which must Listen to each connection that dial makes. The
// caller must call run, which keeps a link to the peer open until ctx ends.
func (r *Relay) Expect(id topology.NodeID, dial Dialer) (run func(context.Context)) {
	return r.keep(id, dial, r.Forward)
}

// Follow is Expect for a peer that will Forward to each connection.
func (r *Relay) Follow(id topology.NodeID, dial Dialer, sink Sink) (run func(context.Context)) {
	r.Connect()
	return r.keep(id, dial, func(conn net.Conn, opened func()) {
		opened()
		r.Listen(id, conn, sink)
	})
}

func (r *Relay) respite() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return min(time.Duration(len(r.peers)-fewPeers)*redialPerPeer, maxRespite)
}

func (r *Relay) keep(id topology.NodeID, dial Dialer, serve func(conn net.Conn, opened func())) func(context.Context) {
	p := &peer{begin: make(signal, 1), wake: make(signal, 1)}
	enter := func(next state) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.setState(p, next)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.peers[id] = p
	if r.setState(p, trying); r.connected || r.listeners[id] != nil {
		p.begin.raise()
	}
	return func(ctx context.Context) {
		select {
		case <-p.begin:
		case <-ctx.Done():
		}
		for pause := minRedial; ctx.Err() == nil; pause = min(2*pause, maxRedial) {
			if conn, err := dial(ctx); err == nil {
				stop := context.AfterFunc(ctx, func() { conn.Close() })
				serve(conn, func() { pause = minRedial; enter(up) })
				stop()
			} else {
				pause = max(pause, r.respite())
			}
			enter(down)
			select {
			case <-p.wake:
				enter(trying)
			case <-time.After(pause):
			case <-ctx.Done():
			}
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.setState(p, down); r.peers[id] == p {
			delete(r.peers, id)
		}
	}
}

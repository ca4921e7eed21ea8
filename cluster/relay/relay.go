// Package relay carries published messages to the nodes that want them.
//
// A link joins a forwarder, whose clients publish, to a listener, whose clients
// subscribe. The listener says which topics it wants: all of them when the link
// opens, then each change. The forwarder confirms that, and sends what matches.
// What a forwarder knows ends with the link, so a restart leaves nothing stale.
//
// A node dials its peers only once its clients publish or subscribe, or else
// those that have dialled it. A cluster without pub/sub thus has no links.
//
// Messages on one link keep their order. Those published while it is down are lost.
package relay

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/topology"
)

// patience bounds a client's wait for a peer. One that uses it up is not waited
// for again until it has answered.
const patience = time.Second

// Kind is a namespace of subscriptions.
type Kind byte

// The kinds. Messages are published to a Channel or a ShardChannel.
const (
	Channel Kind = iota
	Pattern
	ShardChannel
	// Kinds is their number.
	Kinds
)

// Topic is what a client subscribes to.
type Topic struct {
	Kind Kind
	Name string
}

// Sink takes one link's messages.
type Sink interface {
	// Publish borrows its arguments, and returns the number of receivers.
	Publish(kind Kind, channel, payload []byte) int
	// Send follows the messages that arrived together.
	Send()
}

// Relay is one node's links. All methods may run concurrently.
type Relay struct {
	logger *zap.Logger

	// routing guards forwarders, and the topics of each.
	routing    sync.RWMutex
	forwarders []*forwarder

	// trying counts the peers in that state.
	trying atomic.Int32

	// mu is held only briefly: the links that carry heartbeats take it as they open.
	mu     sync.Mutex
	wanted map[Topic]bool
	// version counts the additions to wanted.
	version   int64
	listeners map[topology.NodeID]*listener
	peers     map[topology.NodeID]*peer
	// news is closed when a wait may be over. It is nil if nobody waits.
	news chan struct{}
	// connected is set once every peer is to be dialled.
	connected bool
}

// New returns a Relay with no links.
func New(logger *zap.Logger) *Relay {
	return &Relay{
		logger: logger, wanted: map[Topic]bool{},
		listeners: map[topology.NodeID]*listener{}, peers: map[topology.NodeID]*peer{},
	}
}

// Want says that a topic has gained its first subscriber, or lost its last.
func (r *Relay) Want(topic Topic, wanted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if wanted {
		r.connect()
		r.wanted[topic] = true
		r.version++
	} else {
		delete(r.wanted, topic)
	}
	for _, l := range r.listeners {
		// A change that undoes an unsent one cancels it, which bounds the map.
		if _, unsent := l.changes[topic]; unsent {
			delete(l.changes, topic)
		} else {
			l.changes[topic] = wanted
		}
		l.wake.raise()
	}
}

// AwaitWanted returns once every peer in reach forwards what is now wanted.
func (r *Relay) AwaitWanted(ctx context.Context) {
	r.mu.Lock()
	version := r.version
	r.mu.Unlock()
	r.await(ctx, func(giveUp bool) (waiting bool) {
		for _, l := range r.listeners {
			if !l.late && l.confirmed < version {
				waiting, l.late = true, giveUp
			}
		}
		for id, p := range r.peers {
			if !p.late && p.state != down && r.listeners[id] == nil {
				waiting, p.late = true, giveUp
			}
		}
		return waiting
	})
}

// AwaitPeers returns once every peer in reach has said what it wants. That is at
// once, unless this is the first call, or a peer has just started.
func (r *Relay) AwaitPeers(ctx context.Context) {
	if r.trying.Load() == 0 {
		return
	}
	r.await(ctx, func(giveUp bool) bool {
		r.connect()
		for _, p := range r.peers {
			if giveUp && p.state == trying {
				r.setState(p, down)
			}
		}
		return r.trying.Load() > 0
	})
}

// await calls waiting under mu until it returns false, or patience runs out.
func (r *Relay) await(ctx context.Context, waiting func(giveUp bool) bool) {
	deadline := time.NewTimer(patience)
	defer deadline.Stop()
	for giveUp := false; ctx.Err() == nil; {
		r.mu.Lock()
		if !waiting(giveUp) || giveUp {
			r.mu.Unlock()
			return
		}
		if r.news == nil {
			r.news = make(chan struct{})
		}
		news := r.news
		r.mu.Unlock()
		select {
		case <-news:
		case <-deadline.C:
			giveUp = true
		case <-ctx.Done():
		}
	}
}

// announce needs mu.
func (r *Relay) announce() {
	if r.news != nil {
		close(r.news)
		r.news = nil
	}
}

// signal wakes one goroutine, and remembers one wake-up.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

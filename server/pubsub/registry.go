// Package pubsub knows who on this node subscribes to what, and hands them the
// messages that match.
//
// Publishing has two steps. Outbox.Publish finds the receivers and encodes the
// message, and may run under lanes. Outbox.Send delivers, once the writes that
// came before have committed. Neither waits for a subscriber.
package pubsub

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/shoal/shoal/cluster/relay"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/resp"
)

// Mailbox is a subscriber's connection. Its methods must not wait.
type Mailbox interface {
	// Put takes messages, and reports whether Wake must follow.
	Put(*Run) bool
	Wake()
}

// Subscriber is one client's subscriptions.
type Subscriber struct {
	Mailbox Mailbox
	// places has its index among each topic's subscribers, under the registry's lock.
	places [relay.Kinds]map[*topic]int
	counts [relay.Kinds]atomic.Int32
}

// Count returns the number of subscriptions of a kind. s may be nil.
func (s *Subscriber) Count(kind relay.Kind) int {
	if s == nil {
		return 0
	}
	return int(s.counts[kind].Load())
}

// Active reports whether there is any subscription. s may be nil.
func (s *Subscriber) Active() bool {
	return s != nil && s.Count(relay.Channel)+s.Count(relay.Pattern)+s.Count(relay.ShardChannel) > 0
}

// Confirm writes the reply to a change of subscription. A nil name is none.
func (s *Subscriber) Confirm(w *resp.Writer, command string, kind relay.Kind, name []byte) {
	w.Push(3)
	if w.BulkString(command); name == nil {
		w.Null()
	} else {
		w.Bulk(name)
	}
	if kind == relay.ShardChannel {
		w.Int(s.Count(kind))
	} else {
		w.Int(s.Count(relay.Channel) + s.Count(relay.Pattern))
	}
}

type topic struct {
	kind        relay.Kind
	name        []byte
	subscribers []*Subscriber
}

// Registry is a node's subscriptions. All methods may run concurrently.
type Registry struct {
	relay *relay.Relay

	mu     sync.RWMutex
	topics [relay.Kinds]map[string]*topic
}

// New returns a Registry that shares messages with other nodes through links.
func New(links *relay.Relay) *Registry {
	return &Registry{relay: links, topics: [relay.Kinds]map[string]*topic{{}, {}, {}}}
}

// Subscribe does nothing if s has that subscription.
func (r *Registry) Subscribe(s *Subscriber, kind relay.Kind, name []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.topics[kind][string(name)]
	if t == nil {
		key := string(name)
		t = &topic{kind: kind, name: []byte(key)}
		r.topics[kind][key] = t
		r.relay.Want(relay.Topic{Kind: kind, Name: key}, true)
	}
	if _, has := s.places[kind][t]; has {
		return
	}
	if s.places[kind] == nil {
		s.places[kind] = map[*topic]int{}
	}
	s.places[kind][t], t.subscribers = len(t.subscribers), append(t.subscribers, s)
	s.counts[kind].Add(1)
}

// Unsubscribe returns once the subscription's last message is in the mailbox.
func (r *Registry) Unsubscribe(s *Subscriber, kind relay.Kind, name []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.remove(s, kind, r.topics[kind][string(name)])
}

func (r *Registry) remove(s *Subscriber, kind relay.Kind, t *topic) {
	place, has := s.places[kind][t]
	if !has {
		return
	}
	last := len(t.subscribers) - 1
	moved := t.subscribers[last]
	t.subscribers[place], moved.places[kind][t] = moved, place
	t.subscribers = slices.Delete(t.subscribers, last, last+1)
	delete(s.places[kind], t)
	if s.counts[kind].Add(-1); last == 0 {
		delete(r.topics[kind], string(t.name))
		r.relay.Want(relay.Topic{Kind: kind, Name: string(t.name)}, false)
	}
}

// Subscriptions names those that s has of a kind. The names must not be changed.
func (r *Registry) Subscriptions(s *Subscriber, kind relay.Kind) (names [][]byte) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for t := range s.places[kind] {
		names = append(names, t.name)
	}
	return names
}

// KeepSlots ends the subscriptions to shard channels in other slots, and tells
// their subscribers.
func (r *Registry) KeepSlots(keep func(slot int) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.topics[relay.ShardChannel] {
		if keep(hashslot.Of(t.name)) {
			continue
		}
		for _, s := range slices.Clone(t.subscribers) {
			r.remove(s, t.kind, t)
			var w resp.Writer
			if s.Confirm(&w, "sunsubscribe", t.kind, t.name); s.Mailbox.Put(&Run{frames: w.Buf}) {
				s.Mailbox.Wake()
			}
		}
	}
}

// Names lists the topics of a kind that have subscribers.
func (r *Registry) Names(kind relay.Kind) []string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Keys(r.topics[kind]))
}

// Topics counts those that Names lists.
func (r *Registry) Topics(kind relay.Kind) int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.topics[kind])
}

// Empty reports whether nobody subscribes to anything.
func (r *Registry) Empty() bool {
	return r.Topics(relay.Channel)+r.Topics(relay.Pattern)+r.Topics(relay.ShardChannel) == 0
}

// Subscribers counts those of one topic.
func (r *Registry) Subscribers(kind relay.Kind, name []byte) int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if t := r.topics[kind][string(name)]; t != nil {
		return len(t.subscribers)
	}
	return 0
}

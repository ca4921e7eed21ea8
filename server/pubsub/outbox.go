package pubsub

import (
	"runtime"

	"github.com/shoal/shoal/cluster/relay"
	"github.com/shoal/shoal/internal/glob"
	"github.com/shoal/shoal/internal/piecewise"
	"github.com/shoal/shoal/internal/resp"
)

// yieldBytes is how much a publisher delivers before it lets subscribers run.
// Otherwise one that reads promptly could pass its limit for want of a core.
const yieldBytes = 256 << 10

// Run is messages in a row for one topic, encoded once for all its subscribers.
type Run struct {
	topic *topic
	// own is whether the publisher subscribed to it at the time.
	own bool
	// frames is in RESP2, from which a push differs only in its first byte.
	frames []byte
	// starts has the offset of each frame but the first.
	starts []int
}

// Bytes returns the size of the messages.
func (r *Run) Bytes() int { return len(r.frames) }

// Write appends the messages in w's protocol.
func (r *Run) Write(w *resp.Writer) {
	at := len(w.Buf)
	if w.Buf = piecewise.Append(w.Buf, r.frames); w.RESP3 {
		w.Buf[at] = '>'
		for _, start := range r.starts {
			w.Buf[at+start] = '>'
		}
	}
}

// Outbox holds one publisher's messages, in order. One goroutine uses it.
type Outbox struct {
	// Self is the publisher, if it has ever subscribed. It gets its own messages
	// by what it listened to when it published them.
	Self *Subscriber

	registry *Registry
	// relays is whether the messages also go to other nodes.
	relays bool
	remote relay.Batch
	runs   []*Run
	asleep []Mailbox
	// unyielded is the bytes delivered since the last yield.
	unyielded int
}

// Outbox returns one for a client's messages, which go to other nodes too.
func (r *Registry) Outbox() *Outbox { return &Outbox{registry: r, relays: true} }

// Sink returns an Outbox for messages that go no further than this node.
func (r *Registry) Sink() relay.Sink { return &Outbox{registry: r} }

// Publish copies a message, and returns how many on this node will receive it.
func (o *Outbox) Publish(kind relay.Kind, channel, payload []byte) (receivers int) {
	r := o.registry
	if o.relays {
		r.relay.Add(&o.remote, kind, channel, payload)
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	if t := r.topics[kind][string(channel)]; t != nil {
		receivers += o.add(t, channel, payload)
	}
	if kind == relay.Channel && len(r.topics[relay.Pattern]) > 0 {
		for _, t := range r.topics[relay.Pattern] {
			if glob.Match(t.name, channel) {
				receivers += o.add(t, channel, payload)
			}
		}
	}
	return receivers
}

func (o *Outbox) add(t *topic, channel, payload []byte) int {
	// Copying a large message as its run grows costs more than a run of its own.
	const framingBytes, largeBytes = 64, 1 << 10
	var run *Run
	var own bool
	if o.Self != nil {
		_, own = o.Self.places[t.kind][t]
	}
	if n := len(o.runs); n > 0 && o.runs[n-1].topic == t && o.runs[n-1].own == own && len(payload) < largeBytes {
		run = o.runs[n-1]
		run.starts = append(run.starts, len(run.frames))
	} else {
		run = &Run{topic: t, own: own, frames: make([]byte, 0, len(t.name)+len(channel)+len(payload)+framingBytes)}
		o.runs = append(o.runs, run)
	}
	switch t.kind {
	case relay.Pattern:
		run.frames = resp.AppendCommand(run.frames, "pmessage", t.name, channel, payload)
	case relay.ShardChannel:
		run.frames = resp.AppendCommand(run.frames, "smessage", channel, payload)
	default:
		run.frames = resp.AppendCommand(run.frames, "message", channel, payload)
	}
	return len(t.subscribers)
}

// Pending reports whether there are messages for this node's subscribers. o may be nil.
func (o *Outbox) Pending() bool { return o != nil && len(o.runs) > 0 }

// Send delivers the messages. It wakes each subscriber once, after the last.
func (o *Outbox) Send() {
	if o.Pending() {
		o.registry.mu.RLock()
		for _, run := range o.runs {
			o.unyielded += run.Bytes()
			for _, s := range run.topic.subscribers {
				if s != o.Self && s.Mailbox.Put(run) {
					o.asleep = append(o.asleep, s.Mailbox)
				}
			}
			if run.own && o.Self != nil {
				o.Self.Mailbox.Put(run) // It is awake, and looks after Send.
			}
		}
		o.registry.mu.RUnlock()
		for _, mailbox := range o.asleep {
			mailbox.Wake()
		}
	}
	o.remote.Send()
	if o.Discard(); o.unyielded >= yieldBytes {
		o.unyielded = 0
		runtime.Gosched()
	}
}

// Discard drops the messages.
func (o *Outbox) Discard() {
	o.remote.Discard()
	clear(o.runs)
	clear(o.asleep)
	o.runs, o.asleep = o.runs[:0], o.asleep[:0]
}

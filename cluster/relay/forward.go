package relay

import (
	"net"
	"os"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/shoal/shoal/internal/glob"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/piecewise"
	"github.com/shoal/shoal/internal/resp"
)

// queueBytes is how much may wait for a link before publishers do. They wait no
// longer than writeTimeout for one that is stuck, since it is then closed.
const queueBytes = 8 << 20

// forwarder is the publishing end of a link.
type forwarder struct {
	// topics is under the relay's routing lock. A pattern's value is its name.
	topics [Kinds]map[string][]byte

	mu      sync.Mutex
	changed sync.Cond
	queue   []byte
	// confirm is the version to echo, or -1.
	confirm int64
	closed  bool
}

// Forward sends the node at the other end of conn what it wants, until the link
// fails. It calls informed once that is known, and closes conn.
func (r *Relay) Forward(conn net.Conn, informed func()) {
	f := &forwarder{topics: [Kinds]map[string][]byte{{}, {}, {}}, confirm: -1}
	f.changed.L = &f.mu
	r.route(func() { r.forwarders = append(r.forwarders, f) })
	var writing sync.WaitGroup
	writing.Go(func() {
		if err := f.drain(conn); os.IsTimeout(err) {
			r.logger.Warn("Dropped the published messages of a node that does not take them", zap.Stringer("peer", conn.RemoteAddr()))
		}
		conn.Close()
	})
	informed = sync.OnceFunc(informed)
	_ = read(conn, func(op string, args [][]byte) bool {
		switch {
		case (op == opWant || op == opUnwant) && len(args) == 2:
			kind, ok := decodeKind(args[0])
			if ok {
				r.route(func() { f.want(kind, string(args[1]), op == opWant) })
			}
			return ok
		case op == opVersion && len(args) == 1:
			version, ok := num.ParseInt(args[0])
			f.change(func() { f.confirm = version })
			informed()
			return ok
		}
		return false
	}, func() {})
	conn.Close()
	r.route(func() {
		r.forwarders = slices.DeleteFunc(r.forwarders, func(other *forwarder) bool { return other == f })
	})
	f.change(func() { f.closed, f.queue = true, nil })
	writing.Wait()
}

func (r *Relay) route(change func()) {
	r.routing.Lock()
	defer r.routing.Unlock()
	change()
}

func (f *forwarder) change(change func()) {
	f.mu.Lock()
	change()
	f.mu.Unlock()
	f.changed.Broadcast()
}

func (f *forwarder) want(kind Kind, name string, wanted bool) {
	switch {
	case !wanted:
		delete(f.topics[kind], name)
	case kind == Pattern:
		f.topics[kind][name] = []byte(name)
	default:
		f.topics[kind][name] = nil
	}
}

func (f *forwarder) wants(kind Kind, channel []byte) bool {
	if _, wanted := f.topics[kind][string(channel)]; wanted || kind != Channel || len(f.topics[Pattern]) == 0 {
		return wanted
	}
	for _, pattern := range f.topics[Pattern] {
		if glob.Match(pattern, channel) {
			return true
		}
	}
	return false
}

// drain writes the queue as it fills.
func (f *forwarder) drain(conn net.Conn) error {
	for {
		f.mu.Lock()
		for len(f.queue) == 0 && f.confirm < 0 && !f.closed {
			f.changed.Wait()
		}
		out, confirm, closed := f.queue, f.confirm, f.closed
		f.queue, f.confirm = nil, -1
		f.mu.Unlock()
		if f.changed.Broadcast(); closed {
			return nil
		}
		if confirm >= 0 {
			out = appendVersion(out, confirm)
		}
		if err := write(conn, out); err != nil {
			return err
		}
	}
}

// Batch holds one publisher's messages until they may leave.
type Batch struct {
	parts []part
}

type part struct {
	to       *forwarder
	messages []byte
}

// Add copies a message for the nodes that want it. It never waits for one.
func (r *Relay) Add(b *Batch, kind Kind, channel, payload []byte) {
	r.routing.RLock()
	defer r.routing.RUnlock()
	for _, f := range r.forwarders {
		if !f.wants(kind, channel) {
			continue
		}
		i := slices.IndexFunc(b.parts, func(p part) bool { return p.to == f })
		if i < 0 {
			i, b.parts = len(b.parts), append(b.parts, part{to: f})
		}
		b.parts[i].messages = resp.AppendCommand(b.parts[i].messages, opMessage, kind.encode(), channel, payload)
	}
}

// Send queues the messages on their links, and empties the batch.
func (b *Batch) Send() {
	for _, p := range b.parts {
		f := p.to
		f.change(func() {
			for len(f.queue) >= queueBytes {
				f.changed.Wait()
			}
			switch {
			case f.closed:
			case len(f.queue) == 0:
				f.queue = p.messages
			default:
				f.queue = piecewise.Append(f.queue, p.messages)
			}
		})
	}
	b.Discard()
}

// Discard empties the batch.
func (b *Batch) Discard() {
	clear(b.parts)
	b.parts = b.parts[:0]
}

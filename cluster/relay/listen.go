package relay

import (
	"maps"
	"net"

	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/resp"
)

// listener is the subscribing end of a link. The relay's mu guards it.
type listener struct {
	conn net.Conn
	wake signal
	// changes has what the forwarder has yet to be told.
	changes   map[Topic]bool
	confirmed int64
	late      bool
}

// Listen gives sink the wanted messages of the node at the other end of conn,
// until the link fails. It closes conn.
func (r *Relay) Listen(from topology.NodeID, conn net.Conn, sink Sink) {
	l := &listener{conn: conn, wake: make(signal, 1)}
	r.attach(from, l)
	told := make(chan struct{})
	go func() {
		defer close(told)
		r.tell(l)
	}()
	_ = read(conn, func(op string, args [][]byte) bool {
		switch {
		case op == opMessage && len(args) == 3:
			kind, ok := decodeKind(args[0])
			if ok = ok && kind != Pattern; ok {
				sink.Publish(kind, args[1], args[2])
			}
			return ok
		case op == opVersion && len(args) == 1:
			version, ok := num.ParseInt(args[0])
			r.mu.Lock()
			defer r.mu.Unlock()
			l.confirmed, l.late = version, false
			r.announce()
			return ok
		}
		return false
	}, sink.Send)
	conn.Close()
	r.mu.Lock()
	if r.listeners[from] == l {
		delete(r.listeners, from)
		r.announce()
	}
	r.mu.Unlock()
	close(l.wake)
	<-told
}

func (r *Relay) attach(from topology.NodeID, l *listener) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if old := r.listeners[from]; old != nil {
		go old.conn.Close() // Closing TLS may wait for the peer.
	}
	r.listeners[from], l.changes = l, maps.Clone(r.wanted)
	l.wake.raise()
	if p := r.peers[from]; p != nil {
		p.late = false
		p.begin.raise()
		r.retry(p)
	}
}

// tell keeps the forwarder up to date.
func (r *Relay) tell(l *listener) {
	defer l.conn.Close()
	for range l.wake {
		r.mu.Lock()
		changes, version := l.changes, r.version
		l.changes = map[Topic]bool{}
		r.mu.Unlock()
		var out []byte
		for topic, wanted := range changes {
			op := opUnwant
			if wanted {
				op = opWant
			}
			out = resp.AppendCommand(out, op, topic.Kind.encode(), []byte(topic.Name))
		}
		if write(l.conn, appendVersion(out, version)) != nil {
			return
		}
	}
}

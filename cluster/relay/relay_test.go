package relay

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/internal/resp"
)

// pair is a forwarder's node and a listener's, joined by pipes.
type pair struct {
	from, to *Relay
	// frozen, while full, stops the listener at its next message.
	frozen chan struct{}

	mu    sync.Mutex
	conn  net.Conn
	heard []string
}

func newPair(t *testing.T) *pair {
	p := &pair{from: New(zap.NewNop()), to: New(zap.NewNop()), frozen: make(chan struct{}, 1)}
	go p.from.Expect("to", func(context.Context) (net.Conn, error) {
		near, far := net.Pipe()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.conn = far
		go p.to.Listen("from", far, p)
		return near, nil
	})(t.Context())
	p.from.AwaitPeers(t.Context())
	return p
}

func (p *pair) Publish(kind Kind, channel, payload []byte) int {
	p.frozen <- struct{}{}
	<-p.frozen
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heard = append(p.heard, fmt.Sprintf("%d %s %d", kind, channel, len(payload)))
	return 0
}

func (p *pair) Send() {}

func (p *pair) publish(kind Kind, size int, channels ...string) {
	var batch Batch
	for _, channel := range channels {
		p.from.Add(&batch, kind, []byte(channel), make([]byte, size))
	}
	batch.Send()
}

func (p *pair) expect(t *testing.T, want ...string) {
	t.Helper()
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Equal(p.heard, want) {
		t.Errorf("heard %q, want %q", p.heard, want)
	}
	p.heard = nil
}

func TestOnlyWantedMessagesCrossAndANewLinkWantsTheSame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPair(t)
		for _, topic := range []Topic{{Channel, "a"}, {Channel, "gone"}, {Pattern, "a*"}, {ShardChannel, "s"}} {
			p.to.Want(topic, true)
		}
		p.to.AwaitWanted(t.Context())
		p.to.Want(Topic{Channel, "gone"}, false)
		synctest.Wait()
		for _, size := range []int{0, 5000, 3 << 20} {
			p.publish(Channel, size, "a", "gone", "s", "ab")
			p.publish(ShardChannel, 1, "a", "s")
			p.expect(t, fmt.Sprint("0 a ", size), fmt.Sprint("0 ab ", size), "2 s 1")
			p.conn.Close()
			time.Sleep(maxRedial)
		}
	})
}

func TestFrozenPeerCostsOneBoundedWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPair(t)
		p.to.Want(Topic{Channel, "a"}, true)
		p.to.AwaitWanted(t.Context())
		p.frozen <- struct{}{}
		p.publish(Channel, 1, "a")
		synctest.Wait()

		began := time.Now()
		for _, name := range []string{"b", "c"} {
			p.to.Want(Topic{Channel, name}, true)
			p.to.AwaitWanted(t.Context())
		}
		if took := time.Since(began); took != patience {
			t.Errorf("two subscriptions took %v", took)
		}
		for range 3 * queueBytes >> 20 {
			p.publish(Channel, 1<<20, "a")
		}
		if took := time.Since(began); took != writeTimeout {
			t.Errorf("publishers went on after %v", took)
		}
		<-p.frozen
		p.expect(t, "0 a 1")
	})
}

// lingering closes as TLS does when the peer takes nothing.
type lingering struct{ net.Conn }

func (l lingering) Close() error {
	time.Sleep(5 * time.Second)
	return l.Conn.Close()
}

func TestReplacingALinkWaitsForNoPeer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := New(zap.NewNop()), time.Now()
		near, _ := net.Pipe()
		r.attach("peer", &listener{conn: lingering{near}})
		r.attach("peer", &listener{})
		if took := time.Since(began); took > 0 {
			t.Errorf("the relay was locked for %v", took)
		}
		if _, err := near.Read(make([]byte, 1)); err == nil {
			t.Error("the old link is open")
		}
	})
}

func FuzzBothEnds(f *testing.F) {
	f.Add(resp.AppendCommand(appendVersion(nil, 1), opWant, Pattern.encode(), []byte("*")))
	f.Add(resp.AppendCommand(nil, opMessage, Channel.encode(), []byte("a"), bytes.Repeat([]byte("m"), 5000)))
	f.Add([]byte("+ 9 a\r\n"))
	f.Add([]byte("m 1 a b\r\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		p := &pair{to: New(zap.NewNop()), frozen: make(chan struct{}, 1)}
		feed := func() net.Conn {
			near, far := net.Pipe()
			go func() {
				_, _ = near.Write(input)
				near.Close()
			}()
			return far
		}
		p.to.Listen("peer", feed(), p)
		p.to.Forward(feed(), func() {})
		if len(p.to.listeners)+len(p.to.forwarders) > 0 || slices.ContainsFunc(p.heard, func(m string) bool { return !strings.ContainsAny(m[:1], "02") }) {
			t.Errorf("heard %q, and %d links remain", p.heard, len(p.to.listeners)+len(p.to.forwarders))
		}
	})
}

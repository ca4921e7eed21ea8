package bus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/topology"
)

// end is a bus that records what reaches it, echoes calls and echoes streams.
type end struct {
	*Bus
	id      topology.NodeID
	address string
	events  chan string
}

type recorder struct{ *end }

func (r recorder) Message(_ topology.NodeID, channel Channel, payload []byte) {
	r.events <- fmt.Sprintf("%d:%s", channel, payload)
}

func (r recorder) Stream(_ topology.NodeID, _ Purpose, conn net.Conn) {
	defer conn.Close()
	_, _ = io.Copy(conn, conn)
}

func (r recorder) Reachable(_ topology.NodeID, reachable bool) {
	if !reachable {
		r.events <- "gone"
	}
}

func (recorder) Call(_ context.Context, request []byte) []byte { return request }
func (recorder) Moved()                                        {}

func newEnd(t *testing.T, cluster topology.ClusterID, secret string) *end {
	e := &end{id: topology.NewID[topology.NodeID](), events: make(chan string, 64)}
	var err error
	if e.Bus, err = Listen(Options{Self: e.id, Bind: []string{"127.0.0.1"}, Secret: secret, Logger: zap.NewNop()}); err != nil {
		t.Fatal(err)
	}
	e.address, e.opts.AnnouncePort = e.listeners[0].Addr().String(), e.listeners[0].Addr().(*net.TCPAddr).Port
	e.SetCluster(cluster)
	e.Serve(recorder{e})
	t.Cleanup(e.Close)
	return e
}

func (e *end) expect(t *testing.T, want string) {
	t.Helper()
	select {
	case got := <-e.events:
		if got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	case <-time.After(10 * time.Second):
		t.Fatalf("got nothing, want %q", want)
	}
}

func TestMessagesStreamsAndCalls(t *testing.T) {
	for _, secret := range []string{"", "a secret"} {
		a, b := newEnd(t, "c", secret), newEnd(t, "c", secret)
		a.Suggest(b.id, b.address)
		a.Send(b.id, RaftMessages, []byte("there"))
		b.expect(t, "2:there")
		// The greeting has told b where a is.
		b.Send(a.id, GossipPackets, []byte("back"))
		a.expect(t, "1:back")

		large := bytes.Repeat([]byte("x"), 1<<20)
		if got, err := a.Call(t.Context(), b.address, large); err != nil || !bytes.Equal(got, large) {
			t.Errorf("the call gave %d bytes, %v", len(got), err)
		}
		conn, err := a.Open(t.Context(), b.id, ReplicationStream)
		if err != nil {
			t.Fatal(err)
		}
		echo := make([]byte, 2)
		_, _ = conn.Write([]byte("hi"))
		if _, err := io.ReadFull(conn, echo); err != nil || string(echo) != "hi" {
			t.Errorf("the stream gave %q, %v", echo, err)
		}
		b.Close()
		a.expect(t, "gone")
	}
}

func TestWhoIsRefused(t *testing.T) {
	locked, plain := newEnd(t, "c", "a secret"), newEnd(t, "c", "")
	for want, pair := range map[string][2]*end{
		"different cluster secret":  {newEnd(t, "c", "another"), locked},
		"only one of the two nodes": {plain, locked},
		"not in the same cluster":   {newEnd(t, "other", ""), plain},
	} {
		pair[0].Suggest(pair[1].id, pair[1].address)
		if _, err := pair[0].Open(t.Context(), pair[1].id, ReplicationStream); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	stranger, dialler := topology.NewID[topology.NodeID](), newEnd(t, "c", "")
	dialler.Suggest(stranger, plain.address)
	if _, err := dialler.Open(t.Context(), stranger, ReplicationStream); !errors.Is(err, errOtherNode) {
		t.Errorf("dialling the wrong node gave %v", err)
	}
}

// The acceptor must check too, whatever the dialler chooses to check.
func TestAcceptorChecksTheSecret(t *testing.T) {
	locked, careless := newEnd(t, "c", "a secret"), newEnd(t, "c", "another")
	careless.keys.shared.VerifyConnection = nil
	if _, err := careless.Call(t.Context(), locked.address, nil); err == nil {
		t.Error("the call was answered")
	}
}

// fromAfar is a connection that claims to come from another machine.
type fromAfar struct{ net.Conn }

func (fromAfar) RemoteAddr() net.Addr        { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)} }
func (fromAfar) Write(p []byte) (int, error) { return len(p), nil }
func (fromAfar) Read(p []byte) (int, error)  { return copy(p, plainPreface), nil }

func TestPlainBusKeepsToLoopback(t *testing.T) {
	plain := &Bus{}
	if _, err := plain.secure(fromAfar{}, false); !errors.Is(err, errNeedsSecret) {
		t.Errorf("accepting gave %v", err)
	}
	if err := plain.checkTarget("tcp", "192.0.2.1:1", nil); !errors.Is(err, errNeedsSecret) {
		t.Errorf("dialling gave %v", err)
	}
}

func TestBlockIsOneWayForMessages(t *testing.T) {
	a, b := newEnd(t, "c", ""), newEnd(t, "c", "")
	a.Suggest(b.id, b.address)
	b.Suggest(a.id, a.address)
	conn, err := b.Open(t.Context(), a.id, ReplicationStream)
	if err != nil {
		t.Fatal(err)
	}
	a.Block(nil, []topology.NodeID{b.id})
	a.Send(b.id, RaftMessages, []byte("lost"))
	b.Send(a.id, RaftMessages, []byte("heard"))
	a.expect(t, "2:heard")
	if _, err := conn.Read(make([]byte, 1)); err == nil {
		t.Error("the stream stayed open")
	}
	if _, err := b.Open(t.Context(), a.id, ReplicationStream); err == nil {
		t.Error("a new stream opened")
	}
	a.Block(nil, nil)
	a.Send(b.id, RaftMessages, []byte("healed"))
	b.expect(t, "2:healed")
}

func TestClaimedLengthReservesLittle(t *testing.T) {
	frame := appendFrame(nil, 1, make([]byte, MaxMessageBytes))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, _, err := readFrame(bytes.NewReader(frame[:100]), MaxMessageBytes)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err == nil || used > 1<<20 {
		t.Errorf("got %v after reserving %d bytes", err, used)
	}
	if _, _, err := readFrame(bytes.NewReader(frame), maxGreetingBytes); err == nil {
		t.Error("a frame over the limit was read")
	}
}

func FuzzReadFrame(f *testing.F) {
	f.Add(appendFrame(nil, protocolVersion, []byte(`{"Purpose":"call","From":"x"}`)))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = readJSON[greeting](bytes.NewReader(data), maxGreetingBytes)
		if tag, payload, err := readFrame(bytes.NewReader(data), MaxMessageBytes); err == nil && !bytes.HasPrefix(data, appendFrame(nil, tag, payload)) {
			t.Fatalf("%q was read as %d, %q", data, tag, payload)
		}
	})
}

package link

import (
	"bytes"
	"errors"
	"io"
	"net"
	"reflect"
	"testing"

	"github.com/shoal/shoal/replication/lineage"
)

// loop reads back what was written to it.
type loop struct {
	net.Conn
	bytes.Buffer
}

func (l *loop) Read(p []byte) (int, error)  { return l.Buffer.Read(p) }
func (l *loop) Write(p []byte) (int, error) { return l.Buffer.Write(p) }

var (
	hello   = Hello{Version: Version, Lineage: lineage.New().Begin(3, 7), End: 9, ID: "r", Port: 1, Promote: true}
	welcome = Welcome{Lineage: hello.Lineage, End: 11, Full: true}
	entries = Log{Offset: 1, Committed: 2, Report: 3, Sync: true, Data: []byte("data")}
	ack     = Ack{Written: 1, Synced: None, Applied: 3, Received: 4}
)

func conversation(t testing.TB, snapshot []byte) *loop {
	wire := &loop{}
	c := New(wire)
	err := errors.Join(c.SendHello(hello), c.SendWelcome(welcome), c.SendPing())
	_, written := SnapshotWriter{c}.Write(snapshot)
	if err := errors.Join(err, written, SnapshotWriter{c}.Close(), c.SendPing(), c.SendLog(entries), c.SendAck(ack)); err != nil {
		t.Fatal(err)
	}
	return wire
}

func expect[T Hello | Welcome | Log | Ack](t *testing.T, read func() (T, error), want T) {
	if got, err := read(); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestRoundTrip(t *testing.T) {
	snapshot := bytes.Repeat([]byte("abc"), MaxData)
	c := New(conversation(t, snapshot))
	expect(t, c.ReadHello, hello)
	expect(t, c.ReadWelcome, welcome)
	var got bytes.Buffer
	if err := c.ReadSnapshot(&got, func(int) {}); err != nil || !bytes.Equal(got.Bytes(), snapshot) {
		t.Fatalf("a snapshot of %d bytes: %v", got.Len(), err)
	}
	expect(t, c.ReadLog, entries)
	expect(t, c.ReadAck, ack)
}

func FuzzRead(f *testing.F) {
	f.Add(conversation(f, []byte("snapshot")).Bytes())
	f.Add([]byte("L\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, input []byte) {
		c := New(&loop{Buffer: *bytes.NewBuffer(input)})
		h, _ := c.ReadHello()
		w, _ := c.ReadWelcome()
		if shared, related := w.Lineage.Shared(w.End, h.Lineage, h.End); related && shared > min(w.End, h.End) {
			t.Fatalf("%d bytes shared between %+v and %+v", shared, w, h)
		}
		_ = c.ReadSnapshot(io.Discard, func(int) { c.Ready() })
		if frame, _ := c.ReadLog(); len(frame.Data) > MaxData {
			t.Fatalf("a frame of %d bytes", len(frame.Data))
		}
		_, _ = c.ReadAck()
	})
}

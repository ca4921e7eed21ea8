// Package link frames the messages between a primary and a replica.
//
// The replica opens with a Hello and is answered with a Welcome. After a full
// sync's Snapshot frames, the primary sends Log frames and the replica Acks.
//
// A frame is a kind (1 byte), a length (4) and that many bytes.
package link

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/shoal/shoal/replication/lineage"
)

const (
	// Version is the protocol's.
	Version = 1

	// MaxData is the most data that one frame carries.
	MaxData = 256 << 10

	headerBytes    = 5
	logHeaderBytes = 3*8 + 1
	ackBytes       = 4 * 8
	maxFrameBytes  = logHeaderBytes + MaxData
)

// Kind says what a frame holds.
type Kind byte

// The kinds of frame.
const (
	KindHello    Kind = 'H'
	KindWelcome  Kind = 'W'
	KindSnapshot Kind = 'S' // a piece of an RDB file; an empty one ends it
	KindPing     Kind = 'P' // nothing, during a full sync
	KindLog      Kind = 'L'
	KindAck      Kind = 'A'
)

// Hello says what a replica's log holds.
type Hello struct {
	Version int             `json:"version"`
	Lineage lineage.Lineage `json:"lineage"`
	End     int64           `json:"end"`
	// ID and Port name a standalone replica.
	ID   string `json:"id,omitempty"`
	Port int    `json:"port,omitempty"`
	// Promote asks a replica of the sender to become its primary.
	Promote bool `json:"promote,omitempty"`
}

// Welcome says how the primary will bring the replica up to date.
type Welcome struct {
	// Refusal, if set, says why it will not.
	Refusal string          `json:"refusal,omitempty"`
	Lineage lineage.Lineage `json:"lineage"`
	End     int64           `json:"end"`
	// Full is set if a snapshot comes first.
	Full bool `json:"full,omitempty"`
}

// Log carries some of the log, or none as a heartbeat.
type Log struct {
	Offset    int64
	Committed int64
	// Report asks for an Ack once this much has been applied.
	Report int64
	// Sync asks for all so far to be synced, and for an Ack then.
	Sync bool
	Data []byte
}

// Ack is a replica's progress. Its offsets are None until it streams, and
// Synced stays None without a log on disk.
type Ack struct {
	Written, Synced, Applied int64
	// Received counts the bytes taken in on this link.
	Received int64
}

// None is an offset before all others.
const None = -1

// Conn is one end of a link. One goroutine may read while any number send.
type Conn struct {
	net.Conn
	in *bufio.Reader

	sending sync.Mutex
	out     []byte
}

// New frames conn.
func New(conn net.Conn) *Conn {
	return &Conn{Conn: conn, in: bufio.NewReaderSize(conn, headerBytes+maxFrameBytes)}
}

// Next returns the next frame, valid until the next call.
func (c *Conn) Next() (Kind, []byte, error) {
	header, err := c.in.Peek(headerBytes)
	if err != nil {
		return 0, nil, err
	}
	n := binary.BigEndian.Uint32(header[1:])
	if n > maxFrameBytes {
		return 0, nil, fmt.Errorf("a frame claims %d bytes", n)
	}
	frame, err := c.in.Peek(headerBytes + int(n))
	if err != nil {
		return 0, nil, err
	}
	_, err = c.in.Discard(len(frame))
	return Kind(frame[0]), frame[headerBytes:], err
}

// Ready reports whether Next would return without reading the connection.
func (c *Conn) Ready() bool {
	if c.in.Buffered() < headerBytes {
		return false
	}
	header, _ := c.in.Peek(headerBytes)
	return int64(c.in.Buffered()-headerBytes) >= int64(binary.BigEndian.Uint32(header[1:]))
}

func (c *Conn) expect(want Kind, minBytes int) ([]byte, error) {
	kind, body, err := c.Next()
	for err == nil && kind == KindPing {
		kind, body, err = c.Next()
	}
	if err == nil && (kind != want || len(body) < minBytes) {
		err = fmt.Errorf("expected a frame of kind %q, got %d bytes of kind %q", want, len(body), kind)
	}
	return body, err
}

// send writes one frame, whose body is head followed by data.
func (c *Conn) send(kind Kind, head, data []byte) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	c.out = binary.BigEndian.AppendUint32(append(c.out[:0], byte(kind)), uint32(len(head)+len(data)))
	c.out = append(append(c.out, head...), data...)
	_, err := c.Write(c.out)
	return err
}

func sendJSON[T Hello | Welcome](c *Conn, kind Kind, message T) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return c.send(kind, body, nil)
}

func readJSON[T Hello | Welcome](c *Conn, kind Kind) (message T, err error) {
	body, err := c.expect(kind, 0)
	if err == nil {
		err = json.Unmarshal(body, &message)
	}
	return message, err
}

func (c *Conn) SendHello(h Hello) error       { return sendJSON(c, KindHello, h) }
func (c *Conn) ReadHello() (Hello, error)     { return readJSON[Hello](c, KindHello) }
func (c *Conn) SendWelcome(w Welcome) error   { return sendJSON(c, KindWelcome, w) }
func (c *Conn) ReadWelcome() (Welcome, error) { return readJSON[Welcome](c, KindWelcome) }
func (c *Conn) SendPing() error               { return c.send(KindPing, nil, nil) }

func putInts(b []byte, values ...int64) {
	for i, v := range values {
		binary.BigEndian.PutUint64(b[8*i:], uint64(v))
	}
}

func intAt(b []byte, i int) int64 { return int64(binary.BigEndian.Uint64(b[8*i:])) }

// SendLog sends a frame with at most MaxData bytes of data.
func (c *Conn) SendLog(l Log) error {
	var head [logHeaderBytes]byte
	putInts(head[:], l.Offset, l.Committed, l.Report)
	if l.Sync {
		head[logHeaderBytes-1] = 1
	}
	return c.send(KindLog, head[:], l.Data)
}

// ReadLog returns the next frame, whose Data is valid until the next read.
func (c *Conn) ReadLog() (Log, error) {
	b, err := c.expect(KindLog, logHeaderBytes)
	if err != nil {
		return Log{}, err
	}
	return Log{intAt(b, 0), intAt(b, 1), intAt(b, 2), b[logHeaderBytes-1] != 0, b[logHeaderBytes:]}, nil
}

func (c *Conn) SendAck(a Ack) error {
	var b [ackBytes]byte
	putInts(b[:], a.Written, a.Synced, a.Applied, a.Received)
	return c.send(KindAck, b[:], nil)
}

func (c *Conn) ReadAck() (Ack, error) {
	b, err := c.expect(KindAck, ackBytes)
	if err != nil {
		return Ack{}, err
	}
	return Ack{intAt(b, 0), intAt(b, 1), intAt(b, 2), intAt(b, 3)}, nil
}

// SnapshotWriter sends what is written to it as a snapshot. Close ends it.
type SnapshotWriter struct{ Conn *Conn }

func (w SnapshotWriter) Write(p []byte) (int, error) {
	for sent := 0; sent < len(p); sent += MaxData {
		if err := w.Conn.send(KindSnapshot, nil, p[sent:min(len(p), sent+MaxData)]); err != nil {
			return sent, err
		}
	}
	return len(p), nil
}

func (w SnapshotWriter) Close() error { return w.Conn.send(KindSnapshot, nil, nil) }

// ReadSnapshot copies a snapshot to w, calling heard with the size of each frame.
func (c *Conn) ReadSnapshot(w io.Writer, heard func(n int)) error {
	for {
		kind, body, err := c.Next()
		switch {
		case err != nil:
			return err
		case kind == KindPing:
			heard(0)
		case kind != KindSnapshot:
			return fmt.Errorf("a frame of kind %q inside a snapshot", kind)
		case len(body) == 0:
			return nil
		default:
			if _, err := w.Write(body); err != nil {
				return err
			}
			heard(len(body))
		}
	}
}

// Package psync is the replica's side of Redis's and Valkey's replication protocol.
package psync

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/shoal/shoal/internal/effects"
	"github.com/shoal/shoal/internal/remote"
)

const (
	idLength    = 40
	bufferBytes = 64 << 10
	// valkeyVersion is the newest Valkey whose snapshots are read. Valkey sends
	// hash fields' deadlines only to a replica that has named one.
	valkeyVersion = "9.1.0"
)

// Position is a place in a primary's stream. The zero value is none.
type Position struct {
	ID     string
	Offset int64
}

// Request says what a replica wants.
type Request struct {
	// From is how much of the stream it has.
	From Position
	// SnapshotOnly says that it will hang up after the snapshot.
	SnapshotOnly bool
	// Port is where it takes clients, for the primary's INFO.
	Port int
	// Timeout ends a link that is silent for so long.
	Timeout time.Duration
}

// Link is a connection to a primary. Ack may be called beside the other methods.
type Link struct {
	// Position is where the stream starts.
	Position
	// Full is set if a snapshot comes first.
	Full bool

	conn    net.Conn
	timeout time.Duration
	in      *bufio.Reader
	stream  io.Reader
	writing sync.Mutex
	// pausing keeps a read from replacing the deadline that interrupts it.
	pausing sync.Mutex
	paused  bool
}

// Attach makes a connection that has logged in a replica's. The caller closes it.
func Attach(conn net.Conn, request Request) (*Link, error) {
	l := &Link{conn: conn, timeout: request.Timeout}
	_ = conn.SetDeadline(time.Now().Add(l.timeout))
	offers := [][]string{{"listening-port", strconv.Itoa(request.Port)}, {"capa", "eof", "capa", "psync2"}, {"version", valkeyVersion}}
	if request.SnapshotOnly {
		offers = append(offers, []string{"rdb-only", "1"})
	}
	for _, offer := range offers {
		// A server may not know an offer. Any other refusal, PSYNC gets too.
		err := remote.Call(conn, append([]string{"REPLCONF"}, offer...)...)
		if _, refused := errors.AsType[*remote.Refusal](err); err != nil && !refused {
			return nil, err
		}
	}
	id, next := "?", int64(-1)
	if request.From.ID != "" {
		id, next = request.From.ID, request.From.Offset+1
	}
	if err := l.send("PSYNC", id, strconv.FormatInt(next, 10)); err != nil {
		return nil, err
	}
	l.in = bufio.NewReaderSize(patientReader{l}, bufferBytes)
	l.stream = l.in
	reply, err := l.line()
	if err != nil {
		return nil, err
	}
	switch words := strings.Fields(reply); {
	case len(words) == 3 && words[0] == "+FULLRESYNC" && len(words[1]) == idLength:
		l.Full, l.ID = true, words[1]
		if l.Offset, err = strconv.ParseInt(words[2], 10, 63); err == nil && l.Offset >= 0 {
			return l, nil
		}
	case len(words) == 2 && words[0] == "+CONTINUE" && len(words[1]) == idLength && request.From.ID != "":
		l.Position = Position{words[1], request.From.Offset}
		return l, nil
	}
	return nil, &remote.Refusal{Command: "PSYNC", Reply: reply}
}

type patientReader struct{ *Link }

func (r patientReader) Read(into []byte) (int, error) {
	r.pausing.Lock()
	if !r.paused {
		_ = r.conn.SetReadDeadline(time.Now().Add(r.timeout))
	}
	r.pausing.Unlock()
	n, err := r.conn.Read(into)
	if errors.Is(err, io.EOF) {
		err = errHungUp
	}
	return n, err
}

var errHungUp = errors.New("it closed the connection")

// line passes over the empty lines that a primary sends while it prepares a snapshot.
func (l *Link) line() (string, error) {
	for {
		line, err := l.in.ReadSlice('\n')
		if line = bytes.TrimSpace(line); err != nil || len(line) > 0 {
			return string(line), err
		}
	}
}

// ReadSnapshot copies the RDB file that a Full link starts with.
func (l *Link) ReadSnapshot(to io.Writer) error {
	head, err := l.line()
	if err != nil {
		return err
	}
	if mark, diskless := strings.CutPrefix(head, "$EOF:"); diskless && len(mark) == idLength {
		return l.copyUntil(to, []byte(mark))
	}
	size, err := strconv.ParseUint(strings.TrimPrefix(head, "$"), 10, 63)
	if err != nil || head[0] != '$' {
		return &remote.Refusal{Command: "PSYNC", Reply: head}
	}
	_, err = io.CopyN(to, l.in, int64(size))
	return err
}

func (l *Link) copyUntil(to io.Writer, mark []byte) error {
	for {
		if _, err := l.in.Peek(len(mark)); err != nil {
			return err
		}
		data, _ := l.in.Peek(l.in.Buffered())
		data, _, found := bytes.Cut(data, mark)
		if !found {
			data = data[:len(data)-len(mark)+1] // The rest may be the mark's start.
		}
		if _, err := to.Write(data); err != nil {
			return err
		}
		if _, _ = l.in.Discard(len(data)); found {
			_, err := l.in.Discard(len(mark))
			return err
		}
	}
}

// Spool is an empty temporary file.
type Spool interface {
	io.Writer
	io.ReaderAt
}

// SetAside copies the stream to a spool while the caller is busy with the
// snapshot, since a primary drops a replica whose writes pile up. The function
// that it returns stops that, and must be called before Effects.
func (l *Link) SetAside(spool Spool) (stop func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		var size int64
		for err := l.Ack(0, 0); err == nil; { // After a diskless snapshot, this starts the stream.
			_, err = l.in.Peek(1)
			data, _ := l.in.Peek(l.in.Buffered())
			n, writeErr := spool.Write(data)
			_, _ = l.in.Discard(n)
			size, err = size+int64(n), errors.Join(err, writeErr)
		}
		// What has failed for good will fail again, and a full spool only costs time.
		l.stream = io.MultiReader(io.NewSectionReader(spool, 0, size), l.in)
	}()
	pause := func(paused bool) {
		l.pausing.Lock()
		defer l.pausing.Unlock()
		l.paused = paused
		_ = l.conn.SetReadDeadline(time.Now())
	}
	return func() {
		pause(true)
		<-done
		pause(false)
	}
}

// Effects returns the stream that follows any snapshot. Call it once.
func (l *Link) Effects() *effects.Reader { return effects.NewReader(l.stream, l.Offset) }

// Ack says how much of the stream has been applied, and how much of that is on
// disk. A primary wants one every second.
func (l *Link) Ack(applied, synced int64) error {
	return l.send("REPLCONF", "ACK", strconv.FormatInt(applied, 10), "FACK", strconv.FormatInt(synced, 10))
}

func (l *Link) send(args ...string) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	_ = l.conn.SetWriteDeadline(time.Now().Add(l.timeout))
	if _, err := l.conn.Write(remote.AppendRequest(nil, args...)); err != nil {
		return fmt.Errorf("sending %s: %w", args[0], err)
	}
	return nil
}

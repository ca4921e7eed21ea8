package psync

import (
	"bytes"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

// recording is a primary that says what it was given, whatever it is asked.
type recording struct {
	net.Conn
	says io.Reader
}

func (r recording) Read(into []byte) (int, error)  { return r.says.Read(into) }
func (recording) Write(data []byte) (int, error)   { return len(data), nil }
func (recording) SetDeadline(time.Time) error      { return nil }
func (recording) SetReadDeadline(time.Time) error  { return nil }
func (recording) SetWriteDeadline(time.Time) error { return nil }

const (
	id       = "0123456789012345678901234567890123456789"
	greeting = "+OK\r\n+OK\r\n-ERR Unrecognized REPLCONF option\r\n\n+FULLRESYNC " + id + " 100\r\n\n\n"
	ping     = "*1\r\n$4\r\nPING\r\n"
)

func TestBothKindsOfSnapshot(t *testing.T) {
	body := id[:39] + "-" + id[:20] + "." // The start of the mark is not the mark.
	for _, framed := range []string{"$61\r\n" + body, "$EOF:" + id + "\r\n" + body + id} {
		for _, cut := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader} {
			link, err := Attach(recording{says: cut(strings.NewReader(greeting + framed + ping))}, Request{})
			if err != nil || !link.Full || link.Position != (Position{id, 100}) {
				t.Fatalf("got %+v, %v", link, err)
			}
			var snapshot strings.Builder
			if err := link.ReadSnapshot(&snapshot); err != nil || snapshot.String() != body {
				t.Fatalf("got %q, %v", snapshot.String(), err)
			}
			spool, err := os.Create(t.TempDir() + "/spool")
			if err != nil {
				t.Fatal(err)
			}
			link.SetAside(spool)()
			if commands, err := link.Effects().Next(); err != nil || commands[0].End != int64(100+len(ping)) {
				t.Errorf("got %v, %v", commands, err)
			}
			spool.Close()
		}
	}
}

func FuzzPrimary(f *testing.F) {
	f.Add([]byte(greeting + "$3\r\nrdb" + ping))
	f.Add([]byte(greeting + "$EOF:" + id + "\r\nrdb" + id))
	f.Add([]byte("+OK\r\n+OK\r\n+OK\r\n+CONTINUE " + id + "\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		link, err := Attach(recording{says: bytes.NewReader(data)}, Request{From: Position{id, 1}})
		var snapshot bytes.Buffer
		if err == nil && link.Full && link.ReadSnapshot(&snapshot) == nil && !bytes.Contains(data, snapshot.Bytes()) {
			t.Errorf("the snapshot %q was never sent", snapshot.Bytes())
		}
	})
}

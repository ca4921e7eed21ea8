package transfer

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/shoal/shoal/shard"
)

// Sink is a shard.Inflow.
type Sink interface {
	Apply(commands []byte) (offset int64, err error)
	Seal() (offset int64, err error)
	Await(offset int64) error
}

// Refuse tells the source why the target takes no more.
func Refuse(conn io.ReadWriter, err error) {
	if json.NewEncoder(conn).Encode(ack{Error: err.Error(), Final: errors.Is(err, shard.ErrNoRoom)}) == nil {
		// Closing with frames unread would reset the connection, and lose the reason.
		_, _ = io.Copy(io.Discard, conn)
	}
}

// Receive applies frames up to the seal, or until something fails. Frames are
// applied while earlier ones commit.
func Receive(conn io.ReadWriter, sink Sink) {
	type mark struct {
		frames int
		offset int64
	}
	applied, acknowledged := make(chan mark, 1), make(chan error, 1)
	go func() {
		var err error
		for latest := range applied {
			if err = sink.Await(latest.offset); err == nil {
				err = json.NewEncoder(conn).Encode(ack{Frames: latest.frames})
			}
			if err != nil {
				break
			}
		}
		acknowledged <- err
	}()

	var frame bytes.Buffer
	var err error
	for latest, sealed := (mark{}), false; !sealed && len(acknowledged) == 0; {
		if frame.Cap() > windowBytes {
			frame = bytes.Buffer{}
		}
		if err = ReadFrame(conn, &frame); err != nil {
			break
		}
		if sealed = frame.Len() == 0; sealed {
			latest.offset, err = sink.Seal()
		} else {
			latest.offset, err = sink.Apply(frame.Bytes())
		}
		if err != nil {
			break
		}
		select {
		case <-applied:
		default:
		}
		latest.frames++
		applied <- latest
	}
	close(applied)
	if err = errors.Join(err, <-acknowledged); err != nil {
		Refuse(conn, err)
	}
}

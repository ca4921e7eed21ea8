// Package transfer streams slots from one primary to another over a connection.
//
// The source sends frames of commands and then an empty frame, the seal. The target
// answers with a line of JSON each time more of them have committed.
//
//	source   copies keys, forwards writes ... stills the slots, sends the rest, seals
//	target   commits them ................... stills the slots, acknowledges the seal
//
// Who then owns the slots is Raft's to say, and the caller's to ask.
package transfer

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"net"
)

// ack is the target's answer.
type ack struct {
	// Frames counts those that have committed, the seal included.
	Frames int
	Error  string `json:",omitempty"`
	// Final says that another attempt would fail too.
	Final bool `json:",omitempty"`
}

// Refusal is an error that another attempt would meet again.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// WriteFrame sends one frame.
func WriteFrame(w io.Writer, frame []byte) error {
	parts := net.Buffers{binary.BigEndian.AppendUint64(nil, uint64(len(frame)))}
	if len(frame) > 0 {
		parts = append(parts, frame)
	}
	_, err := parts.WriteTo(w)
	return err
}

// ReadFrame replaces the content of into, which grows only as the bytes arrive.
func ReadFrame(r io.Reader, into *bytes.Buffer) error {
	var length [8]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return err
	}
	into.Reset()
	_, err := io.CopyN(into, r, int64(min(binary.BigEndian.Uint64(length[:]), math.MaxInt64)))
	return err
}

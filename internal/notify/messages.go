package notify

import (
	"bytes"
	"strconv"
)

// Encoder turns events into messages.
type Encoder struct {
	// Publish borrows its arguments.
	Publish func(channel, payload []byte)

	channel, payload []byte
}

// Encode publishes an event on each kind of channel that flags has.
func (x *Encoder) Encode(e *Event, flags Flags) {
	if flags&Keyspace != 0 {
		x.send(append(x.begin("keyspace", e), e.Key...), append(x.payload, e.Name...))
	}
	if flags&Keyevent != 0 {
		x.send(append(x.begin("keyevent", e), e.Name...), append(x.payload, e.Key...))
	}
	if len(e.Subkeys) > 0 {
		x.encodeSubkeys(e, flags)
	}
}

func (x *Encoder) encodeSubkeys(e *Event, flags Flags) {
	if flags&Subkeyspace != 0 {
		x.send(append(x.begin("subkeyspace", e), e.Key...), appendCounted(append(append(x.payload, e.Name...), '|'), e.Subkeys...))
	}
	if flags&Subkeyevent != 0 {
		x.send(append(x.begin("subkeyevent", e), e.Name...), appendCounted(append(appendCounted(x.payload, e.Key), '|'), e.Subkeys...))
	}
	// A line break is what parts the key from the subkey.
	if flags&SubkeyspaceItem != 0 && bytes.IndexByte(e.Key, '\n') < 0 {
		for _, subkey := range e.Subkeys {
			x.send(append(append(append(x.begin("subkeyspaceitem", e), e.Key...), '\n'), subkey...), append(x.payload, e.Name...))
		}
	}
	if flags&SubkeyspaceEvent != 0 {
		x.send(append(append(append(x.begin("subkeyspaceevent", e), e.Name...), '|'), e.Key...), appendCounted(x.payload, e.Subkeys...))
	}
}

func (x *Encoder) begin(kind string, e *Event) []byte {
	b := append(append(append(x.channel, "__"...), kind...), '@')
	return append(strconv.AppendInt(b, int64(e.DB), 10), "__:"...)
}

// send keeps the buffers for the next message, unless they are large.
func (x *Encoder) send(channel, payload []byte) {
	const keepBytes = 64 << 10
	if x.Publish(channel, payload); cap(channel)+cap(payload) <= keepBytes {
		x.channel, x.payload = channel[:0], payload[:0]
	}
}

// appendCounted writes each text behind its length, with commas between them.
func appendCounted(b []byte, texts ...[]byte) []byte {
	for i, text := range texts {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(append(strconv.AppendInt(b, int64(len(text)), 10), ':'), text...)
	}
	return b
}

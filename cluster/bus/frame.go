package bus

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
)

const (
	// MaxMessageBytes bounds a message or call. The topology of a thousand
	// nodes takes a fiftieth of it.
	MaxMessageBytes = 32 << 20
	// maxGreetingBytes bounds what is read before a peer has been accepted.
	maxGreetingBytes = 2 << 10
	// firstChunkBytes is how much a frame's claimed length reserves at once.
	firstChunkBytes = 64 << 10
)

// A frame is a 4-byte length, a 1-byte tag and that many bytes.
func appendFrame(dst []byte, tag byte, payload []byte) []byte {
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(payload)))
	return append(append(dst, tag), payload...)
}

// readFrame reads no further than the frame's end. Its memory grows with the
// bytes that arrive, not with the length claimed.
func readFrame(r io.Reader, limit int) (tag byte, payload []byte, err error) {
	var header [5]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	size := int64(binary.BigEndian.Uint32(header[:]))
	if size > int64(limit) {
		return 0, nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, limit)
	}
	for have := 0; have < int(size); have = len(payload) {
		payload = append(payload, make([]byte, min(int(size)-have, max(have, firstChunkBytes)))...)
		if _, err := io.ReadFull(r, payload[have:]); err != nil {
			return 0, nil, err
		}
	}
	return header[4], payload, nil
}

// writeJSON sends a value in a frame tagged with the protocol's version.
func writeJSON[T any](w io.Writer, value T) error {
	payload, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = w.Write(appendFrame(nil, protocolVersion, payload))
	return err
}

func readJSON[T any](r io.Reader, limit int) (value T, err error) {
	version, payload, err := readFrame(r, limit)
	if err != nil {
		return value, err
	}
	if version != protocolVersion {
		return value, fmt.Errorf("the peer speaks version %d of the bus protocol, not %d", version, protocolVersion)
	}
	return value, json.Unmarshal(payload, &value)
}

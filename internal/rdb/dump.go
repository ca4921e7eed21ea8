package rdb

import (
	"encoding/binary"
	"errors"
)

// dumpFooterBytes holds a version and a checksum.
const dumpFooterBytes = 2 + 8

// ErrDumpFooter means that a payload's version or checksum is wrong. RESTORE
// tells it from the other errors, which are all a bad data format.
var ErrDumpFooter = errors.New("DUMP payload version or checksum are wrong")

// AppendDumpFooter turns b[start:], a kind and a value without a key, into a
// DUMP payload.
func AppendDumpFooter(b []byte, start int) []byte { return appendFooter(b, start, Version) }

func appendFooter(b []byte, start, version int) []byte {
	b = binary.LittleEndian.AppendUint16(b, uint16(version))
	return binary.LittleEndian.AppendUint64(b, checksum(0, b[start:]))
}

// OpenDump checks a DUMP payload's footer and returns its value, which borrows
// the payload.
func OpenDump(payload []byte) (*Value, error) {
	in, version, err := openPayload(payload)
	if err != nil {
		return nil, err
	}
	value := &Value{in: in, valkey: version == valkeyVersion}
	value.open(in.byte())
	if in.err != nil {
		return nil, in.err
	}
	return value, nil
}

func openPayload(payload []byte) (in *input, version uint16, err error) {
	end := len(payload) - dumpFooterBytes
	if end < 0 {
		return nil, 0, ErrDumpFooter
	}
	version = binary.LittleEndian.Uint16(payload[end:])
	if version > newestRedisVersion && version != valkeyVersion ||
		binary.LittleEndian.Uint64(payload[end+2:]) != checksum(0, payload[:end+2]) {
		return nil, 0, ErrDumpFooter
	}
	return &input{buf: payload[:end]}, version, nil
}

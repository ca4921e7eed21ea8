package importer

import (
	"strconv"

	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/resp"
)

// op is a request to the target, and its outcome.
type op struct {
	db, slot     int
	key, request []byte
	// asking is the node that an ASK has sent it to.
	asking string

	// reply is a string or a number, or nil.
	reply []byte
	err   error
}

// batch holds ops, and the memory of their keys and requests.
type batch struct {
	ops []op
	buf []byte
}

// add appends a command whose first argument is its one key.
func (b *batch) add(db int, name string, args ...[]byte) {
	start := len(b.buf)
	b.buf = append(b.buf, args[0]...)
	b.buf = resp.AppendCommand(b.buf, name, args...)
	key, request := b.buf[start:start+len(args[0])], b.buf[start+len(args[0]):]
	b.ops = append(b.ops, op{db: db, slot: hashslot.Of(key), key: key, request: request})
}

// restore appends a command that gives a key a value and a deadline, or deletes it if there is no payload.
func (b *batch) restore(db int, key, payload []byte, deadline int64) {
	var digits [20]byte
	if payload == nil {
		b.add(db, "UNLINK", key)
	} else {
		b.add(db, "RESTORE", key, strconv.AppendInt(digits[:0], deadline, 10), payload, []byte("REPLACE"), []byte("ABSTTL"))
	}
}

func (b *batch) full() bool { return len(b.ops) >= batchOps || len(b.buf) >= batchBytes }

func (b *batch) reset() {
	if b.ops, b.buf = b.ops[:0], b.buf[:0]; cap(b.buf) > 8*batchBytes {
		b.ops, b.buf = nil, nil
	}
}

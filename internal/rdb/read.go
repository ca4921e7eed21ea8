package rdb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/shoal/shoal/internal/piecewise"
)

const (
	magicBytes = 9
	// firstSummedVersion is the first format to end in a checksum.
	firstSummedVersion = 5
	// Only so many auxiliary fields are kept, of so many bytes. Old files put
	// whole scripts there.
	maxAuxFields = 256
	maxAuxBytes  = 64 << 10
)

// Entry is one key. It is valid until the next call to Reader.Next.
type Entry struct {
	DB  int
	Key []byte
	// Deadline is in Unix milliseconds, or 0 if the key has none.
	Deadline int64
	// IdleSeconds and Frequency are hints for eviction, or negative.
	IdleSeconds, Frequency int64
	Value                  *Value
}

// Reader reads a file's keys in order. It may read past the file's end.
type Reader struct {
	// Library, if set, is given the borrowed source of each library of
	// functions that Next passes.
	Library func(source []byte) error
	// KeepPayloads must be set for Payload.
	KeepPayloads bool
	// Field, if set, is likewise given each auxiliary field after the header's.
	Field func(name, value []byte) error
	// Warn, if set, hears of what Next passes over, and the user must make again.
	Warn func(string)

	in      input
	version int
	aux     map[string]string
	entry   Entry
	value   Value
	key     []byte
	ended   bool
}

// NewReader reads a file's header, with the auxiliary fields.
func NewReader(src io.Reader) (*Reader, error) {
	r := &Reader{
		in:  input{src: src, buf: make([]byte, 0, windowBytes)},
		aux: map[string]string{},
		key: []byte{},
	}
	r.value.in, r.entry.Value = &r.in, &r.value
	r.readMagic()
	for (r.in.pos < len(r.in.buf) || r.in.fill(1)) && r.in.buf[r.in.pos] == opAux {
		r.in.pos++
		r.readAux()
	}
	if r.in.err != nil {
		return nil, r.in.err
	}
	return r, nil
}

func (r *Reader) readMagic() {
	magic := string(r.in.bytes(magicBytes, nil))
	digits, isRedis := strings.CutPrefix(magic, "REDIS")
	digits, isValkey := strings.CutPrefix(digits, "VALKEY")
	version, err := strconv.ParseUint(digits, 10, 16)
	r.version, r.value.valkey = int(version), isValkey
	switch {
	case err != nil || !isRedis && !isValkey || version == 0:
		r.in.fail(errors.New("not an RDB file"))
	case isRedis && version > newestRedisVersion || isValkey && version != valkeyVersion:
		r.in.fail(fmt.Errorf("RDB version %d is %w", version, ErrUnsupported))
	}
}

func (r *Reader) readAux() {
	name := r.in.keptString(&r.value.member)
	value := r.in.string(&r.value.second)
	if r.Field != nil && r.in.err == nil {
		if err := r.Field(name, value); err != nil {
			r.in.fail(err)
		}
	}
	if len(r.aux) < maxAuxFields && len(name)+len(value) <= maxAuxBytes {
		r.aux[string(name)] = string(value)
	}
}

// Aux returns an auxiliary field, or "" if the file has none of that name.
func (r *Reader) Aux(name string) string { return r.aux[name] }

// Offset returns how many bytes have been decoded.
func (r *Reader) Offset() int64 { return r.in.offset() }

// Next returns the next key, first reading what is left of the one before.
// It returns io.EOF once it has verified the checksum.
func (r *Reader) Next() (*Entry, error) {
	in := &r.in
	in.keeping = false
	for !r.value.done() && in.err == nil {
		r.value.Next()
	}
	in.key, r.entry.Deadline, r.entry.IdleSeconds, r.entry.Frequency = nil, 0, -1, -1
	for in.err == nil && !r.ended {
		op := in.byte()
		if op >= opSlotInfo-1 {
			r.readOpcode(op)
			continue
		}
		r.entry.Key = in.keptString(&r.key)
		in.key = r.entry.Key
		if r.KeepPayloads {
			in.keeping, in.kept, in.keptTo = true, append(in.kept[:0], op), in.pos
		}
		if r.value.open(op); in.err == nil {
			return &r.entry, nil
		}
	}
	if in.err != nil {
		return nil, in.err
	}
	return nil, io.EOF
}

// Payload returns the last entry's value, which must have been read to its end, as
// a DUMP payload. That is valid until the next call to Next.
func (r *Reader) Payload() []byte {
	in := &r.in
	in.kept, in.keeping = appendFooter(piecewise.Append(in.kept, in.buf[in.keptTo:in.pos]), 0, r.version), false
	return in.kept
}

func (r *Reader) readOpcode(op byte) {
	in := &r.in
	switch op {
	case opDeadlineMillis:
		r.entry.Deadline = max(1, signed(in.fixed(8)))
	case opDeadlineSeconds:
		r.entry.Deadline = max(1, signed(in.fixed(4))*1000)
	case opSelectDB:
		db := in.length()
		if db > math.MaxInt32 {
			in.fail(fmt.Errorf("database %d is out of range", db))
		}
		r.entry.DB = int(db)
	case opResizeDB: // sizing hints: the keys and the deadlines
		in.length()
		in.length()
	case opSlotInfo: // sizing hints: a slot, its keys and its deadlines
		for range 3 {
			in.length()
		}
	case opIdle:
		r.entry.IdleSeconds = int64(in.length())
	case opFrequency:
		r.entry.Frequency = int64(in.byte())
	case opLibrary:
		r.readLibrary()
	case opAux:
		r.readAux()
	case opModuleAux:
		r.readModuleAux()
	case opEOF:
		r.readChecksum()
	default:
		in.fail(fmt.Errorf("%s is %w", unsupportedName(op), ErrUnsupported))
	}
}

func (r *Reader) readChecksum() {
	r.ended = true
	if r.version < firstSummedVersion {
		return
	}
	r.in.slide()
	computed := r.in.crc
	// Redis writes zero under "rdbchecksum no".
	if stored := binary.LittleEndian.Uint64(r.in.fixed(8)); stored != 0 && stored != computed {
		r.in.fail(errors.New("the checksum does not match"))
	}
}

package expr

import (
	"encoding/binary"
	"math"

	"github.com/shoal/shoal/engine"
)

// ErrCorrupt is the reply to bytes that are not what another node should have sent.
const ErrCorrupt engine.Error = "SEARCH_GENERIC A shard sent a damaged result"

const (
	// hasShown marks the kind of a value that is followed by what it is shown as.
	hasShown = 0x80
	// maxNesting is well above a JSON document's.
	maxNesting = 1024
)

// Append adds the value's encoding to b. Equal values have equal encodings.
func (v *Value) Append(b []byte) []byte {
	if v.kind >= KindArray {
		return AppendRow(append(b, byte(v.kind)), *v.items)
	}
	start := len(b)
	b = append(b, byte(v.kind))
	switch {
	case v.kind == KindString:
		b = append(binary.AppendUvarint(b, uint64(len(v.text))), v.text...)
	case math.IsNaN(v.number):
		b = binary.BigEndian.AppendUint64(b, math.Float64bits(math.NaN()))
	case v.kind == KindNumber:
		b = binary.BigEndian.AppendUint64(b, math.Float64bits(v.number))
	}
	if v.items != nil {
		b[start] |= hasShown
		b = (*v.items)[0].Append(b)
	}
	return b
}

// AppendRow adds a row's encoding to b.
func AppendRow(b []byte, row []Value) []byte {
	b = binary.AppendUvarint(b, uint64(len(row)))
	for i := range row {
		b = row[i].Append(b)
	}
	return b
}

// ReadRow appends the row at the start of b to into. Its strings borrow from b.
func ReadRow(into []Value, b []byte) (row []Value, rest []byte, err error) {
	d := decoder{rest: b}
	if row = d.row(into, 0); d.failed {
		return nil, nil, ErrCorrupt
	}
	return row, d.rest, nil
}

type decoder struct {
	rest   []byte
	failed bool
}

// length reads a count of things that take at least a byte each.
func (d *decoder) length() int {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 || n > uint64(len(d.rest)-size) {
		d.failed = true
		return 0
	}
	d.rest = d.rest[size:]
	return int(n)
}

func (d *decoder) row(into []Value, depth int) []Value {
	for n := d.length(); n > 0 && !d.failed; n-- {
		into = append(into, d.value(depth))
	}
	return into
}

func (d *decoder) value(depth int) (v Value) {
	if len(d.rest) == 0 || depth > maxNesting {
		d.failed = true
		return v
	}
	tag := d.rest[0]
	d.rest = d.rest[1:]
	switch kind := Kind(tag &^ hasShown); {
	case kind <= KindNull:
		v.kind = kind
	case kind == KindNumber && len(d.rest) >= 8:
		v, d.rest = Number(math.Float64frombits(binary.BigEndian.Uint64(d.rest))), d.rest[8:]
	case kind == KindString:
		n := d.length()
		v, d.rest = String(d.rest[:n:n]), d.rest[n:]
	case kind == KindArray:
		v = Array(d.row(nil, depth+1))
	case kind == KindMap:
		v = Map(d.row(nil, depth+1))
		d.failed = d.failed || len(*v.items)%2 != 0
	default:
		d.failed = true
	}
	if tag&hasShown != 0 && !d.failed {
		v = v.ShownAs(d.value(depth + 1))
	}
	return v
}

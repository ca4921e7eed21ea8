package extension

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"

	"github.com/shoal/shoal/internal/rdb"
)

// Encoder writes a value as the fields that Redis's modules save, so a type can share their format.
type Encoder struct{ b []byte }

func (e *Encoder) tagged(tag rdb.FieldTag) []byte { return rdb.AppendLen(e.b, int(tag)) }

// Uint writes an unsigned number.
func (e *Encoder) Uint(n uint64) { e.b = rdb.AppendUint(e.tagged(rdb.FieldUnsigned), n) }

// Int writes a signed number. Redis tags it as unsigned too.
func (e *Encoder) Int(n int64) { e.Uint(uint64(n)) }

// Float32 writes a single-precision number.
func (e *Encoder) Float32(x float32) {
	e.b = binary.LittleEndian.AppendUint32(e.tagged(rdb.FieldFloat), math.Float32bits(x))
}

// Float64 writes a double-precision number.
func (e *Encoder) Float64(x float64) { e.b = rdb.AppendScore(e.tagged(rdb.FieldDouble), x) }

// Bytes writes a string.
func (e *Encoder) Bytes(b []byte) { e.b = rdb.AppendString(e.tagged(rdb.FieldString), b) }

// Decoder reads what an Encoder wrote. After a field that is missing or of another
// kind, every field is zero and Err says so; a loop over a claimed count must look.
type Decoder struct {
	from *rdb.Value
	err  error
}

var errField = errors.New("a field of the value is missing, or of the wrong kind")

// Version returns that of the Type which saved the value.
func (d *Decoder) Version() int { return d.from.ModuleVersion() }

// Err returns the first error.
func (d *Decoder) Err() error { return cmp.Or(d.from.Err(), d.err) }

func (d *Decoder) next(want rdb.FieldTag) (item rdb.Item, bits uint64) {
	if d.err != nil {
		return item, 0
	}
	item, ok := d.from.Next()
	tag, bits := d.from.ModuleField()
	if tag == rdb.FieldSigned {
		tag = rdb.FieldUnsigned
	}
	if tag != want || ok == (want == rdb.FieldEnd) {
		d.err = errField
		return rdb.Item{}, 0
	}
	return item, bits
}

// Uint reads an unsigned number.
func (d *Decoder) Uint() uint64 {
	_, bits := d.next(rdb.FieldUnsigned)
	return bits
}

// Int reads a signed number.
func (d *Decoder) Int() int64 { return int64(d.Uint()) }

// Float32 reads a single-precision number.
func (d *Decoder) Float32() float32 {
	item, _ := d.next(rdb.FieldFloat)
	return float32(item.Score)
}

// Float64 reads a double-precision number.
func (d *Decoder) Float64() float64 {
	item, _ := d.next(rdb.FieldDouble)
	return item.Score
}

// Bytes reads a string, which is valid until the next field is read.
func (d *Decoder) Bytes() []byte {
	item, _ := d.next(rdb.FieldString)
	return item.Member
}

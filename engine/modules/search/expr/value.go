// Package expr holds the values that a search's rows are made of, and the
// expression language of APPLY, FILTER and FT.CREATE's FILTER.
//
// Values never change, but borrow their bytes and items: Clone one to keep it.
package expr

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/shoal/shoal/engine/extension"
)

// Kind is a value's type. Values of different kinds sort in this order.
type Kind uint8

// The kinds. A missing value is left out of a reply, while a null is shown.
const (
	KindMissing Kind = iota
	KindNull
	KindNumber
	KindString
	KindArray
	KindMap
)

func (k Kind) String() string {
	return [...]string{"nothing", "null", "a number", "a string", "an array", "a map"}[k]
}

// Value is one cell of a row. The zero Value is missing.
type Value struct {
	text   []byte
	number float64
	// items has an array's items, a map's keys and values in turn, or, for any
	// other kind, nothing or the one value that a reply shows in its place.
	items *[]Value
	kind  Kind
}

const valueBytes = 48

// Null returns the null value.
func Null() Value { return Value{kind: KindNull} }

// Number returns a number. There is only one zero.
func Number(x float64) Value { return Value{kind: KindNumber, number: x + 0} }

// Bool returns 1 or 0.
func Bool(b bool) Value {
	if b {
		return Number(1)
	}
	return Number(0)
}

// String returns a string that borrows text.
func String(text []byte) Value { return Value{kind: KindString, text: text} }

// Array returns an array that borrows items.
func Array(items []Value) Value { return Value{kind: KindArray, items: &items} }

// Map returns a map that borrows pairs, its keys and values in turn.
func Map(pairs []Value) Value { return Value{kind: KindMap, items: &pairs} }

// ShownAs returns a value that computes and sorts as v but is written as
// shown, as the first match of a JSON path stands for all of them. An array or
// map is always written as itself.
func (v Value) ShownAs(shown Value) Value {
	if v.kind < KindArray {
		v.items = &[]Value{shown}
	}
	return v
}

// Kind returns the value's type.
func (v *Value) Kind() Kind { return v.kind }

// Text returns a string's bytes, and nil for any other kind.
func (v *Value) Text() []byte { return v.text }

// Items returns an array's items, or a map's keys and values in turn.
func (v *Value) Items() []Value {
	if v.kind < KindArray {
		return nil
	}
	return *v.items
}

// Float returns a number, or the number that a string spells.
func (v *Value) Float() (float64, bool) {
	if v.kind == KindNumber {
		return v.number, true
	}
	return parseFloat(v.text)
}

func parseFloat(text []byte) (float64, bool) {
	if len(text) == 0 {
		return 0, false
	}
	return extension.ParseFloat(text)
}

// IsTrue reports whether v is a number other than 0, or a string or array that is not empty.
func (v *Value) IsTrue() bool {
	return v.number != 0 || len(v.text) > 0 || v.kind == KindArray && len(*v.items) > 0
}

// Compare is a total order: by kind, then by number, bytes or items. NaN is the least number.
func Compare(a, b *Value) int {
	switch {
	case a.kind != b.kind:
		return cmp.Compare(a.kind, b.kind)
	case a.kind == KindNumber:
		return cmp.Compare(a.number, b.number)
	case a.kind == KindString:
		return bytes.Compare(a.text, b.text)
	}
	return CompareRows(a.Items(), b.Items())
}

// CompareRows orders rows by their first values that differ.
func CompareRows(a, b []Value) int {
	for i := range min(len(a), len(b)) {
		if order := Compare(&a[i], &b[i]); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(a), len(b))
}

// RowBytes returns the memory that a clone of a row takes.
func RowBytes(row []Value) int {
	n := 24 + valueBytes*len(row)
	for i := range row {
		if n += len(row[i].text); row[i].items != nil {
			n += RowBytes(*row[i].items)
		}
	}
	return n
}

// Clone returns a copy that borrows nothing.
func (v Value) Clone() Value {
	v.text = bytes.Clone(v.text)
	if v.items != nil {
		items := CloneRow(*v.items)
		v.items = &items
	}
	return v
}

// CloneRow returns a copy that borrows nothing.
func CloneRow(row []Value) []Value {
	row = slices.Clone(row)
	size := 0
	for i := range row {
		size += len(row[i].text)
	}
	texts := make([]byte, 0, size)
	for i := range row {
		if v := &row[i]; v.items != nil {
			*v = v.Clone()
		} else if v.text != nil {
			texts = append(texts, v.text...)
			v.text = slices.Clip(texts[len(texts)-len(v.text):])
		}
	}
	return row
}

func isInteger(x float64) bool { return x == math.Trunc(x) && x >= math.MinInt64 && x < math.MaxInt64 }

// AppendNumber spells an integer in full, and any other number to 12 digits.
func AppendNumber(b []byte, x float64) []byte {
	switch {
	case isInteger(x):
		return strconv.AppendInt(b, int64(x), 10)
	case math.IsNaN(x):
		return append(b, "nan"...)
	case math.IsInf(x, 0):
		return extension.AppendFloat(b, x)
	}
	return strconv.AppendFloat(b, x, 'g', 12, 64)
}

// Write writes the value as a reply. Numbers are strings, unless expand is set
// as by FORMAT EXPAND.
func (v *Value) Write(w *extension.Reply, expand bool) {
	switch {
	case v.items != nil:
		items := *v.items
		switch v.kind {
		case KindArray:
			w.Array(len(items))
		case KindMap:
			w.Map(len(items) / 2)
		}
		for i := range items {
			items[i].Write(w, expand)
		}
	case v.kind == KindString:
		w.Bulk(v.text)
	case v.kind != KindNumber:
		w.Null()
	case !expand:
		var digits [32]byte
		w.Bulk(AppendNumber(digits[:0], v.number))
	case isInteger(v.number):
		w.Int64(int64(v.number))
	default:
		w.Double(v.number)
	}
}

package searchtest

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"
)

const (
	text    = "TEXT"
	tag     = "TAG"
	numeric = "NUMERIC"
	geo     = "GEO"
	shape   = "GEOSHAPE"
	vector  = "VECTOR"
)

type field struct {
	name, kind, metric string
	weight             int

	sortable, noStem, caseSensitive, indexEmpty, indexMissing bool
}

// value is a text, or numbers: one, a longitude and a latitude, a box's x, y and side, or a vector.
type value struct {
	text    string
	numbers []float64
}

type document struct {
	values map[*field][]value

	// These are set by a scan.
	key    string
	tokens []token
	length float64
}

// stems has English words that are not their own stems.
var stems = map[string]string{"running": "run", "runs": "run", "cats": "cat", "jumped": "jump", "jumping": "jump", "houses": "hous", "house": "hous"}

var (
	vocabulary = strings.Fields("red red red green green blue run running runs cat cats jump jumped jumping house houses bread breed read grün ёлка")
	tags       = []string{"a1", "a1", "A1", "ab", "abc", "Abc", "bc", "new york", "x-y", "Ünï"}
)

func (w *World) chooseFields() {
	for i, kind := range []string{text, text, text, tag, tag, numeric, numeric, geo, shape, vector} {
		scalar := kind == text || kind == tag || kind == numeric
		w.fields = append(w.fields, &field{
			name: "f" + strconv.Itoa(i), kind: kind, metric: pick(w, "L2", "IP", "COSINE"), weight: pick(w, 1, 1, 2, 10),
			sortable: scalar && w.chance(2), noStem: kind == text && w.chance(3), caseSensitive: kind == tag && w.chance(3),
			indexEmpty: (kind == text || kind == tag) && w.chance(2), indexMissing: w.chance(2),
		})
	}
	rest := w.fields[1:]
	w.random.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	w.known = len(w.fields) - w.random.IntN(3)
}

func (f *field) definition(isJSON bool) []string {
	words := f.name + " " + f.kind
	if isJSON {
		words = "$." + f.name + "[*] AS " + words
	}
	for _, option := range []struct {
		given bool
		words string
	}{
		{f.kind == text, fmt.Sprint("WEIGHT ", f.weight)}, {f.kind == shape, "FLAT"},
		{f.kind == vector, "FLAT 6 TYPE FLOAT32 DIM 3 DISTANCE_METRIC " + f.metric},
		{f.noStem, "NOSTEM"}, {f.caseSensitive, "CASESENSITIVE"}, {f.indexEmpty, "INDEXEMPTY"}, {f.indexMissing, "INDEXMISSING"}, {f.sortable, "SORTABLE"},
	} {
		if option.given {
			words += " " + option.words
		}
	}
	return strings.Fields(words)
}

func (w *World) word() string {
	if w.chance(4) {
		return "w" + strconv.Itoa(w.random.IntN(400))
	}
	return pick(w, vocabulary...)
}

func (w *World) between(least, most int) float64 { return float64(least + w.random.IntN(most-least+1)) }

func (w *World) valuesFor(f *field) []value {
	values := []value{w.valueFor(f)}
	for (w.isJSON && f.kind != shape || f.kind == tag) && w.chance(3) {
		values = append(values, w.valueFor(f))
	}
	if f.kind == numeric && w.chance(50) {
		values[0] = value{text: "unfit"}
	}
	return values
}

func (w *World) valueFor(f *field) (v value) {
	switch f.kind {
	case text:
		for i := range w.random.IntN(7) {
			v.text += pick(w, " ", ", ", " the ", "-")[:min(i, 1)] + pick(w, "", "", " ", " the ") + pick(w, strings.ToLower, strings.ToLower, strings.ToUpper)(w.word())
		}
	case tag:
		if !w.chance(10) {
			v.text = pick(w, tags...)
		}
	case numeric:
		v.numbers = []float64{w.between(-40, 40) / 2}
	case geo:
		v.numbers = []float64{pick(w, -179, 0, 1, 2, 179.5), w.between(40, 44)}
	case shape:
		v.numbers = []float64{w.between(0, 8), w.between(0, 8), w.between(1, 6)}
	case vector:
		v.numbers = []float64{w.between(1, 9), w.between(-9, 9), w.between(-9, 9)}
	}
	return v
}

func number(x float64) string { return strconv.FormatFloat(x, 'g', -1, 64) }

// spelt is how a hash or a parameter holds a value.
func (f *field) spelt(v value) string {
	switch n := v.numbers; {
	case n == nil:
		return v.text
	case f.kind == geo:
		return number(n[0]) + "," + number(n[1])
	case f.kind == shape:
		return fmt.Sprintf("POLYGON((%[1]g %[2]g, %[3]g %[2]g, %[3]g %[4]g, %[1]g %[4]g, %[1]g %[2]g))", n[0], n[1], n[0]+n[2], n[1]+n[2])
	case f.kind == vector:
		var blob []byte
		for _, x := range n {
			blob = binary.LittleEndian.AppendUint32(blob, math.Float32bits(float32(x)))
		}
		return string(blob)
	default:
		return number(n[0])
	}
}

func (f *field) inHash(values []value) string {
	var parts []string
	for _, v := range values {
		parts = append(parts, f.spelt(v))
	}
	return strings.Join(parts, ",")
}

func (f *field) inJSON(values []value) string {
	var parts []string
	for _, v := range values {
		switch part := f.spelt(v); {
		case f.kind == vector:
			parts = append(parts, strings.ReplaceAll(fmt.Sprint(v.numbers), " ", ","))
		case f.kind == numeric && v.numbers != nil:
			parts = append(parts, part)
		default:
			parts = append(parts, `"`+part+`"`)
		}
	}
	return "[" + strings.Join(parts, ",") + "]"
}

package document

import (
	"encoding/binary"
	"errors"
	"math"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/json/doc"
	"github.com/shoal/shoal/engine/modules/json/path"
	"github.com/shoal/shoal/engine/modules/search/query"
	"github.com/shoal/shoal/engine/modules/search/schema"
	"github.com/shoal/shoal/engine/modules/search/shape"
	"github.com/shoal/shoal/engine/modules/search/text"
)

// Record is what an index takes of a key.
type Record struct {
	Name     []byte
	Score    float64
	Language text.Language
	// Values is in the order of the fields. Missing has the numbers of those with INDEXMISSING that the key lacks.
	Values  []Value
	Missing []int
	// Fingerprint changes when any of that does.
	Fingerprint uint64
	// Due is when that may happen by expiry, or 0.
	Due int64
}

// Value is one of a field's. Its kind says which member counts; Text is set for GEO too.
type Value struct {
	Field  *schema.Field
	Text   []byte
	Number float64
	Point  shape.Point
	Shape  *shape.Shape
	Vector []float64
}

// Failure says why a key cannot be indexed.
type Failure struct {
	Field *schema.Field
	Cause error
}

// Record reads the open key. seed is that of the fingerprint.
func (r *Reader) Record(seed uint64) (*Record, *Failure) {
	x, record := r.schema, &r.record
	*record = Record{Name: r.key.Name(), Score: x.Score, Language: x.Language, Values: record.Values[:0], Missing: record.Missing[:0], Fingerprint: seed}
	r.floats = r.floats[:0]
	if language, ok := text.ParseLanguage(string(r.Text(x.LanguageField))); ok {
		record.Language = language
	}
	if x.ScoreField != nil {
		value, _ := r.Load(x.ScoreField, nil)
		if score, ok := value.Float(); ok && score >= 0 && !math.IsInf(score, 0) {
			record.Score = score
		}
	}
	r.mixNumber(record.Score)
	r.mixNumber(float64(record.Language))
	for _, f := range x.Fields {
		if f.NoIndex && !f.Sortable {
			continue
		}
		before := len(record.Values) + len(record.Missing)
		present, err := r.read(f)
		if err != nil {
			return nil, &Failure{f, err}
		} else if !present && f.IndexMissing {
			record.Missing = append(record.Missing, f.Number)
		}
		// A field that adds nothing changes no fingerprint, so FT.ALTER leaves such documents in place.
		if len(record.Values)+len(record.Missing) > before {
			r.mixNumber(float64(len(record.Values)*schema.MaxFields + f.Number))
		}
	}
	record.Due = r.due
	return record, nil
}

// Vectors appends the components of each vector that the open key has in a field.
func (r *Reader) Vectors(to []float64, f *schema.Field) []float64 {
	r.record.Values, r.floats = r.record.Values[:0], r.floats[:0]
	if _, err := r.read(f); err != nil {
		return to
	}
	return append(to, r.floats...)
}

func (r *Reader) mix(b []byte) { r.record.Fingerprint = xxh3.HashSeed(b, r.record.Fingerprint) }

func (r *Reader) mixNumber(x float64) {
	var b [8]byte
	binary.LittleEndian.PutUint64(b[:], math.Float64bits(x))
	r.mix(b[:])
}

func (r *Reader) read(f *schema.Field) (present bool, err error) {
	if r.schema.JSON {
		matches, err := r.find(&f.Source)
		if err == nil {
			err = r.addMatches(f, matches)
		}
		return len(matches) > 0, err
	}
	if value, ok := r.field(f.Identifier); ok {
		return true, r.addText(f, value)
	}
	return false, nil
}

func (r *Reader) addText(f *schema.Field, text []byte) (err error) {
	r.mix(text)
	v := Value{Field: f, Text: text}
	switch f.Kind {
	case query.NumericField:
		var ok bool
		if v.Number, ok = extension.ParseFloat(text); !ok {
			return engine.Errorf("SEARCH_NUMERIC_VALUE_INVALID Invalid numeric value: '%s'", engine.Quotable(text))
		}
	case query.GeoField:
		if v.Point, err = shape.ParsePoint(text); err == nil {
			err = v.Point.Check()
		}
	case query.ShapeField:
		v.Shape, err = shape.Parse(text, f.System)
	case query.VectorField:
		if len(text) != f.Vector.BlobBytes() {
			return engine.Errorf("SEARCH_VECTOR_BLOB_SIZE_MISMATCH Could not add vector with blob size %d (expected size %d)", len(text), f.Vector.BlobBytes())
		}
		r.floats = f.Vector.Decode(r.floats, text)
		return r.addVector(f)
	default:
	}
	r.record.Values = append(r.record.Values, v)
	return err
}

// addVector takes the end of floats.
func (r *Reader) addVector(f *schema.Field) error {
	components := r.floats[len(r.floats)-f.Vector.Dim:]
	if !schema.Measurable(components) {
		return errors.New("the vector's length is not finite")
	}
	r.record.Values = append(r.record.Values, Value{Field: f, Vector: components})
	return nil
}

func (r *Reader) addMatches(f *schema.Field, matches []path.Match) error {
	for _, m := range matches {
		if m.Kind() != doc.Array || f.Kind == query.VectorField {
			if err := r.addJSON(f, m.Value); err != nil {
				return err
			}
			continue
		}
		for it := m.Items(); it.Next(); {
			if err := r.addJSON(f, it.Value); err != nil {
				return err
			}
		}
	}
	if values := r.record.Values; f.Kind == query.ShapeField && len(values) > 1 && values[len(values)-2].Field == f {
		return errors.New("a GEOSHAPE field takes one value")
	}
	return nil
}

func (r *Reader) addJSON(f *schema.Field, v doc.Value) error {
	switch kind := v.Kind(); {
	case kind == doc.Null:
		return nil
	case kind == doc.String && f.Kind != query.NumericField && f.Kind != query.VectorField:
		return r.addText(f, v.Text())
	case kind == doc.Bool && f.Kind == query.TagField:
		return r.addText(f, strconv.AppendBool(nil, v.Bool()))
	case kind.IsNumber() && f.Kind == query.NumericField:
		r.mixNumber(v.Float())
		r.record.Values = append(r.record.Values, Value{Field: f, Number: v.Float()})
		return nil
	case kind == doc.Array && f.Kind == query.VectorField:
		return r.addArray(f, v)
	}
	return engine.Errorf("SEARCH_JSON_TYPE_INVALID Invalid JSON type: %s cannot be the value of a %s field", v.Kind(), f.KindName())
}

func (r *Reader) addArray(f *schema.Field, array doc.Value) error {
	if array.Len() != f.Vector.Dim {
		return engine.Errorf("SEARCH_VECTOR_LEN_BAD Invalid vector length. Expected %d, got %d", f.Vector.Dim, array.Len())
	}
	for i, it := 0, array.Items(); it.Next(); i++ {
		if !it.Value.Kind().IsNumber() || !f.Vector.Type.Holds(it.Value.Float()) {
			return engine.Errorf("Invalid vector element at index %d", i)
		}
		x := f.Vector.Round(it.Value.Float())
		r.mixNumber(x)
		r.floats = append(r.floats, x)
	}
	return r.addVector(f)
}

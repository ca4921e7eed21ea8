// Package document reads hashes and JSON keys: for an index, and for the replies to queries.
// The caller holds the key's lane, and what is read is valid only while it does.
package document

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/hash"
	"github.com/shoal/shoal/engine/modules/json/doc"
	"github.com/shoal/shoal/engine/modules/json/path"
	"github.com/shoal/shoal/engine/modules/search/expr"
	"github.com/shoal/shoal/engine/modules/search/query"
	"github.com/shoal/shoal/engine/modules/search/schema"
)

// Style is how the matches of a JSON path are shown.
type Style uint8

// The styles.
const (
	FirstMatch Style = iota // Dialects 1 and 2.
	AllMatches              // Dialect 3: the text of an array.
	Expanded                // FORMAT EXPAND: RESP3's own arrays and maps.
)

// Reader reads one key after another. What it returns is valid until the next Open.
type Reader struct {
	Style Style

	schema *schema.Index
	key    *engine.Key
	now    int64
	// due is the earliest deadline of the key, and of the fields that have been read.
	due int64

	root   doc.Value
	finder path.Finder
	// text and items hold what has been built.
	text  []byte
	items []expr.Value

	record  Record
	scratch expr.Scratch
	floats  []float64
}

// Open turns to a key as it is at some time. It fails unless the key is of the index's type.
func (r *Reader) Open(x *schema.Index, k *engine.Key, now int64) bool {
	const keptBytes = 1 << 20
	if cap(r.text)+8*cap(r.floats)+64*(cap(r.items)+cap(r.record.Values))+r.finder.Footprint() > keptBytes {
		*r = Reader{Style: r.Style}
	}
	r.schema, r.key, r.now, r.due, r.text, r.items = x, k, now, k.Deadline(), r.text[:0], r.items[:0]
	if !k.Exists() || r.expired(r.due) || !x.JSON {
		return k.Exists() && !r.expired(r.due) && k.Type == hash.Type
	} else if k.Type != doc.Type {
		return false
	}
	r.root = doc.Of(k.Value)
	r.finder.Reset(true)
	return true
}

func (r *Reader) expired(deadline int64) bool { return deadline != 0 && deadline < r.now }

func (r *Reader) field(name []byte) ([]byte, bool) {
	f, ok := hash.Lookup(r.key, name)
	if !ok || !r.relyOn(f) {
		return nil, false
	}
	return f.Value, true
}

// relyOn reports whether a field lives, and notes when it will not.
func (r *Reader) relyOn(f hash.Field) bool {
	if r.expired(f.Deadline) {
		return false
	} else if f.Deadline != 0 && (r.due == 0 || f.Deadline < r.due) {
		r.due = f.Deadline
	}
	return true
}

// FieldsDue returns when one of the fields that have been read expires, if that is before the key does, or else 0.
func (r *Reader) FieldsDue() int64 {
	if r.due == r.key.Deadline() {
		return 0
	}
	return r.due
}

// hasLiveField fails for a hash that only waits to be swept.
func (r *Reader) hasLiveField() bool {
	for f := range hash.Fields(r.key) {
		if r.relyOn(f) {
			return true
		}
	}
	return false
}

func (r *Reader) find(source *schema.Source) ([]path.Match, error) {
	if source.Path == nil {
		return nil, nil
	}
	r.finder.Admit(r.root)
	return r.finder.Find(source.Path, r.root)
}

// Load returns what is at a place. If that is a NUMERIC field's, a hash's text becomes a number.
func (r *Reader) Load(source *schema.Source, f *schema.Field) (expr.Value, error) {
	if r.schema.JSON {
		matches, err := r.find(source)
		return r.shown(matches), err
	}
	text, ok := r.field(source.Identifier)
	if !ok {
		return expr.Value{}, nil
	}
	value := expr.String(text)
	if f != nil && f.Kind == query.NumericField {
		const shownDigits = 12
		if x, ok := value.Float(); ok && len(text) <= shownDigits {
			return expr.Number(x), nil
		} else if ok {
			return expr.Number(x).ShownAs(value), nil // It might be rounded.
		}
	}
	return value, nil
}

// Text returns the string at a place, or nil.
func (r *Reader) Text(source *schema.Source) []byte {
	if source == nil {
		return nil
	} else if !r.schema.JSON {
		text, _ := r.field(source.Identifier)
		return text
	}
	matches, _ := r.find(source)
	if len(matches) == 0 || matches[0].Kind() != doc.String {
		return nil
	}
	return matches[0].Text()
}

var rootName = []byte("$")

// AppendAll appends the name and value of each field, or "$" and the whole of a JSON document.
func (r *Reader) AppendAll(pairs []expr.Value) []expr.Value {
	if r.schema.JSON {
		return append(pairs, expr.String(rootName), r.shown([]path.Match{{Value: r.root}}))
	}
	x := r.schema
	for f := range hash.Fields(r.key) {
		is := func(source *schema.Source) bool { return source != nil && string(source.Identifier) == string(f.Name) }
		if !r.expired(f.Deadline) && !is(x.LanguageField) && !is(x.ScoreField) && !is(x.PayloadField) {
			pairs = append(pairs, expr.String(f.Name), expr.String(f.Value))
		}
	}
	return pairs
}

func (r *Reader) shown(matches []path.Match) expr.Value {
	if len(matches) == 0 {
		return expr.Value{}
	}
	first := matches[0].Value
	if r.Style == FirstMatch {
		return r.plain(first)
	} else if first.Kind() == doc.Array && first.Len() > 0 {
		first = first.Child(doc.Step{})
	}
	value := r.plain(first)
	if r.Style == Expanded {
		all := make([]expr.Value, len(matches))
		for i, m := range matches {
			all[i] = r.expanded(m.Value)
		}
		return value.ShownAs(expr.Array(all))
	}
	start, separator := len(r.text), byte('[')
	for _, m := range matches {
		r.text, separator = m.AppendJSON(append(r.text, separator)), ','
	}
	r.text = append(r.text, ']')
	return value.ShownAs(expr.String(r.text[start:]))
}

func (r *Reader) plain(v doc.Value) expr.Value {
	switch v.Kind() {
	case doc.Null:
		return expr.Null()
	case doc.Bool:
		return expr.Bool(v.Bool())
	case doc.Float:
		return expr.Number(v.Float())
	case doc.String:
		return expr.String(v.Text())
	default:
	}
	start := len(r.text)
	r.text = v.AppendJSON(r.text)
	text := expr.String(r.text[start:])
	if n, _ := v.Int(); v.Kind() != doc.Integer {
		return text
	} else if n > -1<<53 && n < 1<<53 && float64(n) == v.Float() {
		return expr.Number(v.Float())
	}
	return expr.Number(v.Float()).ShownAs(text) // A float would round it.
}

func (r *Reader) expanded(v doc.Value) expr.Value {
	if !v.Kind().IsContainer() {
		return r.plain(v)
	}
	var items []expr.Value
	for it := v.Items(); it.Next(); {
		if v.Kind() == doc.Object {
			items = append(items, expr.String(it.Key.Text()))
		}
		items = append(items, r.expanded(it.Value))
	}
	if v.Kind() == doc.Object {
		return expr.Map(items)
	}
	return expr.Array(items)
}

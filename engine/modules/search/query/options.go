package query

import "github.com/shoal/shoal/engine/modules/search/text"

// The limits of a query.
const (
	MaxLength   = 8 << 20 // Bytes of query text.
	MaxDepth    = 256     // Nested brackets, signs and modifiers.
	MaxWildcard = 1024    // Bytes of a w'...' pattern.
	// MaxParamBytes bounds the values of the parameters, each counted every time it is used.
	MaxParamBytes = 64 << 20
	MaxNodes      = 1 << 17 // Words, tags, ranges and operators.
)

// FieldKind is the type of a field in the schema.
type FieldKind uint8

// The types of field.
const (
	TextField FieldKind = iota
	TagField
	NumericField
	GeoField
	ShapeField
	VectorField
)

// A Field is what the parser needs to know of one in the schema.
type Field struct {
	Number       int // Goes into Node.Field.
	Bit          int // A text field's place in a Mask, below MaxTextFields.
	Kind         FieldKind
	IndexEmpty   bool
	IndexMissing bool
	Phonetic     bool
}

// A Schema resolves the names in a query.
type Schema interface {
	// QueryField finds a field by the name that queries use.
	QueryField(name []byte) (Field, bool)
	// TextMasks returns the text fields that have INDEXEMPTY, and those that have PHONETIC.
	TextMasks() (indexEmpty, phonetic Mask)
}

// A Param is one pair of PARAMS.
type Param struct{ Name, Value []byte }

// Options are what a query is read against.
type Options struct {
	Dialect  int // 1 to 4; 4 reads as 3.
	Params   []Param
	StopWord func(folded []byte) bool // Nil means that there are none.
	Schema   Schema
	Language text.Language // In Chinese, a word becomes the Phrase of its ideographs.
}

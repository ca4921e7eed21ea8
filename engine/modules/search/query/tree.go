// Package query parses the search query language, in dialects 1 to 3.
//
// A tree is ready to evaluate: fields are numbers, parameters have become
// values, words are unescaped and folded, and stop words are gone. It borrows
// from the query text and from the parameters, and nothing changes it later, so
// several goroutines may read it.
package query

// Kind says what a node matches, and so which of its members count.
type Kind uint8

// The kinds of node. Under a Tag, the leaves are Term, Prefix, Suffix, Infix and
// Wildcard, their Text is not folded, and their Mask does not count.
const (
	Nothing     Kind = iota // No document: the query was empty, or all stop words.
	All                     // Every document.
	Term                    // The word Text in a field of Mask. An empty Text asks for the empty value.
	Prefix                  // A word that starts with Text.
	Suffix                  // A word that ends with Text.
	Infix                   // A word that contains Text.
	Fuzzy                   // A word within Distance edits of Text.
	Wildcard                // A word that fits the pattern Text, as text.MatchWildcard reads it.
	And                     // All Children, within Slop and InOrder.
	Phrase                  // Two or more Term Children, side by side and in order.
	Or                      // Any of Children.
	Not                     // Not the one child.
	Optional                // The one child, which adds to the score and filters nothing.
	Tag                     // Any of Children as a whole value of Field.
	Numeric                 // A value of Field in Range.
	Geo                     // A point of Field in Circle.
	Shape                   // A shape of Field in Relation to the WKT in Text.
	Missing                 // No value for Field.
	KNN                     // The Vector.K nearest in Field, among the one child if there is one. Only at the root.
	VectorRange             // A vector of Field within Vector.Radius.
)

// A Node is a query or a part of one.
type Node struct {
	Kind     Kind
	Verbatim bool   // A Term that takes no stem, synonym or phonetic expansion.
	Phonetic Switch // $phonetic, already passed down to the Terms.
	InOrder  Switch // $inorder on an And.
	Distance uint8
	Relation Relation
	Slop     int32   // $slop on an And; NoSlop leaves it to the command.
	Field    int     // Field.Number.
	Mask     Mask    // Already narrowed by every enclosing modifier.
	Weight   float64 // $weight, or 1.
	Text     []byte
	Children []*Node
	Range    Range
	Circle   *Circle
	Vector   *Vector

	quoted bool // A Term that was a phrase of one word, as Explain shows it.
}

// NoSlop is the Slop of a node without that attribute.
const NoSlop = -1

// A Switch is an attribute that is true, false or left to the command and the schema.
type Switch uint8

// The states of a Switch.
const (
	Unset Switch = iota
	On
	Off
)

// MaxTextFields is how many text fields a Mask can tell apart.
const MaxTextFields = 128

// A Mask is a set of text fields, by their Field.Bit.
type Mask [2]uint64

// AllFields is the Mask of a word under no modifier.
var AllFields = Mask{^uint64(0), ^uint64(0)}

// Has reports whether the text field is in the set.
func (m Mask) Has(bit int) bool { return m[bit>>6]>>(bit&63)&1 != 0 }

// With returns the set with one more text field.
func (m Mask) With(bit int) Mask {
	m[bit>>6] |= 1 << (bit & 63)
	return m
}

// And returns the fields that are in both sets.
func (m Mask) And(other Mask) Mask { return Mask{m[0] & other[0], m[1] & other[1]} }

// A Range of numbers. Either end may be infinite; neither is NaN.
type Range struct {
	Min, Max         float64
	MinOpen, MaxOpen bool // The end itself is left out.
}

// A Circle on the globe.
type Circle struct {
	Lon, Lat, Radius float64
	Unit             string // m, km, mi or ft.
}

var metersPerUnit = map[string]float64{"m": 1, "km": 1000, "mi": 1609.34, "ft": 0.3048}

// Meters returns the radius in meters.
func (c *Circle) Meters() float64 { return c.Radius * metersPerUnit[c.Unit] }

// A Relation is how a document's shape must lie to the query's.
type Relation uint8

// The relations of a Shape.
const (
	Within Relation = iota
	Contains
	Intersects
	Disjoint
)

// A Vector is the body of a KNN or a VectorRange.
type Vector struct {
	Blob   []byte // The caller checks its length against the field.
	Param  string // The name of the parameter that held Blob.
	K      int
	Radius float64
	// As names the distance in the results. For a KNN it defaults to
	// __FIELD_score; for a VectorRange, empty means that none is returned.
	As string
	// The options are zero unless the query gave them.
	EFRuntime    int
	Epsilon      float64
	BatchSize    int
	HybridPolicy string // ADHOC_BF or BATCHES.
	// Options lists them as they were written.
	Options []Param
}

// Walk calls visit for the node and, when that returns true, for all below it.
func (n *Node) Walk(visit func(*Node) bool) {
	if visit(n) {
		for _, child := range n.Children {
			child.Walk(visit)
		}
	}
}

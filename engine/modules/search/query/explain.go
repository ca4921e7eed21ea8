package query

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// MaxExplanation is the size in bytes at which Explain leaves out the remaining nodes.
const MaxExplanation = 16 << 20

// An Explainer names and expands what a tree only numbers.
type Explainer struct {
	FieldName  func(number int) string
	TextFields []string // The names of the text fields, by their Field.Bit.
	// Expand returns the other words that a Term stands for, as the index
	// spells them: "+stem", "~synonym group", "<phonetic code". It may be nil,
	// and is not asked about a Verbatim Term.
	Expand func(term *Node) []string
}

// Explain returns the reply to FT.EXPLAIN. FT.EXPLAINCLI splits it at each newline.
func Explain(root *Node, names Explainer) string {
	e := explanation{Explainer: names}
	e.node(root, 0)
	if e.Len() > MaxExplanation {
		e.WriteString("<too long to show in full>\n")
	}
	return e.String()
}

type explanation struct {
	Explainer
	strings.Builder
}

func (e *explanation) printf(format string, args ...any) { fmt.Fprintf(&e.Builder, format, args...) }

func (e *explanation) indent(depth int) { e.WriteString(strings.Repeat("  ", depth)) }

// begin starts a node's line with the fields that it is confined to.
func (e *explanation) begin(n *Node, depth int) {
	e.indent(depth)
	switch {
	case n.Mask == Mask{}:
		e.WriteString("@NULL:")
	case n.Mask != AllFields && n.Kind != Numeric && n.Kind != Geo:
		separator := "@"
		for bit, name := range e.TextFields {
			if n.Mask.Has(bit) {
				e.WriteString(separator + name)
				separator = "|"
			}
		}
		e.WriteByte(':')
	}
}

func (e *explanation) block(heading string, children []*Node, depth int) {
	e.WriteString(heading + "{\n")
	for _, child := range children {
		if e.Len() <= MaxExplanation {
			e.node(child, depth+1)
		}
	}
	e.indent(depth)
	e.WriteByte('}')
}

var (
	headings = map[Kind]string{And: "INTERSECT ", Phrase: "EXACT ", Or: "UNION ", Not: "NOT", Optional: "OPTIONAL"}
	patterns = map[Kind]string{
		Prefix: "PREFIX{%s*}", Suffix: "SUFFIX{*%s}", Infix: "INFIX{*%s*}", Fuzzy: "FUZZY{%s}", Wildcard: "WILDCARD{%s}",
	}
)

func (e *explanation) node(n *Node, depth int) {
	e.begin(n, depth)
	switch n.Kind {
	case Nothing:
		e.WriteString("<empty>")
	case All:
		e.WriteString("<WILDCARD>")
	case Term:
		if !n.quoted {
			e.term(n, depth)
			return
		}
		e.block(headings[Phrase], []*Node{{Kind: Term, Text: n.Text, Mask: n.Mask, Weight: 1, Verbatim: true}}, depth)
	case Prefix, Suffix, Infix, Fuzzy, Wildcard:
		e.printf(patterns[n.Kind], n.Text)
	case And, Phrase, Or, Not, Optional:
		e.block(headings[n.Kind], n.Children, depth)
	case Tag:
		e.block("TAG:@"+e.FieldName(n.Field)+" ", n.Children, depth)
	case Numeric:
		r := n.Range
		e.printf("NUMERIC {%s %s @%s %s %s}", fixed(r.Min), less(r.MinOpen), e.FieldName(n.Field), less(r.MaxOpen), fixed(r.Max))
	case Geo:
		c := n.Circle
		e.printf("GEO %s:{%f,%f --> %s %s}", e.FieldName(n.Field), c.Lon, c.Lat, fixed(c.Radius), c.Unit)
	case Shape:
		e.printf("GEOSHAPE{%d %s}", relationCodes[n.Relation], n.Text)
	case Missing:
		e.printf("ISMISSING{%s}", e.FieldName(n.Field))
	case KNN, VectorRange:
		e.vector(n, depth)
	}
	e.attributes(n)
}

var relationCodes = [...]int{Contains: 1, Within: 2, Disjoint: 3, Intersects: 4}

func (e *explanation) term(n *Node, depth int) {
	var expansions []string
	if e.Expand != nil && !n.Verbatim {
		expansions = e.Expand(n)
	}
	if len(expansions) > 0 {
		e.WriteString("UNION {\n")
		e.begin(n, depth+1)
	}
	if e.Write(n.Text); len(n.Text) == 0 {
		e.WriteString(`""`)
	}
	if n.Weight != 1 {
		e.printf(" => {$weight: %.6g;}", n.Weight)
	}
	e.WriteByte('\n')
	if len(expansions) > 0 {
		for _, word := range expansions {
			e.begin(n, depth+1)
			e.WriteString(word + "(expanded)\n")
		}
		e.indent(depth)
		e.WriteString("}\n")
	}
}

func (e *explanation) vector(n *Node, depth int) {
	v := n.Vector
	if len(n.Children) > 0 {
		e.block("VECTOR ", n.Children, depth)
		e.WriteString(" => {")
	} else {
		e.WriteString("VECTOR {")
	}
	if n.Kind == KNN {
		e.printf("K=%d nearest vectors to", v.K)
	} else {
		e.printf("Vectors that are within %.6g distance radius from", v.Radius)
	}
	e.printf(" `$%s` in vector index associated with field @%s", v.Param, e.FieldName(n.Field))
	for _, option := range v.Options {
		e.printf(", %s = %s", option.Name, option.Value)
	}
	if v.As != "" {
		e.printf(", yields distance as `%s`", v.As)
	}
	e.WriteByte('}')
}

// attributes ends a node's line.
func (e *explanation) attributes(n *Node) {
	ordered := n.Slop != NoSlop || n.InOrder == On
	if n.Weight != 1 || ordered {
		e.WriteString(" => {")
		if n.Weight != 1 {
			e.printf(" $weight: %.6g;", n.Weight)
		}
		if n.Slop != NoSlop {
			e.printf(" $slop: %d;", n.Slop)
		}
		if ordered {
			e.printf(" $inorder: %t;", n.InOrder == On)
		}
		e.WriteString(" }")
	}
	e.WriteByte('\n')
}

func less(open bool) string {
	if open {
		return "<"
	}
	return "<="
}

// fixed formats x as C's %f does.
func fixed(x float64) string {
	switch {
	case math.IsInf(x, 1):
		return "inf"
	case math.IsInf(x, -1):
		return "-inf"
	}
	return strconv.FormatFloat(x, 'f', 6, 64)
}

package filter

import (
	"bytes"
	"math"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/shoal/shoal/engine/extension"
)

// Filter is a compiled expression, for one goroutine.
type Filter struct {
	steps []step
	// operands are the literals, and the fields of the object being tested.
	operands []value
	fields   []field
	stack    []value
}

// A step replaces the top two values with apply's result or, without one, pushes an operand.
type step struct {
	apply   func(a, b *value) float64
	operand int
}

type field struct {
	name    string
	operand int
}

type kind uint8

const (
	numberKind kind = iota // Booleans are 1 and 0.
	textKind
	listKind
	nullKind
)

type value struct {
	kind   kind
	number float64
	text   string
	items  []value
}

// Matches is false if any field that the expression names is missing or holds an object.
func (f *Filter) Matches(object []byte) bool {
	if len(object) == 0 || len(f.fields) > 0 && !bytes.HasPrefix(bytes.TrimSpace(object), []byte("{")) {
		return false
	}
	for _, field := range f.fields {
		if !f.operands[field.operand].load(gjson.GetBytes(object, field.name), true) {
			return false
		}
	}
	stack := f.stack[:0]
	for _, s := range f.steps {
		if top := len(stack) - 1; s.apply == nil {
			stack = append(stack, f.operands[s.operand])
		} else {
			stack[top-1] = value{number: s.apply(&stack[top-1], &stack[top])}
			stack = stack[:top]
		}
	}
	f.stack = stack
	return stack[0].isTrue()
}

// load looks only into an outermost list, since no operator sees the items of another.
func (v *value) load(json gjson.Result, outermost bool) bool {
	*v = value{items: v.items[:0]}
	switch {
	case !json.Exists() || json.IsObject():
		return false
	case json.IsArray():
		v.kind = listKind
		json.ForEach(func(_, json gjson.Result) bool {
			var item value
			if outermost && item.load(json, false) {
				v.items = append(v.items, item)
			}
			return outermost
		})
	case json.Type == gjson.String:
		v.kind, v.text = textKind, json.Str
	case json.Type == gjson.Null:
		v.kind = nullKind
	default:
		v.number = json.Float()
	}
	return true
}

func (v *value) isTrue() bool { return v.number != 0 || v.text != "" || v.kind == listKind }

// numeric is 0 for anything but a number, or a string that spells one.
func (v *value) numeric() float64 {
	if v.kind == textKind {
		if number, ok := extension.ParseFloat([]byte(v.text)); ok {
			return number
		}
	}
	return v.number
}

func equal(a, b *value) bool {
	switch {
	case a.kind == textKind && b.kind == textKind:
		return a.text == b.text
	case a.kind == nullKind || b.kind == nullKind:
		return a.kind == b.kind
	}
	return a.numeric() == b.numeric()
}

func within(a, b *value) bool {
	for i := range b.items {
		if equal(a, &b.items[i]) {
			return true
		}
	}
	return a.kind == textKind && b.kind == textKind && strings.Contains(b.text, a.text)
}

func logical(test func(a, b *value) bool) func(a, b *value) float64 {
	return func(a, b *value) float64 {
		if test(a, b) {
			return 1
		}
		return 0
	}
}

func arithmetic(compute func(a, b float64) float64) func(a, b *value) float64 {
	return func(a, b *value) float64 { return compute(a.numeric(), b.numeric()) }
}

var (
	// not is given a second operand, so that every operator has two.
	not = logical(func(a, _ *value) bool { return !a.isTrue() })
	or  = logical(func(a, b *value) bool { return a.isTrue() || b.isTrue() })
	and = logical(func(a, b *value) bool { return a.isTrue() && b.isTrue() })

	// An operator comes before any other that it starts with.
	operators = []operator{
		{"or", 0, or}, {"||", 0, or}, {"and", 1, and}, {"&&", 1, and},
		{"==", 2, logical(equal)},
		{"!=", 2, logical(func(a, b *value) bool { return !equal(a, b) })},
		{"<=", 2, logical(func(a, b *value) bool { return a.numeric() <= b.numeric() })},
		{">=", 2, logical(func(a, b *value) bool { return a.numeric() >= b.numeric() })},
		{"<", 2, logical(func(a, b *value) bool { return a.numeric() < b.numeric() })},
		{">", 2, logical(func(a, b *value) bool { return a.numeric() > b.numeric() })},
		{"in", 2, logical(within)},
		{"+", 3, arithmetic(func(a, b float64) float64 { return a + b })},
		{"-", 3, arithmetic(func(a, b float64) float64 { return a - b })},
		{"**", powerPrecedence, arithmetic(math.Pow)},
		{"*", 4, arithmetic(func(a, b float64) float64 { return a * b })},
		{"/", 4, arithmetic(func(a, b float64) float64 { return a / b })},
		{"%", 4, arithmetic(math.Mod)},
	}
)

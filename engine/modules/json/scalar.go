package json

import (
	"cmp"
	"math"
	"math/big"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/json/doc"
)

// arithmetic is an operation on numbers. It is exact on two integers.
type arithmetic struct {
	event string
	// small is used on integers under 32 bits, and exact on the rest.
	small func(a, b int64) int64
	exact func(result, a, b *big.Int) *big.Int
	float func(a, b float64) float64
}

var (
	addition       = arithmetic{"json.numincrby", add[int64], (*big.Int).Add, add[float64]}
	multiplication = arithmetic{"json.nummultby", multiply[int64], (*big.Int).Mul, multiply[float64]}
)

func add[T int64 | float64](a, b T) T      { return a + b }
func multiply[T int64 | float64](a, b T) T { return a * b }

func (op *arithmetic) compute(out *doc.Builder, a, b doc.Value) (doc.Value, error) {
	if a.Kind() == doc.Float || b.Kind() == doc.Float {
		x := op.float(a.Float(), b.Float())
		if math.IsInf(x, 0) {
			return doc.Value{}, engine.Error("ERR result is not a number")
		}
		return out.Float(x), nil
	}
	m, mSigned := a.Int()
	n, nSigned := b.Int()
	if mSigned && nSigned && m == int64(int32(m)) && n == int64(int32(n)) {
		return out.Int(op.small(m, n)), nil
	}
	switch result := op.exact(new(big.Int), bigOf(m, mSigned), bigOf(n, nSigned)); {
	case result.IsInt64():
		return out.Int(result.Int64()), nil
	case result.IsUint64() && (!mSigned || !nSigned):
		return out.Uint(result.Uint64()), nil
	}
	return doc.Value{}, engine.Error("ERR numeric overflow")
}

func bigOf(n int64, signed bool) *big.Int {
	if signed {
		return big.NewInt(n)
	}
	return new(big.Int).SetUint64(uint64(n))
}

func (op *arithmetic) apply(r *request) error {
	if err := r.write(2); err != nil {
		return err
	}
	operand, _, badOperand := r.builder.Parse(r.Args[3], 0)
	if badOperand == nil && !operand.Kind().IsNumber() {
		badOperand = engine.Error("bad input number")
	}
	u := update{
		event: op.event, suits: doc.Kind.IsNumber, none: errNoPath + " or does not contains a number",
	}
	e := edit{
		check: func(t *target) (err error) {
			if err = badOperand; err == nil {
				t.value, err = op.compute(&r.builder, t.value, operand)
			}
			return err
		},
		change: func(t *target, _ doc.Value) (doc.Value, bool) {
			r.editor.Replace(t.value)
			return t.value, true
		},
	}
	if r.Reply.RESP3 {
		r.path.Legacy = false
		return r.applyAndReply(&u, &e, expanded)
	}
	if r.path.Legacy {
		return r.applyAndReply(&u, &e, asText)
	}
	targets, err := r.apply(&u, &e)
	if err != nil {
		return err
	}
	r.plainText()
	r.printer.Open(doc.Array)
	for _, t := range targets {
		if r.printer.Element(); t.idle {
			r.printer.Text = append(r.printer.Text, "null"...)
		} else {
			r.printer.Value(t.value)
		}
	}
	r.printer.Close(doc.Array)
	r.Reply.Bulk(r.printer.Text)
	return nil
}

func toggle(r *request) error {
	if err := r.write(2); err != nil {
		return err
	}
	f := expanded
	if r.path.Legacy {
		f = asText
	}
	return r.applyAndReply(&update{
		event: "json.toggle", suits: func(k doc.Kind) bool { return k == doc.Bool }, none: errNoPath + " or not a bool",
	}, &edit{
		change: func(_ *target, v doc.Value) (doc.Value, bool) {
			flipped, number := doc.True, int64(1)
			if v.Bool() {
				flipped, number = doc.False, 0
			}
			if r.editor.Replace(flipped); r.path.Legacy {
				return flipped, true
			}
			return r.builder.Int(number), true
		},
	}, f)
}

func strAppend(r *request) error {
	pathAt := 2
	if len(r.Args) == 3 {
		pathAt = len(r.Args)
	}
	if err := cmp.Or(r.atMost(4), r.write(pathAt)); err != nil {
		return err
	}
	text := r.Args[len(r.Args)-1]
	suffix, _, badSuffix := r.builder.Parse(text, 0)
	if badSuffix == nil && suffix.Kind() != doc.String {
		badSuffix = errExpected(doc.String)
	}
	return r.applyAndReply(&update{
		event: "json.strappend", suits: func(k doc.Kind) bool { return k == doc.String }, none: errNoPath + " or not a string", bytes: len(text),
	}, &edit{
		check: func(*target) error { return badSuffix },
		change: func(*target, doc.Value) (doc.Value, bool) {
			return r.builder.Int(int64(r.editor.Append(suffix.Text()))), true
		},
	}, expanded)
}

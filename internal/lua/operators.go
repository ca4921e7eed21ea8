package lua

import (
	"math"
)

const maxMetaChain = 100

// Metamethod returns Nil if a value has none for an event.
func Metamethod(value Value, event string) Value {
	if t, ok := value.(*Table); ok {
		if metatable, ok := metatableOf(t).(*Table); ok {
			return metatable.RawGetString(event)
		}
	}
	return Nil
}

func eitherMetamethod(a, b Value, event string) Value {
	if handler := Metamethod(a, event); handler != Nil {
		return handler
	}
	return Metamethod(b, event)
}

func isText(value Value) bool {
	switch value.(type) {
	case String, Number:
		return true
	}
	return false
}

// concat works from the right, and joins each run of texts at once.
func concat(c Call) int {
	for last := c.Count(); last > 1; last = c.Count() {
		first := last + 1
		for first > 1 && isText(c.Arg(first-1)) {
			first--
		}
		var joined Value
		if first < last {
			joined = c.join(first, last)
		} else {
			first = last - 1
			joined = c.concatObjects(first)
		}
		if first == 1 {
			return c.Return(joined)
		}
		c.Keep(first - 1)
		c.Push(joined)
	}
	return 1
}

func (c Call) join(first, last int) Value {
	const numberBytes = 21
	size := 0
	for i := first; i <= last; i++ {
		if text, ok := c.Arg(i).(String); ok {
			size += len(text)
		} else {
			size += numberBytes
		}
	}
	joined := c.Builder(size)
	start := joined.Len()
	for i := first; i <= last; i++ {
		switch part := c.Arg(i).(type) {
		case String:
			joined.WriteString(string(part))
		case Number:
			var digits [32]byte
			joined.Write(AppendNumber(digits[:0], float64(part), Precision))
		}
	}
	return String(joined.String()[start:])
}

func (c Call) concatObjects(index int) Value {
	a, b := c.Arg(index), c.Arg(index+1)
	handler := eitherMetamethod(a, b, "__concat")
	if handler == Nil {
		if isText(a) {
			index++
		}
		c.Throw(c.site(1).misuse("concatenate", index-1, TypeName(c.Arg(index))))
	}
	return c.Invoke(handler, a, b)
}

func (c Call) arithmetic(event string, apply func(a, b float64) float64) int {
	left, right := c.Arg(1), c.Arg(min(2, c.Count()))
	a, leftOK := ToNumber(left)
	if b, ok := ToNumber(right); ok && leftOK {
		return c.Return(Number(apply(a, b)))
	}
	handler := eitherMetamethod(left, right, event)
	if handler == Nil && leftOK {
		c.Throw(c.site(1).misuse("perform arithmetic on", 1, TypeName(right)))
	} else if handler == Nil {
		c.Throw(c.site(1).misuse("perform arithmetic on", 0, TypeName(left)))
	}
	return c.Return(c.Invoke(handler, left, right))
}

func modulo(c Call) int {
	a, leftOK := c.Arg(1).(Number)
	if b, ok := c.Arg(2).(Number); ok && leftOK {
		return c.Return(Float(remainder(float64(a), float64(b))))
	}
	return c.arithmetic("__mod", remainder)
}

// The conversion keeps two roundings from being fused into one.
func remainder(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) }

// SetStringMethods gives strings their methods. The machine's own metatable for
// them also has the operators, which it tries before converting by Go's rules.
func (s *State) SetStringMethods(methods *Table) {
	s.stringMetatable = Freeze(Tagged("__index", methods))
	hidden := Tagged("__index", methods)
	for event, apply := range map[string]func(a, b float64) float64{
		"__add": func(a, b float64) float64 { return a + b },
		"__sub": func(a, b float64) float64 { return a - b },
		"__mul": func(a, b float64) float64 { return a * b },
		"__div": func(a, b float64) float64 { return a / b },
		"__unm": func(a, _ float64) float64 { return -a },
		"__pow": math.Pow,
	} {
		hidden.RawSetString(event, s.Native(func(c Call) int { return c.arithmetic(event, apply) }))
	}
	s.main.SetMetatable(String(""), hidden)
}

func length(c Call) int {
	switch value := c.Arg(1).(type) {
	case String:
		return c.Return(Int(len(value)))
	case *Table:
		return c.Return(Int(Length(value)))
	}
	c.Throw(c.site(1).misuse("get length of", 0, TypeName(c.Arg(1))))
	return 0
}

func forPart(c Call) int {
	n, ok := ToNumber(c.Arg(1))
	if !ok {
		c.Errorf("'for' %s must be a number", c.Arg(2))
	}
	return c.Return(Number(n))
}

func store(c Call) int {
	object, key, value := c.Arg(1), c.Arg(2), c.Arg(3)
	c.Spend(1)
	for range maxMetaChain {
		t, ok := object.(*Table)
		if !ok {
			c.Throw(c.site(1).misuse("index", 0, TypeName(object)))
		}
		handler := Nil
		if t.Metatable != Nil {
			if IsReadOnly(t) {
				c.Errorf(readOnlyMessage)
			}
			if Get(t, key) == Nil {
				handler = Metamethod(t, "__newindex")
			}
		}
		if handler == Nil {
			c.set(t, key, value, 1)
			return 0
		}
		if _, ok := handler.(*Function); ok {
			c.Invoke(handler, t, key, value)
			return 0
		}
		object = handler
	}
	c.Errorf("loop in settable")
	return 0
}

func fill(c Call) int {
	t, offset := c.Table(1), c.Int(2)
	for i := 3; i <= c.Count(); i++ {
		c.SetInt(t, offset+i-2, c.Arg(i))
	}
	return 0
}

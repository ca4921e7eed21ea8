package expr

import (
	"bytes"

	"github.com/shoal/shoal/engine"
)

// As in Redis, these functions count bytes, and know only ASCII's letters.

func stringLength(args []Value, _ *Scratch) Value { return Number(float64(len(args[0].text))) }

func startsWith(args []Value, _ *Scratch) Value {
	return Bool(bytes.HasPrefix(args[0].text, args[1].text))
}

// occurrences counts overlapping ones too.
func occurrences(args []Value, s *Scratch) Value {
	text, part := args[0].text, args[1].text
	if len(part) == 0 {
		return Number(float64(len(text) + 1))
	}
	for n := 0; s.err == nil; n++ {
		at := bytes.Index(text, part)
		if at < 0 {
			return Number(float64(n))
		}
		s.read(len(part) + 16) // A match costs about that much more.
		text = text[at+1:]
	}
	return Value{}
}

// recase switches the case of the alphabet that starts at first.
func recase(first byte) function {
	return function{1, 1, nil, func(args []Value, s *Scratch) Value {
		if args[0].kind != KindString {
			return Null()
		}
		start := len(s.text)
		s.write(args[0].text)
		for i, c := range s.text[start:] {
			if c-first < 26 {
				s.text[start+i] ^= 'a' - 'A'
			}
		}
		return s.since(start)
	}}
}

// substring counts a negative offset or length from the end.
func substring(args []Value, _ *Scratch) Value {
	text := args[0].text
	place := func(x float64) int {
		n := int(max(min(x, 1<<40), -1<<40))
		if n < 0 {
			n += len(text)
		}
		return max(0, min(n, len(text)))
	}
	text = text[place(args[1].number):]
	return String(text[:place(args[2].number)])
}

// writeValue writes a string or a number, and nothing for other kinds.
func (s *Scratch) writeValue(v *Value) {
	if v.kind == KindNumber {
		var digits [32]byte
		s.write(AppendNumber(digits[:0], v.number))
	}
	s.write(v.text)
}

func toString(args []Value, s *Scratch) Value {
	start := len(s.text)
	s.writeValue(&args[0])
	return s.since(start)
}

func format(args []Value, s *Scratch) Value {
	start, layout, args := len(s.text), args[0].text, args[1:]
	for {
		plain, rest, found := bytes.Cut(layout, []byte{'%'})
		s.write(plain)
		switch {
		case !found:
			return s.since(start)
		case len(rest) == 0:
			return s.fail(engine.Error("SEARCH_PARSE_ARGS Bad format string!"))
		case rest[0] == '%':
			s.write(rest[:1])
		case len(args) == 0:
			return s.fail(engine.Error("SEARCH_PARSE_ARGS Not enough arguments for format"))
		case rest[0] != 's':
			return s.fail(engine.Error("SEARCH_PARSE_ARGS Unknown format specifier passed"))
		default:
			if args[0].kind <= KindNull {
				s.write([]byte("(null)"))
			}
			s.writeValue(&args[0])
			args = args[1:]
		}
		layout = rest[1:]
	}
}

// byteSet returns the bytes of an optional argument.
func byteSet(args []Value, position int, otherwise byte) (set [256]bool) {
	if position >= len(args) {
		set[otherwise] = true
		return set
	}
	for _, c := range args[position].text {
		set[c] = true
	}
	return set
}

// split cuts at any separator, strips each piece, and drops the empty ones.
func split(args []Value, s *Scratch) Value {
	separators, padding := byteSet(args, 1, ','), byteSet(args, 2, ' ')
	var pieces []Value
	text, start := args[0].text, 0
	for i := 0; i <= len(text); i++ {
		if i < len(text) && !separators[text[i]] {
			continue
		}
		end := i
		for start < end && padding[text[start]] {
			start++
		}
		for start < end && padding[text[end-1]] {
			end--
		}
		if start < end {
			if s.itemBytes += valueBytes; s.builtBytes() > MaxBuiltBytes {
				return s.fail(errBuilt)
			}
			pieces = append(pieces, String(text[start:end]))
		}
		start = i + 1
	}
	return Array(pieces)
}

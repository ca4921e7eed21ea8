package ere

import (
	"fmt"
	"slices"
	"strings"
)

// set is the bytes that one character of a pattern matches.
type set [256]bool

// classes gives each class as pairs of a first and a last byte.
var classes = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "blank": "  \t\t", "cntrl": "\x00\x1f\x7f\x7f", "digit": "09", "graph": "!~",
	"lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "  \t\r", "upper": "AZ", "xdigit": "09AFaf",
}

var wordBytes = setOf(classes["alnum"] + "__")

func setOf(pairs string) (s set) {
	s.add(pairs)
	return s
}

func single(b byte) (s set) {
	s[b] = true
	return s
}

func (s *set) add(pairs string) {
	for ; pairs != ""; pairs = pairs[2:] {
		for b := int(pairs[0]); b <= int(pairs[1]); b++ {
			s[b] = true
		}
	}
}

func (s set) folded(m mode) set {
	for b := 'a'; b <= 'z' && m.ignoreCase; b++ {
		either := s[b] || s[b-'a'+'A']
		s[b], s[b-'a'+'A'] = either, either
	}
	return s
}

func (s set) negated(m mode) set {
	for b := range s {
		s[b] = !s[b]
	}
	s['\n'] = s['\n'] && !m.lines
	return s
}

func (s set) fragment() fragment {
	if !slices.Contains(s[:], true) {
		return fragment{source: `[^\x00-\x{10ffff}]`, steps: 1}
	}
	source := []byte("[")
	for b := 0; b < len(s); b++ {
		first := b
		for b < len(s) && s[b] {
			b++
		}
		if b > first {
			source = fmt.Appendf(source, `\x%02x-\x%02x`, first, b-1)
		}
	}
	return fragment{source: string(source) + "]", steps: 1}
}

// bracket reads a list after its '['. A backslash in it is just a backslash.
func (p *parser) bracket(m mode) set {
	var s set
	negate := p.take("^")
	for first := true; p.err == nil && (first || !p.take("]")); first = false {
		switch rest := p.rest; {
		case rest == "":
			p.fail(errBracket)
		case len(rest) > 2 && rest[1] == '-' && rest[2] != ']':
			p.rest = rest[3:]
			if s.add(rest[:1] + rest[2:3]); rest[0] > rest[2] {
				p.fail(errRange)
			}
		case p.take("[.") || p.take("[="):
			p.fail(invalid("Unknown collating element"))
		case p.take("[:"):
			var name string
			name, p.rest, _ = strings.Cut(p.rest, ":")
			if s.add(classes[name]); classes[name] == "" || !p.take("]") {
				p.fail(invalid("Unknown character class name"))
			}
		case rest[0] == '-' && !first && len(rest) > 1 && rest[1] != ']':
			p.fail(errRange)
		default:
			s[p.next()] = true
		}
	}
	if s = s.folded(m); negate {
		return s.negated(m)
	}
	return s
}

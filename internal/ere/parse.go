package ere

import (
	"fmt"
	"strconv"
	"strings"
)

// mode holds the switches that (?i) and (?n) set.
type mode struct {
	ignoreCase bool
	lines      bool // '.' and negated lists do not match a newline
}

// fragment is part of a pattern, in regexp's syntax.
type fragment struct {
	source string
	steps  int
}

func assertion(source string) fragment { return fragment{source: source, steps: 1} }

// parser consumes a pattern. Its first error sticks, and ends the input.
type parser struct {
	rest          string
	err           error
	maxSteps      int
	groups        int
	backReference int // the highest, or -1
}

func (p *parser) fail(err error) {
	if p.rest = ""; p.err == nil {
		p.err = err
	}
}

func (p *parser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *parser) takeWhile(allowed string, limit int) string {
	head := p.rest[:min(limit, len(p.rest))]
	head = head[:len(head)-len(strings.TrimLeft(head, allowed))]
	p.rest = p.rest[len(head):]
	return head
}

func (p *parser) next() (b byte) {
	b, p.rest = p.rest[0], p.rest[1:]
	return b
}

func (p *parser) sized(f fragment) fragment {
	if f.steps > p.maxSteps {
		p.fail(errTooLarge)
	}
	return f
}

// alternatives reads up to the end of the pattern or, if nested, of the group.
func (p *parser) alternatives(m mode, nested bool) (all fragment) {
	var sources []string
	for more := true; more; more = p.take("|") {
		f := p.sequence(m, nested)
		sources = append(sources, f.source)
		all.steps += f.steps
	}
	all.source = "(?:" + strings.Join(sources, "|") + ")"
	return p.sized(all)
}

func (p *parser) sequence(m mode, nested bool) fragment {
	var source strings.Builder
	steps := 1
	add := func(f fragment) {
		source.WriteString(f.source)
		steps += f.steps
	}
	for p.rest != "" && p.rest[0] != '|' && (p.rest[0] != ')' || !nested) {
		if p.take(`\Q`) {
			var quoted string
			quoted, p.rest, _ = strings.Cut(p.rest, `\E`)
			for _, b := range []byte(quoted) {
				add(single(b).folded(m).fragment())
			}
			continue
		}
		add(p.repeats(p.atom(m, nested)))
	}
	return fragment{source.String(), steps}
}

func (p *parser) atom(m mode, nested bool) fragment {
	if strings.IndexByte("*+?{", p.rest[0]) >= 0 {
		return assertion("(?:)") // What a leading repeat applies to.
	}
	switch b := p.next(); b {
	case '(':
		return p.group(m, nested)
	case '[':
		return p.bracket(m).fragment()
	case '.':
		return set{}.negated(m).fragment()
	case '^', '$':
		return assertion(string(b))
	case '\\':
		return p.escape(m)
	default:
		return single(b).folded(m).fragment()
	}
}

func (p *parser) group(m mode, nested bool) fragment {
	if p.take("?") {
		on, off, _ := strings.Cut(p.takeWhile("inrU-", len(p.rest)), "-")
		switched := func(was bool, letter string) bool {
			return (was || strings.Contains(on, letter)) && !strings.Contains(off, letter)
		}
		switch m = (mode{switched(m.ignoreCase, "i"), switched(m.lines, "n")}); {
		case p.take(":"):
		case p.take("#"):
			if p.rest = p.rest[max(strings.IndexByte(p.rest, ')'), 0):]; !p.take(")") {
				p.fail(errPattern)
			}
			return p.alternatives(m, nested)
		case p.take(")"): // The switches hold to the end of the enclosing group.
			return p.alternatives(m, nested)
		default:
			p.fail(errPattern)
		}
	} else {
		p.groups++
	}
	f := p.alternatives(m, true)
	if !p.take(")") {
		p.fail(invalid("Missing ')'"))
	}
	return f
}

var shorthands = map[byte]set{'d': setOf(classes["digit"]), 's': setOf(classes["space"]), 'w': wordBytes}

func (p *parser) escape(m mode) fragment {
	if p.rest == "" {
		p.fail(invalid("Trailing backslash"))
		return fragment{}
	}
	switch b := p.next(); b {
	case 'd', 's', 'w':
		return shorthands[b].fragment()
	case 'D', 'S', 'W':
		return shorthands[b|0x20].negated(m).fragment()
	case 'a', 'e', 'f', 'n', 'r', 't':
		return single("\a\x1b\f\n\r\t"[strings.IndexByte("aefnrt", b)]).fragment()
	case 'b':
		return assertion(`\b`)
	case 'B':
		return assertion(`\B`)
	case '<':
		return assertion(wordStartSource)
	case '>':
		return assertion(wordEndSource)
	case 'x':
		return p.hexadecimal().folded(m).fragment()
	default:
		if '0' <= b && b <= '9' {
			p.backReference = max(p.backReference, int(b-'0'))
		}
		return single(b).fragment()
	}
}

func (p *parser) hexadecimal() set {
	limit, braced := 2, p.take("{")
	if braced {
		limit = len(p.rest)
	}
	code, err := strconv.ParseUint("0"+p.takeWhile("0123456789abcdefABCDEF", limit), 16, 8)
	if braced && !p.take("}") {
		p.fail(invalid("Missing '}'"))
	}
	if err != nil { // No byte has that number.
		return set{}
	}
	return single(byte(code))
}

// repeats applies the operators that follow an atom.
func (p *parser) repeats(f fragment) fragment {
	const unbounded = -1
	for {
		least, most := 0, unbounded
		switch {
		case p.take("*"):
		case p.take("+"):
			least = 1
		case p.take("?"):
			most = 1
		case p.take("{"):
			least, most = p.bounds()
		default:
			return f
		}
		// A lazy repeat matches the same texts as a greedy one.
		if !p.take("?") && (p.take("*") || p.take("+")) {
			p.fail(invalid("Invalid use of repetition operators"))
		}
		f.source = fmt.Sprintf("(?:%s){%d,%s}", f.source, least, strings.TrimPrefix(strconv.Itoa(most), "-1"))
		f.steps = f.steps*max(least, most, 1) + 1
		f = p.sized(f)
	}
}

// bounds reads a counted repeat after its '{'. Without a limit, most is -1.
func (p *parser) bounds() (least, most int) {
	const maxRepeat = 255
	number := func() int {
		digits := p.takeWhile("0123456789", len(p.rest))
		if digits == "" {
			return -1
		}
		n, _ := strconv.Atoi(digits) // One that overflows comes back as the largest.
		return n
	}
	start := p.rest
	least = number()
	if most = least; p.take(",") {
		most = number()
	}
	switch {
	case start == "":
		p.fail(invalid("Missing '}'"))
	case most >= 0 && least > most:
		p.fail(errBraces)
	case max(least, most) > maxRepeat:
		p.fail(invalid("Maximum repetition in {} larger than 255"))
	case p.rest == "":
		p.fail(invalid("Missing '}'"))
	case strings.IndexByte("+-#~", p.rest[0]) >= 0:
		p.fail(invalid("Approximate matching is not supported"))
	case p.rest == start || !p.take("}"):
		p.fail(errBraces)
	default:
		return max(least, 0), most
	}
	return 1, 1
}

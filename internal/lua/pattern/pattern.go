// Package pattern matches Lua 5.1's patterns, with a bound on the work.
package pattern

import "strings"

// Error is a pattern's fault, in Lua's words.
type Error string

func (e Error) Error() string { return string(e) }

// ErrTooComplex is for a search that is past one of the bounds.
const ErrTooComplex Error = "pattern too complex"

const (
	maxCaptures = 32
	maxDepth    = 5000
	// A Matcher may take so many steps, and so many more for each byte of its subject.
	baseSteps, stepsPerByte = 200_000_000, 256
	// StepsPerPause is how often Pause is called.
	StepsPerPause = 1 << 14
)

// Capture is part of the subject. Its End is Position for the capture ().
type Capture struct{ Start, End int }

// Position is the End of a capture that stands for its place.
const Position = -1

const unclosed = -2

// Matcher looks for one pattern in one subject. The pattern has no leading anchor.
type Matcher struct {
	Subject, Pattern string
	// Pause is called now and then in a long search, and may panic to end it.
	Pause func()

	captures     [maxCaptures]Capture
	count, depth int
	steps, pause int
	err          error
}

const failed = -1

// At returns the end of a match that starts at an offset, or a negative number.
func (m *Matcher) At(start int) (end int, err error) {
	m.count = 0
	end = m.match(start, 0)
	return end, m.err
}

// Find returns the first match from an offset on, or a negative end.
func (m *Matcher) Find(from int) (start, end int, err error) {
	for start = from; start <= len(m.Subject); start++ {
		if end, err = m.At(start); end >= 0 || err != nil {
			return start, end, err
		}
	}
	return 0, failed, nil
}

// Captures returns the number of captures in the last match.
func (m *Matcher) Captures() int { return m.count }

// Capture returns one of them.
func (m *Matcher) Capture(index int) (Capture, error) {
	if index >= m.count {
		return Capture{}, Error("invalid capture index")
	}
	if m.captures[index].End == unclosed {
		return Capture{}, Error("unfinished capture")
	}
	return m.captures[index], nil
}

func (m *Matcher) fail(err Error) int {
	if m.err == nil {
		m.err = err
	}
	return failed
}

// spend reports whether the search may go on.
func (m *Matcher) spend(steps int) bool {
	if m.steps += steps; m.steps-m.pause >= StepsPerPause {
		m.pause = m.steps
		if m.Pause(); m.steps > baseSteps+stepsPerByte*len(m.Subject) {
			m.fail(ErrTooComplex)
		}
	}
	return m.err == nil
}

// match matches the pattern from p on against the subject from s on.
func (m *Matcher) match(s, p int) int {
	if m.depth >= maxDepth {
		return m.fail(ErrTooComplex)
	}
	m.depth++
	s = m.sequence(s, p)
	m.depth--
	return s
}

func (m *Matcher) sequence(s, p int) int {
	for s != failed && m.spend(1) {
		if p == len(m.Pattern) {
			return s
		}
		switch c, next := m.Pattern[p], byteAt(m.Pattern, p+1); {
		case c == '(':
			return m.open(s, p+1)
		case c == ')':
			return m.close(s, p+1)
		case c == '$' && p+1 == len(m.Pattern):
			if p++; s != len(m.Subject) {
				return failed
			}
		case c == '%' && next == 'b':
			s, p = m.balanced(s, p+2), p+4
		case c == '%' && next == 'f':
			s, p = m.frontier(s, p+2)
		case c == '%' && next-'0' < 10:
			s, p = m.repeated(s, int(next)-'1'), p+2
		default:
			class := m.classAt(p)
			if p += len(class); class == "" {
				return failed
			}
			switch byteAt(m.Pattern, p) {
			case '*':
				return m.longest(s, class, 0, len(m.Subject), p+1)
			case '+':
				return m.longest(s, class, 1, len(m.Subject), p+1)
			case '?':
				return m.longest(s, class, 0, 1, p+1)
			case '-':
				return m.shortest(s, class, p+1)
			}
			if !m.has(s, class) {
				return failed
			}
			s++
		}
	}
	return failed
}

// byteAt returns 0 outside the text.
func byteAt(text string, at int) byte {
	if uint(at) < uint(len(text)) {
		return text[at]
	}
	return 0
}

func (m *Matcher) has(s int, class string) bool {
	return s < len(m.Subject) && m.spend(len(class)) && inClass(m.Subject[s], class)
}

func (m *Matcher) longest(s int, class string, least, most, rest int) int {
	count := 0
	for count < most && m.has(s+count, class) {
		count++
	}
	for ; count >= least && m.err == nil; count-- {
		if end := m.match(s+count, rest); end != failed {
			return end
		}
	}
	return failed
}

func (m *Matcher) shortest(s int, class string, rest int) int {
	for ; ; s++ {
		if end := m.match(s, rest); end != failed || !m.has(s, class) {
			return end
		}
	}
}

func (m *Matcher) open(s, p int) int {
	if m.count == maxCaptures {
		return m.fail("too many captures")
	}
	capture := Capture{s, unclosed}
	if byteAt(m.Pattern, p) == ')' {
		capture.End, p = Position, p+1
	}
	m.captures[m.count] = capture
	m.count++
	end := m.match(s, p)
	if end == failed {
		m.count--
	}
	return end
}

func (m *Matcher) close(s, p int) int {
	for i := m.count - 1; i >= 0; i-- {
		if capture := &m.captures[i]; capture.End == unclosed {
			capture.End = s
			end := m.match(s, p)
			if end == failed {
				capture.End = unclosed
			}
			return end
		}
	}
	return m.fail("invalid pattern capture")
}

func (m *Matcher) balanced(s, p int) int {
	if p+2 > len(m.Pattern) {
		return m.fail("unbalanced pattern")
	}
	opener, closer := m.Pattern[p], m.Pattern[p+1]
	if s == len(m.Subject) || m.Subject[s] != opener {
		return failed
	}
	for at, open := s+1, 1; at < len(m.Subject) && m.spend(1); at++ {
		switch m.Subject[at] {
		case closer:
			if open--; open == 0 {
				return at + 1
			}
		case opener:
			open++
		}
	}
	return failed
}

func (m *Matcher) frontier(s, p int) (end, rest int) {
	if byteAt(m.Pattern, p) != '[' {
		return m.fail("missing '[' after '%f' in pattern"), p
	}
	class := m.classAt(p)
	if class == "" || inClass(byteAt(m.Subject, s-1), class) || !inClass(byteAt(m.Subject, s), class) {
		return failed, p
	}
	return s, p + len(class)
}

func (m *Matcher) repeated(s, index int) int {
	if index < 0 || index >= m.count || m.captures[index].End == unclosed {
		return m.fail("invalid capture index")
	}
	c := m.captures[index]
	if c.End == Position || !m.spend((c.End-c.Start)/16) || !strings.HasPrefix(m.Subject[s:], m.Subject[c.Start:c.End]) {
		return failed
	}
	return s + c.End - c.Start
}

package pattern

// classAt returns the part of the pattern, at p, that matches one byte. It is
// empty if that is malformed.
func (m *Matcher) classAt(p int) string {
	text := m.Pattern[p:]
	switch text[0] {
	case '%':
		if len(text) > 1 {
			return text[:2]
		}
		m.fail("malformed pattern (ends with '%')")
		return ""
	case '[':
		first := 1
		if byteAt(text, 1) == '^' {
			first++
		}
		for at := first; at < len(text); at++ {
			if text[at] == '%' {
				at++
			} else if text[at] == ']' && at > first {
				m.spend(at)
				return text[:at+1]
			}
		}
		m.fail("malformed pattern (missing ']')")
		return ""
	}
	return text[:1]
}

func inClass(c byte, class string) bool {
	switch class[0] {
	case '.':
		return true
	case '%':
		return inNamed(c, class[1])
	case '[':
		if class[1] == '^' {
			return !inSet(c, class[2:len(class)-1])
		}
		return inSet(c, class[1:len(class)-1])
	}
	return c == class[0]
}

func inSet(c byte, set string) bool {
	for set != "" {
		found, length := c == set[0], 1
		if set[0] == '%' && len(set) > 1 {
			found, length = inNamed(c, set[1]), 2
		} else if len(set) > 2 && set[1] == '-' {
			found, length = set[0] <= c && c <= set[2], 3
		}
		if found {
			return true
		}
		set = set[length:]
	}
	return false
}

// inNamed takes the letter after a %. A capital stands for the complement.
func inNamed(c, name byte) bool {
	letter, digit := c|0x20-'a' < 26, c-'0' < 10
	var in bool
	switch name | 0x20 {
	case 'a':
		in = letter
	case 'c':
		in = c < ' ' || c == 127
	case 'd':
		in = digit
	case 'l':
		in = c-'a' < 26
	case 'p':
		in = c > ' ' && c < 127 && !letter && !digit
	case 's':
		in = c == ' ' || c-'\t' < 5
	case 'u':
		in = c-'A' < 26
	case 'w':
		in = letter || digit
	case 'x':
		in = digit || c|0x20-'a' < 6
	case 'z':
		in = c == 0
	default:
		return c == name
	}
	return in == (name >= 'a')
}

// Package glob matches the patterns of KEYS, SCAN, PSUBSCRIBE and CONFIG GET.
//
// A pattern is made of '*', '?', classes such as [a-z] and [^abc], and bytes,
// which a backslash quotes. No pattern is malformed. As in Redis:
//   - A class that is never closed runs to the end of the pattern.
//   - A range may be backwards, may end in ']', and orders bytes as signed.
//   - A final backslash stands for itself.
//   - The empty text matches only "" and "*", not "**".
//
// Matching allocates nothing and takes at most len(pattern)*len(text) steps.
package glob

// MaxRunBytes bounds the stretch between a star and the next one. Each byte of
// a text may be tried against all of such a stretch.
const MaxRunBytes = 1024

// Costly reports whether a pattern passes MaxRunBytes.
func Costly(pattern []byte) bool {
	for p, runStart := 0, -1; p < len(pattern); {
		if pattern[p] == '*' {
			p++
			runStart = p
			continue
		}
		width, _ := matchElement(pattern[p:], 0, false)
		if p += width; runStart >= 0 && p-runStart > MaxRunBytes {
			return true
		}
	}
	return false
}

// Match reports whether the whole of text matches pattern.
func Match(pattern, text []byte) bool { return match(pattern, text, false) }

// MatchFold is Match without regard to the case of ASCII letters.
func MatchFold(pattern, text []byte) bool { return match(pattern, text, true) }

// match remembers only the latest star. Every other element takes exactly one
// byte, so whatever an earlier star could absorb, the latest one can too.
func match(pattern, text []byte, fold bool) bool {
	if len(text) == 0 {
		return len(pattern) == 0 || string(pattern) == "*"
	}
	p, t := 0, 0
	afterStar, starEnd := -1, 0
	for t < len(text) {
		if p < len(pattern) {
			if pattern[p] == '*' {
				if p++; p == len(pattern) {
					return true
				}
				afterStar, starEnd = p, t
				continue
			}
			if width, ok := matchElement(pattern[p:], text[t], fold); ok {
				p += width
				t++
				continue
			}
		}
		if afterStar < 0 {
			return false
		}
		starEnd++
		p, t = afterStar, starEnd
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}

// matchElement tests c against the element that starts pattern, which is not a star.
func matchElement(pattern []byte, c byte, fold bool) (width int, ok bool) {
	switch first := pattern[0]; {
	case first == '?':
		return 1, true
	case first == '[':
		return matchClass(pattern, c, fold)
	case first == '\\' && len(pattern) > 1:
		return 2, rank(pattern[1], fold) == rank(c, fold)
	default:
		return 1, rank(first, fold) == rank(c, fold)
	}
}

func matchClass(pattern []byte, c byte, fold bool) (width int, ok bool) {
	i := 1
	negated := i < len(pattern) && pattern[i] == '^'
	if negated {
		i++
	}
	for i < len(pattern) {
		switch rest := pattern[i:]; {
		case rest[0] == '\\' && len(rest) > 1:
			ok = ok || rest[1] == c // Redis does not fold a quoted member.
			i += 2
		case rest[0] == ']':
			return i + 1, ok != negated
		case len(rest) > 2 && rest[1] == '-':
			low, high := rest[0], rest[2]
			if int8(low) > int8(high) {
				low, high = high, low
			}
			ok = ok || rank(low, fold) <= rank(c, fold) && rank(c, fold) <= rank(high, fold)
			i += 3
		default:
			ok = ok || rank(rest[0], fold) == rank(c, fold)
			i++
		}
	}
	return i, ok != negated
}

// rank is the value by which a byte is compared.
func rank(c byte, fold bool) int8 {
	if fold && 'A' <= c && c <= 'Z' {
		c += 'a' - 'A'
	}
	return int8(c)
}

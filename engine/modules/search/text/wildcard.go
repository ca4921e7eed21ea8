package text

import "unicode/utf8"

// MatchWildcard reports whether all of word fits the pattern, in which * is any
// run of characters, ? is any one, and a backslash makes the next byte literal.
// It takes at most len(pattern) × len(word) steps, because only the latest star
// ever needs to take more.
func MatchWildcard(pattern, word []byte) bool {
	p, w := 0, 0
	afterStar, starEnd := -1, 0
	for w < len(word) {
		if p < len(pattern) {
			switch literal, width := literalAt(pattern, p); {
			case pattern[p] == '*':
				p++
				afterStar, starEnd = p, w
				continue
			case pattern[p] == '?':
				p, w = p+1, w+runeLen(word[w:])
				continue
			case literal == word[w]:
				p, w = p+width, w+1
				continue
			}
		}
		if afterStar < 0 {
			return false
		}
		starEnd += runeLen(word[starEnd:])
		p, w = afterStar, starEnd
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}

// WildcardPrefix returns what every word that fits the pattern starts with.
func WildcardPrefix(pattern []byte) []byte {
	var prefix []byte
	for p := 0; p < len(pattern) && pattern[p] != '*' && pattern[p] != '?'; {
		literal, width := literalAt(pattern, p)
		prefix, p = append(prefix, literal), p+width
	}
	return prefix
}

func literalAt(pattern []byte, p int) (literal byte, width int) {
	if pattern[p] == '\\' && p+1 < len(pattern) {
		return pattern[p+1], 2
	}
	return pattern[p], 1
}

func runeLen(s []byte) int {
	_, size := utf8.DecodeRune(s)
	return size
}

package text

import (
	"slices"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/transform"
)

// folder keeps no state, so goroutines share it.
var folder = cases.Fold()

// Fold returns s with Unicode case folding applied. That is s itself when it is ASCII without capitals.
func Fold(s []byte) []byte {
	for _, c := range s {
		if classes[c]&(upper|wide) != 0 {
			return AppendFold(make([]byte, 0, len(s)), s)
		}
	}
	return s
}

// AppendFold appends the folded form of s. Bytes that are not UTF-8 stay as they are.
func AppendFold(dst, s []byte) []byte {
	dst = slices.Grow(dst, len(s))
	for i, c := range s {
		if c >= utf8.RuneSelf {
			dst, _, _ = transform.Append(folder, dst, s[i:]) // Folding refuses no input.
			return dst
		}
		if classes[c] == upper {
			c += 'a' - 'A'
		}
		dst = append(dst, c)
	}
	return dst
}

package words

import (
	"bytes"
	"fmt"
	"testing"
)

func TestSplit(t *testing.T) {
	for line, want := range map[string]string{
		" \t":                   `[]`,
		"set  k\tv\r\n":         `["set" "k" "v"]`,
		`save "" ''`:            `["save" "" ""]`,
		`a"b c" d\n`:            `["ab c" "d\\n"]`,
		`"\x41\xzz\n\"\\\q\x4"`: `["Axzz\n\"\\qx4"]`,
		`'it\'s \n "'`:          `["it's \\n \""]`,
		"\xff\xfe a\vb":         `["\xff\xfe" "a\vb"]`,
	} {
		words, err := Split([]byte(line))
		if got := fmt.Sprintf("%q", words); err != nil || got != want {
			t.Errorf("Split(%q) = %s, %v; want %s", line, got, err, want)
		}
	}
	for _, line := range []string{`"a`, `'a`, `"a"b`, `'a''b'`, `"a\"`, `"\`, `it's`} {
		if words, err := Split([]byte(line)); err == nil {
			t.Errorf("Split(%q) = %q, want an error", line, words)
		}
	}
}

// Whatever Split finds must come back when it is quoted and split again.
func FuzzSplit(f *testing.F) {
	f.Add([]byte(`a "b\x00\n" 'c\''`))
	f.Fuzz(func(t *testing.T, line []byte) {
		words, err := Split(line)
		if err != nil {
			return
		}
		var quoted []byte
		for _, word := range words {
			word = bytes.ReplaceAll(word, []byte(`\`), []byte(`\\`))
			quoted = fmt.Appendf(quoted, `"%s" `, bytes.ReplaceAll(word, []byte(`"`), []byte(`\"`)))
		}
		again, err := Split(quoted)
		if err != nil || fmt.Sprint(again) != fmt.Sprint(words) {
			t.Fatalf("%q became %q, then %q (%v)", line, words, again, err)
		}
	})
}

package glob

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
)

// The expected keys were recorded from Redis 8.8's KEYS.
func TestOddPatterns(t *testing.T) {
	keys := []string{"", "-", "[", `\`, "]", "^", "a", "b", "\xe9"}
	for pattern, want := range map[string]string{
		``: `<>`, `[`: ``, `[]`: ``, `[]-a]`: ``, `*[`: ``, `a[`: ``,
		`*`:           "<><-><[><\\><]><^><a><b><\xe9>",
		`**`:          "<-><[><\\><]><^><a><b><\xe9>",
		`[^`:          "<-><[><\\><]><^><a><b><\xe9>",
		`[^]`:         "<-><[><\\><]><^><a><b><\xe9>",
		`[^a`:         "<-><[><\\><]><^><b><\xe9>",
		"[a-\xff]":    `<-><[><\><]><^><a>`,
		"[\x80-\xff]": "<\xe9>",
		`[a`:          `<a>`, `[a-`: `<-><a>`, `[a-]`: `<]><^><a>`, `[a-]]`: `<]><^><a>`,
		`[b-a]`: `<a><b>`, `\`: `<\>`, `[\`: `<\>`, `[\]`: `<]>`, `[-]`: `<->`,
	} {
		got := ""
		for _, key := range keys {
			if Match([]byte(pattern), []byte(key)) {
				got += "<" + key + ">"
			}
		}
		if got != want {
			t.Errorf("%q matches %q, want %q", pattern, got, want)
		}
	}
}

func TestFold(t *testing.T) {
	for pattern, want := range map[string]bool{
		"MAX*": true, `\Max[L-N]e?ory`: true, "[M]axmemory": true, `[\M]axmemory`: false, "[^M]*": false,
	} {
		if got := MatchFold([]byte(pattern), []byte("maxmemory")); got != want {
			t.Errorf("MatchFold(%q) = %v", pattern, got)
		}
	}
	if Match([]byte("MAX*"), []byte("maxmemory")) {
		t.Error("Match ignores case")
	}
}

// A matcher that retried every star would never finish this.
func TestManyStars(t *testing.T) {
	if Match([]byte(strings.Repeat("a*", 500)+"b"), bytes.Repeat([]byte("a"), 5000)) {
		t.Error("matched a text without b")
	}
}

// model tries every way to share the text among the stars.
func model(pattern, text []byte, fold bool) bool {
	switch {
	case len(pattern) == 0:
		return len(text) == 0
	case pattern[0] == '*':
		return model(pattern[1:], text, fold) || len(text) > 0 && model(pattern, text[1:], fold)
	case len(text) == 0:
		return false
	}
	width, ok := matchElement(pattern, text[0], fold)
	return ok && model(pattern[width:], text[1:], fold)
}

func checkAgainstModel(t *testing.T, pattern, text []byte) {
	for _, fold := range []bool{false, true} {
		if got := match(pattern, text, fold); len(text) > 0 && got != model(pattern, text, fold) {
			t.Fatalf("match(%q, %q, fold %v) = %v", pattern, text, fold, got)
		}
	}
}

func TestAgainstModel(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	draw := func(alphabet string) []byte {
		s := make([]byte, rng.IntN(9))
		for i := range s {
			s[i] = alphabet[rng.IntN(len(alphabet))]
		}
		return s
	}
	for range 200_000 {
		checkAgainstModel(t, draw(`aabB***?[]^-\`), draw(`aaabbA*]`))
	}
}

func FuzzMatch(f *testing.F) {
	f.Add([]byte(`*[^a-c]\*?`), []byte("xyd*z"))
	f.Fuzz(func(t *testing.T, pattern, text []byte) {
		checkAgainstModel(t, pattern[:min(len(pattern), 12)], text[:min(len(text), 12)])
	})
}

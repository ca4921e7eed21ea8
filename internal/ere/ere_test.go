package ere

import (
	"errors"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

const maxSteps = 20_000

func TestMatch(t *testing.T) {
	for _, c := range []struct{ pattern, yes, no string }{
		{`a.b`, "a\nb", "ab"},
		{`(?n)a.b`, "a b", "a\nb"},
		{`^..$`, "é", "\xff"},
		{`\xff\x{41}`, "\xffA", "ÿA"},
		{`(?i)é|k`, "K", "É"},
		{`(?i)[^a]`, "b", "A"},
		{`(?i:a)b`, "Ab", "AB"},
		{`[\d]`, `\`, "1"},
		{`^[]a-]+$`, "]-a", "b"},
		{`\d\s\w\W`, "1\v_é", "1 aa"},
		{`\<(cat|dog)s?\>`, "hot dogs!", "hotdogs"},
		{`\<.$`, "a b", "ab "},
		{`a)`, "a)", "a"},
		{`^a{,2}b{2}{2}$`, "abbbb", "aaabbbb"},
		{`\Qa{\E$`, "a{", "a"},
		{`*a`, "a", "*"},
		{`^(a+)+$`, "aaa", strings.Repeat("a", 10_000) + "b"},
	} {
		e, err := Compile([]byte(c.pattern), false, maxSteps)
		if err != nil || !e.Match([]byte(c.yes)) || e.Match([]byte(c.no)) {
			t.Errorf("%s should match %q and not %.20q: %v", c.pattern, c.yes, c.no, err)
		}
	}
}

// The pattern has far more states than are remembered.
func TestMatchesRegexp(t *testing.T) {
	const pattern = `a[ab]{11}c|^b+$`
	random, model := rand.New(rand.NewPCG(1, 1)), regexp.MustCompile(pattern)
	e, err := Compile([]byte(pattern), false, maxSteps)
	if err != nil {
		t.Fatal(err)
	}
	for range 3000 {
		text := make([]byte, random.IntN(60))
		for i := range text {
			text[i] = "aaaaaaaaaabbbbbbbbbbc"[random.IntN(21)]
		}
		if e.Match(text) != model.Match(text) {
			t.Fatalf("the answers for %s differ", text)
		}
	}
}

func TestRefusals(t *testing.T) {
	for pattern, want := range map[string]string{
		`(`: "Missing ')'", `[a`: "Missing ']'", `a{1`: "Missing '}'", `a**`: "repetition operators", `a{256}`: "larger than 255",
		`[b-a]`: "range", `[[:word:]]`: "class name", `\`: "Trailing", `\1`: "back reference", `(a)\1`: "backreferences",
		`(?=a)`: "Invalid regexp", `a{~1}`: "Approximate", `((a{255}){255}){255}`: "Too large",
		strings.Repeat("a{255}", 100): "Too large",
	} {
		if _, err := Compile([]byte(pattern), false, maxSteps); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s: got %v, want %s", pattern, err, want)
		}
	}
}

func FuzzCompile(f *testing.F) {
	f.Add(`(?i)^\<[^[:digit:]a-c]+\x{41}|(b.){2,3}?\Qx\E$`, "text")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		e, err := Compile([]byte(pattern), false, maxSteps)
		if err == nil {
			e.Match([]byte(text))
		} else if errors.Is(err, errTooLarge) && len(pattern) < 200 && !strings.Contains(pattern, "{") {
			t.Errorf("%q was rewritten into something that regexp refuses", pattern)
		}
	})
}

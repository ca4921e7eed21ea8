package text

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func check(t *testing.T, input, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%q\n got %q\nwant %q", input, got, want)
	}
}

func words(source string, language Language) string {
	var list []string
	var t Tokenizer
	for t.Reset([]byte(source), language, DefaultStopWords); t.Next(); {
		list = append(list, fmt.Sprintf("%d:%s@%d-%d", t.Position, t.Word, t.Start, t.End))
	}
	return strings.Join(list, " ")
}

func TestTokenizer(t *testing.T) {
	for source, want := range map[string]string{
		"":                  "",
		" The King, of x_1": "1:king@5-9 2:x_1@14-17",
		"one\r\ntwo":        "1:one@0-3 2:two@5-8",
		`X\-ray\\ \`:        `1:x-ray\@0-8`,
		"Straße ΣΟΦΟΣ":      "1:strasse@0-7 2:σοφοσ@8-18",
		"B\xff\xc3":         "1:b\xff\xc3@0-3",
	} {
		check(t, source, words(source, English), want)
	}
	check(t, "Chinese", words("Redis支持，同步 ok", Chinese), "1:redis@0-5 2:支@5-8 3:持@8-11 4:同@14-17 5:步@17-20 6:ok@21-23")
}

func TestTags(t *testing.T) {
	var s TagSplitter
	split := func(value string, separator byte, fold bool) string {
		var list []string
		for s.Reset([]byte(value), separator, fold); s.Next(); {
			list = append(list, string(s.Tag))
		}
		return strings.Join(list, "|")
	}
	check(t, "folded", split(" New York ,,É,", ',', true), "new york||é|")
	check(t, "exact", split("A,b; C", ';', false), "A,b|C")
	check(t, "whole", split("A\x00b, c", NoSeparator, true), "a\x00b, c")
}

func TestStem(t *testing.T) {
	for _, c := range [][3]string{{"English", "running", "run"}, {"german", "häuser", "haus"}, {"greek", "λόγοι", "λόγοι"}} {
		language, _ := ParseLanguage(c[0])
		check(t, c[1], language.Stem(c[1]), c[2])
	}
	if _, ok := ParseLanguage("klingon"); ok {
		t.Error("an unknown language was found")
	}
}

func TestPhonetic(t *testing.T) {
	for pair := range strings.FieldsSeq(`jon=JN john=JN smith=SM0 schmidt=XMT knight=NT laugh=LF philip=FLP
		michael=MKL accident=AKST xavier=SF thumb=0M wright=RT 123=`) {
		word, want, _ := strings.Cut(pair, "=")
		check(t, word, Phonetic([]byte(word)), want)
	}
}

func randomText(random *rand.Rand, letters ...string) string {
	var s strings.Builder
	for range random.IntN(8) {
		s.WriteString(letters[random.IntN(len(letters))])
	}
	return s.String()
}

func TestWildcardAgainstRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	translate := strings.NewReplacer(`\*`, `\*`, "*", ".*", "?", ".")
	for range 5000 {
		pattern, word := randomText(random, "a", "é", "*", "*", "?", `\*`), []byte(randomText(random, "a", "é", "*"))
		want := regexp.MustCompile("^" + translate.Replace(pattern) + "$").Match(word)
		if MatchWildcard([]byte(pattern), word) != want || want && !bytes.HasPrefix(word, WildcardPrefix([]byte(pattern))) {
			t.Fatalf("%q on %q should give %t", pattern, word, want)
		}
	}
}

func levenshtein(a, b []rune) int {
	switch {
	case len(a) == 0 || len(b) == 0:
		return len(a) + len(b)
	case a[0] == b[0]:
		return levenshtein(a[1:], b[1:])
	}
	return 1 + min(levenshtein(a[1:], b), levenshtein(a, b[1:]), levenshtein(a[1:], b[1:]))
}

func TestFuzzyAgainstTheDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		a, b, limit := randomText(random, "a", "b", "é"), randomText(random, "a", "b", "é"), random.IntN(MaxDistance+1)
		want := levenshtein([]rune(a), []rune(b))
		if got, ok, _ := NewFuzzy([]byte(a), limit).Match([]byte(b)); ok != (want <= limit) || ok && got != want {
			t.Fatalf("%q to %q within %d: got %d, %t; want %d", a, b, limit, got, ok, want)
		}
	}
}

// marker matches the words, and the later ones weigh more.
func marker(language Language, words ...string) *Marker {
	return &Marker{Language: language, StopWords: DefaultStopWords, Match: func(word []byte) (float64, bool) {
		i := slices.Index(words, string(word))
		return float64(i + 1), i >= 0
	}}
}

func TestHighlight(t *testing.T) {
	check(t, "English", string(marker(English, "king", "henry").Highlight(nil, []byte("KING  Henry,\nIV"), DefaultTags)),
		"<b>KING</b>  <b>Henry</b>,\nIV")
	check(t, "Chinese", string(marker(Chinese, "同", "步").Highlight(nil, []byte("支持同步。"), DefaultTags)), "支持<b>同步</b>。")
}

func TestSummarize(t *testing.T) {
	const scene = " ACT I SCENE I. London. The palace. Enter KING HENRY, LORD JOHN OF LANCASTER, " +
		"the EARL of WESTMORELAND, SIR WALTER BLUNT, and others"
	gap := strings.Repeat(" word", 9) + " "
	for _, c := range []struct {
		text    string
		options Summary
		tags    Tags
		want    string
	}{
		{scene, DefaultSummary, DefaultTags, "ACT I SCENE I. London. The palace. Enter <b>KING</b> <b>HENRY</b>, " +
			"LORD JOHN OF LANCASTER, the EARL of WESTMORELAND, SIR... "},
		{"Henry IV", DefaultSummary, DefaultTags, "<b>Henry</b> ... "},
		{"Henry" + gap + "king king king" + gap + "king\n\nHenry", Summary{2, 2, "|"}, Tags{}, "Henry word|word king Henry|"},
		{"no  match in this long text", Summary{1, 2, "|"}, Tags{}, "no match in this"},
		{"no  match in this long text", Summary{1, 2, "|"}, DefaultTags, "no  match in this long text"},
	} {
		check(t, c.text, string(marker(English, "king", "henry").Summarize(nil, []byte(c.text), c.options, c.tags)), c.want)
	}
}

func FuzzText(f *testing.F) {
	f.Add([]byte("x Straße\\ y, 同步 x\xff running x"), uint8(0), uint8(3))
	f.Add([]byte("同，步 x"), uint8(1), uint8(1))
	f.Fuzz(func(t *testing.T, source []byte, number, size uint8) {
		language := Language(int(number) % len(languages))
		m := marker(language, "x", "同")
		if got := m.Highlight(nil, source, Tags{}); !bytes.Equal(got, source) {
			t.Fatalf("highlighting without tags gave %q", got)
		}
		m.Summarize(nil, source, Summary{Fragments: int(size % 4), Words: int(size)}, Tags{})
		var words Tokenizer
		for words.Reset(source, language, nil); words.Next(); {
			if want := Fold(AppendUnescaped(nil, source[words.Start:words.End])); !bytes.Equal(words.Word, want) {
				t.Fatalf("got %q, want %q", words.Word, want)
			}
			language.Stem(string(words.Word))
			Phonetic(words.Word)
		}
	})
}

var prose = []byte(strings.Repeat("The quick Brown fox, having jumped over a lazy dog, wrote to its friends in 2024. ", 50))

func TestTokenizingASCIIAllocatesNothing(t *testing.T) {
	var words Tokenizer
	if n := testing.AllocsPerRun(10, func() { drain(&words) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func drain(words *Tokenizer) {
	for words.Reset(prose, English, DefaultStopWords); words.Next(); {
		continue
	}
}

func BenchmarkTokenizer(b *testing.B) {
	b.SetBytes(int64(len(prose)))
	var words Tokenizer
	for b.Loop() {
		drain(&words)
	}
}

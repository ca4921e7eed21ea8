package suggest

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/shoal/shoal/engine/modules/search/text"
)

// scanned ranks every string of a plain map.
func scanned(model map[string]float32, prefix string, fuzzy bool, limit int) (lines []string) {
	type result struct {
		text string
		rank float32
	}
	var results []result
	typed := strings.ToLower(prefix)
	near := text.NewFuzzy([]byte(typed), 1)
	for s, score := range model {
		folded, edits := []rune(strings.ToLower(s)), 2
		for i := range len(folded) + 1 {
			if distance, ok, _ := near.Match([]byte(string(folded[:i]))); ok {
				edits = min(edits, distance)
			}
		}
		if s == typed {
			score = 1 << 31
		}
		if edits == 0 || edits == 1 && fuzzy {
			score = float32(float64(score) * math.Exp(-2*float64(edits)))
			left := math.Abs(float64(utf8.RuneCountInString(s) - len(prefix)))
			results = append(results, result{s, float32(float64(score) / math.Sqrt(1+left))})
		}
	}
	slices.SortFunc(results, func(a, b result) int {
		return cmp.Or(cmp.Compare(b.rank, a.rank), cmp.Compare(strings.ToLower(a.text), strings.ToLower(b.text)), cmp.Compare(a.text, b.text))
	})
	for _, r := range results[:min(limit, len(results))] {
		lines = append(lines, fmt.Sprint(r.text, " ", r.rank))
	}
	return lines
}

func TestAgainstAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(length int) string {
		letters := make([]rune, length)
		for i := range letters {
			letters[i] = []rune("abAéc")[random.IntN(5)]
		}
		return string(letters)
	}
	d, model := new(dictionary), map[string]float32{}
	for range 2000 {
		s := word(1 + random.IntN(5))
		if e := d.find(nameOf([]byte(s))); e != nil && random.IntN(2) == 0 {
			d.remove(e)
			delete(model, s)
		} else {
			model[s] = float32(random.IntN(6) - 1)
			d.put(nameOf([]byte(s)), model[s], word(random.IntN(3)))
		}
		prefix, fuzzy, limit := word(random.IntN(5)), random.IntN(2) == 0, 1+random.IntN(30)
		found, _ := d.complete([]byte(prefix), fuzzy, limit)
		var got []string
		for _, c := range found {
			got = append(got, fmt.Sprint(c.text, " ", c.rank))
		}
		if want := scanned(model, prefix, fuzzy, limit); !slices.Equal(got, want) || d.len != len(model) {
			t.Fatalf("%q, fuzzy %t:\n got %q\nwant %q", prefix, fuzzy, got, want)
		}
	}
	for d.root != nil {
		d.remove(d.root)
	}
	if d.bytes != 0 {
		t.Errorf("an empty dictionary counts %d bytes", d.bytes)
	}
}

func numbered(count int, score func(i int) float32) *dictionary {
	d := new(dictionary)
	for i := range count {
		d.put(nameOf(fmt.Appendf(nil, "item %06d", i)), score(i), "")
	}
	return d
}

func TestLookupOpensLittle(t *testing.T) {
	for scores, score := range map[string]func(int) float32{
		"equal":  func(int) float32 { return 1 },
		"rising": func(i int) float32 { return float32(i + 1) },
	} {
		d := numbered(30_000, score)
		for prefix, fuzzy := range map[string]bool{"i": false, "itam": true} {
			if found, opened := d.complete([]byte(prefix), fuzzy, 5); len(found) != 5 || opened > 300 {
				t.Errorf("%s scores, %q: opened %d subtrees for %d completions", scores, prefix, opened, len(found))
			}
		}
	}
}

func BenchmarkComplete(b *testing.B) {
	d := numbered(1_000_000, func(int) float32 { return 1 + rand.Float32() })
	for prefix, fuzzy := range map[string]bool{"i": false, "item 1234": true} {
		b.Run(prefix, func(b *testing.B) {
			for b.Loop() {
				d.complete([]byte(prefix), fuzzy, 5)
			}
		})
	}
}

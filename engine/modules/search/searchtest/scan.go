package searchtest

import (
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"
)

// token is a word or a tag of a document. A stem starts with +, and a tag with its field and a colon.
type token struct {
	word     string
	field    *field
	position int
	weight   float64
}

// corpus is the documents that the index should have.
type corpus struct {
	*World
	all        []*document
	meanLength float64
	// having counts the documents with each token.
	having map[string]float64
}

func (w *World) scan() *corpus {
	c := &corpus{World: w, having: map[string]float64{}}
	for _, key := range slices.Sorted(maps.Keys(w.docs)) {
		d := w.docs[key]
		if !strings.HasPrefix(key, w.name+":") || w.filtered && strings.HasSuffix(key, "7.") || !d.read(w.fields[:w.known]) {
			continue
		}
		d.key, c.all, c.meanLength = key, append(c.all, d), c.meanLength+d.length
		seen := map[string]bool{}
		for _, t := range d.tokens {
			if !seen[t.word] {
				seen[t.word] = true
				c.having[t.word]++
			}
		}
	}
	c.meanLength /= float64(len(c.all))
	return c
}

// read reports whether the document is fit for the index.
func (d *document) read(schema []*field) bool {
	d.tokens, d.length = nil, 0
	position := 0
	for _, f := range schema {
		weight := float64(f.weight)
		for i, v := range d.values[f] {
			switch {
			case f.kind == numeric && v.numbers == nil:
				return false
			case f.kind == tag && (v.text != "" || f.indexEmpty):
				if t := (token{word: f.tagToken(v.text), field: f, weight: 1}); !slices.Contains(d.tokens, t) {
					d.tokens = append(d.tokens, t)
				}
			case f.kind == text:
				if position += 99 * min(i, 1); v.text == "" && f.indexEmpty {
					d.tokens = append(d.tokens, token{"", f, position, weight})
				}
				for word := range strings.FieldsFuncSeq(strings.ToLower(v.text), func(r rune) bool { return r == ' ' || unicode.IsPunct(r) }) {
					if word == "the" {
						continue
					}
					position++
					d.tokens, d.length = append(d.tokens, token{word, f, position, weight}), d.length+weight
					if stem := stems[word]; stem != "" && !f.noStem {
						d.tokens = append(d.tokens, token{"+" + stem, f, position, max(1, math.Floor(weight/5))})
					}
				}
			}
		}
	}
	return true
}

func (f *field) tagToken(value string) string {
	if !f.caseSensitive {
		value = strings.ToLower(value)
	}
	return f.name + ":" + value
}

func (c *corpus) bm25(d *document, rarity, frequency float64) float64 {
	const k1, b = 1.2, 0.75
	return rarity * frequency * (k1 + 1) / (frequency + k1*(1-b+b*d.length/c.meanLength))
}

// find returns the tokens that fit, and the score of their words. A word that fits in one field counts in all.
func (c *corpus) find(d *document, fits func(token) bool) (found []token, score float64) {
	for _, t := range d.tokens {
		if !fits(t) {
			continue
		}
		if !slices.ContainsFunc(found, func(earlier token) bool { return earlier.word == t.word }) {
			frequency, n := 0.0, c.having[t.word]
			for _, other := range d.tokens {
				if other.word == t.word {
					frequency += other.weight
				}
			}
			score += c.bm25(d, math.Log(1+(float64(len(c.all))-n+0.5)/(n+0.5)), frequency)
		}
		found = append(found, t)
	}
	return found, score
}

func edits(a, b []rune) int {
	switch {
	case len(a) == 0 || len(b) == 0:
		return len(a) + len(b)
	case a[0] == b[0]:
		return edits(a[1:], b[1:])
	}
	return 1 + min(edits(a[1:], b), edits(a, b[1:]), edits(a[1:], b[1:]))
}

func kilometers(a, b []float64) float64 {
	const radians = math.Pi / 180
	cosine := math.Sin(a[1]*radians)*math.Sin(b[1]*radians) + math.Cos(a[1]*radians)*math.Cos(b[1]*radians)*math.Cos((a[0]-b[0])*radians)
	return 6372.797560856 * math.Acos(min(1, cosine))
}

// distance is to the nearest of a document's vectors, and infinite if it has none.
func (f *field) distance(d *document, from value) float64 {
	nearest := math.Inf(1)
	for _, v := range d.values[f] {
		var ab, aa, bb float64
		for i, a := range from.numbers {
			b := v.numbers[i]
			ab, aa, bb = ab+a*b, aa+a*a, bb+b*b
		}
		switch f.metric {
		case "L2":
			nearest = min(nearest, aa+bb-2*ab)
		case "IP":
			nearest = min(nearest, 1-ab)
		default:
			nearest = min(nearest, 1-ab/math.Sqrt(aa*bb))
		}
	}
	return nearest
}

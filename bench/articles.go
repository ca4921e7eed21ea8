package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// article is a document of the search suite. Its members are named as the baseline reads them.
type article struct {
	ID       string
	Title    string
	Body     string
	Category string
	Author   string
	Price    float64
}

const (
	vocabulary = 100_000
	categories = 100
	authors    = 50_000
	maxPrice   = 10_000
)

// madeUpWord returns the word of a rank. Frequent words are shorter, and some have English endings.
func madeUpWord(rank int) string {
	const consonants, vowels = "bcdfgklmnprstvz", "aeiou"
	word := []byte{"hjw"[rank%3]}
	for n := rank / 3; ; n /= len(consonants) * len(vowels) {
		word = append(word, vowels[n%len(vowels)], consonants[n/len(vowels)%len(consonants)])
		if n < len(consonants)*len(vowels) {
			return "t" + string(word) + []string{"", "", "", "", "s", "ing", "ed"}[rank%7]
		}
	}
}

// articles have a title of 6 words and a body of 20 to 60, drawn by Zipf's law.
func articles(count int) []article {
	random := rand.New(rand.NewPCG(1, 2))
	words := make([]string, vocabulary)
	for rank := range words {
		words[rank] = madeUpWord(rank)
	}
	ranks, category := rand.NewZipf(random, 1.05, 20, vocabulary-1), rand.NewZipf(random, 1.05, 3, categories-1)
	text := func(length int) string {
		drawn := make([]string, length)
		for i := range drawn {
			drawn[i] = words[ranks.Uint64()]
		}
		return strings.Join(drawn, " ")
	}
	all := make([]article, count)
	for i := range all {
		all[i] = article{
			"article:" + strconv.Itoa(i), text(6), text(20 + random.IntN(41)),
			fmt.Sprint("category", category.Uint64()), fmt.Sprint("author", random.IntN(authors)), float64(random.IntN(100*maxPrice)) / 100,
		}
	}
	return all
}

// question is one query in both languages.
type question struct {
	shoal string
	bleve bleveQuery
}

// bleveQuery is the JSON of one.
type bleveQuery struct {
	Field     string       `json:"field,omitempty"`
	Match     string       `json:"match,omitempty"`
	Phrase    string       `json:"match_phrase,omitempty"`
	Term      string       `json:"term,omitempty"`
	Min       *float64     `json:"min,omitempty"`
	Max       *float64     `json:"max,omitempty"`
	Conjuncts []bleveQuery `json:"conjuncts,omitempty"`
}

// searchWorkload asks for the total and the best ten.
type searchWorkload struct {
	name string
	// count is how many are in one timed run.
	count int
	draw  func(*rand.Rand) question
	// Without content, the replies have only names.
	content, byPrice bool
}

func wordAmong(from, to int) func(*rand.Rand) question {
	return func(r *rand.Rand) question {
		word := madeUpWord(from + r.IntN(to-from))
		return question{"@body:" + word, bleveQuery{Field: "Body", Match: word}}
	}
}

func phraseAmong(to int) func(*rand.Rand) question {
	return func(r *rand.Rand) question {
		phrase := madeUpWord(r.IntN(to)) + " " + madeUpWord(r.IntN(to))
		// Quotes would not take the words' other forms, as bleve does.
		return question{"(@body:(" + phrase + "))=>{$slop:0;$inorder:true}", bleveQuery{Field: "Body", Phrase: phrase}}
	}
}

func tagAmong(field string, to int) func(*rand.Rand) question {
	return func(r *rand.Rand) question {
		name := strings.ToLower(field)
		tag := fmt.Sprint(name, r.IntN(to))
		return question{"@" + name + ":{" + tag + "}", bleveQuery{Field: field, Term: tag}}
	}
}

func pricesOver(width float64) func(*rand.Rand) question {
	return func(r *rand.Rand) question {
		low := float64(r.IntN(maxPrice - int(width)))
		return question{fmt.Sprintf("@price:[%v (%v]", low, low+width), bleveQuery{Field: "Price", Min: &low, Max: new(low + width)}}
	}
}

func allOf(draws ...func(*rand.Rand) question) func(*rand.Rand) question {
	return func(r *rand.Rand) (all question) {
		for _, draw := range draws {
			q := draw(r)
			all.shoal, all.bleve.Conjuncts = all.shoal+" ("+q.shoal+")", append(all.bleve.Conjuncts, q.bleve)
		}
		return all
	}
}

var searchWorkloads = []searchWorkload{
	{name: "term-rare", count: 2000, draw: wordAmong(30_000, vocabulary)},
	{name: "term-middling", count: 200, draw: wordAmong(1000, 3000)},
	{name: "term-common", count: 32, draw: wordAmong(0, 50)},
	{name: "term-content", count: 1000, draw: wordAmong(30_000, vocabulary), content: true},
	{name: "two-terms", count: 50, draw: allOf(wordAmong(0, 200), wordAmong(200, 2000))},
	{name: "phrase", count: 32, draw: phraseAmong(200)},
	{name: "tag-rare", count: 2000, draw: tagAmong("Author", authors)},
	{name: "tag-common", count: 32, draw: tagAmong("Category", 10)},
	{name: "tag-sorted", count: 8, draw: tagAmong("Category", 10), byPrice: true},
	{name: "range-narrow", count: 500, draw: pricesOver(1)},
	{name: "range-wide", count: 32, draw: pricesOver(500)},
	{name: "mixed", count: 32, draw: allOf(wordAmong(0, 200), tagAmong("Category", 10), pricesOver(1000))},
}

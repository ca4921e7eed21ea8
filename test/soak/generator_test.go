package soak

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// A line of a table is a request, with ; between its commands. A number before it is its weight, or else 10.
//
//	@name    a key, in its small or its large form
//	$name    a value, from a range that suits the form
//	...      the words after it repeat, many times for the large form
//	~        a space within a word; at the start it only keeps a query's @field from being a key
type table []*line

type line struct {
	text          string
	tries, passes atomic.Int64
}

func parseTable(text string) (t table) {
	for text := range strings.Lines(strings.TrimSpace(text)) {
		first, rest, _ := strings.Cut(strings.TrimSpace(text), " ")
		weight, err := strconv.Atoi(first)
		if err != nil {
			weight, rest = 10, strings.TrimSpace(text)
		}
		if rest != "" {
			t = append(t, slices.Repeat([]*line{{text: rest}}, weight)...)
		}
	}
	return t
}

// idle names the lines that only ever got errors, and so test nothing.
func (t table) idle() (texts []string) {
	for _, l := range slices.Compact(slices.Clone(t)) {
		if l.tries.Load() >= 50 && l.passes.Load() == 0 {
			texts = append(texts, l.text)
		}
	}
	return texts
}

var variable = regexp.MustCompile(`\$[a-z]+`)

// sequence only grows, and is the same in no two requests.
var sequence atomic.Int64

// draw is the making of one request.
type draw struct {
	prefix string
	large  bool
	keys   []string
}

func (d *draw) request(text string) (r request) {
	for text := range strings.SplitSeq(text, " ; ") {
		once, repeated, _ := strings.Cut(text, " ... ")
		text = once + strings.Repeat(" "+repeated, 1+rand.IntN(d.either(2, 30)))
		c := command(strings.Fields(text))
		for i, word := range c {
			c[i] = d.word(word)
		}
		r = append(r, c)
	}
	return r
}

func (d *draw) either(small, large int) int {
	if d.large {
		return large
	}
	return small
}

func (d *draw) word(word string) string {
	name, isKey := strings.CutPrefix(word, "@")
	if !isKey {
		return strings.TrimPrefix(expand(word, d.value), " ")
	}
	key := fmt.Sprint(d.prefix, expand(name, d.value), ":", d.either(0, 1))
	if !slices.Contains(d.keys, key) {
		d.keys = append(d.keys, key)
	}
	return key
}

func expand(word string, value func(string) string) string {
	return variable.ReplaceAllStringFunc(strings.ReplaceAll(word, "~", " "), value)
}

func (d *draw) value(name string) string {
	number := rand.IntN(d.either(12, 1500))
	switch name {
	case "$n":
		return strconv.Itoa(number)
	case "$few":
		return strconv.Itoa(1 + rand.IntN(7))
	case "$doc":
		return strconv.Itoa(rand.IntN(40))
	case "$most":
		return strconv.Itoa(d.either(10, 1000))
	case "$m":
		return "m" + strconv.Itoa(number)
	case "$v":
		return pick("a", strconv.Itoa(number), "fish"+strconv.Itoa(number), strings.Repeat("v", 1+rand.IntN(d.either(20, 200))))
	case "$blob":
		return strings.Repeat(pick("ab", "cd"), 1+rand.IntN(d.either(50, 20_000)))
	case "$f":
		return fmt.Sprint(float64(1+rand.IntN(640)) / 8)
	case "$word":
		return pick("cod", "herring", "swimming", "swims", "tuna", "reef")
	case "$seq":
		return strconv.FormatInt(sequence.Add(1), 10)
	case "$recent":
		return strconv.FormatInt(max(1, sequence.Load()-rand.Int64N(2000)), 10)
	case "$far":
		return strconv.Itoa(5_000_000_000_000 + number)
	case "$soon":
		return strconv.FormatInt(1+rand.Int64N(longestShortLife.Milliseconds()), 10)
	case "$library":
		return library
	case "$script":
		return script
	case "$sha":
		return scriptSHA
	}
	panic("no such value: " + name)
}

// A deadline is either this near, and has passed by a checkpoint, or outlasts any soak.
const longestShortLife = time.Second

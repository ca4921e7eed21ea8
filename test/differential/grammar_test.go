package differential

import (
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The notation of the command tables:
//
//	$name    a value drawn by values_test.go
//	(a|b)    one of them
//	[a|b]    one of them, or nothing
//	{a}      one to four times
//	#{a}     the same, after the count
//	={a}     as many times as the last repeat
//	*{a}     enough times to come near, or to cross, an encoding's threshold
var token = regexp.MustCompile(`[#=*]?\{|[}()\[\]|]|[^\s{}()\[\]|]+`)

// term is a word, or a bracket with its alternatives.
type term struct {
	text         string
	alternatives [][]term
}

// parseTerms consumes tokens up to and including a closing bracket.
func parseTerms(tokens *[]string) [][]term {
	alternatives := [][]term{nil}
	for len(*tokens) > 0 {
		t := term{text: (*tokens)[0]}
		*tokens = (*tokens)[1:]
		switch t.text {
		case ")", "]", "}":
			return alternatives
		case "|":
			alternatives = append(alternatives, nil)
			continue
		case "(", "[", "{", "#{", "={", "*{":
			t.alternatives = parseTerms(tokens)
		}
		last := &alternatives[len(alternatives)-1]
		*last = append(*last, t)
	}
	return alternatives
}

type generator struct {
	*rand.Rand
	lines   [][]term // Each as often as its weight.
	repeats int
	wide    bool   // Draw from many members, to fill a large collection.
	tag     string // Starts the drawn keys, to keep them in one slot.
	payload string // The latest reply to DUMP.
}

func newGenerator(table string, stream uint64) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(*seed, stream))}
	for line := range strings.Lines(strings.TrimSpace(table + background)) {
		tokens, weight := token.FindAllString(line, -1), 10
		if n, err := strconv.Atoi(tokens[0]); err == nil {
			tokens, weight = tokens[1:], n
		}
		g.lines = append(g.lines, slices.Repeat(parseTerms(&tokens), weight)...)
	}
	return g
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) percent(chance int) bool { return g.IntN(100) < chance }

func (g *generator) next() command {
	for {
		c := g.expand(nil, pick(g, g.lines...))
		if g.percent(12) {
			c = g.spoil(c)
		}
		if isRepeatable(c) {
			return c
		}
	}
}

func (g *generator) expand(c command, terms []term) command {
	for _, t := range terms {
		times := 1
		switch t.text {
		case "(":
		case "[":
			times = g.IntN(5) / 3
		case "{", "#{":
			g.repeats = 1 + g.IntN(4)
			if times = g.repeats; t.text == "#{" {
				c = append(c, strconv.Itoa(times))
			}
		case "={":
			times = g.repeats
		case "*{":
			times, g.wide = pick(g, 60, 120, 120, 700)+g.IntN(30), true
		default:
			c = append(c, g.draw(t.text))
			continue
		}
		for range times {
			c = g.expand(c, pick(g, t.alternatives...))
		}
		g.wide = false
	}
	return c
}

// spoil makes one of the mistakes that a client can make. The name stays.
func (g *generator) spoil(c command) command {
	junk := pick(g, pick(g, edgeIntegers...), pick(g, edgeFloats...), "junk")
	if len(c) == 1 {
		return append(c, junk)
	}
	i, j := 1+g.IntN(len(c)-1), 1+g.IntN(len(c)-1)
	switch g.IntN(8) {
	case 0:
		return c[:i]
	case 1:
		return slices.Delete(c, i, i+1)
	case 2:
		return append(c, junk)
	case 3:
		return append(c, c[max(i, len(c)-2):]...)
	case 4:
		c[i], c[j] = c[j], c[i]
	case 5:
		for k := range c {
			if !strings.ContainsRune(c[k], 0) {
				c[k] = strings.ToLower(c[k])
			}
		}
	default:
		c[i] = junk
	}
	return c
}

// isRepeatable rules out commands whose outcome depends on timing, or that ask for gigabytes.
func isRepeatable(c command) bool {
	switch c.name() {
	case "EXPIRE", "PEXPIRE", "HEXPIRE", "HPEXPIRE", "SETEX", "PSETEX", "RESTORE":
		// GT and LT would compare two equal lifetimes by when they were set.
		return !isShortLifetime(c.number(2)) && (c.number(2)%lifetimeStep == 0 || !c.has("GT") && !c.has("LT"))
	case "SETRANGE":
		return c.number(2) < 2000 || c.number(2) > 1<<29
	case "SRANDMEMBER", "HRANDFIELD", "ZRANDMEMBER":
		return c.number(2) > -2000 || c.number(2) == math.MinInt64
	}
	for i, arg := range c {
		if (strings.EqualFold(arg, "EX") || strings.EqualFold(arg, "PX")) && isShortLifetime(c.number(i+1)) {
			return false
		}
	}
	return true
}

func isShortLifetime(n int64) bool { return 0 < n && n < shortestLifetime }

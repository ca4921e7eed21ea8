package searchtest

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

// clause is a part of a query, and what a plain reading makes of it.
type clause struct {
	text  string
	match func(*document) (ok bool, score float64)
}

// asker makes up one query.
type asker struct {
	*corpus
	params   []string
	verbatim bool
	// dialect is the least that can express it.
	dialect int
}

func (a *asker) param(value string) string {
	name := "p" + strconv.Itoa(len(a.params))
	a.params, a.dialect = append(a.params, name, value), 2
	return "$" + name
}

// fieldOf returns nil if the schema has none of that kind.
func (a *asker) fieldOf(kinds ...string) *field {
	fields := slices.DeleteFunc(slices.Clone(a.fields[:a.known]), func(f *field) bool { return !slices.Contains(kinds, f.kind) })
	if len(fields) == 0 {
		return nil
	}
	return pick(a.World, fields...)
}

func (a *asker) tree(depth int) clause {
	if depth == 0 || a.chance(4) {
		return a.leaf()
	}
	x := a.tree(depth - 1)
	switch n := a.random.IntN(9); {
	case n == 0 && !strings.HasPrefix(x.text, "(-"): // Two signs cancel, and leave a score.
		return clause{"(-" + x.text + ")", func(d *document) (bool, float64) {
			ok, _ := x.match(d)
			return !ok, 0
		}}
	case n == 1:
		y := a.tree(depth - 1)
		return joined(x, " ", clause{"(~" + y.text + ")", func(d *document) (bool, float64) {
			_, score := y.match(d)
			return true, score
		}})
	case n == 2:
		y := a.leaf()
		return joined(x, "|", clause{"(" + y.text + "=>{$weight:2.5})", func(d *document) (bool, float64) {
			ok, score := y.match(d)
			return ok, 2.5 * score
		}})
	}
	return joined(x, pick(a.World, " ", "|"), a.tree(depth-1))
}

func joined(x clause, operator string, y clause) clause {
	return clause{"(" + x.text + operator + y.text + ")", func(d *document) (bool, float64) {
		xOK, xScore := x.match(d)
		yOK, yScore := y.match(d)
		if xOK && yOK || operator == "|" && (xOK || yOK) {
			return true, xScore + yScore
		}
		return false, 0
	}}
}

func (a *asker) leaf() clause {
	f := pick(a.World, a.fields[:a.known]...)
	if f.indexMissing && a.chance(6) {
		a.dialect = 2
		return clause{"(ismissing(@" + f.name + "))", func(d *document) (bool, float64) { return d.values[f] == nil, 0 }}
	}
	switch f.kind {
	case text:
		return a.words(f)
	case tag:
		return a.tagList(f)
	}
	body, fits := a.condition(f)
	return clause{"(@" + f.name + ":[" + body + "])", func(d *document) (bool, float64) { return slices.ContainsFunc(d.values[f], fits), 0 }}
}

func (a *asker) condition(f *field) (body string, fits func(value) bool) {
	probe := a.valueFor(f)
	p := probe.numbers
	switch f.kind {
	case numeric:
		low, high, lowOpen, highOpen := p[0], p[0]+a.between(0, 20), a.random.IntN(2), a.random.IntN(2)
		if a.chance(5) {
			return "-inf " + a.param(number(high)), func(v value) bool { return v.numbers[0] <= high }
		}
		return "("[:lowOpen] + number(low) + " " + "("[:highOpen] + number(high), func(v value) bool {
			return v.numbers[0] >= low+float64(lowOpen)/4 && v.numbers[0] <= high-float64(highOpen)/4
		}
	case geo:
		radius := pick(a.World, 1.0, 100, 190, 300, 9000)
		return fmt.Sprintf("%g %g %g km", p[0], p[1], radius), func(v value) bool { return kilometers(p, v.numbers) <= radius }
	case shape:
		p[0], p[1] = p[0]+0.5, p[1]+0.5 // No edges touch.
		relation := pick(a.World, "WITHIN", "CONTAINS", "INTERSECTS", "DISJOINT")
		return relation + " " + a.param(f.spelt(probe)), func(v value) bool { return related(v.numbers, relation, p) }
	}
	radius := map[string]float64{"L2": 60.5, "IP": 0.5, "COSINE": 0.123456}[f.metric]
	return fmt.Sprintf("VECTOR_RANGE %g %s", radius, a.param(f.spelt(probe))), func(v value) bool {
		return f.distance(&document{values: map[*field][]value{f: {v}}}, probe) <= radius
	}
}

func related(a []float64, relation string, b []float64) bool {
	switch relation {
	case "WITHIN":
		return a[0] > b[0] && a[1] > b[1] && a[0]+a[2] < b[0]+b[2] && a[1]+a[2] < b[1]+b[2]
	case "CONTAINS":
		return related(b, "WITHIN", a)
	case "DISJOINT":
		return !related(a, "INTERSECTS", b)
	}
	return a[0] < b[0]+b[2] && b[0] < a[0]+a[2] && a[1] < b[1]+b[2] && b[1] < a[1]+a[2]
}

func (a *asker) with(source string, fits func(token) bool) clause {
	return clause{"(" + source + ")", func(d *document) (bool, float64) {
		found, score := a.find(d, fits)
		return found != nil, score
	}}
}

// pattern returns one that a word fits: as a query has it, and as path.Match does.
func (a *asker) pattern(word string) (source, glob string) {
	letters := []rune(word)
	glob = pick(a.World, string(letters[:2])+"*", "*"+string(letters[len(letters)-2:]), "*"+string(letters[:2])+"*", "?"+string(letters[1:2])+"*")
	if glob[0] != '*' && glob[0] != '?' && !a.chance(3) {
		return glob, glob
	}
	if a.dialect = 2; glob[0] == '?' || a.chance(3) {
		return "w'" + glob + "'", glob
	}
	return glob, glob
}

func fitsGlob(glob, word string) bool {
	ok, _ := path.Match(glob, word)
	return ok
}

func (a *asker) tagList(f *field) clause {
	if a.chance(4) {
		source, glob := a.pattern(pick(a.World, "abc", "Abc", "a1", "Ünï"))
		return a.with("@"+f.name+":{"+source+"}", func(t token) bool { return t.field == f && fitsGlob(f.tagToken(glob), t.word) })
	}
	var sources, wanted []string
	for range 1 + a.random.IntN(2) {
		value := pick(a.World, tags...)
		source := strings.NewReplacer(" ", `\ `, "-", `\-`).Replace(value)
		if f.indexEmpty && a.chance(5) {
			value, source, a.dialect = "", `""`, 2
		} else if a.chance(4) {
			source = a.param(value)
		}
		if !slices.Contains(wanted, f.tagToken(value)) {
			sources, wanted = append(sources, source), append(wanted, f.tagToken(value))
		}
	}
	return a.with("@"+f.name+":{"+strings.Join(sources, "|")+"}", func(t token) bool { return slices.Contains(wanted, t.word) })
}

// words asks for text in one field or in all.
func (a *asker) words(f *field) clause {
	scope, everywhere := "@"+f.name+":", a.chance(2)
	if f.indexEmpty && a.chance(10) {
		a.dialect = 2
		return a.with(scope+`""`, func(t token) bool { return t.field == f && t.word == "" })
	} else if everywhere {
		scope = ""
	}
	within := func(fits func(token) bool) func(token) bool {
		return func(t token) bool { return t.field.kind == text && (everywhere || t.field == f) && fits(t) }
	}
	exactly := func(word string) func(token) bool { return within(func(t token) bool { return t.word == word }) }
	anyForm := func(word string) func(token) bool {
		stem := cmp.Or(stems[word], word)
		return within(func(t token) bool {
			return t.word == word || !a.verbatim && !t.field.noStem && (t.word == stem || t.word == "+"+stem)
		})
	}
	written := func(fits func(word string) bool) func(token) bool {
		return within(func(t token) bool { return t.word != "" && t.word[0] != '+' && fits(t.word) })
	}
	word, next := a.word(), pick(a.World, "red", "green", "blue")
	switch n := a.random.IntN(8); {
	case n == 0:
		source, glob := a.pattern(word)
		return a.with(scope+source, written(func(word string) bool { return fitsGlob(glob, word) }))
	case n == 1:
		near := map[string]bool{}
		for other := range a.having {
			near[other] = len(other) < 10 && edits([]rune(other), []rune(word)) <= 1
		}
		return a.with(scope+"%"+word+"%", written(func(word string) bool { return near[word] }))
	case n == 2:
		return a.pair(scope+`"`+word+" "+next+`"`, exactly(word), exactly(next), func(x, y token) bool { return y.position == x.position+1 && x.field == y.field })
	case n == 3 && word != next:
		slop, inOrder := a.random.IntN(3), a.chance(2)
		return a.pair(fmt.Sprintf("(%s(%s %s))=>{$slop:%d;$inorder:%t}", scope, word, next, slop, inOrder), anyForm(word), anyForm(next), func(x, y token) bool {
			return max(x.position-y.position, y.position-x.position) <= slop+1 && (!inOrder || x.position < y.position)
		})
	}
	return a.with(scope+pick(a.World, word, strings.ToUpper(word)), anyForm(word))
}

func (a *asker) pair(source string, first, second func(token) bool, near func(x, y token) bool) clause {
	return clause{"(" + source + ")", func(d *document) (bool, float64) {
		xs, xScore := a.find(d, first)
		ys, yScore := a.find(d, second)
		for _, x := range xs {
			if slices.ContainsFunc(ys, func(y token) bool { return near(x, y) }) {
				return true, xScore + yScore
			}
		}
		return false, 0
	}}
}

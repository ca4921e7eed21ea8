package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// split spreads documents over parts, which it merges in a random tree.
func split(t *testing.T, random *rand.Rand, steps string, documents []document) string {
	must := func(err error) {
		if err != nil {
			t.Fatalf("%s: %v", steps, err)
		}
	}
	plan, err := compile(steps)
	must(err)
	parts := make([]*Part, 1+random.IntN(5))
	for i := range parts {
		parts[i] = plan.NewPart(Limits{})
	}
	for _, i := range random.Perm(len(documents)) {
		must(documents[i].addTo(parts[random.IntN(len(parts))]))
	}
	for i := len(parts) - 1; i > 0; i-- {
		encoded := parts[i].Append(nil)
		must(parts[random.IntN(i)].Absorb(encoded))
		clear(encoded)
	}
	result, err := parts[0].Finish()
	must(err)
	return written(false, result.Write)
}

func page(total int, rows []string, offset, count int) string {
	rows = rows[min(offset, len(rows)):min(offset+count, len(rows))]
	return "[" + strings.Join(append([]string{fmt.Sprint(total)}, rows...), " ") + "]"
}

func modelGroups(documents []document) (rows []string) {
	byTag := map[string][]document{}
	for _, d := range documents {
		byTag[d.tag] = append(byTag[d.tag], d)
	}
	tags := slices.Sorted(maps.Keys(byTag))
	slices.SortStableFunc(tags, func(a, b string) int { return len(byTag[b]) - len(byTag[a]) })
	for _, tag := range tags {
		var numbers []float64
		var bodies []string
		var sum, squares float64
		members, count := byTag[tag], float64(len(byTag[tag]))
		for _, d := range members {
			numbers, bodies, sum = append(numbers, d.n), append(bodies, d.body), sum+d.n
		}
		for _, n := range numbers {
			squares += (n - sum/count) * (n - sum/count)
		}
		slices.Sort(numbers)
		slices.Sort(bodies)
		bodies = slices.Compact(bodies)
		top := slices.MaxFunc(members, func(a, b document) int { return cmp.Compare(a.n, b.n) })
		rows = append(rows, fmt.Sprintf("[tag %s c %v s %v a %.12g lo %v hi %v q %v d %d e %[8]d l %v f %s g %s dev %v]",
			cmp.Or(tag, "nil"), count, sum, sum/count, numbers[0], top.n, numbers[(3*len(numbers)+3)/4-1],
			len(bodies), bodies, members[0].body, top.key, math.Floor(math.Sqrt(squares/max(1, count-1))*1000+0.123)))
	}
	return rows
}

func TestAnySplitEqualsOnePass(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		least, offset, count := random.IntN(10), random.IntN(4), 1+random.IntN(12)
		var all, kept []document // In the order of their keys.
		for i := range random.IntN(120) {
			d := document{fmt.Sprintf("k%03d", i), float64(1+random.IntN(80)) / 4, strings.Repeat("t", random.IntN(7)), fmt.Sprint("b", random.IntN(9))}
			if all = append(all, d); d.n > float64(least) {
				kept = append(kept, d)
			}
		}
		check := func(steps string, total int, rows []string) {
			steps = fmt.Sprintf("LOAD 3 __key body n FILTER @n>%d %s LIMIT %d %d", least, steps, offset, count)
			if got, want := split(t, random, steps, all), page(total, rows, offset, count); got != want {
				t.Fatalf("seed %d: %s\n got %s\nwant %s", seed, steps, got, want)
			}
		}
		plain := func() (rows []string) {
			for _, d := range kept {
				rows = append(rows, fmt.Sprintf("[__key %s body %s n %v]", d.key, d.body, d.n))
			}
			return rows
		}
		check("", len(kept), plain())

		groups := modelGroups(kept)
		check(`GROUPBY 1 @tag REDUCE COUNT 0 AS c REDUCE SUM 1 n AS s REDUCE AVG 1 n AS a REDUCE MIN 1 n AS lo REDUCE MAX 1 n AS hi
			REDUCE QUANTILE 2 n 0.75 AS q REDUCE COUNT_DISTINCT 1 body AS d REDUCE COUNT_DISTINCTISH 1 body AS e REDUCE TOLIST 1 body AS l
			REDUCE FIRST_VALUE 1 body AS f REDUCE FIRST_VALUE 4 __key BY n DESC AS g REDUCE STDDEV 1 n AS dev
			APPLY floor(@dev*1000+0.123) AS dev SORTBY 2 @c DESC`, len(groups), groups)

		slices.SortStableFunc(kept, func(a, b document) int { return cmp.Or(cmp.Compare(b.body, a.body), cmp.Compare(a.n, b.n)) })
		check("SORTBY 4 @body DESC @n ASC", len(kept), plain())
	}
}

func TestSumsDoNotDependOnOrder(t *testing.T) {
	documents := []document{{key: "a", n: 1e17}, {key: "b", n: 0.25}, {key: "c", n: -1e17}, {key: "d", n: 1}}
	random := rand.New(rand.NewPCG(1, 1))
	for range 50 {
		if got := split(t, random, "GROUPBY 0 REDUCE SUM 1 n AS s", documents); got != "[1 [s 1.25]]" {
			t.Fatal(got)
		}
	}
}

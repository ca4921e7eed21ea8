package pipeline

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest/replies"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/search/expr"
	"github.com/shoal/shoal/engine/modules/search/words"
)

func text(s string) expr.Value { return expr.String([]byte(s)) }

// document has the attributes n and tag, which are sortable, and body. It lacks those that are zero.
type document struct {
	key       string
	n         float64
	tag, body string
}

func (d document) field(name string) expr.Value {
	switch {
	case name == "n" && d.n != 0:
		return expr.Number(d.n)
	case name == "tag" && d.tag != "":
		return text(d.tag)
	case name == "body" && d.body != "":
		return text(d.body)
	case name == KeyName:
		return text(d.key)
	}
	return expr.Value{}
}

// addTo spoils the strings that it lent.
func (d document) addTo(part *Part) error {
	row := make([]expr.Value, len(part.plan.Inputs()))
	load := func(from, to int) {
		for i := from; i < to; i++ {
			if input := part.plan.Inputs()[i]; input.Kind == All {
				row[i] = expr.Map([]expr.Value{text("n"), d.field("n"), text("body"), d.field("body")})
			} else {
				row[i] = d.field(input.Name)
			}
		}
	}
	early, key := part.plan.EarlyInputs(), []byte(d.key)
	load(0, early)
	err := part.AddLazily(key, row, func() { load(early, len(row)) })
	clear(key)
	for i := range row {
		clear(row[i].Text())
	}
	return err
}

func compile(steps string) (*Plan, error) {
	plan, args := new(Plan), &words.Reader{Rest: bytes.Fields([]byte(steps))}
	for args.More() {
		if !plan.Parse(args) {
			return nil, fmt.Errorf("no step: %s", args.Rest[0])
		}
	}
	if args.Err != nil {
		return nil, args.Err
	}
	return plan, plan.Compile(Source{Field: func(name string) (bool, bool) {
		sortable := name == "n" || name == "tag"
		return sortable || name == "body", sortable
	}})
}

func aggregate(steps string, documents []document, limits Limits) (*Result, error) {
	plan, err := compile(steps)
	if err != nil {
		return nil, err
	}
	part := plan.NewPart(limits)
	for _, d := range documents {
		if err := d.addTo(part); err != nil {
			return nil, err
		}
	}
	return part.Finish()
}

// written gives a reply without its quotes.
func written(resp3 bool, write func(*extension.Reply)) string {
	w := extension.Reply{RESP3: resp3}
	write(&w)
	reply, rest := replies.Parse(w.Buf)
	return strings.ReplaceAll(reply.String(), `"`, "") + string(rest)
}

func outcome(steps string, documents []document, limits Limits) string {
	result, err := aggregate(steps, documents, limits)
	if err != nil {
		return err.Error()
	}
	return written(false, result.Write)
}

var few = []document{{"c", 8, "x", "p,q"}, {"a", 10, "x", "q"}, {"b", 3, "y", "r"}, {"d", 0, "", "q"}}

// A result that is no array is part of an error.
const cases = `
	LIMIT 0 2                                    -> [4 [] []]
	LOAD 1 @n LIMIT 0 0                          -> [4]
	LOAD 4 __key @n AS m LIMIT 2 5               -> [4 [__key c m 8] [__key d]]
	SORTBY 1 @n                                  -> [4 [n 3] [n 8] [n 10] []]
	SORTBY 2 @n DESC MAX 2                       -> [4 [n 10] [n 8]]
	LOAD 1 __key SORTBY 2 @tag DESC MAX 3        -> [4 [__key b tag y] [__key c tag x] [__key a tag x]]
	LIMIT 1 1 SORTBY 1 @body LOAD 1 n            -> [4 [body q n 10]]
	LOAD * FILTER @body=='r'                     -> [1 [body r n 3]]
	SORTBY 1 @n MAX 2 FILTER @n>3 APPLY @n*2     -> [3 [n 8 @n*2 16]]
	FILTER exists(@n) APPLY @n+1 AS n LIMIT 0 1  -> [3 [n 11]]
	GROUPBY 1 @tag REDUCE COUNT 0                -> [3 [tag nil __generated_aliascount 1] [tag x __generated_aliascount 2] [tag y __generated_aliascount 1]]
	GROUPBY 0 REDUCE QUANTILE 2 @n 0.5 REDUCE STDDEV 1 n AS s -> [1 [__generated_aliasquantilen,0.5 8 s 3.60555127546]]
	GROUPBY 0 REDUCE FIRST_VALUE 4 body BY n DESC AS f REDUCE FIRST_VALUE 3 body BY n AS g -> [1 [f q g r]]
	SORTBY 1 @n GROUPBY 0 REDUCE FIRST_VALUE 1 body AS f -> [1 [f r]]
	GROUPBY 0 REDUCE COUNT_DISTINCTISH 1 body AS c REDUCE TOLIST 1 n AS l -> [1 [c 3 l [3 8 10]]]
	LOAD 1 body APPLY split(@body) AS w GROUPBY 1 @w REDUCE SUM 1 n AS s -> [3 [w p s 8] [w q s 18] [w r s 3]]
	GROUPBY 1 @tag REDUCE COUNT 0 AS c GROUPBY 1 @c REDUCE COUNT 0 AS d -> [2 [c 1 d 2] [c 2 d 1]]
	FILTER 0 GROUPBY 0 REDUCE COUNT 0            -> [0]
	APPLY @n+1 AS m                              -> SEARCH_VALUE_NOT_FOUND
	APPLY @body AS m                             -> Property not loaded nor in pipeline
	GROUPBY 1 @tag FILTER @n                     -> Property not loaded nor in pipeline
	GROUPBY 1 @tag LOAD 1 @n                     -> LOAD cannot be applied after
	GROUPBY 1 @nope                              -> No such property
	GROUPBY 1 tag                                -> Did you mean
	GROUPBY 2 @tag @tag                          -> specified more than once
	GROUPBY 3 @tag                               -> Bad arguments for GROUPBY: Expected an argument
	GROUPBY 0 REDUCE NOPE 0                      -> No such reducer: NOPE
	GROUPBY 0 REDUCE SUM 0                       -> Missing arguments for SUM
	GROUPBY 0 REDUCE QUANTILE 2 n 2              -> Percentage must be
	GROUPBY 0 REDUCE RANDOM_SAMPLE 2 n 1001      -> Sample size too large
	SORTBY 1 @nope                               -> not loaded nor in schema
	SORTBY 1 n                                   -> MISSING ASC or DESC
	SORTBY 1 @n SORTBY 1 @tag                    -> Multiple SORTBY steps
	LIMIT 1 0                                    -> must be 0 when
	LIMIT 0 -1                                   -> two numeric arguments
	LOAD x                                       -> Expected number of fields
	LOAD 2 n AS                                  -> must be accompanied with NAME`

func TestSteps(t *testing.T) {
	for line := range strings.Lines(strings.TrimSpace(cases)) {
		steps, want, _ := strings.Cut(strings.TrimSpace(line), " -> ")
		if got := outcome(steps, few, Limits{}); got != want && (want[0] == '[' || !strings.Contains(got, want)) {
			t.Errorf("%s\n got %s\nwant %s", steps, got, want)
		}
	}
}

func TestRESP3(t *testing.T) {
	result, _ := aggregate("SORTBY 1 @n MAX 1", few, Limits{})
	want := "%[attributes [] format STRING results [%[extra_attributes %[n 3] values []]] total_results 4 warning []]"
	if got := written(true, result.Write); got != want {
		t.Error(got)
	}
}

func TestOnlyNeededInputsAreLoaded(t *testing.T) {
	for steps, want := range map[string]string{
		"LOAD * LOAD 2 n body GROUPBY 1 @tag": fmt.Sprint([]Input{{Attribute, "tag", true}}, 1),
		"LOAD 1 n LIMIT 0 0":                  "[] 0",
		"LOAD 2 $.x __key SORTBY 1 @n":        fmt.Sprint([]Input{{Attribute, "n", false}, {Path, "$.x", true}, {Key, KeyName, true}}, 1),
		"SORTBY 1 @tag LOAD 1 tag":            fmt.Sprint([]Input{{Attribute, "tag", false}, {Attribute, "tag", true}}, 1),
		"LOAD * APPLY matched_terms()":        fmt.Sprint([]Input{{Kind: Terms}, {Kind: All}}, 1),
	} {
		if plan, err := compile(steps); err != nil {
			t.Error(err)
		} else if got := fmt.Sprint(plan.Inputs(), plan.EarlyInputs()); got != want {
			t.Errorf("%s loads %s", steps, got)
		}
	}
}

func many(n int) []document {
	documents := make([]document, n)
	for i := range documents {
		documents[i] = document{key: strconv.Itoa(i), n: float64(i*7919%n + 1), tag: "tag" + strconv.Itoa(i%100), body: "a,b,c,d,e,f,g,h,i,j"}
	}
	return documents
}

func TestLimits(t *testing.T) {
	documents := many(5000)
	for steps, fits := range map[string]bool{
		"LOAD 1 body": false, "GROUPBY 1 @n": false, "GROUPBY 0 REDUCE TOLIST 1 n": false, "GROUPBY 0 REDUCE QUANTILE 2 n 1": false,
		"SORTBY 1 @n": true, "GROUPBY 1 @tag": true, "GROUPBY 0 REDUCE COUNT_DISTINCTISH 1 n": true, "GROUPBY 0 REDUCE RANDOM_SAMPLE 2 n 9": true,
	} {
		if got := outcome(steps, documents, Limits{Bytes: 30_000}); strings.Contains(got, "more than 30000 bytes") == fits {
			t.Errorf("%s gave %.60s", steps, got)
		}
	}
	// One row would make 10^12 groups.
	steps, keys := "LOAD 1 body", ""
	for i := range 12 {
		steps, keys = fmt.Sprintf("%s APPLY split(@body) AS k%d", steps, i), fmt.Sprintf("%s @k%d", keys, i)
	}
	late := Limits{Check: func() error { return errors.New("too late") }}
	if got := outcome(steps+" GROUPBY 12"+keys, documents[:1], late); got != "too late" {
		t.Error(got)
	}
	if got := outcome("SORTBY 1 @n MAX 1000", documents[:500], late); got != "too late" {
		t.Errorf("a sort went on: %.60s", got)
	}
}

func TestEstimatesAndSamples(t *testing.T) {
	plan, _ := compile("GROUPBY 0 REDUCE COUNT_DISTINCTISH 1 n REDUCE RANDOM_SAMPLE 2 n 1000")
	whole, small := plan.NewPart(Limits{}), plan.NewPart(Limits{})
	for _, d := range many(20_000) {
		part := whole
		if d.n <= 2000 {
			part = small
		}
		if err := d.addTo(part); err != nil {
			t.Fatal(err)
		}
	}
	if err := whole.Absorb(small.Append(nil)); err != nil {
		t.Fatal(err)
	}
	result, _ := whole.Finish()
	if estimate, _ := result.rows[0][0].Float(); math.Abs(estimate/20_000-1) > 0.1 {
		t.Errorf("estimated %v", estimate)
	}
	sample, fromSmall := result.rows[0][1].Items(), 0
	for _, v := range sample {
		if n, _ := v.Float(); n <= 2000 {
			fromSmall++
		}
	}
	if len(sample) != 1000 || fromSmall < 40 || fromSmall > 170 {
		t.Errorf("%d of %d come from a tenth of the rows", fromSmall, len(sample))
	}
}

func FuzzPlan(f *testing.F) {
	for line := range strings.Lines(cases) {
		steps, _, _ := strings.Cut(line, " -> ")
		if plan, err := compile(steps); err == nil {
			part := plan.NewPart(Limits{})
			_ = few[0].addTo(part) // Some cases are errors.
			f.Add(steps, part.Append(nil))
		}
	}
	f.Fuzz(func(t *testing.T, steps string, encoded []byte) {
		plan, err := compile(steps)
		if err != nil {
			return
		}
		part := plan.NewPart(Limits{Bytes: 1 << 20})
		if few[1].addTo(part) != nil || part.Absorb(encoded) != nil {
			return
		}
		if result, err := part.Finish(); err == nil {
			var w extension.Reply
			result.Write(&w)
			if reply, rest := replies.Parse(w.Buf); reply.Kind != '*' || len(rest) > 0 {
				t.Errorf("wrote %q", w.Buf)
			}
		}
	})
}

func BenchmarkRow(b *testing.B) {
	for _, steps := range []string{
		"GROUPBY 1 @tag REDUCE COUNT 0 REDUCE SUM 1 n",
		"GROUPBY 1 @n REDUCE COUNT 0",
		"GROUPBY 1 @tag REDUCE COUNT_DISTINCT 1 n",
		"FILTER @n>100 APPLY floor(@n/1000) AS k GROUPBY 1 @k REDUCE AVG 1 n",
		"SORTBY 2 @n DESC MAX 10",
		"LOAD 2 n tag",
	} {
		b.Run(steps, func(b *testing.B) {
			plan, _ := compile(steps)
			var cells []expr.Value // Each row's inputs and key.
			documents, width := many(100_000), len(plan.Inputs())
			for _, d := range documents {
				for _, input := range plan.Inputs() {
					cells = append(cells, d.field(input.Name))
				}
				cells = append(cells, text(d.key))
			}
			cells = expr.CloneRow(cells)
			for b.Loop() {
				part := plan.NewPart(Limits{})
				for r := range slices.Chunk(cells, width+1) {
					_ = part.Add(r[width].Text(), r[:width]) // Finish reports it.
				}
				if _, err := part.Finish(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(documents)), "ns/row")
		})
	}
}

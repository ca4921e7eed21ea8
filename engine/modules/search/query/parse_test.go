package query

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/modules/search/text"
)

type testSchema struct{}

var (
	fieldNames = []string{"t", "u", "a b", "tag", "blank", "n", "g", "s", "v"}
	testFields = []Field{
		{Bit: 0}, {Bit: 1, IndexEmpty: true, Phonetic: true}, {Bit: 2}, {Kind: TagField}, {Kind: TagField, IndexEmpty: true},
		{Kind: NumericField, IndexMissing: true}, {Kind: GeoField}, {Kind: ShapeField}, {Kind: VectorField},
	}
	testNames = Explainer{FieldName: func(i int) string { return fieldNames[i] }, TextFields: fieldNames[:3]}
)

func (testSchema) QueryField(name []byte) (Field, bool) {
	i := slices.Index(fieldNames, string(name))
	if i < 0 {
		return Field{}, false
	}
	f := testFields[i]
	f.Number = i
	return f, true
}

func (testSchema) TextMasks() (indexEmpty, phonetic Mask) { return Mask{2}, Mask{2} }

func testOptions(dialect int) Options {
	options := Options{Dialect: dialect, StopWord: text.DefaultStopWords.Contains, Schema: testSchema{}}
	for _, pair := range []string{"w=Word", "5=5", "open=(5", "e=", "q=x | @t:y\\-*", "B=blob", "km=KM", "nan=nan", "p=POINT(1 2)"} {
		name, value, _ := strings.Cut(pair, "=")
		options.Params = append(options.Params, Param{[]byte(name), []byte(value)})
	}
	return options
}

var shorten = strings.NewReplacer("INTERSECT ", "AND", "UNION ", "OR", "EXACT ", "EXACT", ".000000", "",
	" in vector index associated with field", "")

// outline is the query's explanation on one line, or its error.
func outline(source string, options Options) string {
	root, err := Parse([]byte(source), options)
	if err != nil {
		return err.Error()
	}
	line := shorten.Replace(strings.Join(strings.Fields(Explain(root, testNames)), " "))
	return strings.NewReplacer("{ ", "{", " }", "}").Replace(line)
}

// Each line holds the dialects, a query and its outline.
const cases = `
12 Hello                       -> hello
12 STRAßE                      -> strasse
12 the                         -> <empty>
12 *                           -> <WILDCARD>
2  ((*))                       -> <WILDCARD>
1  (*)                         -> SEARCH_SYNTAX Syntax error at offset 1 near
12 x.y the z                   -> AND{x y z}
12 x\-y\ z                     -> x-y z
12 x y | z w                   -> OR{AND{x y} AND{z w}}
1  "x" "y" | "z" "w"           -> AND{x OR{y z} w}
2  "x" "y" | 'z' w             -> OR{AND{EXACT{x} EXACT{y}} AND{EXACT{z} w}}
12 x|the|y|z                   -> OR{x y z}
1  -x y                        -> NOT{AND{x y}}
2  -x y                        -> AND{NOT{x} y}
12 -x y*                       -> NOT{AND{x PREFIX{y*}}}
12 -x -y                       -> AND{NOT{x} NOT{y}}
1  -x @n:[1 2]                 -> NOT{AND{x NUMERIC {1 <= @n <= 2}}}
1  -x|y                        -> NOT{OR{x y}}
2  -x|y                        -> OR{NOT{x} y}
12 --x                         -> x
12 -info -3d                   -> AND{NOT{info} NOT{3d}}
1  ~x y ~z                     -> AND{OPTIONAL{AND{x y}} OPTIONAL{z}}
2  ~x y                        -> AND{OPTIONAL{x} y}
1  @t:x y @u:z                 -> AND{@t:AND{@t:x @t:y} @u:z}
2  @t:x y @u:z                 -> AND{@t:x y @u:z}
1  @t:x|y                      -> @t:OR{@t:x @t:y}
2  @t:x|y                      -> OR{@t:x y}
12 @t|u:(x y) z                -> AND{@t|u:AND{@t|u:x @t|u:y} z}
12 @a\ b:x                     -> @a b:x
1  @t|u:@u:x                   -> @u:x
2  @t:(@u:x)                   -> SEARCH_SYNTAX Syntax error at offset 4 near u
1  @no:x                       -> @NULL:x
1  x @no:{y}                   -> AND{x <empty>}
2  x @no:y                     -> SEARCH_SYNTAX Unknown field at offset 2 near no
2  @n:x                        -> SEARCH_SYNTAX Expected a TEXT field at offset 0 near n
2  @t:{x}                      -> SEARCH_SYNTAX Expected a TAG field at offset 0 near t
12 @t:                         -> SEARCH_SYNTAX Syntax error at offset 2 near t
12 (x                          -> SEARCH_SYNTAX Syntax error at offset 1 near x
12 x "y                        -> SEARCH_SYNTAX Syntax error at offset 2 near x
12 "King of Spain, X"          -> EXACT{king spain x}
12 Ab* *cd *ef*                -> AND{PREFIX{ab*} SUFFIX{*cd} INFIX{*ef*}}
2  "a-b"* $w*                  -> AND{PREFIX{a-b*} PREFIX{word*}}
12 %X% %%%the%%%               -> AND{FUZZY{x} FUZZY{the}}
12 %%x%                        -> SEARCH_SYNTAX Syntax error at offset 3 near x
2  w'F?o\'*' w'$w'             -> AND{WILDCARD{f?o\'*} WILDCARD{word}}
2  $q                          -> x | @t:y\-*
1  $w                          -> SEARCH_SYNTAX Syntax error at offset 0 near w
2  $no                         -> SEARCH_PARAM_NOT_FOUND Parameter not found ~no~
2  @u:"" @blank:{""}           -> AND{@u:"" TAG:@blank {""}}
2  @t:$e                       -> SEARCH_SYNTAX Use ~INDEXEMPTY~ in field creation in order to index and query for empty strings
2  @tag:{''}                   -> SEARCH_SYNTAX Use ~INDEXEMPTY~ in field creation in order to index and query for empty strings
12 @tag:{ The  Bay|x\-Y|Z* }   -> TAG:@tag {The Bay x-Y PREFIX{Z*}}
2  @tag:{"A@b.c"|$q|w'X?'}     -> TAG:@tag {A@b.c x | @t:y\-* WILDCARD{X?}}
12 @tag:{x-y}                  -> SEARCH_SYNTAX Syntax error at offset 7 near x
12 @tag:{x|}                   -> SEARCH_SYNTAX Syntax error at offset 8 near x
12 @n:[(-1.5e1 +inf]           -> NUMERIC {-15 < @n <= inf}
12 @n:[-inf, (2]               -> NUMERIC {-inf <= @n < 2}
2  @n:[-$5 $open]              -> NUMERIC {-5 <= @n < 5}
2  @n:[3]                      -> NUMERIC {3 <= @n <= 3}
1  @n:[3]                      -> SEARCH_SYNTAX Syntax error at offset 5 near 3
2  @n:[$nan 1]                 -> SEARCH_PARSE_ARGS Bad lower range: nan
12 @n:[2 1]                    -> SEARCH_SYNTAX Invalid numeric range (min > max): @n:[2.000000 1.000000]
2  @n>1 @n <= $5               -> AND{NUMERIC {1 < @n <= inf} NUMERIC {-inf <= @n <= 5}}
2  @n==1|@n!=-2                -> OR{NUMERIC {1 <= @n <= 1} NOT{NUMERIC {-2 <= @n <= -2}}}
2  @n==$w                      -> SEARCH_NUMERIC_VALUE_INVALID Invalid numeric value (Word) for parameter ~w~
12 @g:[1 -2 3 Mi]              -> GEO g:{1,-2 --> 3 mi}
2  @g:[$5 $5 $5 $km]           -> GEO g:{5,5 --> 5 km}
12 @g:[1 91 3 m]               -> SEARCH_SYNTAX Invalid GeoFilter lat/lon
12 @g:[1 2 3 yd]               -> SEARCH_SYNTAX Invalid GeoFilter unit
2  @s:[WITHIN $p]              -> GEOSHAPE{2 POINT(1 2)}
2  @s:[near $p]                -> SEARCH_SYNTAX Syntax error: Expecting a geoshape predicate at offset 4 near near
2  -ismissing(@n) ismissing    -> AND{NOT{ISMISSING{n}} ismissing}
2  ismissing(@t)               -> SEARCH_SYNTAX 'ismissing' requires defining the field with 'INDEXMISSING' at offset 10 near t
12 (x y)=>{$slop:1;} z         -> AND{AND{x y} => {$slop: 1; $inorder: false;} z}
2  x y=>{$weight:$5}           -> AND{x y => {$weight: 5;}}
12 x=>{$weight:-1}             -> SEARCH_SYNTAX Invalid value (-1) for ~weight~
12 x=>{$epsilon:1}             -> SEARCH_OPTION_INVALID Invalid attribute epsilon
12 (@t:x)=>{$phonetic:true}    -> SEARCH_QUERY_BAD field does not support phonetics
2  *=>[KNN 3 @v $B]            -> VECTOR {K=3 nearest vectors to ~$B~ @v, yields distance as ~__v_score~}
2  @t:x=>[knn $5 @v $B EF_RUNTIME $5 as as] -> VECTOR {@t:x} => {K=5 nearest vectors to ~$B~ @v, EF_RUNTIME = 5, yields distance as ~as~}
2  *=>[KNN 3 @v $B]=>{$yield_distance_as:D} -> VECTOR {K=3 nearest vectors to ~$B~ @v, yields distance as ~D~}
2  x y=>[KNN 3 @v $B]          -> SEARCH_SYNTAX Syntax error at offset 5 near y
1  *=>[KNN 3 @v $B]            -> SEARCH_SYNTAX Syntax error at offset 1 near
2  *=>[KNN -3 @v $B]           -> SEARCH_SYNTAX Syntax error at offset 8 near -3
2  *=>[KNN 3 @v $B EF_RUNTIME 0] -> SEARCH_VALUE_BAD Invalid value was given (Error parsing vector similarity parameters)
2  @v:[VECTOR_RANGE .5 $B]=>{$epsilon:0.1} -> VECTOR {Vectors that are within 0.5 distance radius from ~$B~ @v, epsilon = 0.1}
`

var caseLine = regexp.MustCompile(`(?m)^(\d+) +(.*?) +-> (.*)$`)

func TestParse(t *testing.T) {
	for _, c := range caseLine.FindAllStringSubmatch(cases, -1) {
		want := strings.ReplaceAll(c[3], "~", "`")
		for _, dialect := range strings.ReplaceAll(c[1], "2", "234") {
			if got := strings.TrimSpace(outline(c[2], testOptions(int(dialect-'0')))); got != want {
				t.Errorf("dialect %c: %s\n got %s\nwant %s", dialect, c[2], got, want)
			}
		}
	}
}

func TestChineseWordIsAPhrase(t *testing.T) {
	options := testOptions(2)
	options.Language = text.Chinese
	if got, want := outline("数据 Redis", options), "AND{EXACT{数 据} redis}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestExplainShowsExpansions(t *testing.T) {
	root, _ := Parse([]byte("@t:cats 12"), testOptions(1))
	root.Children[1].Verbatim = true
	names := testNames
	names.Expand = func(*Node) []string { return []string{"+cat", "cat"} }
	want := "@t:INTERSECT {\n  @t:UNION {\n    @t:cats\n    @t:+cat(expanded)\n    @t:cat(expanded)\n  }\n  @t:12\n}\n"
	if got := Explain(root, names); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestLimits(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("(", depth) + "x" + strings.Repeat(")", depth) }
	options := testOptions(2)
	options.Params = []Param{{[]byte("big"), make([]byte, MaxParamBytes/4)}}
	for source, want := range map[string]string{
		nested(MaxDepth):                     "",
		strings.Repeat("xy* ", MaxNodes-1):   "",
		nested(MaxDepth + 1):                 "nests deeper than 256 at offset 256",
		strings.Repeat("x|", MaxNodes) + "x": "more than 131072 parts",
		strings.Repeat(" ", MaxLength+1):     "longer than",
		"w'$big'":                            "longer than 1024 bytes",
		strings.Repeat("@tag:{$big} ", 5):    "bytes of parameters",
	} {
		_, err := Parse([]byte(source), options)
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.20s: got %v, want %q", source, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range caseLine.FindAllStringSubmatch(cases, -1) {
		f.Add(c[2], c[1] != "1")
	}
	f.Fuzz(func(t *testing.T, source string, modern bool) {
		options := testOptions(1)
		if modern {
			options.Dialect = 2
		}
		borrowed := []byte(source)
		root, err := Parse(borrowed, options)
		if string(borrowed) != source {
			t.Fatalf("the source became %q", borrowed)
		}
		if err != nil {
			if !strings.HasPrefix(err.Error(), "SEARCH_") || strings.ContainsAny(err.Error(), "\r\n") {
				t.Fatalf("%q is no error reply", err)
			}
			return
		}
		root.Walk(func(n *Node) bool {
			least := map[Kind]int{And: 2, Or: 2, Phrase: 2, Not: 1, Optional: 1, Tag: 1}[n.Kind]
			if len(n.Children) < least || n.Kind == KNN && n != root || !(n.Range.Min <= n.Range.Max) {
				t.Fatalf("malformed node in\n%s", Explain(root, testNames))
			}
			return true
		})
		Explain(root, testNames)
	})
}

func BenchmarkParse(b *testing.B) {
	for _, source := range []string{"hello", "@tag:{red}", "@n:[10 200]", `@t:(quick|fast) "brown fox" -@tag:{a|b}`} {
		b.Run(source, func(b *testing.B) {
			source, options := []byte(source), testOptions(2)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Parse(source, options); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

package expr

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest/replies"
	"github.com/shoal/shoal/engine/extension"
)

func text(s string) Value { return String([]byte(s)) }

var (
	names  = []string{"n", "s", "digits", "gone", "null", "a-b", "when", "terms", "json"}
	sample = []Value{
		Number(7), text("Hello, World"), text("10"), {}, Null(), Number(2), Number(1517417144),
		Array([]Value{text("x"), text("y")}), Number(1).ShownAs(text("[1,2]")),
	}
	scope = Scope{
		Property: func(name string) (int, error) {
			if i := slices.Index(names, name); i >= 0 {
				return i, nil
			}
			return 0, errors.New("no property " + name)
		},
		Param: func(name string) ([]byte, bool) { return []byte("1 + 1"), name == "p" },
		Terms: func() int { return slices.Index(names, "terms") },
	}
)

func show(v Value, w extension.Reply, expand bool) string {
	v.Write(&w, expand)
	reply, _ := replies.Parse(w.Buf)
	return reply.String()
}

func evaluate(source string) string {
	program, err := Compile(source, scope)
	if err != nil {
		return err.Error()
	}
	v, err := program.Eval(sample, new(Scratch))
	if err != nil {
		return err.Error()
	}
	return show(v, extension.Reply{}, false)
}

// A result that is no reply is part of an error.
const cases = `
	1 + 2 * 3 - 4 / 8       -> "6.5"
	10 - 2 - 3              -> "5"
	2 ^ 3 ^ 2               -> "512"
	-2 ^ 2                  -> "4"
	@n-1                    -> "6"
	-@n % 4                 -> "-3"
	@a\-b * @digits         -> "20"
	1 / 3                   -> "0.333333333333"
	1e15 + 0.5              -> "1e+15"
	2 ^ 62                  -> "4611686018427387904"
	0.00001                 -> "1e-05"
	0 / 0                   -> "nan"
	-inf                    -> "-inf"
	@s + 1                  -> Invalid numeric value
	@digits > 9             -> "1"
	@digits > '9'           -> "0"
	@s == 1                 -> "0"
	@s != 1                 -> "1"
	@s < 1                  -> Error converting string
	@null == NULL           -> "1"
	@null < -inf            -> "1"
	!@n == 1                -> "1"
	!0 && 0                 -> "0"
	1 || 0 && 0             -> "1"
	0 && 1 || 5             -> "1"
	0 && @gone              -> "0"
	1 && @gone              -> consider using EXISTS if applicable for gone
	exists(@gone) + EXISTS(@n) -> "1"
	case(@n > 5, 'big', @gone) -> "big"
	$p                      -> "1 + 1"
	$q                      -> Parameter not found
	@json                   -> "[1,2]"
	@json + 1               -> "2"
	'it\'s'                 -> "it's"
	abs(-2) + ceil(1.2) + floor(1.8) + sqrt(16) + log2(8) + log(exp(1)) -> "13"
	sqrt(@s)                -> "nan"
	upper(@s)               -> "HELLO, WORLD"
	lower(@s)               -> "hello, world"
	lower(1)                -> nil
	substr(@s, 7, 3)        -> "Wor"
	substr(@s, -5, -1)      -> "Worl"
	substr(@s, 50, 2)       -> ""
	substr(1, 1, 1)         -> argument 0 in function 'substr'
	format('%s%% %s %s', @n, upper(@s), NULL) -> "7% HELLO, WORLD (null)"
	format('%s')            -> Not enough arguments for format
	format('%d', 1)         -> Unknown format specifier
	format('%')             -> Bad format string
	split(' a, b,, c ')     -> ["a" "b" "c"]
	split('-a-;b:c', ';:', '-') -> ["a" "b" "c"]
	contains('aaa', 'aa')   -> "2"
	contains('aaa', '')     -> "4"
	startswith(@s, 'Hell')  -> "1"
	strlen(to_str(1.5))     -> "3"
	to_number(@s)           -> cannot convert string 'Hello, World'
	matched_terms()         -> ["x" "y"]
	matched_terms(1)        -> ["x"]
	timefmt(@when)          -> "2018-01-31T16:45:44Z"
	timefmt(@when, '%a %b %e %j') -> "Wed Jan 31 031"
	timefmt(@s)             -> nil
	parsetime('2018-01-31T16:45:44Z', '%FT%TZ') -> "1517417144"
	parsetime('x', '%Y')    -> nil
	minute(@when)           -> "1517417100"
	hour(@when)             -> "1517414400"
	day(@when)              -> "1517356800"
	month(@when)            -> "1514764800"
	format('%s %s %s %s %s', year(@when), monthofyear(@when), dayofyear(@when), dayofmonth(@when), dayofweek(@when)) -> "2018 0 30 31 3"
	day(-1)                 -> nil
	geodistance('13.361389,38.115556', 15.087269, 37.502669) -> "166274.26"
	geodistance(1, 2, '1 2') + geodistance(1, 2, 1, 2) + geodistance('1,2', '1,2') -> "0"
	geodistance(1, 2)       -> "nan"
	1 +                     -> Syntax error at offset 3 near ''
	1 2                     -> Syntax error at offset 2 near '2'
	(1                      -> offset 2 near '': expected ')'
	1 < 2 < 3               -> offset 6 near '<'
	1 + 'open               -> offset 4 near ''open'
	2 * nope(1)             -> offset 4 near 'nope': Unknown function name 'nope'
	nope                    -> Unknown symbol 'nope'
	upper()                 -> Function 'upper' expects 1 arguments, but got 0
	@nope                   -> no property nope`

func TestExpressions(t *testing.T) {
	for line := range strings.Lines(strings.TrimSpace(cases)) {
		source, want, _ := strings.Cut(strings.TrimSpace(line), " -> ")
		isReply := want == "nil" || want[0] == '"' || want[0] == '['
		if got := evaluate(strings.TrimSpace(source)); got != want && (isReply || !strings.Contains(got, want)) {
			t.Errorf("%s gave %s, want %s", source, got, want)
		}
	}
}

func TestLimits(t *testing.T) {
	long := "'" + strings.Repeat("a", 200_000) + "'"
	for source, want := range map[string]string{
		strings.Repeat("(", MaxDepth) + "1":                              "nests more than",
		strings.Repeat("!", MaxDepth) + "1":                              "nests more than",
		strings.Repeat("2^", MaxDepth) + "1":                             "nests more than",
		strings.Repeat(" ", MaxLength) + "1":                             "at most 262144 bytes",
		strings.Repeat("1+", 50_000) + "1":                               `"50001"`,
		strings.Repeat("upper(", 200) + long + strings.Repeat(")", 200):  "may build at most",
		"contains(" + long + ", '" + strings.Repeat("a", 50_000) + "') ": "may read at most",
	} {
		if got := evaluate(source); !strings.Contains(got, want) {
			t.Errorf("%.20s gave %.100s, want %s", source, got, want)
		}
	}
}

func TestIndexFilterTakesMissingAsFalse(t *testing.T) {
	lenient := scope
	lenient.Lenient = true
	for source, want := range map[string]bool{
		"@gone == 1": false, "@gone != 1": false, "@gone > 1 || @n == 7": true, "@gone + 1": false, "!exists(@gone)": true,
	} {
		program, err := Compile(source, lenient)
		if err != nil || program.Holds(sample, new(Scratch)) != want {
			t.Errorf("%s is not %v: %v", source, want, err)
		}
	}
}

func TestEvalDoesNotAllocate(t *testing.T) {
	program, err := Compile("@n * 2 > @digits && startswith(format('%s-%s', lower(@s), @n), 'hello')", scope)
	if err != nil {
		t.Fatal(err)
	}
	var s Scratch
	if n := testing.AllocsPerRun(10, func() { program.Holds(sample, &s) }); n > 0 || !program.Holds(sample, &s) {
		t.Errorf("%v allocations", n)
	}
}

func TestWriting(t *testing.T) {
	v := Map([]Value{text("k"), Array([]Value{Number(1), Number(1.5), Null()})})
	if got := show(v, extension.Reply{RESP3: true}, true); got != `%["k" [1 ,1.5 nil]]` {
		t.Error(got)
	}
	if got := show(v, extension.Reply{}, false); got != `["k" ["1" "1.5" nil]]` {
		t.Error(got)
	}
}

func TestEqualNumbersEncodeAlike(t *testing.T) {
	a := AppendRow(nil, []Value{Number(0), Number(math.NaN())})
	if b := AppendRow(nil, []Value{Number(math.Copysign(0, -1)), Number(-math.NaN())}); !bytes.Equal(a, b) {
		t.Errorf("%x and %x", a, b)
	}
}

func FuzzCompile(f *testing.F) {
	for line := range strings.Lines(cases) {
		source, _, _ := strings.Cut(line, " -> ")
		f.Add(strings.TrimSpace(source))
	}
	f.Fuzz(func(t *testing.T, source string) {
		if first := evaluate(source); first == "" || first != evaluate(" "+source) && !strings.Contains(first, "offset") {
			t.Errorf("a space changes %q", first)
		}
	})
}

func FuzzReadRow(f *testing.F) {
	f.Add(AppendRow(nil, sample))
	f.Add(AppendRow(nil, []Value{Map(sample[:4])}))
	f.Add(bytes.Repeat([]byte{1, byte(KindArray)}, 2*maxNesting))
	f.Fuzz(func(t *testing.T, data []byte) {
		data = bytes.Clone(data)
		row, _, err := ReadRow(nil, data)
		if err != nil {
			return
		}
		encoded, clone := AppendRow(nil, row), CloneRow(row)
		clear(data)
		again, rest, err := ReadRow(nil, encoded)
		if err != nil || len(rest) > 0 || CompareRows(again, clone) != 0 || !bytes.Equal(AppendRow(nil, clone), encoded) {
			t.Errorf("%x does not read back: %v", encoded, err)
		}
	})
}

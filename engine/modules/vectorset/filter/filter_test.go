package filter

import (
	"strings"
	"testing"
)

const film = `{"year": 1984, "title": "A\u00e9\n\"B\"", "tags": ["new", 7, [1]], "seen": true, "cut": null, "cast": {"year": 1}, "run-time": "90"}`

var verdicts = map[string]bool{
	`.year >= 1980 and .year < 1990`:          true,
	`.year>1990||.seen`:                       true,
	`(.year - 2000) ** 2 == 256`:              true,
	`2 ** 3 ** 2 == 512 && 7.5 % 2 == 1.5`:    true,
	`.year -1 - -1e+1 == 1993`:                true,
	`1 or 0 and 0`:                            true,
	`not .year == 0`:                          true,
	`!!.seen == true`:                         true,
	`.title == 'Aé\n"B"' and "\"B" in .title`: true,
	`"new" in .tags and "7" in .tags`:         true,
	`1 in .tags`:                              false,
	`.year in [1, "1984", null,]`:             true,
	`.cut == null and .cut != 0`:              true,
	`.run-time / 2 == 45`:                     true,
	`"1" == "1.0"`:                            false,
	`1 or .missing`:                           false,
	`1 or .cast`:                              false,
	`.cut`:                                    false,
	strings.Repeat("(", maxDepth) + "1" + strings.Repeat(")", maxDepth): true,
	strings.Repeat("0 or ", 10*maxDepth) + "1":                          true,
}

func TestVerdicts(t *testing.T) {
	for expression, want := range verdicts {
		f, err := Compile([]byte(expression))
		if err != nil || f.Matches([]byte(film)) != want {
			t.Errorf("%s: want %v; the error is %v", expression, want, err)
		}
	}
}

func TestOnlyObjectsHaveFields(t *testing.T) {
	f, _ := Compile([]byte(".0"))
	for attributes, want := range map[string]bool{` {"0":1}`: true, `[1]`: false, `x{"0":1}`: false, `{"0":`: false, ``: false} {
		if f.Matches([]byte(attributes)) != want {
			t.Errorf("%s: want %v", attributes, want)
		}
	}
}

func TestErrorsGiveThePosition(t *testing.T) {
	for expression, want := range map[string]string{
		``:                              "near:  (offset 0: expected a value)",
		`.a = 5`:                        "near: = 5 (offset 3: expected an operator)",
		`.a.b`:                          "near: .b (offset 2: expected an operator)",
		`(1 + 2`:                        "(offset 6: expected an operator or ))",
		`1 in [1 2`:                     "near: 2 (offset 8: expected , or ])",
		`1 + "x`:                        `near: "x (offset 4: the string has no end)`,
		`. + 1`:                         "(offset 1: expected a field's name)",
		`1 andy 2`:                      "near: andy 2 (offset 2",
		strings.Repeat("(", 100_000):    "(offset 129: nested more than 128 deep)",
		strings.Repeat("!", 100_000):    "nested more than 128 deep",
		strings.Repeat("2**", 100_000):  "nested more than 128 deep",
		strings.Repeat(" ", maxBytes+1): "longer than 1048576 bytes",
	} {
		if _, err := Compile([]byte(expression)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %s", expression, err, want)
		}
	}
}

func FuzzFilter(f *testing.F) {
	for expression := range verdicts {
		f.Add([]byte(expression), []byte(film))
	}
	f.Fuzz(func(t *testing.T, expression, attributes []byte) {
		used, err := Compile(expression)
		if err != nil {
			return
		}
		fresh, _ := Compile(expression)
		if used.Matches([]byte(film)); used.Matches(attributes) != fresh.Matches(attributes) {
			t.Error("the verdict depends on the object before")
		}
	})
}

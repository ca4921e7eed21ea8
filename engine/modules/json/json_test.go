package json_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/builtin"
	"github.com/shoal/shoal/engine/enginetest"
)

var seeds = flag.Int("seeds", 8, "runs against the model")

func TestScripts(t *testing.T) {
	for _, name := range []string{"values", "paths", "commands", "resp3"} {
		t.Run(name, func(t *testing.T) {
			script, err := os.ReadFile("testdata/" + name + ".txt")
			if err != nil {
				t.Fatal(err)
			}
			enginetest.Script(t, string(script))
		})
	}
}

func expect(t *testing.T, n *enginetest.Node, want string, args ...string) {
	t.Helper()
	if got := n.Do(args...).String(); !strings.HasPrefix(got, want) {
		t.Errorf("%.60q: got %.100s, want %s", args, got, want)
	}
}

// list joins count items, in each of which # stands for its number.
func list(item string, count int) string {
	items := make([]string, count)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", strconv.Itoa(i))
	}
	return strings.Join(items, ",")
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestNestingLimit(t *testing.T) {
	const tooDeep = "-ERR recursion limit exceeded"
	n := enginetest.New(t)
	expect(t, n, "-recursion limit exceeded at line 1 column 129", "JSON.SET", "k", "$", nested(129))
	expect(t, n, "OK", "JSON.SET", "k", "$", `{"a":`+nested(127)+`,"b":{}}`)
	expect(t, n, tooDeep, "JSON.SET", "k", "$.a[0]", nested(127))
	expect(t, n, tooDeep, "JSON.SET", "k", "$.b.c", nested(127))
	expect(t, n, tooDeep, "JSON.MERGE", "k", "$.b", `{"c":`+nested(127)+`}`)
	expect(t, n, tooDeep, "JSON.MSET", "k", "$.c", "1", "k", "$.b", nested(128))
	expect(t, n, tooDeep, "JSON.ARRAPPEND", "k", "$..*", "[]")
	expect(t, n, "[2]", "JSON.ARRAPPEND", "k", "$.a", nested(126))
	expect(t, n, "-Error occurred at position 131, recursion", "JSON.GET", "k", "$[?"+strings.Repeat("(", 1000))
}

func TestExplosionsAreRefused(t *testing.T) {
	const tooCostly = "-ERR the path takes too much work"
	n := enginetest.New(t)
	expect(t, n, "OK", "JSON.MSET", "deep", "$", nested(128), "long", "$", "["+list("[#]", 5000)+"]", "text", "$", `[["`+strings.Repeat("a", 1<<20)+`"]]`)
	expect(t, n, tooCostly, "JSON.GET", "deep", "$..*..*..*..*..*")
	expect(t, n, tooCostly, "JSON.DEL", "deep", "$..*..*..*")
	expect(t, n, tooCostly, "JSON.GET", "long", "$[?(@[0]==$[*][1])]")
	expect(t, n, tooCostly, "JSON.GET", "text", `$[0][?(@=~"(a|b){900}c")]`)
	expect(t, n, "-ERR the command would write too many", "JSON.SET", "long", "$[*]", `"`+strings.Repeat("a", 20_000)+`"`)
	expect(t, n, "-ERR the command would write too many", "JSON.ARRAPPEND", "long", "$[*]", `"`+strings.Repeat("a", 20_000)+`"`)
	expect(t, n, "-ERR the reply would be too large", "JSON.GET", "text", "$["+list("0", 200)+"]")
	expect(t, n, "-ERR the reply would be too large", "JSON.ARRPOP", "text", "$["+list("0", 200)+"]")
	expect(t, n, "-ERR the reply would be too large", "JSON.GET", "deep", "INDENT", strings.Repeat(" ", 1<<20))
}

var shapes = map[string]string{
	"flags":   "[" + list("1", 30_000) + "]",
	"numbers": "[" + list("#.5", 30_000) + "]",
	"names":   "{" + list(`"#":1`, 30_000) + "}",
	"records": "[" + list(`{"id":#,"name":"user #","tags":["a","b"],"score":#.25}`, 5000) + "]",
	"pairs":   "[" + list("[1,2]", 30_000) + "]",
	"small":   `{"id":17,"name":"Ada","admin":false}`,
	"medium":  "{" + list(`"#":1`, 500) + "}",
}

func TestSizeIsNearThatOfTheText(t *testing.T) {
	n := enginetest.New(t)
	check := func(name string) {
		text := n.Do("JSON.GET", name).Text
		size, _ := strconv.Atoi(n.Do("JSON.DEBUG", "MEMORY", name).Text)
		ratio := float64(size) / float64(len(text))
		if t.Logf("%s: %.2f", name, ratio); size == 0 || ratio > 1.5 {
			t.Errorf("%s takes %d bytes for a text of %d", name, size, len(text))
		}
	}
	for name, text := range shapes {
		expect(t, n, "OK", "JSON.SET", name, "$", text)
		check(name)
	}
	expect(t, n, "OK", "JSON.SET", "grown", "$", `{"list":[]}`)
	for i := range 5000 {
		n.Do("JSON.SET", "grown", fmt.Sprint("$.k", i), strconv.Itoa(i))
		n.Do("JSON.ARRINSERT", "grown", "$.list", strconv.Itoa(i/2), "1")
	}
	check("grown")
	expect(t, n, "4900", "JSON.DEL", "grown", "$[?(@>=100)]")
	check("grown")
	expect(t, n, "25000", "JSON.DEL", "numbers", "$[?(@>5000)]")
	check("numbers")
}

func TestReplacingTheRootKeepsTheDeadline(t *testing.T) {
	n := enginetest.New(t)
	expect(t, n, "OK", "JSON.SET", "k", "$", shapes["medium"])
	expect(t, n, "1", "PEXPIRE", "k", "5000")
	expect(t, n, "OK", "JSON.SET", "k", "$", shapes["small"])
	expect(t, n, "5000", "PTTL", "k")
}

func TestSimplePathsDoNotAllocate(t *testing.T) {
	n, index := enginetest.New(t), engine.NewIndex(builtin.All()...)
	n.Do("JSON.SET", "k", "$", `{"a":{"b":[1,2]},"big":`+shapes["medium"]+`}`)
	for _, line := range []string{"JSON.GET k $.a.b[1]", "JSON.SET k $.a.b[1] 2", "JSON.SET k .big.77 1", "JSON.NUMINCRBY k $.big.5 0"} {
		args := bytes.Fields([]byte(line))
		command := index.Find(args[0])
		// The least counts, since the race detector has pools drop what they hold.
		least := 1.0
		for range 20 {
			least = min(least, testing.AllocsPerRun(1, func() {
				if _, err := n.Call.Run(command, args); err != nil {
					t.Fatal(err)
				}
			}))
		}
		if least > 0 {
			t.Errorf("%s allocates", line)
		}
	}
}

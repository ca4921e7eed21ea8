package differential

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func (c *client) vectorContent(key string) string {
	content := []string{"vectorset", c.must("VDIM", key).text}
	for _, element := range c.must("VRANGE", key, "-", "+").items {
		content = append(content, element.text, c.must("VEMB", key, element.text, "RAW").String(), c.must("VGETATTR", key, element.text).String())
	}
	return strings.Join(content, " ")
}

// vectorShapes has, for each key, what goes before and after the vector in VADD.
var vectorShapes = map[string][2]command{
	"int8": {}, "float": {nil, {"NOQUANT"}}, "binary": {nil, {"BIN"}}, "reduced": {{"REDUCE", "7"}, {"M", "4"}}, "wide": {nil, {"M", "40"}},
}

func randomVector(random *rand.Rand) command {
	vector := command{"VALUES", "70"}
	for range 70 {
		vector = append(vector, strconv.FormatFloat(random.NormFloat64(), 'f', 4, 64))
	}
	return vector
}

// churnVectors adds, changes and removes elements in every shape of set.
func churnVectors(random *rand.Rand, steps int, do func(command)) {
	for range steps {
		name, vector, action := "e"+strconv.Itoa(random.IntN(300)), randomVector(random), random.IntN(6)
		for key, shape := range vectorShapes {
			switch action {
			case 0:
				do(command{"VREM", key, name})
			case 1:
				do(command{"VSETATTR", key, name, fmt.Sprintf(`{"n":%s}`, vector[2])})
			default:
				do(slices.Concat(command{"VADD", key}, shape[0], vector, command{name}, shape[1]))
			}
		}
	}
}

func TestSameVectorsAndScoresAsRedis(t *testing.T) {
	needRedis(t)
	p := pair{subject: connect(t, start(t, *binary, "--appendonly", "no")), redis: connect(t, start(t, "redis-server"))}
	random := rand.New(rand.NewPCG(*seed, 0))
	churnVectors(random, 400, func(c command) {
		if difference := p.exact(c); difference != "" {
			t.Fatalf("%s\n%s", c, difference)
		}
	})
	for key := range vectorShapes {
		if got, want := p.subject.vectorContent(key), p.redis.vectorContent(key); got != want {
			t.Errorf("%s differs\n%s", key, contrast(got, want))
		}
		for _, filter := range []command{nil, {"FILTER", ".n > 0"}} {
			got, want := p.both(slices.Concat(command{"VSIM", key}, randomVector(random), command{"WITHSCORES", "TRUTH"}, filter)...)
			if len(got.items) != len(want.items) {
				t.Fatal(differ(got, want))
			}
			for i := 1; i < len(got.items); i += 2 {
				a, _ := strconv.ParseFloat(got.items[i].text, 64)
				b, _ := strconv.ParseFloat(want.items[i].text, 64)
				if math.Abs(a-b) > 1e-6 {
					t.Fatalf("%s: %s", key, differ(got, want))
				}
			}
		}
	}
}

func TestSameFiltersAsRedis(t *testing.T) {
	needRedis(t)
	p := pair{subject: connect(t, start(t, *binary, "--appendonly", "no")), redis: connect(t, start(t, "redis-server"))}
	for i, attributes := range []string{
		`{"a":5,"b":"hello","c":[1,"x",5]}`, `{"a":true,"b":"12","c":"hello world"}`, `{ "c" : [] , "a" : -1.5e0, "b" : null }`, `{"a":0,"b":"","c":{"a":1}}`, `[1]`,
	} {
		p.both("VADD", "v", "VALUES", "2", "1", strconv.Itoa(i), strconv.Itoa(i), "SETATTR", attributes)
	}
	operands := strings.Fields(`.a .a .b .b .c .d 0 1 2 5 -1.5 12 null "hello" '12' "" [1,5] ["x",12]`)
	operators := strings.Fields(`or || and && == == != < <= > >= in in + - * / % **`)
	random := rand.New(rand.NewPCG(*seed, 0))
	var expression func(depth int) string
	expression = func(depth int) string {
		switch choice := random.IntN(6); {
		case depth == 0 || choice == 0:
			return operands[random.IntN(len(operands))]
		case choice == 1:
			return []string{"(", "!(", "not ("}[random.IntN(3)] + expression(depth-1) + " )"
		}
		return expression(depth-1) + " " + operators[random.IntN(len(operators))] + " " + expression(depth-1)
	}
	for step, reported := 0, 0; step < *steps && reported < *failures; step++ {
		c := command{"VSIM", "v", "ELE", "0", "NOTHREAD", "FILTER", expression(1 + step%3)}
		if difference := p.exact(c); difference != "" {
			t.Errorf("%s\n%s", c, difference)
			reported++
		}
	}
}

func TestVectorSetsCrossInFilesAndDumps(t *testing.T) {
	needRedis(t)
	for _, binaries := range [][2]string{{*binary, "redis-server"}, {"redis-server", *binary}} {
		folder, copied, random := t.TempDir(), t.TempDir(), rand.New(rand.NewPCG(*seed, 0))
		writer := connect(t, start(t, binaries[0], "--appendonly", "no", "--dir", folder))
		churnVectors(random, 400, func(c command) { writer.must(c...) })
		writer.must("SAVE")
		if err := os.Link(filepath.Join(folder, "dump.rdb"), filepath.Join(copied, "dump.rdb")); err != nil {
			t.Fatal(err)
		}
		reader := connect(t, start(t, binaries[1], "--appendonly", "no", "--dir", copied))
		reader.must("RESTORE", "reduced", "0", writer.must("DUMP", "reduced").text, "REPLACE")
		// The graph that was loaded must stand further changes, and still lead to every element.
		churnVectors(random, 100, func(c command) { writer.must(c...); reader.must(c...) })
		for key := range vectorShapes {
			if got, want := reader.vectorContent(key), writer.vectorContent(key); got != want {
				t.Errorf("from %q to %q, %s differs\n%s", binaries[0], binaries[1], key, contrast(got, want))
			}
		}
		for _, element := range reader.must("VRANGE", "int8", "-", "+").items {
			if found := reader.must("VSIM", "int8", "ELE", element.text, "COUNT", "1"); found.items[0].text != element.text {
				t.Errorf("from %q to %q, %s leads to %s", binaries[0], binaries[1], element.text, found)
			}
		}
	}
}

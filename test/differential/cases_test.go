package differential

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/internal/words"
)

// The commands about connections and nodes are not generated. They are written
// out in testdata, where each paragraph has new connections and each line is one of:
//
//	COMMAND args             the same reply as Redis
//	~ COMMAND args           the same, apart from numbers and the text of strings
//	? COMMAND args           the same kind of reply
//	! COMMAND args -> regexp Shoal's own reply, where it differs on purpose
var caseFiles = map[string][]string{
	"testdata/standalone.txt": {"--appendonly", "no", "--enable-debug-command", "yes"},
	"testdata/vectors.txt":    {"--appendonly", "no"},
	"testdata/cluster.txt":    {"--appendonly", "no", "--cluster-enabled", "yes"},
}

type writtenCase struct {
	line    int
	mode    string
	command command
	own     string
}

func readCases(t *testing.T, path string) (paragraphs [][]writtenCase) {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	paragraphs = append(paragraphs, nil)
	for i, line := range strings.Split(string(content), "\n") {
		c := writtenCase{line: i + 1}
		if line == "" {
			paragraphs = append(paragraphs, nil)
			continue
		}
		if strings.ContainsAny(line[:1], "~?!") {
			c.mode, line = line[:1], line[1:]
		}
		line, c.own, _ = strings.Cut(line, " -> ")
		split, err := words.Split([]byte(line))
		if err != nil {
			t.Fatalf("%s:%d: %v", path, c.line, err)
		}
		for _, word := range split {
			c.command = append(c.command, string(word))
		}
		paragraphs[len(paragraphs)-1] = append(paragraphs[len(paragraphs)-1], c)
	}
	return paragraphs
}

// shape keeps of a reply its kinds and its nesting.
func (r reply) shape() string {
	shape := r.header[:1]
	for _, item := range r.items {
		shape += "(" + item.shape() + ")"
	}
	return shape
}

func (c writtenCase) run(p pair) (difference string) {
	if c.mode == "!" {
		if got := p.subject.do(c.command...).String(); c.own == "" || !regexp.MustCompile(c.own).MatchString(got) {
			return contrast(got, c.own)
		}
		return ""
	}
	got, want := p.both(c.command...)
	switch {
	case c.mode == "~" && got.shape() == want.shape(), c.mode == "?" && got.header[0] == want.header[0]:
		return ""
	default:
		return differ(got, want)
	}
}

func TestWrittenCasesMatchRedis(t *testing.T) {
	needRedis(t)
	for path, flags := range caseFiles {
		for _, protocol := range []string{"2", "3"} {
			subject, redis := start(t, *binary, flags...), start(t, "redis-server", flags...)
			for _, paragraph := range readCases(t, path) {
				p := pair{subject: connect(t, subject), redis: connect(t, redis)}
				p.both("HELLO", protocol)
				for _, c := range paragraph {
					if difference := c.run(p); difference != "" {
						t.Errorf("%s:%d: on RESP%s, %s:\n%s", path, c.line, protocol, c.command, difference)
					}
				}
				p.subject.conn.Close()
				p.redis.conn.Close()
			}
		}
	}
}

// shoalsOwn are the commands that Redis does not have.
var shoalsOwn = []string{"shoalsync", "client|import-source", "client|no-stats", "config|cluster-set", "config|cluster-unset", "config|cluster-list", "cluster|recover"}

// commandNames leaves those out, and the modules that Redis may be built without. Other tests cover them.
func commandNames(c *client) (names []string) {
	for _, name := range c.must("COMMAND", "LIST").items {
		if !strings.Contains(name.text, ".") && !slices.Contains(shoalsOwn, name.text) {
			names = append(names, strings.ToLower(name.text))
		}
	}
	return names
}

func TestEveryCommandIsCompared(t *testing.T) {
	compared := map[string]bool{}
	note := func(c command) {
		compared[strings.ToLower(c[0])] = true
		compared[strings.ToLower(strings.Join(c[:min(2, len(c))], "|"))] = true
	}
	for _, family := range families {
		g := newGenerator(family.commands, 0)
		for range 20_000 {
			note(g.expand(nil, pick(g, g.lines...)))
		}
	}
	for path := range caseFiles {
		for _, c := range slices.Concat(readCases(t, path)...) {
			note(c.command)
		}
	}
	for _, name := range commandNames(connect(t, start(t, *binary, "--appendonly", "no"))) {
		if !compared[name] {
			t.Errorf("%s has neither a generator nor a written case", name)
		}
	}
}

func TestWrongArityGetsRedisError(t *testing.T) {
	needRedis(t)
	p := pair{subject: connect(t, start(t, *binary, "--appendonly", "no")), redis: connect(t, start(t, "redis-server"))}
	for _, name := range commandNames(p.subject) {
		base := command(strings.Split(name, "|"))
		arity, _ := strconv.Atoi(p.subject.must("COMMAND", "INFO", name).items[0].items[1].text)
		for _, count := range []int{max(arity, -arity) - 1, arity + 1} {
			if count < len(base) {
				continue
			}
			c := append(slices.Clone(base), slices.Repeat([]string{"x"}, count-len(base))...)
			if difference := p.exact(c); difference != "" {
				t.Errorf("%s:\n%s", c, difference)
			}
		}
	}
}

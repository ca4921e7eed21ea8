package search

import (
	"strings"

	"github.com/shoal/shoal/engine"
)

// explained returns the text of FT.EXPLAIN, which takes the options of FT.SEARCH.
func explained(c *engine.Call) (string, error) {
	f := new(finding)
	err := f.begin(c, defaultsOf(c))
	if err == nil {
		err = f.read(c.Args[2:])
	}
	if err != nil {
		return "", err
	}
	return f.table.plan.Explain(f.tree), nil
}

func cmdExplain(c *engine.Call) error {
	text, err := explained(c)
	c.Reply.BulkString(text)
	return err
}

func cmdExplainCLI(c *engine.Call) error {
	text, err := explained(c)
	lines := strings.Split(text, "\n")
	c.Reply.Array(len(lines))
	for _, line := range lines {
		c.Reply.BulkString(line)
	}
	return err
}

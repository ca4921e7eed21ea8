package server

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine"
)

var update = flag.Bool("update", false, "rewrite docs/commands.md")

func TestCommandReferenceIsCurrent(t *testing.T) {
	const path = "../docs/commands.md"
	index, _ := commandTable()
	var commands []*engine.Command
	for _, command := range index.Commands() {
		if command.Arity != -2 || command.Subcommands == nil {
			commands = append(commands, command)
		}
		for i := range command.Subcommands {
			commands = append(commands, &command.Subcommands[i])
		}
	}
	section := func(c *engine.Command) string { return strings.TrimSpace(commandGroup(c) + " " + c.Module) }
	slices.SortFunc(commands, func(a, b *engine.Command) int {
		return cmp.Or(cmp.Compare(section(a), section(b)), cmp.Compare(a.Name, b.Name))
	})
	var page strings.Builder
	page.WriteString("# Commands\n\n<!-- Generated: go test ./server -run Reference -update -->\n\n" +
		"Replies and errors are Redis 8.8's. [compatibility.md](compatibility.md) lists the differences, and the commands that Shoal lacks.\n")
	group := ""
	for _, command := range commands {
		if section(command) != group {
			group = section(command)
			fmt.Fprintf(&page, "\n## %s%s\n\n| Command | What it does |\n|---|---|\n", strings.ToUpper(group[:1]), strings.ReplaceAll(group[1:], "-", " "))
		}
		if command.Summary == "" {
			t.Errorf("%s has no summary", command.Name)
		}
		usage := strings.TrimSpace(strings.ToUpper(strings.ReplaceAll(command.Name, "|", " ")) + " " + command.Syntax)
		fmt.Fprintf(&page, "| `%s` | %s |\n", strings.ReplaceAll(usage, "|", `\|`), command.Summary)
	}
	if *update {
		if err := os.WriteFile(path, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if stored, err := os.ReadFile(path); err != nil || string(stored) != page.String() {
		t.Errorf("%s is out of date (%v); run this test with -update", path, err)
	}
}

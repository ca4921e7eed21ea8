package config

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/configuration.md")

const (
	docPath   = "../../docs/configuration.md"
	docMarker = "<!-- The rest is generated: go test ./internal/config -run Docs -update -->\n"
)

func reference() string {
	var rows strings.Builder
	var knobs []string
	for _, p := range table {
		names := "`" + strings.Join(p.names(), "`, `") + "`"
		if p.traits&inert != 0 {
			knobs = append(knobs, names)
			continue
		}
		initial, settable := "", "yes"
		if p.initial != "" {
			initial = "`" + p.initial + "`"
		}
		if p.traits&immutable != 0 {
			settable = "no"
		} else if p.traits&protected != 0 {
			settable = "protected"
		}
		fmt.Fprintf(&rows, "| %s | %s | %s | %s | %s |\n", names, p.values, initial, settable, p.summary)
	}
	return "\n| Name | Values | Default | CONFIG SET | Meaning |\n|---|---|---|---|---|\n" + rows.String() +
		"\n## Accepted without effect\n\nThese tune parts of Redis that Shoal does not have. " +
		"They are checked and read back, and change nothing:\n\n" + strings.Join(knobs, ", ") + ".\n"
}

func TestDocsMatchTheTable(t *testing.T) {
	page, err := os.ReadFile(docPath)
	if err != nil {
		t.Fatal(err)
	}
	prose, generated, _ := strings.Cut(string(page), docMarker)
	if *update {
		if err := os.WriteFile(docPath, []byte(prose+docMarker+reference()), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if generated != reference() {
		t.Error("docs/configuration.md is stale; run: go test ./internal/config -run Docs -update")
	}
}

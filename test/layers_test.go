// Package test checks the project as a whole, and through real clients.
package test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestImportsRunDownward(t *testing.T) {
	const module = "github.com/shoal/shoal/"
	layers := []string{"engine", "shard", "replication", "cluster", "server", "app", "embedded", "cmd"}
	layerOf := func(path string) int {
		top, _, _ := strings.Cut(strings.TrimPrefix(path, module), "/")
		return slices.Index(layers, top)
	}
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		own := layerOf(paths[0])
		if own < 0 {
			continue
		}
		checked++
		for _, dependency := range paths[1:] {
			if strings.HasPrefix(dependency, module) && layerOf(dependency) > own {
				t.Errorf("%s depends on %s, which is above it", paths[0], dependency)
			}
		}
	}
	if checked < len(layers) {
		t.Errorf("only %d packages were listed", checked)
	}
}

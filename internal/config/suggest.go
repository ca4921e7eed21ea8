package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// unknownParameter names the parameter that was probably meant, if one is close.
func unknownParameter(name string) error {
	// In "requirepass=secret" the word holds a value, which may not be shown.
	if before, _, found := strings.Cut(name, "="); found {
		return fmt.Errorf("%.64q: put a space, not '=', before the value", before)
	}
	typed := strings.ToLower(name[:min(len(name), 64)])
	nearest, fewest := "", max(3, len(typed)/4+1)
	var known []string
	for _, p := range table {
		known = append(known, p.names()...)
	}
	others := []string{"include", "user", "replica-priority"}
	for _, candidate := range slices.Concat(known, others, meaningless, slices.Sorted(maps.Keys(promises)), slices.Sorted(maps.Keys(valkeyNames))) {
		if edits := editDistance(typed, candidate); edits < fewest {
			nearest, fewest = candidate, edits
		}
	}
	if nearest == "" {
		return fmt.Errorf("unknown parameter %.64q", name)
	}
	return fmt.Errorf("unknown parameter %.64q; did you mean %q?", name, nearest)
}

// editDistance counts the insertions, deletions and substitutions that turn a into b.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

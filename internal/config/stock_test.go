package config

import (
	"slices"
	"strings"
	"testing"
)

func TestStockLinesPassOnlyWithTheirStockValues(t *testing.T) {
	c, err := FromArgs([]string{"--Always-Show-Logo", "NO", "--oom-score-adj-values", "0", "200", "800"})
	if err != nil || !slices.Equal(c.PassedOver, []string{"always-show-logo", "oom-score-adj-values"}) {
		t.Fatalf("got %v, %v", c, err)
	}
	if _, err := FromArgs([]string{"--always-show-logo", "yes"}); err == nil || !strings.Contains(err.Error(), "Shoal lacks") {
		t.Errorf("got %v", err)
	}
	for name := range stockOnly {
		if lookup(name) != nil {
			t.Errorf("%s is a parameter now", name)
		}
	}
}

func TestNodeWithoutALogSavesAsRedisDoes(t *testing.T) {
	for flags, want := range map[string]string{
		"": "", "--appendonly no": "3600 1 300 100 60 10000", "--appendonly no --save": "", "--save 5 1 --appendonly no": "5 1",
	} {
		c, err := FromArgs(strings.Fields(flags))
		if err != nil || c.Get([]string{"save"})[1] != want {
			t.Errorf("%q: got %v, %v; want %q", flags, c.Save, err, want)
		}
	}
}

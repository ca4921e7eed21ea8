package config

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestDirectivesThatShoalLacks(t *testing.T) {
	c, err := FromArgs([]string{
		"--Always-Show-Logo", "yes", "--oom-score-adj-values", "0", "1", "2", "--always-show-logo", "no", "--cluster-databases", "1",
		"--primaryauth", "secret", "--daemonize", "yes", "--daemonize", "no",
	})
	if err != nil || !slices.Equal(c.PassedOver, []string{"always-show-logo", "oom-score-adj-values", "cluster-databases"}) || c.MasterAuth != "secret" {
		t.Fatalf("got %v, %v", c, err)
	}
	for flags, want := range map[string]string{
		"--rename-command flushall hidden":  "cannot safely ignore: deny the command",
		"--cluster-replica-no-failover yes": "cannot safely ignore",
		"--replica-priority 0":              "cannot safely ignore",
		"--daemonize yes":                   "flag --daemonize: daemonize: the only value",
		"--supervized auto":                 `did you mean "supervised"`,
		"--inclde other.conf":               `did you mean "include"`,
	} {
		if _, err := FromArgs(strings.Fields(flags)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%s: got %v", flags, err)
		}
	}
	for _, name := range slices.AppendSeq(slices.Clone(meaningless), maps.Keys(promises)) {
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

package differential

import (
	"slices"
	"strings"
	"testing"
)

// Cluster clients route by what COMMAND says, so it must be what Redis says.
func TestCommandTableMatchesRedis(t *testing.T) {
	needRedis(t)
	p := pair{subject: connect(t, start(t, *binary, "--appendonly", "no")), redis: connect(t, start(t, "redis-server"))}
	parts := []string{"name", "arity", "flags", "first key", "last key", "key step", "categories", "tips", "key specs"}
	for _, name := range p.subject.must("COMMAND", "LIST").items {
		if slices.Contains(shoalsOwn, name.text) {
			continue
		}
		got, want := p.both("COMMAND", "INFO", name.text)
		if strings.Contains(got.items[0].items[2].String(), "module") {
			// Redis may be built without the module, and says little of those that it has.
			if len(want.items[0].items) > 0 && differ(got.items[0].items[3], want.items[0].items[3]) != "" {
				t.Errorf("%s has another first key", name.text)
			}
			continue
		}
		if len(want.items[0].items) == 0 {
			t.Errorf("Redis has no %s", name.text)
			continue
		}
		for i, part := range parts {
			if difference := differ(got.items[0].items[i], withoutNotes(want.items[0].items[i])); difference != "" {
				t.Errorf("%s, %s:\n%s", name.text, part, difference)
			}
		}
	}
}

// withoutNotes drops the prose from key specs.
func withoutNotes(specs reply) reply {
	for i, spec := range specs.items {
		if len(spec.items) == 8 && spec.items[0].text == "notes" {
			specs.items[i] = reply{header: "*6", text: "6", items: spec.items[2:]}
		}
	}
	return specs
}

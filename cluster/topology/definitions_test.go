package topology

import (
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func lone(t *testing.T) *Topology {
	state, err := Alone(Node{ID: NewID[NodeID]()})
	if err != nil {
		t.Fatal(err)
	}
	return state
}

func defined(t *testing.T, state *Topology, changes ...Definition) *Topology {
	t.Helper()
	next, err := state.Apply(Command{Define: &Define{Kind: "k", Version: state.Definitions["k"].Version, Changes: changes}})
	if err != nil {
		t.Fatal(err)
	}
	return next
}

func TestDefinitionsMatchAMap(t *testing.T) {
	random, state, model := rand.New(rand.NewPCG(1, 2)), lone(t), map[string]string{}
	for step := range 300 {
		old, before := state, maps.Clone(model)
		var changes []Definition
		for _, i := range random.Perm(20)[:1+random.IntN(4)] {
			d := Definition{Name: Text([]byte{0xf0 - byte(i)}), Removed: random.IntN(3) == 0}
			if delete(model, string(d.Name)); !d.Removed {
				d.Value = Text("\xff" + strconv.Itoa(step))
				model[string(d.Name)] = string(d.Value)
			}
			changes = append(changes, d)
		}
		data, err := json.Marshal(defined(t, old, changes...))
		if state = new(Topology); errors.Join(err, json.Unmarshal(data, state)) != nil {
			t.Fatalf("step %d does not survive JSON", step)
		}
		if !maps.Equal(state.Definitions["k"].Values(), model) || !maps.Equal(old.Definitions["k"].Values(), before) {
			t.Fatalf("step %d: %q, want %q", step, state.Definitions["k"].Values(), model)
		}
		if _, err := state.Apply(Command{Define: &Define{Kind: "k", Version: old.Definitions["k"].Version}}); !errors.Is(err, ErrStale) {
			t.Fatalf("a change to an old version gave %v", err)
		}
	}
}

func TestDefinitionsAreBounded(t *testing.T) {
	state := defined(t, lone(t), Definition{Name: "lasting", Removed: true, Lasting: true}, Definition{Name: "passing", Removed: true})
	for i := range keptRemovals {
		state = defined(t, state, Definition{Name: Text(strconv.Itoa(i)), Removed: true})
	}
	if all := state.Definitions["k"]; len(all.List) != keptRemovals+1 || !all.Find("lasting").Removed || all.Find("passing").Removed {
		t.Fatalf("%d removals are on record", len(all.List))
	}
	huge := Definition{Name: "huge", Value: Text(strings.Repeat("x", MaxDefinedBytes))}
	if _, err := state.Apply(Command{Define: &Define{Kind: "other", Changes: []Definition{huge}}}); err == nil {
		t.Fatal("a definition past the limit was taken")
	}
}

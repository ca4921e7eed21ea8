package topology

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// Whatever operators send, a shard that may have a slot's keys stays on record
// until it has vouched for being empty, and is never made a replica meanwhile.
func TestMovesKeepTrackOfKeys(t *testing.T) {
	const slot = 0
	start := found(t, nodesIn("aaa"), 0)
	start, _ = start.Apply(Command{DelSlots: &DelSlots{[]Range{{1, 16383}}}})
	rapid.Check(t, func(t *rapid.T) {
		top, holders := start, map[ShardID]bool{start.Nodes[id(0)].Shard: true}
		for range 30 {
			a, b := id(rapid.IntRange(0, 2).Draw(t, "a")), id(rapid.IntRange(0, 2).Draw(t, "b"))
			shard, _ := top.ShardOf(a)
			m, _ := top.MoveOf(slot)
			commands := []Command{
				{SetSlot: &SetSlot{slot, Import, a, b}}, {SetSlot: &SetSlot{slot, Migrate, a, b}}, {SetSlot: &SetSlot{slot, Stabilize, a, ""}},
				{EndMove: &EndMove{slot, m.Since, shard.Epoch, shard.ID}}, {AddSlots: &AddSlots{a, []Range{{slot, slot}}}},
			}
			if len(holders) > 1 {
				commands = append(commands, Command{DelSlots: &DelSlots{[]Range{{slot, slot}}}}, Command{Replicate: &Replicate{Node: a, Primary: b}})
			}
			command := rapid.SampledFrom(commands).Draw(t, "command")
			if _, assigned := top.Owner(slot); command.EndMove != nil && !assigned {
				continue
			}
			before := encode(t, top)
			next, err := top.Apply(command)
			if encode(t, top) != before || json.Unmarshal([]byte(encode(t, next)), new(Topology)) != nil {
				t.Fatal("Apply changed its input, or broke an invariant")
			}
			switch top = next; {
			case err != nil:
			case command.EndMove != nil:
				delete(holders, shard.ID)
			case command.SetSlot != nil && command.SetSlot.Action == Import:
				holders[shard.ID] = true
			}
			owner, assigned := top.Owner(slot)
			if m, _ = top.MoveOf(slot); assigned {
				holders[owner.ID] = true
			}
			for holder := range holders {
				if holder != owner.ID && (!m.Importing || !m.Involves(holder)) || top.Shards[holder].ID == "" {
					t.Fatalf("the keys in shard %s are stranded", holder)
				}
			}
		}
	})
}

func TestWordOfBeingEmptyGoesStale(t *testing.T) {
	top := found(t, nodesIn("aa"), 0)
	source, _ := top.ShardOf(id(0))
	migrate := Command{SetSlot: &SetSlot{0, Migrate, id(0), id(1)}}
	top, _ = top.Apply(migrate)
	end := Command{EndMove: &EndMove{0, top.Moves[0].Since, source.Epoch, source.ID}}
	for name, between := range map[string][]Command{
		"serving the slot again": {{SetSlot: &SetSlot{0, Stabilize, id(0), ""}}, migrate},
		"a takeover":             {{Takeover: &Takeover{Shard: source.ID, Version: source.Version, Node: id(0)}}},
	} {
		later := top
		for _, command := range between {
			later, _ = later.Apply(command)
		}
		if _, err := later.Apply(end); !errors.Is(err, ErrStale) {
			t.Errorf("after %s it gave %v", name, err)
		}
	}
	if top, _ = top.Apply(end); layout(top) != "0:1 1-8191:0 8192-16383:1" || len(top.Moves) > 0 {
		t.Errorf("the move left %s", layout(top))
	}
}

func TestReplicasOutliveADrainedPrimary(t *testing.T) {
	top := found(t, nodesIn("aaaa"), 1)
	top, _ = top.Apply(Command{DelSlots: &DelSlots{[]Range{{8192, 16383}}}})
	top, err := top.Apply(Command{Forget: &Forget{id(1), id(0)}})
	if err != nil || layout(top) != "0-8191:0,2,3" || slices.Contains(top.NodeIDs(), id(1)) {
		t.Errorf("got %v and %s", err, layout(top))
	}
}

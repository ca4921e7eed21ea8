package topology

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func id(i int) NodeID { return NodeID(fmt.Sprintf("%02x%038d", i, 0)) }

// nodesIn makes one node for each letter, in the zone of that name.
func nodesIn(zones string) []Node {
	var nodes []Node
	for i, zone := range zones {
		nodes = append(nodes, Node{ID: id(i), Zone: string(zone), Automatic: true, Address: Address{Host: "h", Port: i, BusPort: i}})
	}
	return nodes
}

func found(t testing.TB, nodes []Node, replicas int) *Topology {
	top, err := Found(nodes, replicas)
	if err != nil {
		t.Fatal(err)
	}
	return top
}

// layout lists each shard as its slots and its nodes' numbers, primary first.
func layout(top *Topology) string {
	var shards []string
	for _, span := range top.Spans() {
		primary := top.Shards[span.Shard].Primary
		text := fmt.Sprintf("%s:%d", span.Range, top.Nodes[primary].Port)
		for _, member := range top.Members(span.Shard) {
			if member != primary {
				text += fmt.Sprintf(",%d", top.Nodes[member].Port)
			}
		}
		shards = append(shards, text)
	}
	return strings.Join(shards, " ")
}

func TestFound(t *testing.T) {
	for _, c := range []struct {
		zones    string
		replicas int
		want     string
	}{
		{"a", 1, "0-16383:0"},
		{"aaa", 0, "0-5460:0 5461-10922:1 10923-16383:2"},
		{"aaaaaaa", 1, "0-5460:0,3 5461-10922:1,4 10923-16383:2,5"},
		{"aabbcc", 1, "0-5460:0,5 5461-10922:2,1 10923-16383:4,3"},
		{"abcabc", 2, "0-8191:0,2,4 8192-16383:1,3,5"},
	} {
		if got := layout(found(t, nodesIn(c.zones), c.replicas)); got != c.want {
			t.Errorf("zones %s with %d replicas: got %s, want %s", c.zones, c.replicas, got, c.want)
		}
	}
}

func TestNodesWithDataAreNeverFoundedAsReplicas(t *testing.T) {
	nodes := nodesIn("aaa")
	nodes[1].Automatic, nodes[2].Automatic = false, false
	if got, want := layout(found(t, nodes, 2)), "0-16383:1,0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPlacementPrefersAnotherZone(t *testing.T) {
	top := found(t, nodesIn("ab"), 1)
	for i, zone := range []string{"a", "c"} {
		node := Node{ID: id(2 + i), Zone: zone, Automatic: true}
		top, _ = top.Apply(Command{Join: &Join{node, Shard{ID: ShardID(node.ID)}}})
	}
	if p := top.Placement(func(NodeID) bool { return false }); p != nil {
		t.Errorf("a full shard got %+v", p)
	}
	if p := top.Placement(func(n NodeID) bool { return n == id(1) }); p == nil || p.Node != id(3) {
		t.Errorf("got %+v, want the spare in zone c", p)
	}
	if p := top.Placement(func(n NodeID) bool { return n == id(0) }); p != nil {
		t.Errorf("a shard without a primary got %+v", p)
	}
}

func TestShardChangesCompareVersions(t *testing.T) {
	top := found(t, nodesIn("aa"), 1)
	shard, _ := top.ShardOf(id(0))
	takeover := Command{Takeover: &Takeover{Shard: shard.ID, Version: shard.Version, Node: id(1), LogEpoch: 7}}
	if _, err := top.Apply(takeover); err == nil {
		t.Error("a node outside the set took over")
	}
	top, _ = top.Apply(Command{SetInSync: &SetInSync{shard.ID, shard.Version, []NodeID{id(1), id(0)}}})
	if _, err := top.Apply(takeover); !errors.Is(err, ErrStale) {
		t.Errorf("a takeover of an old version gave %v", err)
	}
	takeover.Takeover.Version++
	top, _ = top.Apply(takeover)
	if shard = top.Shards[shard.ID]; shard.Primary != id(1) || shard.Epoch != 8 || len(shard.InSync) != 2 {
		t.Errorf("the takeover left %+v", shard)
	}
}

func TestRepeatedRequestRunsOnce(t *testing.T) {
	del := Command{Request: 1, DelSlots: &DelSlots{[]Range{{5, 5}}}}
	top, _ := found(t, nodesIn("a"), 0).Apply(del)
	top, _ = top.Apply(Command{AddSlots: &AddSlots{id(0), []Range{{5, 5}}}})
	if top, err := top.Apply(del); err != nil || !top.Covered() {
		t.Errorf("the repeat gave %v and %s", err, layout(top))
	}
}

func encode(t rapid.TB, top *Topology) string {
	data, err := json.Marshal(top)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// Random commands must keep slot ownership equal to a plain table, leave their
// input alone, and give a topology that survives encoding.
func TestCommandsAgainstAModel(t *testing.T) {
	start := found(t, nodesIn("aaaa"), 1)
	start, _ = start.Apply(Command{DelSlots: &DelSlots{[]Range{{0, 16383}}}})
	rapid.Check(t, func(t *rapid.T) {
		top, owners := start, [12]ShardID{}
		node := func() NodeID { return id(rapid.IntRange(0, 5).Draw(t, "node")) }
		for range 15 {
			a, b := node(), node()
			shard, _ := top.ShardOf(a)
			first := rapid.IntRange(0, 9).Draw(t, "first")
			slots := Range{first, first + rapid.IntRange(0, 2).Draw(t, "more")}
			command := rapid.SampledFrom([]Command{
				{AddSlots: &AddSlots{a, []Range{slots}}}, {DelSlots: &DelSlots{[]Range{slots}}},
				{Replicate: &Replicate{Node: a, Primary: b}}, {Forget: &Forget{a, b}},
				{Join: &Join{Node{ID: a}, Shard{ID: ShardID(a)}}},
				{SetInSync: &SetInSync{shard.ID, shard.Version, []NodeID{a, b}}},
				{Takeover: &Takeover{Shard: shard.ID, Version: shard.Version, Node: a, Forced: a == b}},
			}).Draw(t, "command")
			before := encode(t, top)
			next, err := top.Apply(command)
			if encode(t, top) != before {
				t.Fatal("Apply changed its input")
			}
			for slot := range owners {
				if named := err == nil && slots.First <= slot && slot <= slots.Last; named && command.AddSlots != nil {
					owners[slot] = shard.ID
				} else if named && command.DelSlots != nil || command.Forget != nil && next.Shards[owners[slot]].ID == "" {
					owners[slot] = ""
				}
				if got, _ := next.Owner(slot); got.ID != owners[slot] {
					t.Fatalf("slot %d belongs to %q, want %q", slot, got.ID, owners[slot])
				}
			}
			top = next
		}
		var decoded Topology
		if err := json.Unmarshal([]byte(encode(t, top)), &decoded); err != nil || !reflect.DeepEqual(decoded.Shards, top.Shards) || !slices.Equal(decoded.Spans(), top.Spans()) {
			t.Fatalf("decoding gave %v", err)
		}
	})
}

func FuzzDecodeAndApply(f *testing.F) {
	top := found(f, nodesIn("aaa"), 1)
	for _, command := range []Command{{DelSlots: &DelSlots{[]Range{{1, 2}}}}, {Replicate: &Replicate{Node: id(2), Primary: id(0)}}, {Join: &Join{}}} {
		data, _ := json.Marshal(command)
		f.Add(encode(f, top), string(data))
	}
	f.Fuzz(func(t *testing.T, state, change string) {
		var top Topology
		var command Command
		if json.Unmarshal([]byte(state), &top) != nil || len(top.Nodes) == 0 || json.Unmarshal([]byte(change), &command) != nil {
			return
		}
		next, _ := top.Apply(command)
		next.Placement(func(NodeID) bool { return false })
		if err := json.Unmarshal([]byte(encode(t, next)), new(Topology)); err != nil {
			t.Fatalf("the command broke an invariant: %v", err)
		}
	})
}

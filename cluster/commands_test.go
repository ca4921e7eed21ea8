package cluster

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// run sends one CLUSTER subcommand, as the server would.
func (n *testNode) run(line string) error {
	words := strings.Fields(line)
	switch name, args := words[0], words[1:]; name {
	case "ADDSLOTS":
		return n.AddSlots(args)
	case "ADDSLOTSRANGE":
		return n.AddSlotsRange(args)
	case "DELSLOTS":
		return n.DelSlots(args)
	case "DELSLOTSRANGE":
		return n.DelSlotsRange(args)
	case "SET-CONFIG-EPOCH":
		return n.SetConfigEpoch(args[0])
	case "MEET":
		return n.Meet(args)
	case "REPLICATE":
		return n.Replicate(args[0])
	case "REPLICAS":
		_, err := n.Replicas(args[0], Internal)
		return err
	case "FORGET":
		return n.Forget(args[0])
	case "FAILOVER":
		return n.Failover(FailoverHandover)
	}
	panic(line)
}

func (n *testNode) script(names *strings.Replacer, script string) {
	n.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(names.Replace(script))) {
		command, want, _ := strings.Cut(line, "->")
		if got := text(n.run(command)); got != strings.TrimSpace(want) {
			n.t.Errorf("%s\tgot %s", line, got)
		}
	}
}

// The replies were recorded from Redis 8.8.
func TestRepliesMatchRedis(t *testing.T) {
	t.Parallel()
	a, b := newNode(t).start(), newNode(t).start()
	names := strings.NewReplacer("$A", a.ID(), "$B", b.ID())
	expect(t, a.Redirect(0, Internal), "CLUSTERDOWN Hash slot not served")
	a.script(names, `
		ADDSLOTS x               -> ERR Invalid or out of range slot
		ADDSLOTS 16384           -> ERR Invalid or out of range slot
		ADDSLOTS 1 1             -> ERR Slot 1 specified multiple times
		ADDSLOTS 1 2             -> OK
		ADDSLOTS 1               -> ERR Slot 1 is already busy
		DELSLOTS 5               -> ERR Slot 5 is already unassigned
		DELSLOTS 1 1             -> ERR Slot 1 specified multiple times
		ADDSLOTSRANGE 5 3        -> ERR start slot number 5 is greater than end slot number 3
		ADDSLOTSRANGE 5 6 7      -> ERR wrong number of arguments for 'cluster|addslotsrange' command
		ADDSLOTSRANGE 5 9 7 10   -> ERR Slot 7 specified multiple times
		DELSLOTSRANGE 1 2 3      -> ERR wrong number of arguments for 'cluster|delslotsrange' command
		DELSLOTSRANGE 9 3        -> ERR start slot number 9 is greater than end slot number 3
		ADDSLOTSRANGE 5 9        -> OK
		DELSLOTSRANGE 6 7        -> OK
		SET-CONFIG-EPOCH x       -> ERR value is not an integer or out of range
		SET-CONFIG-EPOCH -1      -> ERR Invalid config epoch specified: -1
		SET-CONFIG-EPOCH 3       -> OK
		SET-CONFIG-EPOCH 4       -> ERR Node config epoch is already non-zero
		MEET foo 1               -> ERR Invalid node address specified: foo:1
		MEET 127.0.0.1 x         -> ERR Invalid base port specified: x
		MEET 127.0.0.1 1 x       -> ERR Invalid bus port specified: x
		MEET 127.0.0.1 70000     -> ERR Invalid node address specified: 127.0.0.1:70000
		MEET 127.0.0.1 60000     -> ERR Invalid node address specified: 127.0.0.1:60000
		MEET 127.0.0.1 1 2 3     -> ERR unknown subcommand or wrong number of arguments for 'meet'. Try CLUSTER HELP.
		REPLICATE x              -> ERR Unknown node x
		REPLICATE $A             -> ERR Can't replicate myself
		REPLICAS x               -> ERR Unknown node x
		FORGET x                 -> ERR Unknown node x
		FORGET $A                -> ERR I tried hard but I can't forget myself...
		FAILOVER                 -> ERR You should send CLUSTER FAILOVER to a replica
	`)
	want := fmt.Sprintf("%s %s@%d myself,master - 0 0 3 connected 1-2 5 8-9\n", a.ID(), a.address(), a.opts.Port+BusPortOffset)
	if got := a.Nodes(Internal); got != want {
		t.Errorf("CLUSTER NODES gave %q, want %q", got, want)
	}
	if !a.data.serves(5) || a.data.serves(6) {
		t.Error("the keyspace does not have the node's slots")
	}

	expect(t, a.meet(b), "OK")
	until(t, "they have met", func() bool { return len(a.seen.Load().Nodes) == 2 && len(b.seen.Load().Nodes) == 2 })
	a.script(names, `
		SET-CONFIG-EPOCH 5 -> ERR The user can assign a config epoch only when the node does not know any other node.
		REPLICATE $B       -> ERR To set a master the node must be empty and without assigned slots.
	`)
	b.data.with(func() { b.data.keys = 1 })
	b.script(names, `REPLICATE $A -> ERR To set a master the node must be empty and without assigned slots.`)
	b.data.with(func() { b.data.keys = 0 })
	b.script(names, `
		REPLICATE $A -> OK
		FORGET $A    -> ERR Can't forget my master!
	`)
	a.script(names, `
		REPLICATE $B -> ERR I can only replicate a master, not a replica.
		REPLICAS $B  -> ERR The specified node is not a master
	`)
}

// This is the sequence of redis-cli --cluster del-node.
func TestEveryNodeCanBeToldToForget(t *testing.T) {
	t.Parallel()
	nodes := form(t, seeded(t, 4, 1))
	expect(t, nodes[1].Forget(nodes[0].ID()), "ERR Can't forget a master that is serving slots")
	for _, n := range nodes[:3] {
		expect(t, n.Forget(nodes[3].ID()), "OK")
		if strings.Contains(n.Nodes(Internal), nodes[3].ID()) {
			t.Error("the node is still listed")
		}
	}
	until(t, "its primary does without it", func() bool { return len(nodes[1].shard().InSync) == 1 && nodes[1].data.serves(16383) })
	until(t, "it has stopped serving reads", func() bool { return text(nodes[3].Ready()) == "removed from the cluster" })
}

func TestClientTextStaysOnOneLine(t *testing.T) {
	t.Parallel()
	n := newNode(t).start()
	expect(t, n.Forget("a\r\n+OK"), "ERR Unknown node a  +OK")
	expect(t, n.Meet([]string{"a\r\nb", "1"}), "ERR Invalid node address specified: a  b:1")
}

func TestResetKeepsTheOnlyCopyInReach(t *testing.T) {
	nodes := form(t, seeded(t, 2, 1))
	primary, replica := nodes[0], nodes[1]
	replica.data.with(func() { replica.data.keys = 1 })
	primary.Close()
	next, err := replica.Reset(true)
	t.Cleanup(func() { next.Close() })
	expect(t, err, string(errResetNeeded))
	if next.id != replica.id || len(next.seen.Load().Nodes) != 2 || replica.data.KeyCount() != 1 {
		t.Error("the refusal changed the node")
	}
}

func TestResetVoterLeavesAMajorityBehind(t *testing.T) {
	nodes := form(t, seeded(t, 2, 0))
	if nodes[1].raft.Load().Status().Leader == nodes[1].id {
		nodes[0], nodes[1] = nodes[1], nodes[0]
	}
	next, err := nodes[0].Reset(false)
	t.Cleanup(func() { next.Close() })
	if expect(t, err, "OK"); next.id == nodes[0].id {
		t.Error("the node kept the id that it had voted under")
	}
	_, err = nodes[1].BumpEpoch()
	expect(t, err, "OK")
}

func TestAnUnwritableFolderIsNamed(t *testing.T) {
	t.Parallel()
	n := newNode(t).start()
	if err := os.RemoveAll(n.opts.Dir); err != nil || n.SaveConfig() == nil {
		t.Fatalf("the folder is still in use: %v", err)
	}
	if got := text(n.AddSlots([]string{"1"})); !strings.HasPrefix(got, "CLUSTERDOWN This node cannot write") {
		t.Error(got)
	}
}

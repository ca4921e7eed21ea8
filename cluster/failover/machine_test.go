package failover

import (
	"testing"
	"time"

	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/replication"
)

// eachCalmShard runs test on healthy shards of two and three, in simulated time.
func eachCalmShard(t *testing.T, test func(w *world, primary, replica *node)) {
	t.Helper()
	for seed := range uint64(20) {
		w := newWorld(seed, 0, 2+int(seed%2))
		w.runUntil(time.Second + w.upTo(time.Second))
		if !w.healthy() {
			t.Fatalf("seed %d: the shard did not form", seed)
		}
		test(w, w.nodes[0], w.nodes[1])
		if w.violation != nil {
			t.Fatalf("seed %d: %v", seed, w.violation)
		}
	}
}

// outage returns the longest time without a new write acknowledged, over the
// next three seconds.
func (w *world) outage() (longest time.Duration) {
	last, answered := w.now, w.answered
	for end := w.now + 3*time.Second; w.now < end; {
		for _, n := range w.nodes {
			if n.machine != nil && n.machine.State().Gate.Slots != nil {
				n.after(0, n.write)
			}
		}
		w.runUntil(w.now + 5*ms)
		if longest = max(longest, w.now-last); w.answered > answered {
			last, answered = w.now, w.answered
		}
	}
	return longest
}

func TestOutages(t *testing.T) {
	const long = time.Hour
	for name, c := range map[string]struct {
		limit time.Duration
		fault func(primary, replica *node)
	}{
		"the primary crashes": {400 * ms, func(p, _ *node) { p.refuse(); p.stop() }},
		"the primary freezes": {600 * ms, func(p, _ *node) { p.pausedUntil = long }},
		"the primary goes deaf": {650 * ms, func(p, _ *node) {
			p.raftCutUntil = long
			for _, other := range p.nodes {
				other.cutUntil[p.index] = long
			}
		}},
		"the primary restarts at once": {450 * ms, func(p, _ *node) { p.stop(); p.start(false) }},
		"the primary leaves":           {100 * ms, func(p, _ *node) { p.machine.Leave(); p.step() }},
		"the primary's disk fails":     {300 * ms, func(p, _ *node) { p.diskFailedUntil = long; p.step() }},
		"the primary's disk fails, and its Raft with it": {300 * ms, func(p, _ *node) {
			p.diskFailedUntil, p.raftCutUntil = long, long
			p.step()
		}},
		"a replica crashes":           {50 * ms, func(_, r *node) { r.refuse(); r.stop() }},
		"a replica freezes":           {600 * ms, func(_, r *node) { r.pausedUntil = long }},
		"a replica makes no progress": {700 * ms, func(_, r *node) { r.dataStalledUntil = long }},
		"a replica leaves":            {50 * ms, func(_, r *node) { r.machine.Leave(); r.step() }},
	} {
		t.Run(name, func(t *testing.T) {
			eachCalmShard(t, func(w *world, primary, replica *node) {
				c.fault(primary, replica)
				if got := w.outage(); got > c.limit {
					t.Errorf("writes stopped for %v, want at most %v", got, c.limit)
				}
			})
		})
	}
}

func TestNoNeedlessChange(t *testing.T) {
	for name, trouble := range map[string]func(w *world, n *node){
		"lanes are held for seconds": func(w *world, n *node) { n.lanesHeldUntil = w.now + 5*time.Second },
		"the machine is suspended":   func(w *world, n *node) { n.pausedUntil = w.now + 5*time.Second },
		"Raft has no quorum":         func(w *world, n *node) { n.raftCutUntil = w.now + 5*time.Second },
	} {
		t.Run(name, func(t *testing.T) {
			eachCalmShard(t, func(w *world, _, _ *node) {
				version := w.shard().Version
				for _, n := range w.nodes {
					trouble(w, n)
				}
				w.runUntil(w.now + 6*time.Second)
				if w.shard().Version != version || !w.healthy() {
					t.Errorf("the shard changed to %+v", w.shard())
				}
			})
		})
	}
}

func TestReplicaWithAStaleViewDoesNotClaimToBeInSync(t *testing.T) {
	eachCalmShard(t, func(w *world, _, replica *node) {
		if !replica.machine.State().InSync {
			t.Fatal("a healthy replica is not in sync")
		}
		// It hears nothing from Raft, so its view lists it throughout.
		replica.raftCutUntil = w.now + 4*time.Second
		replica.refuse()
		replica.stop()
		w.runUntil(w.now + time.Second)
		if w.shard().Lists(replica.id) {
			t.Fatal("the replica was not removed")
		}
		replica.start(false)
		for end := w.now + 4*time.Second; w.now < end; w.runUntil(w.now + ms) {
			if replica.machine.State().InSync && !w.shard().Lists(replica.id) {
				t.Fatal("it claims to be in sync, but the set does not list it")
			}
		}
		if !replica.machine.State().InSync {
			t.Fatal("it never got back in sync")
		}
	})
}

func TestShortMemberWaitsForAnOperator(t *testing.T) {
	eachCalmShard(t, func(w *world, _, replica *node) {
		for _, n := range w.nodes {
			n.stop()
		}
		replica.short = true
		replica.start(false)
		w.runUntil(w.now + 3*time.Second)
		if phase := replica.machine.State().Phase; phase != Stuck {
			t.Fatalf("the replica is %v", phase)
		}
		w.oracle = oracle{} // The operator accepts the loss.
		if err := replica.machine.Order(Takeover); err != nil {
			t.Fatal(err)
		}
		if got := w.outage(); got > 200*ms {
			t.Errorf("it served after %v", got)
		}
	})
}

func TestMemberWithoutItsLogCannotTakeOver(t *testing.T) {
	eachCalmShard(t, func(w *world, _, replica *node) {
		for _, n := range w.nodes {
			n.stop()
		}
		replica.log, replica.synced = history{}, history{}
		replica.start(false)
		w.runUntil(w.now + 3*time.Second)
		if w.shard().Primary == replica.id {
			t.Error("it took over")
		}
	})
}

func TestSoleMemberWithoutItsLogDoesNotEmptyItsReplicas(t *testing.T) {
	eachCalmShard(t, func(w *world, primary, _ *node) {
		w.outage()
		for _, n := range w.nodes[1:] {
			n.stop()
		}
		w.runUntil(w.now + 2*time.Second)
		primary.stop()
		primary.log, primary.synced = history{}, history{}
		w.oracle = oracle{} // What only the primary held is gone.
		for _, n := range w.nodes {
			n.start(false)
			w.runUntil(w.now + time.Second)
		}
		state := primary.machine.State()
		if state.Phase != Stuck || state.Heir == primary.id {
			t.Fatalf("the primary is %v, and names %.2s", state.Phase, state.Heir)
		}
		if err := w.find(state.Heir).machine.Order(Takeover); err != nil {
			t.Fatal(err)
		}
		if w.runUntil(w.now + 2*time.Second); !w.healthy() || len(primary.log.writes) == 0 {
			t.Error("the primary was not filled again")
		}
	})
}

func FuzzDecodeMessage(f *testing.F) {
	f.Add(Message{Header{Kind: Grant, Boot: 7, Lease: maxLease, Position: replication.Position{Epoch: 1, Offset: 2}, Short: true}, topology.ShardID("s")}.Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		message, err := DecodeMessage(data)
		if err != nil {
			return
		}
		if again, err := DecodeMessage(message.Encode()); err != nil || again != message {
			t.Fatalf("%+v came back as %+v, %v", message, again, err)
		}
	})
}

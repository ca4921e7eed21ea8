package failover

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/shoal/shoal/cluster/topology"
)

// The simulation runs one shard's machines from one seed. Raft is a list of
// topologies that commits late and is learned later still; replication is a
// model of its contract. This file has time, the network and Raft.

// Clauses that lie outside the machine, in the parts that the simulation models.
const (
	clockCountsSuspend clause = machineClauses + iota
	emptyFolderIsANewNode
	powerLossMarksShort
	followOnlyALeader
	viewNeverGoesBack
	allClauses
)

const ms = time.Millisecond

type event struct {
	at  time.Duration
	seq int
	run func()
}

type agenda []event

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].seq < a[j].seq
}
func (a *agenda) Push(any) {}
func (a *agenda) Pop() any { return nil }

type world struct {
	rng     *rand.Rand
	omitted clause
	now     time.Duration
	agenda  agenda
	seq     int
	// trace, if set, is told of every notable event.
	trace func(string)

	weather
	settings Settings
	nodes    []*node
	ids      int

	// history holds every topology that Raft has committed.
	history  []*topology.Topology
	inFlight []*topology.Command

	oracle
}

func (w *world) keeps(c clause) bool { return w.omitted != c }

func (w *world) logf(format string, args ...any) {
	if w.trace != nil {
		w.trace(fmt.Sprintf("%9.4f ", w.now.Seconds()) + fmt.Sprintf(format, args...))
	}
}

func (w *world) after(d time.Duration, run func()) {
	w.seq++
	w.agenda = append(w.agenda, event{w.now + d, w.seq, run})
	heap.Fix(&w.agenda, len(w.agenda)-1)
}

// runUntil checks the nodes' answers after every event.
func (w *world) runUntil(end time.Duration) {
	for len(w.agenda) > 0 && w.agenda[0].at <= end && w.violation == nil {
		next, last := w.agenda[0], len(w.agenda)-1
		w.agenda[0], w.agenda = w.agenda[last], w.agenda[:last]
		if last > 0 {
			heap.Fix(&w.agenda, 0)
		}
		w.now = next.at
		next.run()
		w.readEverywhere()
	}
	w.now = end
}

func (w *world) chance(p float64) bool { return w.rng.Float64() < p }

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.rng.Int64N(int64(d))) }

// delay is mostly short, and with the given odds anything up to seconds.
func (w *world) delay(usual time.Duration, oddsOfLate float64) time.Duration {
	if w.chance(oddsOfLate) {
		return w.upTo(40 * ms << w.rng.IntN(7))
	}
	return usual/10 + w.upTo(usual)
}

func (w *world) latest() *topology.Topology { return w.history[len(w.history)-1] }

// shard is the truth, which no node need know yet.
func (w *world) shard() topology.Shard {
	shard, _ := w.latest().ShardOf(w.history[0].NodeIDs()[0])
	return shard
}

func (w *world) find(id topology.NodeID) *node {
	for _, n := range w.nodes {
		if n.id == id {
			return n
		}
	}
	return nil
}

func (w *world) newID() topology.NodeID {
	w.ids++
	return topology.NodeID(fmt.Sprintf("%02x%038d", w.ids, 0))
}

// enrol adds a new node to the shard, outside the in-sync set.
func (w *world) enrol() topology.NodeID {
	id := w.newID()
	w.commit(topology.Command{Join: &topology.Join{Node: topology.Node{ID: id}, Shard: topology.Shard{ID: topology.ShardID(id)}}})
	w.commit(topology.Command{Replicate: &topology.Replicate{Node: id, Primary: w.shard().Primary}})
	return id
}

func (w *world) commit(command topology.Command) {
	next, err := w.latest().Apply(command)
	if err != nil {
		return
	}
	w.history = append(w.history, next)
	if shard := w.shard(); w.trace != nil {
		w.logf("raft: version %d, epoch %d, primary %.2s, in sync %.2s", shard.Version, shard.Epoch, shard.Primary, shard.InSync)
	}
	for _, n := range w.nodes {
		n.learnLater()
	}
	w.provoke(nil)
}

// Propose implements Actions.
func (n *node) Propose(command topology.Command) {
	w := n.world
	if w.now < n.raftCutUntil || w.chance(w.loss) {
		return
	}
	w.inFlight = append(w.inFlight, &command)
	w.after(max(w.delay(6*ms, w.lateRaft), w.raftStalledUntil-w.now+w.upTo(w.raftScatter+1)), func() {
		w.inFlight = slices.DeleteFunc(w.inFlight, func(c *topology.Command) bool { return c == &command })
		w.commit(command)
	})
	w.provoke(n)
}

// learnLater lets the node apply what Raft has committed so far.
func (n *node) learnLater() {
	w, index := n.world, len(n.history)-1
	var learn func()
	learn = func() {
		if wait := max(n.raftCutUntil, n.raftLagUntil) - w.now; wait > 0 {
			n.after(wait, learn)
		} else if index > n.applied {
			n.applied = index
			n.step()
			w.provoke(n)
		}
	}
	n.after(w.delay(4*ms, w.lateRaft), learn)
}

// Send implements Actions. A message may outlive either process.
func (n *node) Send(id topology.NodeID, message Message) {
	w, from, to := n.world, n.id, n.find(id)
	if to == nil || w.now < n.cutUntil[to.index] || w.chance(w.loss) {
		return
	}
	w.after(w.delay(ms, w.lateMessage), func() {
		if to.id == id {
			to.after(0, func() {
				to.machine.Receive(from, message)
				to.step()
			})
		}
	})
}

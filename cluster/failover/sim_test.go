package failover

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shoal/shoal/cluster/topology"
)

var (
	seedCount = flag.Uint64("seeds", 1000, "how many seeds the simulation runs")
	traceSeed = flag.Int64("seed", -1, "run only this seed, and print what happens")
)

var errNoRecovery = errors.New("the shard did not recover")

// oracle is what clients have been promised.
type oracle struct {
	// durable is the longest log that has committed or been read.
	durable []*write
	// answered is how much of it some client has seen.
	answered  int
	violation error
}

func (w *world) fail(format string, args ...any) {
	if w.violation == nil {
		w.violation = fmt.Errorf("at %v: %s", w.now, fmt.Sprintf(format, args...))
	}
}

func (w *world) noteCommit(n *node, log []*write) {
	switch {
	case holds(log, w.durable):
		w.durable = log
	case !holds(w.durable, log):
		w.fail("%.2s built %d writes on a log that lacks some of the %d committed", n.id, len(log), len(w.durable))
	}
}

// readEverywhere stands for clients that read from every node at every moment.
// A read sees the writes that have committed, and all that were inherited.
func (w *world) readEverywhere() {
	for _, n := range w.nodes {
		if !n.leading || w.now < n.pausedUntil || n.clock() >= n.lease {
			continue
		}
		if !holds(n.log.writes, w.durable[:w.answered]) {
			w.fail("%.2s answered a read without all %d acknowledged writes", n.id, w.answered)
			return
		}
		seen := n.log.writes[:max(n.committed, n.inherited)]
		w.noteCommit(n, seen)
		w.answered = max(w.answered, len(seen))
	}
}

func newWorld(seed uint64, omitted clause, nodes int) *world {
	w := &world{rng: rand.New(rand.NewPCG(seed, 0)), omitted: omitted, settings: Settings{Timeout: 500 * ms, ReplicaAck: true}}
	first, err := topology.Alone(topology.Node{ID: w.newID()})
	if err != nil {
		panic(err)
	}
	w.history = append(w.history, first)
	if nodes == 0 {
		nodes = []int{2, 2, 2, 3, 3, 4}[w.rng.IntN(6)]
	}
	ids := first.NodeIDs()
	for len(ids) < nodes {
		ids = append(ids, w.enrol())
	}
	for i, id := range ids {
		// Clocks differ by up to 9%, just inside the grantors' margin.
		rate := []float64{0.957, 1, 1.043}[w.rng.IntN(3)]
		w.nodes = append(w.nodes, &node{world: w, index: i, id: id, rate: rate, skew: time.Hour + w.upTo(time.Hour), applied: len(w.history) - 1})
	}
	for _, n := range w.nodes {
		w.after(0, func() { n.start(true) })
	}
	w.every(40*ms, func() {
		for _, n := range w.nodes {
			n.after(0, n.write)
		}
	})
	return w
}

func (w *world) every(mean time.Duration, run func()) {
	w.after(w.upTo(2*mean), func() {
		run()
		w.every(mean, run)
	})
}

// healthy reports whether one node serves, with all the others in sync.
func (w *world) healthy() bool {
	return !slices.ContainsFunc(w.nodes, func(n *node) bool {
		if n.machine == nil || n.applied != len(w.history)-1 {
			return true
		}
		state := n.machine.State()
		return !state.InSync && (state.Phase != Serving || n.clock() >= n.lease || state.Gate != Gate{Slots: allSlots})
	})
}

// simulate runs faults for a while, then lets the shard recover.
func simulate(seed uint64, omitted clause, trace func(string)) error {
	w := newWorld(seed, omitted, 0)
	w.trace = trace
	if w.chance(0.1) {
		w.settings.MinReplicas = 1
	}
	w.drawWeather()
	w.every(150*ms<<w.rng.IntN(3), func() { w.injectFault(nil) })
	w.runUntil(6 * time.Second)

	w.logf("the faults end")
	w.weather = weather{}
	for deadline := w.now + 20*time.Second; w.violation == nil && !w.healthy(); w.runUntil(w.now + 100*ms) {
		// A member that is gone for good may leave the decision to an operator.
		if slices.ContainsFunc(w.nodes, func(n *node) bool { return n.machine != nil && n.machine.State().Phase == Stuck }) &&
			slices.ContainsFunc(w.shard().InSync, func(id topology.NodeID) bool { return w.find(id) == nil }) {
			return nil
		}
		if w.now > deadline {
			return errNoRecovery
		}
	}
	return w.violation
}

// firstFailure runs the seeds from first up to end on every core.
func firstFailure(first, end uint64, run func(seed uint64) error) (seed uint64, err error) {
	var next atomic.Uint64
	var mu sync.Mutex
	var wg sync.WaitGroup
	next.Store(first)
	for range runtime.GOMAXPROCS(0) {
		wg.Go(func() {
			for s := next.Add(1) - 1; s < end; s = next.Add(1) - 1 {
				if failure := run(s); failure != nil {
					next.Store(end)
					mu.Lock()
					if err == nil || s < seed {
						seed, err = s, failure
					}
					mu.Unlock()
				}
			}
		})
	}
	wg.Wait()
	return seed, err
}

func TestSimulation(t *testing.T) {
	if *traceSeed >= 0 {
		if err := simulate(uint64(*traceSeed), 0, func(line string) { t.Log(line) }); err != nil {
			t.Fatal(err)
		}
		return
	}
	if seed, err := firstFailure(0, *seedCount, func(seed uint64) error { return simulate(seed, 0, nil) }); err != nil {
		t.Fatalf("%v\nreplay with: go test ./cluster/failover -run 'TestSimulation$' -seed %d", err, seed)
	}
}

// teeth names each clause, with a seed that is known to need it. When a change
// moves the seeds, the test searches on from there and logs a new one.
var teeth = map[clause]struct {
	name string
	seed uint64
}{
	waitBeforeAdding:        {"wait before adding", 21},
	catchUpBeforeAdding:     {"catch up before adding", 4621},
	waitUntilRemoved:        {"wait until removed", 10},
	timedOutStaysPending:    {"timed out stays pending", 49},
	syncBeforeAlone:         {"sync before alone", 194},
	syncWhileProposingAlone: {"sync while proposing alone", 84},
	syncUntilAnotherListed:  {"sync until another listed", 46},
	leaseFromPending:        {"lease from pending", 552},
	leaseFromSending:        {"lease from sending", 3161},
	leaseMargin:             {"lease margin", 845},
	leaseGrantedAtStart:     {"lease granted at start", 3452},
	holdEveryLease:          {"hold every lease", 1193},
	dropLeasesToYield:       {"drop leases to yield", 2255},
	takeoverKeepsSet:        {"takeover keeps set", 59},
	stopGranting:            {"stop granting", 460},
	waitOutLease:            {"wait out lease", 211},
	commitInheritedTail:     {"commit inherited tail", 1729},
	onlyMembersTakeOver:     {"only members take over", 2},
	restartNeedsTakeover:    {"restart needs takeover", 200},
	shortCannotTakeOver:     {"short cannot take over", 3},
	catchUpToClearShort:     {"catch up to clear short", 2171},
	everyMemberVouches:      {"every member vouches", 3},
	vouchNoLater:            {"vouch no later", 1},
	vouchSinceStart:         {"vouch since start", 5},
	vouchAtCurrentVersion:   {"vouch at current version", 511},
	clockCountsSuspend:      {"clock counts suspend", 209},
	emptyFolderIsANewNode:   {"empty folder is a new node", 29},
	powerLossMarksShort:     {"power loss marks short", 1},
	followOnlyALeader:       {"follow only a leader", 0},
	viewNeverGoesBack:       {"view never goes back", 7181},
}

func TestSimulationNoticesEachMissingClause(t *testing.T) {
	for omitted := clause(1); omitted < allClauses; omitted++ {
		tooth, named := teeth[omitted]
		if !named {
			t.Fatalf("clause %d has no entry", omitted)
		}
		t.Run(tooth.name, func(t *testing.T) {
			seed, err := firstFailure(tooth.seed, tooth.seed+max(*seedCount, 20_000), func(seed uint64) error {
				// Only a lost write or a stale read counts, not a hang.
				if err := simulate(seed, omitted, nil); !errors.Is(err, errNoRecovery) {
					return err
				}
				return nil
			})
			if err == nil {
				t.Fatal("no seed failed without it")
			}
			if err := simulate(seed, 0, nil); err != nil {
				t.Fatalf("seed %d fails with it too: %v", seed, err)
			}
			t.Logf("seed %d: %v", seed, err)
		})
	}
}

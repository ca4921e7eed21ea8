package topology

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// The simulation moves one slot among three shards, by both kinds of migration, with
// the real commands and a model of the nodes. It takes for granted what the failover
// simulation shows: a shard's committed writes survive a takeover, the rest may not,
// and a deposed primary answers nothing. There is no time; any enabled step may be next.

var seedCount = flag.Uint64("seeds", 300, "how many seeds the simulation runs")

const (
	simKeys, simShards = 3, 3
	simSlot            = 0
	absent             = 0
)

// clause is a rule that a run can leave out, to show that it is needed.
type clause string

const (
	purgeFirst        clause = "the target purges first"
	forwardWrites     clause = "writes to copied keys are forwarded"
	commitBeforeAck   clause = "the target commits before it acknowledges"
	stayStill         clause = "only Raft ends the pause"
	flipOneAttempt    clause = "a flip is for one attempt"
	flushEndsAttempt  clause = "a flush ends the attempt"
	flushWaitsForSeal clause = "a flush waits once sealed"
	holdKeys          clause = "MIGRATE holds its keys"
	askAfterCommit    clause = "ASK waits for the deletion"
	doubtAfterTimeout clause = "a MIGRATE with no answer leaves a doubt"
	doubtAfterFall    clause = "a new primary doubts its open slots"
)

// data is a shard's keys of the slot. A value is the number of the write that set it.
type data [simKeys]int

// entry is the data after a write, and what follows its commit.
type entry struct {
	data
	then func()
}

type simShard struct {
	*world
	id        ShardID
	committed data
	log       []entry
	// seen indexes the history.
	seen int
	simProcess
}

// simProcess is what a takeover loses.
type simProcess struct {
	out, in *stream
	// stilled names the attempt for which the slot waits.
	stilled string
	begun   map[string]bool
	held    [simKeys]*parcel
	doubt   bool
}

type world struct {
	rng     *rand.Rand
	omitted clause
	history []*Topology
	shards  []*simShard
	// later holds the proposals and messages that are on their way.
	later   []func()
	parcels []*parcel

	// writes has each key's values in the order they were written. Those before floor may not be read any more.
	writes    [simKeys][]int
	floor     [simKeys]int
	serial    int
	violation error
	completed int
}

func (w *world) keeps(c clause) bool { return w.omitted != c }
func (w *world) latest() *Topology   { return w.history[len(w.history)-1] }
func (w *world) pick() *simShard     { return w.shards[w.rng.IntN(simShards)] }

func (w *world) shard(id ShardID) *simShard {
	return w.shards[slices.IndexFunc(w.shards, func(s *simShard) bool { return s.id == id })]
}

func (w *world) commit(command Command) bool {
	before, _ := w.latest().Owner(simSlot)
	next, err := w.latest().Apply(command)
	if err == nil {
		w.history = append(w.history, next)
	}
	if after, _ := next.Owner(simSlot); after.ID != before.ID {
		w.completed++
	}
	return err == nil
}

// propose commits a command some time later, perhaps twice.
func (w *world) propose(command Command) {
	for range 1 + w.rng.IntN(10)/9 {
		w.later = append(w.later, func() { w.commit(command) })
	}
}

func (s *simShard) view() *Topology { return s.history[s.seen] }
func (s *simShard) primary() NodeID { return s.latest().Shards[s.id].Primary }

func (s *simShard) data() data {
	if len(s.log) > 0 {
		return s.log[len(s.log)-1].data
	}
	return s.committed
}

func (s *simShard) change(key, value int, then func()) {
	next := s.data()
	next[key] = value
	s.log = append(s.log, entry{next, then})
}

// whenCommitted runs then once all so far has committed, unless the primary falls first.
func (s *simShard) whenCommitted(then func()) { s.log = append(s.log, entry{s.data(), then}) }

func (s *simShard) commitOne() {
	if len(s.log) > 0 {
		first := s.log[0]
		if s.committed, s.log = first.data, s.log[1:]; first.then != nil {
			first.then()
		}
	}
}

func (s *simShard) learn() {
	s.seen += s.rng.IntN(len(s.history) - s.seen)
	if !slices.ContainsFunc(s.view().Migrations, func(m *Migration) bool { return m.State == Running && m.Key() == s.stilled }) {
		s.stilled = ""
	}
	if m, _ := s.view().MoveOf(simSlot); !m.Migrating || m.From != s.id {
		s.doubt = false
	}
}

// fall has the shard's node restart and take over, with some of its uncommitted writes.
func (s *simShard) fall() {
	shard := s.latest().Shards[s.id]
	s.commit(Command{Takeover: &Takeover{Shard: s.id, Version: shard.Version, Node: shard.Primary}})
	if kept := s.rng.IntN(len(s.log) + 1); kept > 0 {
		s.committed = s.log[kept-1].data
	}
	if s.in != nil {
		s.in.broken = true
	}
	if m, _ := s.latest().MoveOf(simSlot); m.To == s.id {
		s.shard(m.From).breakLinks()
	}
	s.log, s.seen = nil, len(s.history)-1
	m, _ := s.view().MoveOf(simSlot)
	s.simProcess = simProcess{begun: map[string]bool{}, doubt: m.Migrating && m.From == s.id && s.keeps(doubtAfterFall)}
}

func (s *simShard) owns() bool {
	owner, _ := s.view().Owner(simSlot)
	return owner.ID == s.id
}

// server follows a client's ASK from this shard, and returns who answers for a key, if anyone.
func (s *simShard) server(key int, write bool) *simShard {
	m, _ := s.view().MoveOf(simSlot)
	switch {
	case !s.owns() || s.stilled != "" || m.Halted || write && (s.doubt || s.held[key] != nil && s.keeps(holdKeys)):
		return nil
	case !m.Migrating || s.data()[key] != absent:
		return s
	case len(s.log) > 0 && s.keeps(askAfterCommit):
		return nil
	}
	target := s.shard(m.To)
	if theirs, _ := target.view().MoveOf(simSlot); theirs.Importing && theirs.To == target.id && !theirs.Halted && theirs.From == s.id && target.seen >= s.seen {
		return target
	}
	return nil
}

// note records a write, and returns its acknowledgement.
func (w *world) note(key, value int) func() {
	at := len(w.writes[key])
	w.writes[key] = append(w.writes[key], value)
	return func() { w.floor[key] = max(w.floor[key], at) }
}

func (s *simShard) write() {
	key, value := s.rng.IntN(simKeys), absent
	if s = s.server(key, true); s == nil {
		return
	}
	if s.rng.IntN(3) > 0 {
		s.serial++
		value = s.serial
	}
	s.change(key, value, s.note(key, value))
	if out := s.out; out != nil && key < out.copied && s.keeps(forwardWrites) {
		out.frames = append(out.frames, frame{key: key, value: value})
	}
}

func (s *simShard) flush() {
	if len(s.latest().Moves)+len(s.view().Moves) > 0 || s.stilled != "" && (s.owns() || s.keeps(flushWaitsForSeal)) {
		return
	}
	for key := range simKeys {
		if s.owns() {
			s.change(key, absent, s.note(key, absent))
		} else {
			s.change(key, absent, nil)
		}
	}
	for _, stream := range []*stream{s.out, s.in} {
		if stream != nil && s.stilled == "" && s.keeps(flushEndsAttempt) {
			stream.broken = true
		}
	}
}

// readEverywhere stands for clients that read every key from every shard after every step.
func (w *world) readEverywhere() {
	for _, asked := range w.shards {
		for key := range simKeys {
			s := asked.server(key, false)
			if s == nil || len(s.log) > 0 {
				continue
			}
			i := slices.Index(w.writes[key][w.floor[key]:], s.committed[key])
			if i < 0 {
				w.violation = fmt.Errorf("key %d reads as %d, after the writes %v of which %d are overwritten", key, s.committed[key], w.writes[key], w.floor[key])
				return
			}
			w.floor[key] += i
		}
	}
}

func newWorld(seed uint64, omitted clause) *world {
	w := &world{rng: rand.New(rand.NewPCG(seed, 0)), omitted: omitted, writes: [simKeys][]int{{absent}, {absent}, {absent}}}
	var nodes []Node
	for i := range simShards {
		nodes = append(nodes, Node{ID: NodeID(fmt.Sprintf("%02x%038d", i+1, 0))})
	}
	first, err := Found(nodes, 0)
	if err != nil {
		panic(err)
	}
	w.history = []*Topology{first}
	for _, node := range nodes {
		w.shards = append(w.shards, &simShard{world: w, id: first.Nodes[node.ID].Shard, simProcess: simProcess{begun: map[string]bool{}}})
	}
	return w
}

func (w *world) deliver() {
	if len(w.later) > 0 {
		i := w.rng.IntN(len(w.later))
		run := w.later[i]
		w.later = slices.Delete(w.later, i, i+1)
		run()
	}
}

// step is a node's own work, which needs no fault and no client.
func (w *world) step() {
	s := w.pick()
	[]func(){w.deliver, s.commitOne, s.commitOne, s.learn, s.send, s.receive, s.sweep, s.moveKeys}[w.rng.IntN(8)]()
}

func simulate(seed uint64, omitted clause) (*world, error) {
	w := newWorld(seed, omitted)
	calm := 100 << w.rng.IntN(4)
	for steps := 0; steps < 3000 && w.violation == nil; steps++ {
		switch s, draw := w.pick(), w.rng.IntN(calm); {
		case draw < 8:
			[]func(){s.fall, s.flush, s.breakLinks, s.cancel, s.startMigration, s.startMigration, s.startMigration, s.startMove}[draw]()
		case draw < calm/6:
			s.write()
		default:
			w.step()
		}
		w.readEverywhere()
	}
	for steps := 0; w.violation == nil && !w.atRest(); steps++ {
		if steps > 20_000 {
			return w, fmt.Errorf("the slot is stuck: %+v %+v", w.latest().Moves, w.latest().MigrationsOf(w.shards[0].id))
		}
		w.step()
		w.readEverywhere()
	}
	return w, w.violation
}

// atRest reports whether one shard serves the slot, and the others have none of its keys.
func (w *world) atRest() bool {
	return len(w.later) == 0 && len(w.latest().Moves) == 0 && !slices.ContainsFunc(w.shards, func(s *simShard) bool {
		return s.view() != w.latest() || len(s.view().MigrationsOf(s.id)) > 0 || len(s.log) > 0 ||
			s.owns() && s.server(0, true) != s || !s.owns() && s.committed != data{}
	})
}

func TestSimulation(t *testing.T) {
	completed := 0
	for seed := range *seedCount {
		w, err := simulate(seed, "")
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		completed += w.completed
	}
	if t.Logf("the slot changed hands %d times", completed); completed < int(*seedCount) {
		t.Error("too few moves were completed")
	}
}

func TestSimulationNoticesEachMissingClause(t *testing.T) {
	for _, omitted := range []clause{
		purgeFirst, forwardWrites, commitBeforeAck, stayStill, flipOneAttempt, flushEndsAttempt,
		flushWaitsForSeal, holdKeys, askAfterCommit, doubtAfterTimeout, doubtAfterFall,
	} {
		t.Run(string(omitted), func(t *testing.T) {
			for seed := range uint64(5000) {
				// Only a lost write, a stale read or a revived key counts, not a hang.
				if w, _ := simulate(seed, omitted); w.violation != nil {
					t.Logf("seed %d: %v", seed, w.violation)
					return
				}
			}
			t.Error("no seed failed without it")
		})
	}
}

package drill

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/shoal/shoal/internal/launch"
)

// Siege is one cluster that goes through drill after drill, for a soak. Two of
// its nodes are never ended, so that whatever they leak adds up.
type Siege struct {
	run    *run
	rounds int
}

// SiegeOptions describe the cluster.
type SiegeOptions struct {
	Binary, Dir string
	// FirstPort is followed by the other nodes' ports.
	FirstPort int
	Settings  []string
	Seed      uint64
	// Patience is how long the cluster may take to recover.
	Patience time.Duration
}

// Besiege starts the cluster. The caller closes the siege even after an error.
func Besiege(ctx context.Context, o SiegeOptions) (*Siege, error) {
	const pauses = 20
	r := &run{
		options: options{server: o.Binary, settings: o.Settings, patience: o.Patience, lasting: true, pauses: pauses},
		random:  rand.New(rand.NewPCG(o.Seed, 0)), servers: map[string]*launch.Server{}, result: result{Seed: o.Seed},
	}
	for i := range nodeCount {
		r.ports = append(r.ports, o.FirstPort+i)
	}
	err := r.open(ctx, o.Dir)
	if err == nil {
		r.spared = []string{r.layout[0].primary.addr, r.layout[1].replicas[0].addr}
	}
	return &Siege{run: r}, err
}

// Close kills the nodes.
func (s *Siege) Close() {
	for _, server := range s.run.servers {
		server.Kill()
	}
}

// Node is a process of a siege.
type Node struct {
	*launch.Server
	Spared bool
}

// Shards returns each shard's nodes, with the primary first, as of the last round's end.
func (s *Siege) Shards() (shards [][]Node) {
	for _, shard := range s.run.layout {
		var nodes []Node
		for _, m := range shard.members() {
			nodes = append(nodes, Node{s.run.servers[m.addr], slices.Contains(s.run.spared, m.addr)})
		}
		shards = append(shards, nodes)
	}
	return shards
}

// Settle waits until every node is in sync.
func (s *Siege) Settle(ctx context.Context) error { return s.run.settle(ctx) }

// Slots returns the slots that the rounds move, one of each shard.
func (s *Siege) Slots() []int { return slices.Clone(s.run.slots) }

// Round is the outcome of one drill.
type Round struct {
	// Report is the timeline and the verdicts.
	Report string
	// Episodes counts the times that the cluster was broken, or a slot sent to and fro.
	Episodes, Acknowledged int
	LongestOutage          time.Duration
}

// Attack turns to the next shard, and plays chaos and one kind of migration on it.
func (s *Siege) Attack(ctx context.Context) (Round, error) {
	const chaosFaults, moveFaults = 10, 3
	r := s.run
	moves := []scenario{whileMoving("migrate", "", (*run).stream, 5000), whileMoving("migrate-keys", "", (*run).moveKeyByKey, 300)}[s.rounds%2]
	s.rounds++
	r.slots, r.layout = append(r.slots[1:], r.slots[0]), append(r.layout[1:], r.layout[0])
	r.result = result{Seed: r.result.Seed}
	r.scenario.play = func(ctx context.Context, r *run) error {
		r.faults = chaosFaults
		if err := playChaos(ctx, r); err != nil {
			return err
		}
		r.faults = moveFaults
		return moves.play(ctx, r)
	}
	err := r.exercise(ctx)
	if err == nil && !r.result.Passed {
		err = errors.New("the drill failed")
	}
	if err == nil {
		err = r.await(ctx, func() error { return r.forgetWiped(ctx) })
	}
	return Round{r.result.String(), len(r.result.Episodes), r.result.Findings.Acknowledged, time.Duration(r.result.longestOutage())}, err
}

// forgetWiped does an operator's duty, since the others keep looking for a node until it is forgotten.
func (r *run) forgetWiped(ctx context.Context) error {
	view, err := r.viewFrom(ctx, r.addrs[0])
	for _, node := range view {
		if !slices.ContainsFunc(r.members(), func(m member) bool { return m.id == node.ID }) {
			err = errors.Join(err, r.send(ctx, r.addrs[0], "cluster", "forget", node.ID))
		}
	}
	return err
}

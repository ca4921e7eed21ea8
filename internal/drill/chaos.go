package drill

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/shoal/shoal/internal/drill/traffic"
)

// blow is one fault of a plan. It names its victim by place, so that a seed gives
// the same plan whoever is primary by then.
type blow struct {
	fault   fault
	shard   int
	primary bool
}

// move injects a blow's fault the first time that it names it, and heals it the second.
type move struct {
	blow  int
	pause time.Duration
}

// plan is one to three faults on different nodes, in any interleaving.
type plan struct {
	blows []blow
	moves []move
}

// drawPlan stays within what Shoal survives. Any number of nodes may stop or be
// cut off, as they all return with their folders. A folder is lost only as the
// first move, when the shard's other node is known to hold every write.
func drawPlan(random *rand.Rand, limit int, peer bool) (p plan) {
	kinds := []fault{crash, crash, restart, freeze, freeze, terminate, busy, partition, partitionIn, partitionOut, partitionShard, wipe}
	kinds = slices.DeleteFunc(kinds, func(f fault) bool { return peer && f.shoalOnly })
	for count := min(limit, []int{1, 1, 2, 2, 3}[random.IntN(5)]); len(p.blows) < count; {
		next := blow{kinds[random.IntN(len(kinds))], attacked, random.IntN(3) > 0}
		if random.IntN(3) == 0 {
			next.shard = random.IntN(shardCount)
		}
		taken := slices.ContainsFunc(p.blows, func(b blow) bool { return b.shard == next.shard && b.primary == next.primary })
		// A wiped Redis node needs an operator, who needs the other nodes.
		if taken || next.fault.name == wipe.name && (len(p.blows) > 0 || peer && count > 1) {
			continue
		}
		p.blows = append(p.blows, next)
		p.moves = append(p.moves, move{blow: len(p.blows) - 1}, move{blow: len(p.blows) - 1})
	}
	rest := p.moves[1:]
	random.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	// Short pauses land inside a takeover, and long ones after it.
	for i := range len(p.moves) - 1 {
		longest := []time.Duration{50 * time.Millisecond, 700 * time.Millisecond, 1500 * time.Millisecond}[random.IntN(3)]
		p.moves[i].pause = time.Duration(random.Int64N(int64(longest)))
	}
	return p
}

func playChaos(ctx context.Context, r *run) (err error) {
	for left := r.faults; left > 0 && err == nil; left-- {
		switch r.random.IntN(20) {
		case 0:
			err = playKillAll(ctx, r)
		case 1:
			err = playLag(ctx, r)
		default:
			p := drawPlan(r.random, left, r.peer)
			left -= len(p.blows) - 1
			err = r.follow(ctx, p)
		}
	}
	return err
}

func (r *run) follow(ctx context.Context, p plan) error {
	if p.blows[0].fault.name == wipe.name {
		if err := r.await(ctx, func() error { return r.checkVoters(ctx) }); err != nil {
			return err
		}
	}
	victims := make([]member, len(p.blows))
	for i, b := range p.blows {
		if victims[i] = r.layout[b.shard].primary; !b.primary {
			victims[i] = r.layout[b.shard].replicas[0]
		}
		p.blows[i].fault = r.against(victims[i], b.fault)
	}
	name := p.blows[0].fault.name + " " + victims[0].role()
	if len(p.blows) > 1 {
		name = fmt.Sprintf("%d together", len(p.blows))
	}
	return r.episode(ctx, name, p.blows[0].shard, func() error {
		injected := make([]bool, len(p.blows))
		for _, m := range p.moves {
			step := p.blows[m.blow].fault.inject
			if injected[m.blow] {
				step = p.blows[m.blow].fault.heal
			}
			injected[m.blow] = true
			if err := step(r, ctx, victims[m.blow]); err != nil {
				return err
			}
			if !traffic.Sleep(ctx, m.pause) {
				return ctx.Err()
			}
		}
		return nil
	})
}

// checkVoters fails while a wiped node still has a vote, since wiping more
// before it is replaced could cost Raft its majority for good.
func (r *run) checkVoters(ctx context.Context) error {
	for _, addr := range r.addrs {
		fields, err := r.status(ctx, addr)
		if err != nil {
			return err
		}
		for voter := range strings.FieldsFuncSeq(fields["cluster_raft_voters"], func(c rune) bool { return c == ',' }) {
			if !slices.ContainsFunc(r.members(), func(m member) bool { return m.id == voter }) {
				return fmt.Errorf("%s still counts the wiped node %s as a voter", addr, voter)
			}
		}
	}
	return nil
}

package cluster

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/shoal/shoal/cluster/bus"
	"github.com/shoal/shoal/cluster/failover"
	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/shard"
)

// moveRetry is the pause before asking the other side of a move again.
const moveRetry = 20 * time.Millisecond

// SetSlot implements CLUSTER SETSLOT.
func (c *Cluster) SetSlot(args []string) error {
	if own, _ := c.seen.Load().ShardOf(c.id); own.Primary != c.id {
		return asReply(topology.ErrNotPrimary)
	}
	slot, err := ParseSlot(args[0])
	if err != nil {
		return err
	}
	command := &topology.SetSlot{Slot: slot, Node: c.id, Action: topology.SlotAction(strings.ToLower(args[1]))}
	switch action := command.Action; {
	case action == topology.Stabilize && len(args) == 2:
		err = c.stabilize(command)
	case action == "node" && len(args) == 3:
		err = c.persist(func(ctx context.Context) error { return c.assign(ctx, slot, topology.NodeID(args[2])) })
	case (action == topology.Migrate || action == topology.Import) && len(args) == 3:
		command.Peer = topology.NodeID(args[2])
		err = c.submit(topology.Command{SetSlot: command})
	default:
		return reply("ERR Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP")
	}
	if err != nil {
		return err
	}
	if c.awaitGate(); command.Action == topology.Migrate {
		// A move that is being taken up again should find MIGRATE working.
		c.await(c.ctx, settleTimeout, func(*snapshot) bool {
			doubt, _ := c.opts.Keyspace.Doubt(slot)
			return doubt == 0
		})
	}
	return nil
}

// persist repeats a step that depends on another node, while that may help.
func (c *Cluster) persist(step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(c.ctx, bus.CallTimeout)
	defer cancel()
	for pause := time.Duration(0); ; pause = moveRetry {
		err := step(ctx)
		if errors.Is(err, errStale) {
			err = errBusy
		}
		if _, answer := errors.AsType[reply](err); err == nil || answer || isFinal(err) {
			return asReply(err)
		}
		if ctx.Err() != nil || !c.sleep(pause) {
			return reply("CLUSTERDOWN The other side of the slot's move does not answer")
		}
	}
}

// stabilize calls a move off. The slot stays halted while its target has keys.
func (c *Cluster) stabilize(command *topology.SetSlot) error {
	s := c.seen.Load()
	if m, open := s.MoveOf(command.Slot); open && m.Importing && !m.Halted && m.From == s.Nodes[c.id].Shard {
		// Halting a move that cannot then be ended would only take the slot away.
		if err := c.persist(func(ctx context.Context) error {
			_, err := c.askKeys(ctx, c.seen.Load(), m.To, topology.Move{Slot: m.Slot})
			return err
		}); err != nil {
			return err
		}
	}
	if err := c.submit(topology.Command{SetSlot: command}); err != nil {
		return err
	}
	return c.persist(func(ctx context.Context) error {
		s := c.seen.Load()
		m, _ := s.MoveOf(command.Slot)
		if _, assigned := s.Owner(m.Slot); !m.Halted || !assigned {
			return nil
		}
		_, err := c.endMove(ctx, s, m.To, m)
		return err
	})
}

// endMove ends a move if one side, which it has sealed, turns out to have no keys.
func (c *Cluster) endMove(ctx context.Context, s *snapshot, side topology.ShardID, m topology.Move) (ended bool, err error) {
	word, err := c.askKeys(ctx, s, side, m)
	if err != nil || word.HasKeys {
		return false, err
	}
	err = c.submit(topology.Command{EndMove: &topology.EndMove{Slot: m.Slot, Since: m.Since, Epoch: word.Epoch, Emptied: side}})
	return err == nil, err
}

// assign makes one attempt at CLUSTER SETSLOT NODE. Whichever node is asked, the
// slot leaves its owner only once that has vouched for being empty.
func (c *Cluster) assign(ctx context.Context, slot int, node topology.NodeID) error {
	s := c.seen.Load()
	if m, open := s.MoveOf(slot); open && m.From == s.Nodes[node].Shard {
		c.catchUp() // The move may have ended, and then the slot is no longer that node's.
		s = c.seen.Load()
	}
	target, known := s.ShardOf(node)
	owner, assigned := s.Owner(slot)
	m, open := s.MoveOf(slot)
	switch {
	case !known:
		return topology.UnknownNode(node)
	case target.Primary != node:
		return topology.ErrPeerNotPrimary
	case !assigned:
		err := c.submit(topology.Command{AddSlots: &topology.AddSlots{Node: node, Slots: []topology.Range{{First: slot, Last: slot}}}})
		if err != nil && c.seen.Load().CheckFree(slot) != nil {
			return errBusy // This node was behind.
		}
		return err
	case owner.ID == target.ID:
		return nil
	}
	holder := "its owner still holds"
	if owner.Primary == c.id {
		holder = "I still hold"
	}
	hasKeys := topology.Refusal(fmt.Sprintf("Can't assign hashslot %d to a different node while %s keys for this hash slot.", slot, holder))
	if !m.Migrating || m.To != target.ID {
		if word, err := c.askKeys(ctx, s, owner.ID, topology.Move{Slot: slot}); err != nil {
			return err
		} else if word.HasKeys {
			return hasKeys
		}
		seal := topology.SetSlot{Slot: slot, Action: topology.Migrate, Node: owner.Primary, Peer: node}
		if err := c.submit(topology.Command{SetSlot: &seal}); err != nil {
			return err
		}
		s = c.seen.Load()
		if m, _ = s.MoveOf(slot); !m.Migrating || m.To != target.ID {
			return errBusy
		}
	}
	ended, err := c.endMove(ctx, s, m.From, m)
	if ended || err != nil {
		return err
	}
	if !open {
		// A key came just before the seal.
		_ = c.submit(topology.Command{SetSlot: &topology.SetSlot{Slot: slot, Action: topology.Stabilize, Node: owner.Primary}})
	}
	return hasKeys
}

// awaitGate waits briefly for the keyspace to catch up with the topology.
func (c *Cluster) awaitGate() {
	c.await(c.ctx, settleTimeout, func(s *snapshot) bool { return c.gateIsCurrent(s) || c.stopped(s) })
}

func (c *Cluster) gateIsCurrent(s *snapshot) bool {
	own, _ := s.ShardOf(c.id)
	gate := s.state.Gate.Slots
	if gate == nil {
		return !s.HoldsData(own.ID)
	}
	return s.DutiesOf(own.ID).Equal(gate)
}

// stages says what the keyspace is to do about a shard's moves.
func stages(duties *topology.Duties) map[int]shard.Stage {
	var open map[int]shard.Stage
	for _, m := range duties.Moves {
		var stage shard.Stage
		switch source := m.From == duties.Shard; {
		case m.Halted && duties.Has(m.Slot):
			stage = shard.Gathering
		case m.Halted:
			stage = shard.Yielding
		case source && m.Migrating:
			stage = shard.Migrating
		case !source && m.Importing:
			stage = shard.Importing
		default:
			continue
		}
		if open == nil {
			open = map[int]shard.Stage{}
		}
		open[m.Slot] = stage
	}
	return open
}

// Ask is Redirect for a command whose keys have left a slot that is migrating.
func (c *Cluster) Ask(slot int, via Listener) error {
	s := c.seen.Load()
	if m, _ := s.MoveOf(slot); m.Migrating && m.From == s.Nodes[c.id].Shard {
		return reply("ASK " + strconv.Itoa(slot) + " " + c.endpoint(s.Topology, s.Shards[m.To].Primary, via).String())
	}
	c.awaitGate()
	return c.Redirect(slot, via)
}

// appendMoves adds a primary's open slots to its line of CLUSTER NODES.
func appendMoves(line []byte, s *snapshot, own topology.ShardID) []byte {
	for _, m := range s.MovesOf(own) {
		if m.From == own && m.Migrating {
			line = fmt.Appendf(line, " [%d->-%s]", m.Slot, s.Shards[m.To].Primary)
		} else if m.To == own && m.Importing {
			line = fmt.Appendf(line, " [%d-<-%s]", m.Slot, s.Shards[m.From].Primary)
		}
	}
	return line
}

// serving reports whether the node is a primary that answers clients.
func (s *snapshot) serving() bool { return s.state.Phase == failover.Serving }

package cluster

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/topology"
)

// discardBytes is roughly the most key names that one call carries.
const discardBytes = 1 << 20

// moveRequest is a question for the primary of one side of a move. With neither
// Fence nor Ticket, it asks whether the shard has keys of the slot.
type moveRequest struct {
	Shard topology.ShardID
	// Move, if it has a Since, must be in force on that node as it is here.
	Move topology.Move
	// Fence asks the target to end every MIGRATE into the slot, and for a ticket.
	Fence bool `json:",omitempty"`
	// Discard lists keys for it to delete, if Ticket is still the latest.
	Ticket  uint64   `json:",omitempty"`
	Discard [][]byte `json:",omitempty"`
}

type moveResponse struct {
	HasKeys bool
	Epoch   uint64
	Ticket  uint64
}

// tickets keep a call to discard that was long delayed from deleting keys
// which have since been moved in earnest.
type tickets struct {
	sync.Mutex
	latest map[int]ticket
}

type ticket struct{ number, since, epoch uint64 }

func (c *Cluster) askKeys(ctx context.Context, s *snapshot, side topology.ShardID, m topology.Move) (moveResponse, error) {
	return c.askSide(ctx, s, moveRequest{Shard: side, Move: m})
}

func (c *Cluster) askSide(ctx context.Context, s *snapshot, req moveRequest) (moveResponse, error) {
	primary := s.Shards[req.Shard].Primary
	if primary == c.id {
		return c.answerMove(ctx, s.Revision, &req)
	}
	// A primary that hangs is replaced, and then its successor should be asked.
	ctx, cancel := context.WithTimeout(ctx, redirectTimeouts*c.settings.Load().FailoverTimeout)
	defer cancel()
	resp, err := c.call(ctx, s.Nodes[primary].Bus(), request{Cluster: s.Cluster, Revision: s.Revision, Move: &req})
	return resp.Move, err
}

// answerMove returns errBusy unless the node agrees with the asker on the slot.
func (c *Cluster) answerMove(ctx context.Context, revision uint64, req *moveRequest) (resp moveResponse, err error) {
	var s *snapshot
	if !c.await(ctx, settleTimeout, func(latest *snapshot) bool {
		s = latest
		return s.Revision >= revision && s.serving() && c.gateIsCurrent(s)
	}) {
		return resp, errBusy
	}
	own, _ := s.ShardOf(c.id)
	slot := req.Move.Slot
	m, _ := s.MoveOf(slot)
	switch {
	case own.ID != req.Shard || own.Primary != c.id:
		return resp, errBusy
	case req.Move.Since != 0 && m != req.Move, req.Move.Since == 0 && !c.hasSlot(s, slot) && !m.Involves(own.ID):
		return resp, errBusy
	case !req.Fence && req.Ticket == 0:
		names, err := c.opts.Keyspace.SlotKeys(slot, 1)
		if _, busy := c.opts.Keyspace.Doubt(slot); busy && len(names) == 0 {
			return resp, errBusy // Its last keys have expired on their way out.
		}
		return moveResponse{HasKeys: len(names) > 0, Epoch: own.Epoch}, err
	case !m.Importing:
		return resp, nil // It has taken no keys.
	}

	c.tickets.Lock()
	defer c.tickets.Unlock()
	given := ticket{req.Ticket, m.Since, own.Epoch}
	if !req.Fence {
		if c.tickets.latest[slot] != given {
			return resp, errBusy
		}
		return resp, c.opts.Keyspace.Discard(slot, req.Discard)
	}
	given.number = rand.Uint64() | 1
	c.tickets.latest[slot] = given
	return moveResponse{Ticket: given.number}, c.opts.EndImports(ctx, slot)
}

// Reconcile has the node look for slots that a MIGRATE has left in doubt.
func (c *Cluster) Reconcile() { c.notify() }

// reconcile ends each doubt about a migrating slot, by having the target drop
// its copies of the keys that are still here.
func (c *Cluster) reconcile() {
	for c.ctx.Err() == nil {
		s := c.seen.Load()
		var again <-chan time.Time
		if gate := s.state.Gate.Slots; gate != nil && s.serving() {
			for _, m := range gate.Moves {
				if !m.Migrating || m.From != gate.Shard {
					continue
				}
				if err := c.resolve(s, m); err != nil {
					c.logger.Debug("A migrating slot is still in doubt", zap.Int("slot", m.Slot), zap.Error(err))
					again = time.After(moveRetry)
				}
			}
		}
		select {
		case <-s.stale:
		case <-again:
		case <-c.ctx.Done():
		}
	}
}

func (c *Cluster) resolve(s *snapshot, m topology.Move) error {
	doubt, busy := c.opts.Keyspace.Doubt(m.Slot)
	if doubt == 0 {
		return nil
	} else if busy {
		return errBusy
	}
	fence, err := c.askSide(c.ctx, s, moveRequest{Shard: m.To, Move: m, Fence: true})
	if err != nil {
		return err
	}
	// Listing proves the node to be the primary still, so a successor's ticket will be later.
	names, err := c.opts.Keyspace.SlotKeys(m.Slot, -1)
	for err == nil && len(names) > 0 && fence.Ticket != 0 {
		size := 0
		count := 1 + slices.IndexFunc(names, func(name []byte) bool { size += len(name) + 8; return size >= discardBytes })
		if count == 0 {
			count = len(names)
		}
		_, err = c.askSide(c.ctx, s, moveRequest{Shard: m.To, Move: m, Ticket: fence.Ticket, Discard: names[:count]})
		names = names[count:]
	}
	if err == nil {
		c.opts.Keyspace.Resolve(m.Slot, doubt)
		c.notify()
	}
	return err
}

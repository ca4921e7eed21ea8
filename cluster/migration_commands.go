package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shoal/shoal/cluster/bus"
	"github.com/shoal/shoal/cluster/topology"
)

// Migration is one element of CLUSTER MIGRATION STATUS.
type Migration struct {
	topology.Migration
	// Inbound is set on the target's side.
	Inbound bool
}

// Import implements CLUSTER MIGRATION IMPORT, and returns the migration's id.
func (c *Cluster) Import(args []string) (string, error) {
	slots, err := parseSlots(args, true, func(int) error { return nil })
	if err != nil {
		return "", asReply(err)
	}
	start := &topology.StartMigration{ID: string(topology.NewID[topology.ShardID]()), Node: c.id, Slots: slots}
	command := topology.Command{StartMigration: start}
	refusal := func(s *snapshot) error {
		_, err := s.Apply(command)
		return err
	}
	if refusal(c.seen.Load()) != nil {
		// The caller may have heard of a change that has yet to get here, or to be tidied up.
		c.catchUp()
		c.await(c.ctx, bus.CallTimeout, func(s *snapshot) bool { return !errors.Is(refusal(s), topology.ErrUnswept) })
		if err := refusal(c.seen.Load()); err != nil {
			return "", asReply(err)
		}
	}
	if err := c.checkRoom(slots); err != nil {
		return "", err
	}
	start.Now = time.Now().UnixMilli()
	return start.ID, c.submit(command)
}

// checkRoom refuses slots that would take the node past its maxmemory.
func (c *Cluster) checkRoom(slots []topology.Range) error {
	room, limited := c.opts.Keyspace.Room()
	if !limited {
		return nil
	}
	return c.persist(func(ctx context.Context) error {
		s := c.seen.Load()
		owner, _ := s.Owner(slots[0].First)
		resp, err := c.call(ctx, s.Nodes[owner.Primary].Bus(), request{Cluster: s.Cluster, Weigh: slots})
		if err == nil && resp.Bytes > room {
			return reply(fmt.Sprintf("OOM the slots hold about %d bytes, and this node has room for %d under 'maxmemory'", resp.Bytes, room))
		}
		return err
	})
}

// weigh answers checkRoom.
func (c *Cluster) weigh(cluster topology.ClusterID, ranges []topology.Range) (total int64, err error) {
	if s := c.seen.Load(); s.Cluster != cluster || !s.serving() {
		return 0, errBusy
	}
	var slots []int
	for _, owned := range c.OwnSlots() {
		for _, r := range ranges {
			for slot := max(r.First, owned.First); slot <= min(r.Last, owned.Last); slot++ {
				slots = append(slots, slot)
			}
		}
	}
	_, sizes := c.opts.Keyspace.SlotSizes(slots, true)
	for _, size := range sizes {
		total += size
	}
	return total, nil
}

// Migrations lists those of the node's shard that have an id, or with "" all, newest first.
func (c *Cluster) Migrations(id string) (list []Migration) {
	s := c.seen.Load()
	own := s.Nodes[c.id].Shard
	for _, m := range slices.Backward(s.Migrations) {
		if m.Involves(own) && (id == "" || m.ID == id) {
			list = append(list, Migration{*m, m.To == own})
		}
	}
	return list
}

// CancelMigrations implements CLUSTER MIGRATION CANCEL on either side, and counts those that it stopped.
func (c *Cluster) CancelMigrations(id string) (count int, err error) {
	for _, m := range c.Migrations(id) {
		if m.State != topology.Running {
			continue
		}
		cancel := &topology.SettleMigration{ID: m.ID, Outcome: topology.Canceled, Error: "Cancelled due to user request", Now: time.Now().UnixMilli()}
		if err := c.submit(topology.Command{SettleMigration: cancel}); err == nil {
			count++
		} else if !errors.Is(err, errStale) {
			return count, err
		}
	}
	return count, nil
}

// TrimSlots implements TRIMSLOTS, given its pairs of first and last slots.
func (c *Cluster) TrimSlots(args []string) error {
	unserved := func(slot int) error {
		s := c.seen.Load()
		own := s.Nodes[c.id].Shard
		if move, _ := s.MoveOf(slot); c.hasSlot(s, slot) || move.Involves(own) {
			return fmt.Errorf("the slot %d is served by this node", slot)
		}
		for _, m := range s.Migrations {
			if m.State == topology.Running && m.To == own && slices.ContainsFunc(m.Slots, func(r topology.Range) bool { return r.Has(slot) }) {
				return fmt.Errorf("the slot %d is being imported by this node", slot)
			}
		}
		return nil
	}
	slots, err := parseSlots(args, true, unserved)
	if err == nil {
		err = c.opts.Keyspace.Trim(topology.SetOf(slots), unserved)
	}
	return asReply(err)
}

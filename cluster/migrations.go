package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/bus"
	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/cluster/transfer"
	"github.com/shoal/shoal/shard"
)

const (
	// maxAttempts is how often a migration may start before it fails.
	maxAttempts = 20
	// attemptPause times the number of earlier attempts is the wait before one.
	attemptPause = 50 * time.Millisecond
)

// slotDuties says what the keyspace is to do about a shard's slots.
func slotDuties(duties *topology.Duties) *shard.Slots {
	slots := &shard.Slots{Owned: duties.Set, Open: stages(duties), Transfers: map[string]shard.Transfer{}}
	for _, m := range duties.Migrations {
		if m.State == topology.Running {
			slots.Transfers[m.Key()] = shard.Transfer{Slots: topology.SetOf(m.Slots), Inbound: m.To == duties.Shard}
		} else {
			slots.Leftover.Merge(topology.SetOf(m.Slots))
		}
	}
	return slots
}

// migrate starts a task for each attempt that is this primary's to make, and for
// each ended migration that has left it keys.
func (c *Cluster) migrate() {
	var begun []*topology.Migration
	var pauses sync.Map // of the migrations that this node has completed, by id
	for c.ctx.Err() == nil {
		s := c.seen.Load()
		begun = slices.DeleteFunc(begun, func(m *topology.Migration) bool { return !s.lists(m) })
		if gate := s.state.Gate.Slots; gate != nil && s.serving() && c.gateIsCurrent(s) {
			for _, m := range gate.Migrations {
				if slices.ContainsFunc(begun, m.Equal) {
					continue
				}
				if begun = append(begun, m); m.State != topology.Running {
					c.wg.Go(func() { c.sweep(m, &pauses) })
				} else if m.Source == c.id {
					c.wg.Go(func() { c.attempt(m, &pauses) })
				}
			}
		}
		select {
		case <-s.stale:
		case <-c.ctx.Done():
		}
	}
}

// lists reports whether a migration is still as it was.
func (s *snapshot) lists(m *topology.Migration) bool { return m.Equal(s.Migration(m.ID)) }

// while returns a context that ends once holds is false of the latest snapshot.
func (c *Cluster) while(holds func(*snapshot) bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(c.ctx)
	go func() {
		defer cancel()
		for s := c.seen.Load(); holds(s); s = c.seen.Load() {
			select {
			case <-s.stale:
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, cancel
}

// attempt streams a migration's slots, and tells Raft how that went. Once they are
// sealed they stay still until the keyspace hears of the outcome.
func (c *Cluster) attempt(m *topology.Migration, pauses *sync.Map) {
	ctx, cancel := c.while(func(s *snapshot) bool { return s.lists(m) })
	defer cancel()
	c.await(ctx, time.Duration(m.Attempt)*attemptPause, func(*snapshot) bool { return false })
	// An absent target uses up no attempts: its return or replacement starts the next.
	for ctx.Err() == nil && !c.await(ctx, time.Minute, func(s *snapshot) bool { return s.serving() && c.gossip.Sighting(m.Target).Alive }) {
	}
	paused, err := c.stream(ctx, m)
	outcome := &topology.SettleMigration{ID: m.ID, Attempt: m.Attempt, Outcome: topology.Completed, Now: time.Now().UnixMilli()}
	if err == nil {
		outcome.PauseMillis = paused.Millis()
		pauses.Store(m.ID, paused)
	} else if ctx.Err() == nil {
		c.logger.Warn("An attempt to migrate slots has failed", zap.String("id", m.ID), zap.Error(err))
		outcome.Outcome, outcome.Error = topology.Running, printable(err.Error())
		if _, final := errors.AsType[transfer.Refusal](err); final || m.Attempt+1 >= maxAttempts {
			outcome.Outcome = topology.Failed
		}
	}
	c.insist(ctx, topology.Command{SettleMigration: outcome})
	if ended := c.seen.Load().Migration(m.ID); ended != nil && ended.State == topology.Completed && ended.Attempt == m.Attempt {
		c.logger.Info("Handed slots over", zap.Stringers("slots", m.Slots), zap.String("to", c.describe(c.seen.Load().Topology, m.Target)))
	} else {
		pauses.Delete(m.ID)
	}
}

// insist submits a command until it has been applied or refused, or ctx ends.
func (c *Cluster) insist(ctx context.Context, command topology.Command) {
	if raft := c.raft.Load(); raft != nil && ctx.Err() == nil {
		_ = raft.Submit(ctx, command)
	}
}

func (c *Cluster) stream(ctx context.Context, m *topology.Migration) (transfer.Pauses, error) {
	if ctx.Err() != nil {
		return transfer.Pauses{}, ctx.Err()
	}
	conn, err := c.bus.Open(ctx, m.Target, bus.MigrationStream)
	if err != nil {
		return transfer.Pauses{}, err
	}
	defer conn.Close()
	tap, tapped, err := c.opts.OpenTap(ctx)
	if err != nil {
		return transfer.Pauses{}, err
	}
	defer tap.Close()
	outflow, err := c.opts.Keyspace.BeginOutflow(m.Key(), tap)
	if err == nil {
		err = transfer.WriteFrame(conn, []byte(m.Key()))
	}
	if err != nil {
		return transfer.Pauses{}, err
	}
	// A target that has vanished should not keep the slots still until a timeout.
	reachable, cancel := c.while(func(*snapshot) bool { return c.gossip.Sighting(m.Target).Alive })
	defer cancel()
	defer context.AfterFunc(reachable, func() { conn.Close() })()
	settings := c.settings.Load()
	return transfer.Send(tapped, conn, outflow, transfer.Limits{LagBytes: settings.HandoffLagBytes, SealTime: settings.HandoffTimeout})
}

// receive is the target's side of stream.
func (c *Cluster) receive(from topology.NodeID, conn net.Conn) {
	var key bytes.Buffer
	_ = conn.SetDeadline(time.Now().Add(2 * bus.CallTimeout))
	if transfer.ReadFrame(conn, &key) != nil {
		return
	}
	var m *topology.Migration
	if !c.await(c.ctx, bus.CallTimeout, func(s *snapshot) bool {
		i := slices.IndexFunc(s.Migrations, func(m *topology.Migration) bool { return m.Key() == key.String() })
		if i >= 0 {
			m = s.Migrations[i]
		}
		return i >= 0 && m.State == topology.Running && m.Source == from && m.Target == c.id && s.serving() && c.gateIsCurrent(s)
	}) {
		transfer.Refuse(conn, fmt.Errorf("the node is not ready for migration %s", key.String()))
		return
	}
	_ = conn.SetDeadline(time.Time{})
	ctx, cancel := c.while(func(s *snapshot) bool { return s.lists(m) })
	defer cancel()
	context.AfterFunc(ctx, func() { conn.Close() })
	if inflow, err := c.opts.Keyspace.BeginInflow(m.Key()); err != nil {
		transfer.Refuse(conn, err)
	} else {
		transfer.Receive(conn, inflow)
	}
}

// sweep deletes the keys that a migration has left behind. It keeps trying for as
// long as nobody has, since the node may be the primary again.
func (c *Cluster) sweep(m *topology.Migration, pauses *sync.Map) {
	swept := &topology.SweepMigration{ID: m.ID}
	if paused, completed := pauses.LoadAndDelete(m.ID); completed {
		swept.PauseMillis = paused.(transfer.Pauses).Millis()
	}
	ctx, cancel := c.while(func(s *snapshot) bool { return s.lists(m) && m.Occupies(s.Nodes[c.id].Shard) })
	defer cancel()
	leftover := func(int) error {
		// The slots cannot come back before the topology lists the sweep.
		if !c.seen.Load().lists(m) {
			return shard.ErrTransferOver
		}
		return ctx.Err()
	}
	for ctx.Err() == nil {
		if s := c.seen.Load(); s.serving() && c.opts.Keyspace.Trim(topology.SetOf(m.Slots), leftover) == nil {
			c.insist(ctx, topology.Command{SweepMigration: swept})
			return
		}
		c.sleep(upkeepInterval / 10)
	}
}

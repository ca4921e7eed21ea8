package topology

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
)

const (
	// maxMigrations is how many one shard may take part in at once. Each reads the source's whole log.
	maxMigrations = 16
	// keptMigrations is how many are remembered once nothing is left to do for them.
	keptMigrations = 64
)

// MigrationState is as CLUSTER MIGRATION STATUS shows it.
type MigrationState string

// The states. All but Running are final.
const (
	Running   MigrationState = "in_progress"
	Completed MigrationState = "completed"
	Canceled  MigrationState = "canceled"
	Failed    MigrationState = "failed"
)

// Migration streams slots from one shard to another, and flips their owner in one step.
type Migration struct {
	ID       string
	Slots    []Range
	From, To ShardID
	State    MigrationState

	// Attempt counts the fresh starts. Only the latest attempt can complete.
	Attempt int
	// Source and Target are the primaries that make this attempt, in these epochs.
	Source, Target           NodeID
	SourceEpoch, TargetEpoch uint64
	// Swept is set once the Loser has deleted its keys of the slots.
	Swept bool `json:",omitempty"`

	LastError string `json:",omitempty"`
	// Created and Ended are Unix milliseconds.
	Created, Ended, PauseMillis int64
}

// Key names the current attempt.
func (m *Migration) Key() string { return m.ID + "/" + strconv.Itoa(m.Attempt) }

// Equal reports whether other is the same migration at the same stage.
func (m *Migration) Equal(other *Migration) bool {
	return other != nil && m.ID == other.ID && m.Attempt == other.Attempt && m.State == other.State && m.Swept == other.Swept
}

// Loser is the side that is left with keys it must not serve, once the migration has ended.
func (m *Migration) Loser() ShardID {
	if m.State == Completed {
		return m.From
	}
	return m.To
}

// Involves reports whether shard is one of the sides.
func (m *Migration) Involves(shard ShardID) bool { return m.From == shard || m.To == shard }

// Occupies reports whether shard still has something to do for the migration.
func (m *Migration) Occupies(shard ShardID) bool {
	return m.State == Running && m.Involves(shard) || !m.Swept && m.Loser() == shard
}

// MigrationsOf lists the migrations that occupy a shard.
func (t *Topology) MigrationsOf(shard ShardID) []*Migration {
	return slices.DeleteFunc(slices.Clone(t.Migrations), func(m *Migration) bool { return !m.Occupies(shard) })
}

// Migration returns the migration with an id, or nil.
func (t *Topology) Migration(id string) *Migration {
	if i := slices.IndexFunc(t.Migrations, func(m *Migration) bool { return m.ID == id }); i >= 0 {
		return t.Migrations[i]
	}
	return nil
}

// revise replaces a migration with a copy, which it returns for changing.
func (t *Topology) revise(m *Migration) *Migration {
	next := new(*m)
	t.Migrations[slices.Index(t.Migrations, m)] = next
	return next
}

// ErrUnswept refuses to give a shard slots whose old keys it has yet to delete.
const ErrUnswept = Refusal("The node is still deleting the keys that an earlier migration left in these slots, try again")

// StartMigration has the shard of Node, its primary, import slots from their owner.
type StartMigration struct {
	ID    string
	Node  NodeID
	Slots []Range
	Now   int64
}

func (c *StartMigration) apply(t *Topology) error {
	to, known := t.ShardOf(c.Node)
	switch {
	case !known:
		return UnknownNode(c.Node)
	case to.Primary != c.Node:
		return Refusal("slot migration not allowed on replica.")
	case len(c.Slots) == 0 || t.Migration(c.ID) != nil:
		return ErrStale
	}
	from, _ := t.Owner(c.Slots[0].First)
	if err := t.checkSlots(c.Slots, func(slot int) error {
		owner, assigned := t.Owner(slot)
		switch _, open := t.MoveOf(slot); {
		case !assigned:
			return Refusal("slot has no owner: " + strconv.Itoa(slot))
		case owner.ID != from.ID:
			return Refusal("slots belong to different source nodes")
		case open:
			return Refusal("all slot states must be STABLE to start a slot migration task.")
		}
		return nil
	}); err != nil {
		return err
	}
	if from.ID == to.ID {
		return Refusal("this node is already the owner of the slot range")
	}
	for _, other := range t.Migrations {
		if shared, found := overlap(c.Slots, other.Slots); found && other.State == Running {
			return Refusal(fmt.Sprintf("overlapping import exists for slot range: %d-%d", shared.First, shared.Last))
		} else if found && other.Occupies(to.ID) {
			return ErrUnswept
		}
	}
	if max(len(t.MigrationsOf(from.ID)), len(t.MigrationsOf(to.ID))) >= maxMigrations {
		return Refusal(fmt.Sprintf("a shard can take part in at most %d migrations at once", maxMigrations))
	}
	t.Migrations = append(t.Migrations, &Migration{
		ID: c.ID, Slots: c.Slots, From: from.ID, To: to.ID, State: Running, Created: c.Now,
		Source: from.Primary, Target: to.Primary, SourceEpoch: from.Epoch, TargetEpoch: to.Epoch,
	})
	return nil
}

// overlap returns the first of ranges that has a slot in others.
func overlap(ranges, others []Range) (Range, bool) {
	set := SetOf(others)
	for _, r := range ranges {
		for slot := r.First; slot <= r.Last; slot++ {
			if set.Has(slot) {
				return r, true
			}
		}
	}
	return Range{}, false
}

// SettleMigration ends an attempt. With the Outcome Running, another begins.
//
// Completed carries the source's word that it serves the slots no more, and that
// the target has committed all that they hold.
type SettleMigration struct {
	ID string
	// Attempt is ignored by a cancellation.
	Attempt          int
	Outcome          MigrationState
	Error            string `json:",omitempty"`
	Now, PauseMillis int64
}

func (c *SettleMigration) apply(t *Topology) error {
	m := t.Migration(c.ID)
	if m == nil || m.State != Running || m.Attempt != c.Attempt && c.Outcome != Canceled {
		return ErrStale
	}
	m = t.revise(m)
	if m.State, m.LastError = c.Outcome, c.Error; m.State == Running {
		m.Attempt++
		return nil
	}
	if m.Ended, m.PauseMillis = c.Now, c.PauseMillis; m.State == Completed {
		t.give(m.From, m.To, m.Slots)
	}
	return nil
}

// SweepMigration carries the Loser's word that the deletion of its keys has committed.
type SweepMigration struct {
	ID string
	// PauseMillis is the source's final figure, if it has one.
	PauseMillis int64
}

func (c *SweepMigration) apply(t *Topology) error {
	m := t.Migration(c.ID)
	if m == nil || m.State == Running || m.Swept {
		return ErrStale
	}
	m = t.revise(m)
	m.Swept, m.PauseMillis = true, max(m.PauseMillis, c.PauseMillis)
	return nil
}

// reviewMigrations follows every command. It refuses one that gets in a
// migration's way, and ends the attempts that it has overtaken.
func (t *Topology) reviewMigrations() error {
	settled := 0
	for _, m := range t.Migrations {
		if m.State == Running {
			if err := t.reviewRunning(m); err != nil {
				return err
			}
		}
	}
	for _, m := range t.Migrations {
		if m.State == Running {
			continue
		}
		loser, exists := t.Shards[m.Loser()]
		if m.Swept {
			settled++
			continue
		} else if !exists {
			t.revise(m).Swept = true
			continue
		}
		gained := slices.Clone(loser.Slots)
		for _, move := range t.MovesOf(loser.ID) {
			gained = append(gained, Range{move.Slot, move.Slot})
		}
		if _, found := overlap(m.Slots, gained); found {
			return ErrUnswept
		}
	}
	t.Migrations = slices.DeleteFunc(t.Migrations, func(m *Migration) bool {
		if !m.Swept {
			return false
		}
		settled--
		return settled >= keptMigrations
	})
	return nil
}

func (t *Topology) reviewRunning(m *Migration) error {
	slots := SetOf(m.Slots)
	for _, move := range t.Moves {
		if slots.Has(move.Slot) {
			return Refusal(fmt.Sprintf("Slot %d is currently in an active atomic slot migration. "+
				"Cancel that with CLUSTER MIGRATION CANCEL before using CLUSTER SETSLOT", move.Slot))
		}
	}
	from, to := t.Shards[m.From], t.Shards[m.To]
	switch slots.Subtract(SetOf(from.Slots)); {
	case to.ID == "" || from.ID == "":
		m = t.revise(m)
		m.State, m.LastError, m.Ended = Failed, "one of the shards has left the cluster", m.Created
	case !slots.Empty():
		m = t.revise(m)
		m.State, m.LastError, m.Ended = Failed, "the source no longer owns the slots", m.Created
	case from.Epoch != m.SourceEpoch || to.Epoch != m.TargetEpoch:
		m = t.revise(m)
		m.Attempt, m.LastError = m.Attempt+1, "a primary was replaced or restarted"
		m.Source, m.Target, m.SourceEpoch, m.TargetEpoch = from.Primary, to.Primary, from.Epoch, to.Epoch
	}
	return nil
}

func (t *Topology) checkMigrations() error {
	for _, m := range t.Migrations {
		if m == nil || m.From == m.To || len(m.Slots) == 0 || slices.ContainsFunc(m.Slots, func(r Range) bool { return !r.valid() }) {
			return errors.New("a migration is misfiled")
		}
	}
	return nil
}

package topology

import (
	"errors"
	"maps"
	"slices"
)

const (
	keptRequests  = 64
	keptForgotten = 256
)

// ErrStale refuses a command that was made for another version of its shard.
var ErrStale = errors.New("the shard has changed")

// Refusal is why a command cannot run, in the words that follow ERR in a reply.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Command is one change. Exactly one of its pointers is set.
type Command struct {
	// Request, unless zero, makes a repeat of the command do nothing.
	Request uint64 `json:",omitempty"`

	Takeover        *Takeover        `json:",omitempty"`
	SetInSync       *SetInSync       `json:",omitempty"`
	Join            *Join            `json:",omitempty"`
	Announce        *Announce        `json:",omitempty"`
	Replicate       *Replicate       `json:",omitempty"`
	Forget          *Forget          `json:",omitempty"`
	AddSlots        *AddSlots        `json:",omitempty"`
	DelSlots        *DelSlots        `json:",omitempty"`
	SetConfigEpoch  *SetConfigEpoch  `json:",omitempty"`
	Define          *Define          `json:",omitempty"`
	BumpEpoch       *BumpEpoch       `json:",omitempty"`
	SetSlot         *SetSlot         `json:",omitempty"`
	StartMigration  *StartMigration  `json:",omitempty"`
	SettleMigration *SettleMigration `json:",omitempty"`
	SweepMigration  *SweepMigration  `json:",omitempty"`
	EndMove         *EndMove         `json:",omitempty"`
}

// Apply returns the topology after command, or why it cannot run.
func (t *Topology) Apply(command Command) (*Topology, error) {
	if slices.Contains(t.Requests, command.Request) {
		return t, nil
	}
	next := *t
	next.Nodes, next.Shards, next.Moves = maps.Clone(t.Nodes), maps.Clone(t.Shards), slices.Clone(t.Moves)
	next.Migrations = slices.Clone(t.Migrations)
	if err := command.apply(&next); err != nil {
		return t, err
	}
	if err := next.reviewMigrations(); err != nil {
		return t, err
	}
	next.Revision++
	if command.Request != 0 {
		next.Requests = keepLatest(t.Requests, command.Request, keptRequests)
	}
	if err := next.index(); err != nil {
		return t, Refusal(err.Error())
	}
	return &next, nil
}

// apply edits t's maps. Its look-up tables still describe the state before.
func (c Command) apply(t *Topology) error {
	switch {
	case c.Takeover != nil:
		return c.Takeover.apply(t)
	case c.SetInSync != nil:
		return c.SetInSync.apply(t)
	case c.Join != nil:
		return c.Join.apply(t)
	case c.Announce != nil:
		return c.Announce.apply(t)
	case c.Replicate != nil:
		return c.Replicate.apply(t)
	case c.Forget != nil:
		return c.Forget.apply(t)
	case c.AddSlots != nil:
		return c.AddSlots.apply(t)
	case c.DelSlots != nil:
		return c.DelSlots.apply(t)
	case c.SetConfigEpoch != nil:
		return c.SetConfigEpoch.apply(t)
	case c.Define != nil:
		return c.Define.apply(t)
	case c.BumpEpoch != nil:
		return c.BumpEpoch.apply(t)
	case c.SetSlot != nil:
		return c.SetSlot.apply(t)
	case c.StartMigration != nil:
		return c.StartMigration.apply(t)
	case c.SettleMigration != nil:
		return c.SettleMigration.apply(t)
	case c.SweepMigration != nil:
		return c.SweepMigration.apply(t)
	case c.EndMove != nil:
		return c.EndMove.apply(t)
	}
	return Refusal("Unknown topology command")
}

// store files a changed shard under its next version.
func (t *Topology) store(shard Shard) {
	shard.Version++
	t.Shards[shard.ID] = shard
}

func keepLatest[T any](list []T, item T, limit int) []T {
	return append(slices.Clone(list[max(0, len(list)-limit+1):]), item)
}

// UnknownNode is the refusal for an id that the cluster does not list.
func UnknownNode(id NodeID) Refusal { return Refusal("Unknown node " + id) }

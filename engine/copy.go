package engine

import (
	"fmt"

	"github.com/shoal/shoal/internal/rdb"
)

// Cloner is a Definition that copies a value faster than by saving and loading it.
type Cloner interface {
	// Clone gives a value, whose bytes are those of from, blocks of its own.
	Clone(to, from Value)
}

// CopyFrom gives the key a copy of another key's value and deadline.
func (k *Key) CopyFrom(source *Key) {
	k.Delete()
	if source.Type.Definition().MemoryUsage(source.Value, 1) == 0 {
		k.adopt(source.Value, source.deadline)
		return
	}
	if cloner, ok := source.Type.Definition().(Cloner); ok {
		k.adopt(source.Value, source.deadline)
		cloner.Clone(k.Value, source.Value)
		return
	}
	from, err := rdb.OpenDump(source.AppendDump(nil))
	if err == nil {
		// With no room in the compact forms, the copy keeps the large one.
		err = k.load(from, source.deadline, &Limits{})
	}
	if err != nil {
		panic(fmt.Sprintf("engine: a %s cannot read what it saved: %v", source.Type.Definition().Name(), err))
	}
	k.MayShrink()
}

// MoveFrom is CopyFrom followed by deleting source. Within a lane, as always
// on a cluster, the elements of a large collection stay where they are.
func (k *Key) MoveFrom(source *Key) {
	stamp := source.record.header & stampMask
	if k.store != source.store {
		k.CopyFrom(source)
		source.Delete()
	} else {
		k.Delete()
		k.adopt(source.Value, source.deadline)
		source.Changed()
		source.remove()
	}
	if k.store.policy.Order >= LeastFrequent {
		k.setStamp(stamp)
	}
}

// Placer is a Definition that needs to know its values' names.
type Placer interface {
	// Placed follows the loading, copying, moving or renaming of a value.
	Placed(k *Key)
}

// Copier is a Definition whose values have ties that a copy must not share.
type Copier interface {
	Copied(k *Key)
}

// Copied follows COPY's CopyFrom.
func (k *Key) Copied() {
	if copier, ok := k.Type.Definition().(Copier); ok {
		copier.Copied(k)
	}
}

func (k *Key) placed() {
	if placer, ok := k.Type.Definition().(Placer); ok && k.Exists() {
		placer.Placed(k)
	}
}

package extension

import (
	"cmp"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/rdb"
)

// Type describes values that lie in their key's record, and in any blocks that
// this refers to. Only Name, Save and Load are needed. Forms 0 to 3 are free to use.
type Type struct {
	// Name is the reply to TYPE, and marks the values in files. It is nine letters, digits, - or _.
	Name string
	// Version, below 1024, is saved with each value. Load must read every version that was ever saved.
	Version int
	// Save writes a value. Equal values should be saved alike.
	Save func(to *Encoder, v engine.Value)
	// Load gives a value to a key that does not exist, and after an error leaves one that
	// Free can take, or none. Its input may come from any client, through RESTORE.
	Load func(from *Decoder, k *engine.Key) error

	// Free releases the blocks that a value refers to, and Size adds them up in constant time.
	// Other commands may run between any two frees, so Free must not read a block that it has freed.
	Free func(v engine.Value)
	Size func(v engine.Value) int
	// Compact is that of engine.Movable. Without it the blocks stay where they are.
	Compact func(v engine.Value, at Cursor) (done bool)
	// Follow is that of engine.Follower.
	Follow func(t *engine.Trail, stage int, member []byte) (more bool)
	// Placed is that of engine.Placer.
	Placed func(k *engine.Key)
	// Copied is that of engine.Copier.
	Copied func(k *engine.Key)
}

// NewType registers a type.
func NewType(t Type) engine.Type { return engine.Register(&definition{t, rdb.RegisterModule(t.Name)}) }

type definition struct {
	t    Type
	kind rdb.Kind
}

func (d *definition) Name() string                                 { return d.t.Name }
func (d *definition) Kind() rdb.Kind                               { return d.kind }
func (d *definition) Encoding(engine.Value, *engine.Limits) string { return "raw" }

func (d *definition) Save(b []byte, v engine.Value) []byte {
	to := Encoder{rdb.AppendModuleHead(b, d.kind, d.t.Version)}
	d.t.Save(&to, v)
	return to.tagged(rdb.FieldEnd)
}

func (d *definition) Load(k *engine.Key, from *rdb.Value, _ *engine.Limits) error {
	decoder := Decoder{from: from}
	err := d.t.Load(&decoder, k)
	if err == nil {
		decoder.next(rdb.FieldEnd)
	}
	return cmp.Or(decoder.Err(), err)
}

func (d *definition) Free(v engine.Value) {
	if d.t.Free != nil {
		d.t.Free(v)
	}
}

func (d *definition) MemoryUsage(v engine.Value, _ int) int {
	if d.t.Size == nil {
		return 0
	}
	return d.t.Size(v)
}

func (d *definition) Compact(v engine.Value, at Cursor) bool {
	return d.t.Compact == nil || d.t.Compact(v, at)
}

func (d *definition) Follow(t *engine.Trail, stage int, member []byte) bool {
	return d.t.Follow != nil && d.t.Follow(t, stage, member)
}

func (d *definition) Placed(k *engine.Key) {
	if d.t.Placed != nil {
		d.t.Placed(k)
	}
}

func (d *definition) Copied(k *engine.Key) {
	if d.t.Copied != nil {
		d.t.Copied(k)
	}
}

package engine

import (
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/notify"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/rdb"
)

// Type identifies a registered kind of value. It is never stored or sent.
type Type uint8

const (
	// String is the type whose value is just its bytes.
	String Type = 0
	// AnyType, in a lookup, accepts whatever the key holds.
	AnyType Type = 0xff
)

// Form tells a type's layouts apart. It is below 8.
type Form uint8

const (
	// Indexed is set in a form whose bytes start with a table.Table of the
	// value's members, so that lookups in it can be prefetched.
	Indexed Form = 4
	// Linked is set beside Indexed if each member's block starts with the
	// reference of another, of LinkedBytes, that is worth prefetching too.
	Linked Form = 2
	// Counted is the one form with Indexed set whose bytes start with only a
	// uint32, the number of members. Its type may be a Follower.
	Counted Form = 7
	// Edited is the form of a string that has been changed in place.
	Edited Form = 1
	// Decimal is the form of a whole number that was computed as a float, which
	// Redis does not call an int.
	Decimal Form = 2
)

// LinkedBytes is how much of a Linked block is prefetched.
const LinkedBytes = 640

// Value is what a key holds.
type Value struct {
	// Bytes lie in the key's record, and are valid until the key is resized
	// or deleted. They may be moved, so nothing may point into them. They may
	// hold references to other blocks of Arena. Those of a string that is an
	// integer may be a copy, unless its form is Edited.
	Bytes []byte
	Arena *arena.Arena
	Type  Type
	Form  Form
}

// Definition is what the keyspace needs of a type.
type Definition interface {
	// Name is the reply to TYPE.
	Name() string
	// Encoding is the reply to OBJECT ENCODING.
	Encoding(v Value, limits *Limits) string
	// Free releases the blocks that the value refers to. Other commands may run
	// between any two, so it must not read a block that it has freed.
	Free(v Value)
	// MemoryUsage returns the size of those blocks. It may estimate from that
	// many elements, unless samples is 0. The value may just have been emptied.
	MemoryUsage(v Value, samples int) int

	// Kind is the type's number in snapshots and DUMP payloads.
	Kind() rdb.Kind
	// Save appends the value as that kind. Unless that is a module's, other keys of the
	// lane may be written meanwhile, so it must touch nothing that it shares with them.
	Save(b []byte, v Value) []byte
	// Load gives a key that does not exist the items of from. The caller
	// checks from.Err, and deletes the key after any error.
	Load(k *Key, from *rdb.Value, limits *Limits) error
}

var definitions = []Definition{stringDefinition{}}

// Register adds a type. Call it while packages are being initialized.
func Register(definition Definition) Type {
	if len(definitions) > typeMask {
		panic("engine: too many types")
	}
	followers[len(definitions)], _ = definition.(Follower)
	if _, ok := definition.(Perishable); ok {
		perishables |= 1 << len(definitions)
	}
	definitions = append(definitions, definition)
	return Type(len(definitions) - 1)
}

// Definition returns what was registered.
func (t Type) Definition() Definition { return definitions[t] }

// Limits are the settings that commands consult.
type Limits struct {
	// The largest collections that stay in a compact encoding.
	HashEntries, HashValueBytes           int
	IntsetEntries                         int
	SetEntries, SetValueBytes             int
	SortedSetEntries, SortedSetValueBytes int
	// ListSize is a number of elements or, from -1 to -5, a size of 4 to 64 KB.
	ListSize int

	StringBytes int64
	// SparseBytes is the largest HyperLogLog that stays sparse.
	SparseBytes int

	// The largest chunk of a stream; 0 is no limit.
	StreamNodeEntries, StreamNodeBytes int
	// How long a new stream keeps idempotent ids, and how many for each producer.
	StreamIdmpSeconds, StreamIdmpEntries int

	// Events says which keyspace events are wanted.
	Events notify.Flags
}

// MaxStringBytes is the largest string, element or field that can be stored.
const MaxStringBytes = 1<<31 - 1

// DefaultLimits returns the limits of a node with no configuration.
func DefaultLimits() Limits {
	return Limits{
		HashEntries: 128, HashValueBytes: 64, IntsetEntries: 512, SetEntries: 128, SetValueBytes: 64,
		SortedSetEntries: 128, SortedSetValueBytes: 64, ListSize: 128, StringBytes: 512 << 20, SparseBytes: 3000,
		StreamNodeEntries: 100, StreamNodeBytes: 4096, StreamIdmpSeconds: 100, StreamIdmpEntries: 100,
	}
}

type stringDefinition struct{}

func (stringDefinition) Name() string               { return "string" }
func (stringDefinition) Free(Value)                 {}
func (stringDefinition) MemoryUsage(Value, int) int { return 0 }
func (stringDefinition) Kind() rdb.Kind             { return rdb.String }

func (stringDefinition) Encoding(v Value, _ *Limits) string {
	const maxEmbeddedBytes = 44
	if v.Form == Edited || len(v.Bytes) > maxEmbeddedBytes {
		return "raw"
	}
	if _, ok := num.ParseInt(v.Bytes); ok && v.Form != Decimal {
		return "int"
	}
	return "embstr"
}

func (stringDefinition) Save(b []byte, v Value) []byte { return rdb.AppendString(b, v.Bytes) }

func (stringDefinition) Load(k *Key, from *rdb.Value, _ *Limits) error {
	if item, ok := from.Next(); ok {
		k.SetString(item.Member, 0)
	}
	return nil
}

// Package extension is how a Go package adds types and commands to Shoal. With
// package engine, it is all that one needs: see docs/extensions.md.
//
// An extension registers itself while packages are being initialized. Its commands
// run under the lanes of their keys, so it needs no locks for what its values hold.
package extension

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/notify"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/resp"
)

// Register adds a module's commands. Calls with one name add up.
func Register(name string, version int, commands ...engine.Command) {
	engine.RegisterModule(engine.Module{Name: name, Version: version, Commands: commands})
}

// Event is the class of a module's keyspace events, `d`, for engine.Key.Notify.
const Event = notify.Module

type (
	// Reply is the type of engine.Call.Reply.
	Reply = resp.Writer
	// Arena is a lane's memory, outside Go's heap. It counts toward maxmemory by itself.
	Arena = arena.Arena
	// Ref names a block of an Arena. No block is 0.
	Ref = arena.Ref
	// Cursor is a place in a value that is being compacted.
	Cursor = arena.Cursor
)

// At views the start of a block as a T, which must hold no pointers.
func At[T any](a *Arena, ref Ref) *T { return arena.At[T](a, ref) }

// Slice views the start of a block as n values of T, which must hold no pointers.
func Slice[T any](a *Arena, ref Ref, n int) []T { return arena.Slice[T](a, ref, n) }

// View views the start of b as a T, which must hold no pointers.
func View[T any](b []byte) *T { return arena.View[T](b) }

// SizeOf returns the bytes that a T takes.
func SizeOf[T any]() int { return arena.SizeOf[T]() }

// Glance views memory in Type.Follow, which holds no lock. What is there may be anything.
func Glance[T any](a *Arena, ref Ref, offset uint32) *T { return arena.Glance[T](a, ref, offset) }

// Local is state that an extension keeps for each lane, such as an index of its
// values. It is not saved, and may return to zero when every key is flushed.
type Local[T any] struct{ key int }

// In returns the state for an arena's lane, which the caller holds.
func (l *Local[T]) In(a *Arena) *T { return arena.Local[T](a, &l.key) }

// Slot returns a key's hash slot.
func Slot(name []byte) int { return hashslot.Of(name) }

// ParseFloat reads a number as Redis does. It refuses NaN.
func ParseFloat(text []byte) (float64, bool) { return num.ParseFloat(text) }

// AppendFloat writes the shortest text that reads back as value, as Redis does.
func AppendFloat(b []byte, value float64) []byte { return num.AppendFloat(b, value) }

package extension

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/arena"
)

// Object is an ordinary Go value that a key holds. It may also implement Blocks, Placed or Copied.
type Object interface {
	// Size returns the heap bytes that it takes, in constant time.
	Size() int
	Save(to *Encoder)
}

// Blocks is an Object that also has blocks in its key's Arena. See Type for the methods.
type Blocks interface {
	BlockBytes() int
	Free(a *Arena)
	Compact(a *Arena, at Cursor) (done bool)
}

// Placed is an Object that is told of its key whenever it gets another, and of none when it is freed.
type Placed interface {
	Placed(a *Arena, name []byte, exists bool)
}

// Copied is an Object that is told when COPY has made it.
type Copied interface {
	Copied()
}

// ObjectType is a type whose values are Objects. That is simpler than a Type, and
// costs work for the collector and a cache miss or two.
type ObjectType[T Object] struct{ engine.Type }

// NewObjectType registers a type. The name and version are those of Type. After
// an error, load must have freed any blocks that it took.
func NewObjectType[T Object](name string, version int, load func(from *Decoder, a *Arena) (T, error)) *ObjectType[T] {
	t := new(ObjectType[T])
	t.Type = NewType(Type{
		Name: name, Version: version, Free: freeObject,
		Save: func(to *Encoder, v engine.Value) { t.Of(v).Save(to) },
		Load: func(from *Decoder, k *engine.Key) error {
			object, err := load(from, k.Arena)
			if err == nil {
				t.Set(k, object)
			}
			return err
		},
		Size: func(v engine.Value) int {
			size := objectOf(v).Size() + arena.KeptBytes
			if blocks, ok := objectOf(v).(Blocks); ok {
				size += blocks.BlockBytes()
			}
			return size
		},
		Compact: func(v engine.Value, at Cursor) bool {
			blocks, ok := objectOf(v).(Blocks)
			return !ok || blocks.Compact(v.Arena, at)
		},
		Placed: placeObject,
		Copied: func(k *engine.Key) {
			if copied, ok := objectOf(k.Value).(Copied); ok {
				copied.Copied()
				t.Changed(k)
			}
		},
	})
	return t
}

func handleOf(v engine.Value) arena.Handle { return *View[arena.Handle](v.Bytes) }
func objectOf(v engine.Value) arena.Object { return v.Arena.Object(handleOf(v)) }

func placeObject(k *engine.Key) {
	if placed, ok := objectOf(k.Value).(Placed); ok {
		placed.Placed(k.Arena, k.Name(), true)
		k.Arena.Recount(handleOf(k.Value))
	}
}

func freeObject(v engine.Value) {
	object := objectOf(v)
	if placed, ok := object.(Placed); ok {
		placed.Placed(v.Arena, nil, false)
	}
	v.Arena.Release(handleOf(v))
	if blocks, ok := object.(Blocks); ok {
		blocks.Free(v.Arena)
	}
}

// Of returns the object in a value of this type.
func (t *ObjectType[T]) Of(v engine.Value) T { return objectOf(v).(T) }

// Read is engine.Call.Read that also returns the object, which is zero unless the key exists.
func (t *ObjectType[T]) Read(c *engine.Call, name []byte) (*engine.Key, T, error) {
	return t.found(c.Read(name, t.Type))
}

// Write is the same for engine.Call.Write. Changed must follow any change to the object.
func (t *ObjectType[T]) Write(c *engine.Call, name []byte) (*engine.Key, T, error) {
	return t.found(c.Write(name, t.Type))
}

func (t *ObjectType[T]) found(k *engine.Key, err error) (_ *engine.Key, object T, _ error) {
	if err == nil && k.Exists() {
		object = t.Of(k.Value)
	}
	return k, object, err
}

// Set replaces whatever a key holds, and its deadline.
func (t *ObjectType[T]) Set(k *engine.Key, object T) {
	*View[arena.Handle](k.Create(t.Type, 0, SizeOf[arena.Handle]())) = k.Arena.Keep(object)
	placeObject(k)
}

// Changed has the command logged, and the object's size counted again.
func (t *ObjectType[T]) Changed(k *engine.Key) {
	k.Changed()
	k.Arena.Recount(handleOf(k.Value))
}

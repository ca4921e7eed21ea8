package hash

import (
	"iter"

	"github.com/shoal/shoal/engine"
)

// Field is what a hash holds under one name. Its bytes are valid until the hash changes.
type Field struct {
	Name, Value []byte
	// Deadline is in Unix milliseconds, or 0. It may have passed: see engine.Call.Expired.
	Deadline int64
}

// Lookup finds a field, expired or not. A key that is no hash has none.
func Lookup(k *engine.Key, name []byte) (Field, bool) {
	if k.Type != Type {
		return Field{}, false
	}
	held, ok := find(&k.Value, name)
	return Field{name, held.value, held.deadline}, ok
}

// Fields yields every field, expired or not. The loop must not change the hash.
func Fields(k *engine.Key) iter.Seq[Field] {
	return func(yield func(Field) bool) {
		if k.Type == Type {
			entries{&k.Value}.all(func(name []byte, held content) bool { return yield(Field{name, held.value, held.deadline}) })
		}
	}
}

// Package hash is the hash type and its commands.
package hash

import (
	"errors"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/dict"
	"github.com/shoal/shoal/internal/rdb"
)

// Type is a dict of dict.Pairs.
var Type = engine.Register(definition{})

// Commands are all of the package's.
var Commands = engine.Family(engine.InHash, slices.Concat(readCommands, writeCommands))

// Get returns the value of a field, and whether the hash has the field.
func Get(k *engine.Key, field []byte) ([]byte, bool) { return dict.Pairs.Get(&k.Value, field) }

// put creates the hash if need be, and reports whether the field is new.
func put(k *engine.Key, field, value []byte, limits *engine.Limits) bool {
	if !k.Exists() {
		dict.Create(k, Type)
	}
	return dict.Pairs.Put(k, field, value, dict.Limit{Entries: limits.HashEntries, StringBytes: limits.HashValueBytes})
}

type definition struct{ dict.Storage }

func (definition) Name() string                                     { return "hash" }
func (definition) Kind() rdb.Kind                                   { return rdb.Hash }
func (definition) Encoding(v engine.Value, _ *engine.Limits) string { return dict.Encoding(&v) }

func (definition) Save(b []byte, v engine.Value) []byte {
	b = rdb.AppendLen(b, dict.Len(&v))
	for field, value := range dict.Pairs.All(&v) {
		b = rdb.AppendString(rdb.AppendString(b, field), value)
	}
	return b
}

func (definition) Load(k *engine.Key, from *rdb.Value, limits *engine.Limits) error {
	for item, ok := from.Next(); ok; item, ok = from.Next() {
		if !put(k, item.Member, item.Value, limits) {
			return errors.New("a field appears twice")
		}
	}
	return nil
}

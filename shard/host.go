package shard

import (
	"github.com/pbnjay/memory"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
)

// User says which keys a command may reach without naming them.
type User interface {
	Name() string
	MayWrite(command *engine.Command, name []byte) bool
	MayRead(command *engine.Command, name []byte) bool
	MayReadAll(command *engine.Command) bool
}

// host is a session as its commands see it.
type host struct{ *Session }

func (s host) HasEverySlot() bool { return !s.call.Clustered || s.gate.slots.Full() }

func (s host) Splits(name []byte) bool {
	return s.gate.open != nil && s.gate.open[hashslot.Of(name)] != 0
}

func (s host) MayRead(name []byte) bool {
	return s.User == nil || s.User.MayRead(s.call.Command, name)
}

func (s host) MayReadAll() bool { return s.User == nil || s.User.MayReadAll(s.call.Command) }

func (s host) MayWrite(name []byte) bool {
	return s.User == nil || s.User.MayWrite(s.call.Command, name)
}

func (s host) UserName() string {
	if s.User == nil {
		return ""
	}
	return s.User.Name()
}

// Room counts on eviction if the policy has any.
func (s host) Room() int64 {
	k := s.keyspace
	room := int64(memory.TotalMemory()) - k.RoughBytes()
	if limit := k.maxMemory.Load(); limit != 0 && k.evicts.Load() {
		return min(room, limit)
	} else if limit != 0 {
		return min(room, limit-k.RoughBytes())
	}
	return room
}

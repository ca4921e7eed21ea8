package shard

import (
	"github.com/pbnjay/memory"

	"github.com/shoal/shoal/internal/hashslot"
)

// Share is one node's part in a command that has an engine.Gather.
type Share struct {
	Parts [][]byte
	// Served has the slots whose keys are all in Parts, or else on a node that Imports.
	Served  hashslot.Set
	Imports bool
}

// Gather runs a request's Part on one lane at a time. It returns a refusal, or the command's error.
func (s *Session) Gather(r *Request) (share Share, err error) {
	k, c := s.keyspace, &s.call
	for lane := 0; lane < len(k.lanes) && err == nil; lane++ {
		p := plan{lanes: 1 << lane, flags: r.Command.Flags, slot: noSlot}
		if wide := r.Command.Gather.Wide; wide != nil && !c.Clustered && wide(r.Args) {
			p.lanes = k.allLanes()
		}
		if err := s.enter(p); err != nil {
			return share, err
		}
		for slot := lane; slot < hashslot.Count && !s.gate.Follower; slot += len(k.lanes) {
			if s.gate.slots.Has(slot) || s.gate.open != nil && s.gate.open[slot] == Migrating {
				share.Served.Add(slot)
			}
		}
		for _, stage := range s.gate.open {
			share.Imports = share.Imports || stage == Importing
		}
		var part []byte
		c.Command, c.Args = r.Command, r.Args
		if part, err = r.Command.Gather.Part(c, lane); len(part) > 0 {
			share.Parts = append(share.Parts, part)
		}
		s.unlock(p.lanes)
	}
	return share, err
}

// Merge writes the reply to a request whose parts have been gathered.
func (s *Session) Merge(r *Request, parts [][]byte) error {
	s.call.Command, s.call.Args = r.Command, r.Args
	return r.Command.Gather.Merge(&s.call, parts)
}

// host is a session as its commands see it.
type host struct{ *Session }

func (s host) HasEverySlot() bool { return !s.call.Clustered || s.gate.slots.Full() }

func (s host) Serves(name []byte) bool {
	slot := hashslot.Of(name)
	return !s.call.Clustered || s.gate.slots.Has(slot) || s.gate.open[slot] == Migrating || s.gate.open[slot] == Importing
}

func (s host) Splits(name []byte) bool {
	return s.gate.open != nil && s.gate.open[hashslot.Of(name)] != 0
}

func (s host) MayRead(name []byte) bool { return s.Permits == nil || s.Permits(s.call.Command, name) }

func (s host) MayReadAll() bool { return s.Permits == nil }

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

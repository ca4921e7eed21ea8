package engine

import (
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/table"
)

// Prefetch is a lookup that is about to happen.
type Prefetch struct {
	Location
	// Member, if not nil, will be looked up in the key's value.
	Member []byte

	arena *arena.Arena
	table *table.Table
	probe table.Probe
	ref   arena.Ref
	form  Form

	follower Follower // nil unless trail is in use
	trail    Trail
}

// Follower is a Definition that prefetches its members by itself, since they lie in no table.
type Follower interface {
	// Follow is called for stages 0, 1 and 2, while it asks for more. It holds no
	// lock, and may only glance at memory.
	Follow(t *Trail, stage int, member []byte) (more bool)
}

// Trail is how far a Follower has come. It starts at the value's bytes.
type Trail struct {
	Arena  *arena.Arena
	Ref    arena.Ref
	Offset uint32
	Form   Form
	Goal   uint64 // for the Follower's own use
}

// followers has room for any type that a torn header may name.
var followers [typeMask + 1]Follower

const lineBytes = 64

// Warm brings into the cache what a batch of lookups will read. Each loop
// follows one pointer for all of them, so that their misses overlap.
//
// It holds no lock, and so only glances at memory: a write that races with it
// costs a wasted prefetch at worst.
func Warm(stores []*Store, db int, batch []Prefetch) {
	const maxRecordBytes = 512
	for i := range batch {
		p := &batch[i]
		s := stores[p.Slot&(len(stores)-1)]
		slots := arena.Ref(s.slotTables[db].Load())
		p.arena, p.table = s.arena, &s.tableOf(slots, p.Slot).Table
		s.arena.Prefetch(slots, uint32(p.Slot>>(s.laneShift&63)*arena.SizeOf[slotTable]()))
	}
	for i := range batch {
		p := &batch[i]
		p.probe.Start(p.arena, p.table, p.Hash)
	}
	for i := range batch {
		p := &batch[i]
		if p.ref = p.probe.Candidate(p.arena); p.ref != 0 {
			p.arena.Prefetch(p.ref, 0)
		} else {
			stores[p.Slot&(len(stores)-1)].ghosts.prefetch(p.arena, p.Hash)
		}
	}
	var forms Form
	anyTrail := false
	for i := range batch {
		p := &batch[i]
		l := readLayout(arena.Glance[[3]uint32](p.arena, p.ref, 0))
		size := uint32(min(l.size(), maxRecordBytes))
		for at := lineBytes - uint32(p.ref)*4%lineBytes; at < size; at += lineBytes {
			p.arena.Prefetch(p.ref, at)
		}
		if p.form, p.follower = 0, nil; p.Member == nil {
			continue
		}
		if t, form := l.header.kind(); form&Indexed != 0 && form != Counted {
			p.form, forms, p.table = form, forms|form, arena.Glance[table.Table](p.arena, p.ref, uint32(l.valueAt()))
		} else if p.follower = followers[t&typeMask]; p.follower != nil {
			p.trail, anyTrail = Trail{Arena: p.arena, Ref: p.ref, Offset: uint32(l.valueAt()), Form: form}, true
		}
	}
	for stage := 0; stage < 3 && anyTrail; stage++ {
		for i := range batch {
			if p := &batch[i]; p.follower != nil && !p.follower.Follow(&p.trail, stage, p.Member) {
				p.follower = nil
			}
		}
	}
	if forms != 0 {
		warmMembers(batch, forms)
	}
}

func warmMembers(batch []Prefetch, forms Form) {
	for i := range batch {
		if p := &batch[i]; p.form != 0 {
			p.probe.Start(p.arena, p.table, table.Hash(p.Member))
		}
	}
	for i := range batch {
		if p := &batch[i]; p.form != 0 {
			p.ref = p.probe.Candidate(p.arena)
			p.arena.Prefetch(p.ref, 0)
			p.arena.Prefetch(p.ref, uint32(len(p.Member))+16)
		}
	}
	for i := 0; i < len(batch) && forms&Linked != 0; i++ {
		if p := &batch[i]; p.form&Linked != 0 {
			linked := *arena.Glance[arena.Ref](p.arena, p.ref, 0)
			for at := uint32(0); at < LinkedBytes; at += lineBytes {
				p.arena.Prefetch(linked, at)
			}
		}
	}
}

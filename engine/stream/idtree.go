package stream

import (
	"cmp"
	"iter"
	"math"

	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/btree"
)

// idTree orders items by entry id. It keeps them in a narrow form N, about half
// the size, for as long as all have one. After that it is wide until it empties.
type idTree[W wideItem[N], N narrowItem[W]] struct {
	narrow btree.Tree[N]
	wide   btree.Tree[W]
}

type wideItem[N any] interface {
	id() entryID
	narrowed() (item N, fits bool)
}

type narrowItem[W any] interface {
	key() shortID
	widened() W
}

// shortID is an id in 64 bits, which hold any that a clock gives for five centuries.
type shortID uint64

const (
	sequenceBits = 20
	millisLimit  = 1<<(64-sequenceBits) - 1
)

// narrowed returns the least shortID that is not below the id, and whether it is the same.
func (id entryID) narrowed() (short shortID, fits bool) {
	switch {
	case id.Millis >= millisLimit:
		return math.MaxUint64, false
	case id.Sequence >= 1<<sequenceBits:
		return shortID((id.Millis + 1) << sequenceBits), false
	}
	return shortID(id.Millis<<sequenceBits | id.Sequence), true
}

func (id entryID) id() entryID { return id }

func (s shortID) key() shortID { return s }

func (s shortID) widened() entryID {
	return entryID{uint64(s >> sequenceBits), uint64(s & (1<<sequenceBits - 1))}
}

func (*idTree[W, N]) narrowAt(key shortID) btree.Probe[N] {
	return func(item *N) int { return cmp.Compare((*item).key(), key) }
}

func (*idTree[W, N]) wideAt(id entryID) btree.Probe[W] {
	return func(item *W) int { return (*item).id().compare(id) }
}

func (t *idTree[W, N]) isWide() bool { return t.wide.Len() > 0 }

func (t *idTree[W, N]) len() int { return t.narrow.Len() + t.wide.Len() }

// either returns whichever item is not nil.
func (*idTree[W, N]) either(narrow *N, wide *W) (item W, found bool) {
	if narrow != nil {
		return (*narrow).widened(), true
	} else if wide != nil {
		return *wide, true
	}
	return item, false
}

func (t *idTree[W, N]) find(a *arena.Arena, id entryID) (item W, found bool) {
	if key, fits := id.narrowed(); fits && !t.isWide() {
		return t.either(t.narrow.Find(a, t.narrowAt(key)), nil)
	}
	return t.either(nil, t.wide.Find(a, t.wideAt(id)))
}

// get is find for an id that the tree has.
func (t *idTree[W, N]) get(a *arena.Arena, id entryID) W {
	item, found := t.find(a, id)
	if !found {
		panic("stream: a pending list lacks " + string(id.append(nil)))
	}
	return item
}

// ceiling returns the first item at or above an id.
func (t *idTree[W, N]) ceiling(a *arena.Arena, id entryID) (item W, found bool) {
	key, _ := id.narrowed()
	return t.either(t.narrow.Ceiling(a, t.narrowAt(key)), t.wide.Ceiling(a, t.wideAt(id)))
}

// first and last take a tree that is not empty.
func (t *idTree[W, N]) first(a *arena.Arena) W {
	item, _ := t.either(t.narrow.First(a), t.wide.First(a))
	return item
}

func (t *idTree[W, N]) last(a *arena.Arena) W {
	item, _ := t.either(t.narrow.Last(a), t.wide.Last(a))
	return item
}

// from yields the items at or above an id. The loop must not change the tree.
func (t *idTree[W, N]) from(a *arena.Arena, id entryID) iter.Seq[W] {
	return func(yield func(W) bool) {
		key, _ := id.narrowed()
		t.narrow.From(a, t.narrowAt(key))(func(item *N) bool { return yield((*item).widened()) })
		t.wide.From(a, t.wideAt(id))(func(item *W) bool { return yield(*item) })
	}
}

// put returns the item that had the same id, if any did.
func (t *idTree[W, N]) put(a *arena.Arena, item W) (old W, replaced bool) {
	if narrow, fits := item.narrowed(); fits && !t.isWide() {
		if existing := t.narrow.Insert(a, t.narrowAt(narrow.key()), narrow); existing != nil {
			old, replaced, *existing = (*existing).widened(), true, narrow
		}
		return old, replaced
	}
	if t.narrow.Len() > 0 {
		t.widen(a)
	}
	if existing := t.wide.Insert(a, t.wideAt(item.id()), item); existing != nil {
		old, replaced, *existing = *existing, true, item
	}
	return old, replaced
}

func (t *idTree[W, N]) widen(a *arena.Arena) {
	for narrow := range t.narrow.From(a, nil) {
		item := (*narrow).widened()
		t.wide.Insert(a, t.wideAt(item.id()), item)
	}
	t.narrow.Blocks(a, a.Free)
	t.narrow = btree.Tree[N]{}
}

func (t *idTree[W, N]) remove(a *arena.Arena, id entryID) (item W, found bool) {
	if key, fits := id.narrowed(); fits && !t.isWide() {
		narrow, found := t.narrow.Remove(a, t.narrowAt(key))
		return narrow.widened(), found
	}
	return t.wide.Remove(a, t.wideAt(id))
}

func (t *idTree[W, N]) blocks(a *arena.Arena, visit func(arena.Ref)) {
	t.narrow.Blocks(a, visit)
	t.wide.Blocks(a, visit)
}

func (t *idTree[W, N]) compact(a *arena.Arena, at arena.Cursor) bool {
	if t.isWide() {
		return t.wide.Compact(a, at, nil)
	}
	return t.narrow.Compact(a, at, nil)
}

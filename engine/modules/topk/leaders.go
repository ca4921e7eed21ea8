package topk

import (
	"bytes"

	"github.com/shoal/shoal/engine/extension"
)

// entry is one of the k places. It is vacant while its count is 0.
type entry struct {
	print, count uint32
	item         extension.Ref
	length       uint32
	// rank is its index in the heap, and next continues its chain.
	rank, next uint32
}

const entryBytes = 24

// leaders is a view of the top items.
type leaders struct {
	*keeper
	arena   *extension.Arena
	entries []entry
	// heap holds indexes of entries, the least count first.
	heap []uint32
	// chains finds entries by fingerprint. A link is an index plus one.
	chains []uint32
}

func (t *keeper) leaders(a *extension.Arena) *leaders {
	k := int(t.k)
	return &leaders{t, a, extension.Slice[entry](a, t.entries, k), extension.Slice[uint32](a, t.heap, k), extension.Slice[uint32](a, t.chains, k)}
}

func (l *leaders) at(rank uint32) *entry { return &l.entries[l.heap[rank]] }

func (l *leaders) put(rank, index uint32) { l.heap[rank], l.entries[index].rank = index, rank }

func (l *leaders) name(e *entry) []byte {
	if e.item == 0 {
		return nil
	}
	return l.arena.Bytes(e.item, 0, int(e.length))
}

func (l *leaders) find(item []byte, mark uint32) *entry {
	for link := l.chains[mark%l.k]; link != 0; link = l.entries[link-1].next {
		if e := &l.entries[link-1]; e.print == mark && bytes.Equal(l.name(e), item) {
			return e
		}
	}
	return nil
}

// replace gives an entry to another item, with a count that is not 0.
func (l *leaders) replace(e *entry, item []byte, mark, count uint32) {
	self := l.heap[e.rank] + 1
	if e.count != 0 {
		link := &l.chains[e.print%l.k]
		for *link != self {
			link = &l.entries[*link-1].next
		}
		*link = e.next
		l.itemBytes -= l.arena.Size(e.item)
		l.arena.Free(e.item)
	}
	head := &l.chains[mark%l.k]
	*e = entry{mark, count, l.arena.Alloc(max(1, len(item))), uint32(len(item)), e.rank, *head}
	*head = self
	l.itemBytes += l.arena.Size(e.item)
	copy(l.name(e), item)
}

// reorder follows a change to an entry's count. Only its first step down passes an equal
// count: that decides who is expelled among equals, and agrees with Redis.
func (l *leaders) reorder(e *entry) {
	rank, index := e.rank, l.heap[e.rank]
	for ; rank > 0 && l.at((rank-1)/2).count > e.count; rank = (rank - 1) / 2 {
		l.put(rank, l.heap[(rank-1)/2])
	}
	for start, child := e.rank, 2*rank+1; child < l.k; rank, child = child, 2*child+1 {
		if child+1 < l.k && l.at(child+1).count < l.at(child).count {
			child++
		}
		if below := l.at(child).count; below > e.count || below == e.count && rank != start {
			break
		}
		l.put(rank, l.heap[child])
	}
	l.put(rank, index)
}

// count adds to an item's count, and replies with the item that it expels, if any.
func (l *leaders) count(reply *extension.Reply, item []byte, by uint32) {
	mark, last := fingerprint(item), l.at(0)
	estimate := l.add(l.arena, item, mark, by)
	if estimate < max(1, last.count) {
		reply.Null()
		return
	}
	if e := l.find(item, mark); e != nil {
		e.count = estimate
		l.reorder(e)
		reply.Null()
		return
	}
	if last.count == 0 {
		reply.Null()
	} else {
		reply.Bulk(l.name(last))
	}
	l.replace(last, item, mark, estimate)
	l.reorder(last)
}

package hnsw

import (
	"math"
	"math/bits"
	"slices"
	"sync"
)

const (
	// descentWidth is how many nodes a search keeps in the layers above its goal.
	// With one, it often ends in the wrong cluster.
	descentWidth = 3
	// prefetchBytes is how much of a vector is asked for. The processor finds the rest by itself.
	prefetchBytes = 1024
	// reachPerEffort is about how many nodes a search meets for each whose links it follows.
	reachPerEffort = 10
)

// A candidate is a rank, an ID and whether the node's links have been followed, so that candidates sort by distance.
type candidate uint64

const followed candidate = 1

func candidateOf(r rank, id ID) candidate { return candidate(r)<<32 | candidate(id)<<1 }
func (c candidate) id() ID                { return ID(c) >> 1 }
func (c candidate) rank() rank            { return rank(c >> 32) }

// walk is the scratch space of one operation.
type walk struct {
	x *Index
	// pool has the best candidates so far, in order.
	pool []candidate
	// A node has been met if its mark is the epoch.
	marks []uint8
	epoch uint8

	ids, others  []ID
	one          [1]ID
	sums         []float32
	ranks        []rank
	query        []byte
	open, sorted []candidate
}

var walks = sync.Pool{New: func() any { return new(walk) }}

func (x *Index) newWalk() *walk {
	w := walks.Get().(*walk)
	if w.x = x; len(w.marks) < x.Len() {
		w.marks = make([]uint8, x.Len()+x.Len()/4)
	}
	return w
}

func (w *walk) close() {
	w.x = nil
	walks.Put(w)
}

func (w *walk) forgetMarks() {
	if w.epoch++; w.epoch == 0 {
		clear(w.marks)
		w.epoch = 1
	}
}

// Query says what a search should find.
type Query struct {
	Count int
	// EF is how many candidates are kept, if that is more than Count.
	EF int
	// Accept, if set, chooses among the nodes. Until it has Count, the search widens to Effort
	// candidates and then to their neighbours, but offers at most ten times Effort nodes.
	Accept func(ID) bool
	Effort int
	// Exact measures every node.
	Exact bool
}

// Hit is a node that was found.
type Hit struct {
	ID       ID
	Distance float32
}

// Search appends the nodes nearest to a vector, in order.
func (x *Index) Search(hits []Hit, v Vector, q Query) []Hit {
	if x.Len() == 0 || q.Count < 1 {
		return hits
	}
	w := x.newWalk()
	defer w.close()
	from, first := w.probeOf(v), len(hits)
	if q.Exact {
		w.scan(from, min(q.Count, x.Len()), q.Accept)
		hits, _ = w.collect(hits, q.Count, nil)
		return hits
	}
	ef, effort := min(max(q.EF, q.Count), x.Len()), min(q.Effort, x.Len())
	w.nearest(from, ef)
	if q.Accept == nil {
		hits, _ = w.collect(hits, q.Count, nil)
		return hits
	}
	for ef < effort {
		// The far end of the pool is where nodes are most often missing.
		if hits, looked := w.collect(hits, q.Count, q.Accept); len(hits)-first == q.Count && looked <= ef*3/4 {
			return hits
		}
		ef = min(3*ef, effort)
		w.nearest(from, ef)
	}
	reach := effort * reachPerEffort
	w.pool = w.pool[:min(reach, len(w.pool))]
	if hits, _ = w.collect(hits, q.Count, q.Accept); len(hits)-first < q.Count && ef < min(reach, x.Len()) {
		w.widen(from, reach)
		hits, _ = w.collect(hits[:first], q.Count, q.Accept)
	}
	return hits
}

func (w *walk) nearest(from probe, ef int) {
	if w.x.scanIsQuicker(ef) {
		w.scan(from, ef, nil)
	} else {
		w.descend(from, w.x.entry, 0)
		w.explore(from, 0, ef)
	}
}

// widen grows the pool to at most reach, with the neighbours of its nodes.
func (w *walk) widen(from probe, reach int) {
	if reach >= w.x.Len() {
		w.scan(from, w.x.Len(), nil)
		return
	}
	w.forgetMarks()
	for _, c := range w.pool {
		w.marks[c.id()] = w.epoch
	}
	for _, c := range w.pool {
		w.ids = w.appendUnmet(slices.Grow(w.ids[:0], w.x.MaxLinks(0)), w.x.Links(c.id(), 0))
		for i, r := range w.measure(from, w.ids) {
			w.pool = append(w.pool, candidateOf(r, w.ids[i]))
		}
	}
	slices.Sort(w.pool)
	w.pool = w.pool[:min(reach, len(w.pool))]
}

func (w *walk) collect(hits []Hit, count int, accept func(ID) bool) (_ []Hit, looked int) {
	for ; looked < len(w.pool) && count > 0; looked++ {
		if c := w.pool[looked]; accept == nil || accept(c.id()) {
			hits = append(hits, Hit{c.id(), distanceOf(c.rank())})
			count--
		}
	}
	return hits, looked
}

// scanIsQuicker also bounds the work of keeping the pool in order, which grows with the square of ef.
func (x *Index) scanIsQuicker(ef int) bool { return ef >= x.Len() || ef*ef > 100*x.Len() }

// scan fills the pool with exactly the nearest nodes.
func (w *walk) scan(from probe, count int, accept func(ID) bool) {
	const batch = 256
	pool, bound := w.pool[:0], candidate(math.MaxUint64)
	for next, end := ID(0), ID(w.x.Len()); next < end; {
		for w.ids = w.ids[:0]; next < end && len(w.ids) < batch; next++ {
			w.ids = append(w.ids, next)
		}
		for i, r := range w.measure(from, w.ids) {
			if c := candidateOf(r, w.ids[i]); c < bound && (accept == nil || accept(c.id())) {
				pool = append(pool, c)
			}
		}
		if len(pool) >= 2*count {
			slices.Sort(pool)
			pool, bound = pool[:count], pool[count-1]
		}
	}
	slices.Sort(pool)
	w.pool = pool[:min(count, len(pool))]
}

// descend fills the pool with places to start from in a layer.
func (w *walk) descend(from probe, start ID, layer int) {
	w.one[0] = start
	w.pool = append(w.pool[:0], candidateOf(w.measure(from, w.one[:])[0], start))
	for above := w.x.Level(start); above > layer; above-- {
		w.explore(from, above, descentWidth)
	}
}

// explore follows links from the nodes in the pool, the nearest first, until it has followed those of the ef best.
func (w *walk) explore(from probe, layer, ef int) {
	x := w.x
	w.forgetMarks()
	pool := slices.Grow(w.pool[:min(ef, len(w.pool))], ef)
	for i, c := range pool {
		pool[i] = c &^ followed
		w.marks[c.id()] = w.epoch
	}
	w.ids = slices.Grow(w.ids[:0], 2*x.MaxLinks(layer))
	for next := 0; next < len(pool); {
		// Two nodes are taken at a time, so that more cache misses overlap.
		fresh := w.ids[:0]
		for taken := 0; next < len(pool) && taken < 2; next++ {
			if pool[next]&followed == 0 {
				pool[next] |= followed
				fresh = w.appendUnmet(fresh, x.Links(pool[next].id(), layer))
				taken++
			}
		}
		prefetchRows(x.vectors.pages, x.vectors.shift, x.vectors.width, min(x.vectors.width, prefetchBytes), fresh)
		ranks, bound := w.measure(from, fresh), candidate(math.MaxUint64)
		if len(pool) == ef {
			bound = pool[ef-1]
		}
		better, kept := slices.Grow(w.open[:0], len(fresh))[:len(fresh)], 0
		for i, id := range fresh {
			c := candidateOf(ranks[i], id)
			better[kept] = c
			kept += oneIf(c < bound)
		}
		w.open = better
		for _, c := range better[:kept] {
			at := place(pool, c)
			if at == ef {
				continue
			}
			pool = pool[:min(len(pool)+1, ef)]
			copy(pool[at+1:], pool[at:])
			pool[at], next = c, min(next, at)
			if layer < x.flat {
				x.prefetchLinks(c.id())
			}
		}
	}
	w.pool = pool
}

func (x *Index) prefetchLinks(id ID) {
	t := &x.rows
	if x.arena == nil {
		return
	}
	ref, offset := t.refs[id>>(t.shift&31)], (id&(1<<(t.shift&31)-1))*uint32(4*t.width)
	x.arena.Prefetch(ref, offset)
	x.arena.Prefetch(ref, offset+lineBytes)
}

// appendUnmet has no branch, which would go either way at random. fresh must have room for every link.
func (w *walk) appendUnmet(fresh, links []ID) []ID {
	marks, epoch, n := w.marks, w.epoch, len(fresh)
	fresh = fresh[:n+len(links)]
	for _, id := range links {
		fresh[n] = id
		n += oneIf(marks[id] != epoch)
		marks[id] = epoch
	}
	return fresh[:n]
}

// place is a binary search of a pool that is not empty, without branches for the same reason.
func place(pool []candidate, c candidate) int {
	at := 0
	for n := len(pool); n > 1; n -= n / 2 {
		_, less := bits.Sub64(uint64(pool[at+n/2]), uint64(c), 0)
		at += n / 2 & -int(less)
	}
	return at + oneIf(pool[at] < c)
}

package hnsw

import (
	"math"
	"slices"
)

const (
	// upperEF bounds the candidates for a node's links above layer 0, where few are chosen.
	upperEF = 128
	// slack, added to a rank, lengthens its distance by about a tenth. With none, a node
	// gets so few near neighbours that a search measures half as many again for the same recall.
	slack rank = 1_200_000
)

func (x *Index) link(a, b ID, layer int) {
	x.setLinks(a, layer, append(x.Links(a, layer), b))
	x.setLinks(b, layer, append(x.Links(b, layer), a))
}

// forget removes one direction of a link.
func (x *Index) forget(from, to ID, layer int) {
	links := x.Links(from, layer)
	last := len(links) - 1
	links[slices.Index(links, to)] = links[last]
	x.setLinks(from, layer, links[:last])
}

func (x *Index) unlink(a, b ID, layer int) {
	x.forget(a, b, layer)
	x.forget(b, a, layer)
}

func (x *Index) room(id ID, layer int) int { return x.MaxLinks(layer) - len(x.Links(id, layer)) }

// attach links a node that has no links, searching from another.
func (w *walk) attach(id, start ID, ef int) {
	x, from := w.x, w.x.probeAt(id)
	ef = min(max(ef, x.M), x.Len())
	top := min(x.Level(id), x.Level(start))
	w.descend(from, start, top)
	for layer := top; layer > 0; layer-- {
		w.explore(from, layer, min(ef, upperEF))
		w.choose(id, layer)
	}
	if x.scanIsQuicker(ef) {
		w.scan(from, ef, func(other ID) bool { return other != id })
	} else {
		w.explore(from, 0, ef)
	}
	w.choose(id, 0)
}

// choose links a node to candidates from the pool that lie in different directions:
// it passes over one that is clearly nearer to a chosen neighbour than to the node.
func (w *walk) choose(id ID, layer int) {
	x := w.x
	open := append(w.open[:0], w.pool...)
	for w.open = open; len(open) > 0 && len(x.Links(id, layer)) < x.M; {
		chosen := open[0]
		if open = open[1:]; !w.offer(id, chosen, layer) {
			continue
		}
		w.others = w.others[:0]
		for _, c := range open {
			w.others = append(w.others, c.id())
		}
		kept := 0
		for i, r := range w.measure(x.probeAt(chosen.id()), w.others) {
			c := open[i]
			open[kept] = c
			// Of several copies of one vector, one will do.
			kept += oneIf(r+slack >= c.rank()) & oneIf(r != c.rank() || r != chosen.rank())
		}
		open = open[:kept]
	}
	for _, c := range w.pool {
		if links := x.Links(id, layer); len(links) >= min(x.M, 16)/2 {
			break
		} else if !slices.Contains(links, c.id()) {
			w.offer(id, c, layer)
		}
	}
	if len(x.Links(id, layer)) == 0 {
		// Every candidate is full, so the node steps into the middle of a link.
		near := w.pool[0].id()
		far := x.Links(near, layer)[0]
		x.unlink(near, far, layer)
		x.link(id, near, layer)
		x.link(id, far, layer)
	}
}

// offer links a node that has room to a candidate, if that has room or can make it.
func (w *walk) offer(id ID, to candidate, layer int) bool {
	if w.x.room(to.id(), layer) == 0 && !w.makeRoom(to.id(), layer, to.rank()) {
		return false
	}
	w.x.link(id, to.id(), layer)
	return true
}

// makeRoom drops one of a node's links for one of the given length. It drops only a side of a
// triangle, so that the graph stays connected: if it can, the longest side, which a search needs least.
func (w *walk) makeRoom(id ID, layer int, length rank) bool {
	x := w.x
	links, sorted := x.Links(id, layer), w.sorted[:0]
	prefetchRows(x.vectors.pages, x.vectors.shift, x.vectors.width, min(x.vectors.width, prefetchBytes), links)
	w.forgetMarks()
	for i, r := range w.measure(x.probeAt(id), links) {
		sorted = append(sorted, candidateOf(r, links[i]))
		w.marks[links[i]] = w.epoch
	}
	slices.Sort(sorted)
	w.sorted = sorted
	spare := -1
	for i, far := range slices.Backward(sorted) {
		if far.rank() < length {
			break
		}
		for _, shared := range x.Links(far.id(), layer) {
			if w.marks[shared] != w.epoch {
				continue
			}
			if w.between(far.id(), shared) <= far.rank() && w.between(id, shared) <= far.rank() {
				x.unlink(id, far.id(), layer)
				return true
			}
			spare = max(spare, i)
		}
	}
	if spare >= 0 {
		x.unlink(id, sorted[spare].id(), layer)
	}
	return spare >= 0
}

// detach removes a node's links, and joins its neighbours to each other.
func (w *walk) detach(id ID) {
	x := w.x
	for layer := range x.Level(id) + 1 {
		links := x.Links(id, layer)
		w.others = append(w.others[:0], links...)
		for _, neighbour := range links {
			x.forget(neighbour, id, layer)
		}
		x.setLinks(id, layer, links[:0])
		w.join(w.others, layer)
	}
}

// join connects some nodes by a short spanning tree, using the links that they have among them.
func (w *walk) join(nodes []ID, layer int) {
	x := w.x
	// nodes[:joined] are in the tree. For each of the rest, best has the nearest of those, at rank 0 if they are linked.
	best := w.pool[:0]
	for range nodes {
		best = append(best, math.MaxUint64)
	}
	w.pool = best
	for joined := 1; joined < len(nodes); joined++ {
		newest, next := nodes[joined-1], joined
		w.forgetMarks()
		for _, neighbour := range x.Links(newest, layer) {
			w.marks[neighbour] = w.epoch
		}
		for i, r := range w.measure(x.probeAt(newest), nodes[joined:]) {
			if i += joined; w.marks[nodes[i]] == w.epoch {
				r = 0
			}
			if best[i] = min(best[i], candidateOf(r, newest)); best[i] < best[next] {
				next = i
			}
		}
		nodes[joined], nodes[next], best[joined], best[next] = nodes[next], nodes[joined], best[next], best[joined]
		if best[joined].rank() != 0 {
			w.graft(nodes[joined], nodes[:joined], layer)
		}
	}
}

// graft links a node that has room to the nearest of some others that will take it.
func (w *walk) graft(id ID, tree []ID, layer int) {
	open := w.open[:0]
	for i, r := range w.measure(w.x.probeAt(id), tree) {
		open = append(open, candidateOf(r, tree[i]))
	}
	slices.Sort(open)
	w.open = open
	for _, c := range open {
		if w.offer(id, c, layer) {
			return
		}
	}
	for _, c := range open {
		if w.offer(id, candidateOf(0, c.id()), layer) {
			return
		}
	}
}

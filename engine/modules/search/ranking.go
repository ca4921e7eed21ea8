package search

import (
	"cmp"
	"container/heap"
	"errors"
	"math"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/expr"
	"github.com/shoal/shoal/engine/modules/search/index"
)

// hit is a document that a query has found.
type hit struct {
	name            string
	stamp           uint64
	score, distance float64
	key             expr.Value
	// row is what the reply needs of it.
	row []expr.Value

	// These are set on the node that has it.
	segment index.Segment
	doc     uint16
	lane    uint8
}

// order is a way to rank hits. Ties go by when they were written.
type order uint8

const (
	byScore order = iota
	byDistance
	byKey
	byKeyDescending
)

func (o order) compare(a, b *hit) (sign int) {
	switch o {
	case byScore:
		sign = cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.distance, b.distance))
	case byDistance:
		sign = cmp.Compare(a.distance, b.distance)
	case byKey, byKeyDescending:
		// Those without the value come last, either way.
		if lacks := a.key.Kind() <= expr.KindNull; lacks != (b.key.Kind() <= expr.KindNull) {
			return expr.Compare(&b.key, &a.key)
		}
		sign = expr.Compare(&a.key, &b.key)
	}
	if sign == 0 {
		if sign = cmp.Compare(a.stamp, b.stamp); sign == 0 {
			sign = cmp.Compare(a.name, b.name)
		}
	}
	if o == byKeyDescending {
		return -sign
	}
	return sign
}

func (o order) sort(hits []*hit) { slices.SortFunc(hits, o.compare) }

// ranking keeps the best hits of a plan.
type ranking struct {
	*request
	plan  *index.Plan
	table *table
	order order
	limit int
	// eager loads a row as soon as its hit is among the best. Otherwise only those of the last are.
	eager bool
	// keyed is set if hits need their keys, whatever the order.
	keyed bool

	// hits is a heap with the worst on top, until finish sorts it.
	hits []*hit
	// loose has every match that another node may have too. Those are in no total yet.
	loose []*hit
	total int
	best  float64
	bytes int64
}

func (k *ranking) Len() int           { return len(k.hits) }
func (k *ranking) Less(i, j int) bool { return k.order.compare(k.hits[i], k.hits[j]) > 0 }
func (k *ranking) Swap(i, j int)      { k.hits[i], k.hits[j] = k.hits[j], k.hits[i] }
func (k *ranking) Push(any)           { panic("search: a ranking only fixes its heap") }
func (k *ranking) Pop() any           { panic("search: a ranking only fixes its heap") }

func (k *ranking) full() bool { return len(k.hits) >= k.limit }

func (k *ranking) admits(h *hit) bool {
	return !k.full() || k.limit > 0 && k.order.compare(h, k.hits[0]) < 0
}

// insert takes a copy of a hit that is admitted.
func (k *ranking) insert(h *hit) error {
	if k.full() {
		k.bytes -= k.hits[0].bytes()
		*k.hits[0] = *h
		heap.Fix(k, 0)
	} else {
		k.hits = append(k.hits, new(*h))
		heap.Fix(k, len(k.hits)-1)
	}
	return k.charge(h.bytes())
}

func (h *hit) bytes() int64 {
	const hitBytes = 160
	return int64(hitBytes + len(h.key.Text()) + expr.RowBytes(h.row))
}

func (k *ranking) charge(bytes int64) error {
	if k.bytes += bytes; k.bytes > maxResultBytes.Get(k.Call) {
		return engine.Errorf("SEARCH_LIMIT_OVER The results would take more than %d bytes (search-max-result-bytes)", maxResultBytes.Get(k.Call))
	}
	return nil
}

var errChanged = errors.New("a hit changed before it was loaded")

// collect searches the node. choose, if set, says which of the hits need their rows.
func (k *ranking) collect(choose func() []*hit) error {
	err := k.eachView(k.search)
	if err != nil || k.eager {
		return err
	}
	hits := k.hits
	if choose != nil {
		hits = choose()
	}
	if err = k.load(slices.Clone(hits)); !errors.Is(err, errChanged) {
		return err
	}
	k.hits, k.loose, k.total, k.best, k.bytes, k.eager = nil, nil, 0, 0, 0, true
	return k.collect(nil)
}

func (k *ranking) search(view index.View) error {
	if k.plan.Nearest == nil {
		return view.Match(k.plan, func(b index.Batch) error { return k.take(&view, &b) })
	}
	bound := func() float64 {
		if k.limit > 0 && k.full() {
			return k.hits[0].distance
		}
		return math.Inf(1)
	}
	return view.Nearest(k.plan, bound, func(s index.Segment, doc uint16, score, distance float64) error {
		h := k.hitOf(s, doc, score)
		h.distance = distance
		return k.offer(&view, &h)
	})
}

func (v *visitor) hitOf(s index.Segment, doc uint16, score float64) hit {
	return hit{name: s.Name(doc), stamp: s.Stamp(doc), score: score, segment: s, doc: doc, lane: uint8(v.lane)}
}

func (k *ranking) take(view *index.View, b *index.Batch) error {
	const hitsInPause = 128
	whole, offered := k.whole, 0
	if whole && k.limit == 0 {
		k.total += len(b.Docs)
		return nil
	}
	var h hit
	for i := range b.Docs {
		doc := b.Docs[i]
		if k.order == byKeyDescending {
			doc = b.Docs[len(b.Docs)-1-i] // Later documents tend to have larger values.
		}
		score := b.Score(doc)
		if whole && k.full() && k.surelyLoses(b, doc, score) {
			k.total++
			k.best = max(k.best, score)
			continue
		}
		h = k.hitOf(b.Segment, doc, score)
		err := k.offer(view, &h)
		if offered++; err == nil && offered%hitsInPause == 0 {
			err = k.Pause()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// surelyLoses is a quick test against the worst hit, which spares most matches the making of a hit.
func (k *ranking) surelyLoses(b *index.Batch, doc uint16, score float64) bool {
	worst, by := k.hits[0], &k.table.sortBy[0]
	if k.order == byScore {
		return score < worst.score || score == worst.score && b.Stamp(doc) > worst.stamp
	} else if by.kind != sortableColumn || worst.key.Kind() != expr.KindNumber {
		return false
	}
	x, ok := b.Number(by.field.Number, doc)
	bound, _ := worst.key.Float()
	return ok && (k.order == byKey && x > bound || k.order == byKeyDescending && x < bound)
}

func (k *ranking) offer(view *index.View, h *hit) (err error) {
	split := !k.whole && k.isSplit(h.segment, h.doc)
	if k.best = max(k.best, h.score); !split {
		k.total++
	}
	if k.keyed {
		if h.key, err = k.table.key(h); err != nil {
			return err
		}
	}
	if !split && !k.admits(h) {
		return nil
	}
	if k.keyed {
		h.key = h.key.Clone()
	}
	if k.eager || split {
		if h.row, err = k.table.row(h, view); h.row == nil {
			return err
		}
	}
	if split {
		k.loose = append(k.loose, new(*h))
		return k.charge(h.bytes())
	}
	return k.insert(h)
}

func (k *ranking) load(hits []*hit) (err error) {
	const rowsInPause = 16
	defer k.leave()
	slices.SortFunc(hits, func(a, b *hit) int { return cmp.Compare(a.lane, b.lane) })
	for i, h := range hits {
		if int(h.lane) != k.lane {
			err = k.enter(int(h.lane))
		} else if i%rowsInPause == 0 {
			err = k.Pause()
		}
		if err != nil {
			return err
		} else if !h.segment.Lives(h.doc) {
			return errChanged
		}
		if h.row, err = k.table.row(h, nil); err == nil && h.row == nil {
			return errChanged
		} else if err = cmp.Or(err, k.charge(int64(expr.RowBytes(h.row)))); err != nil {
			return err
		}
	}
	return nil
}

func (k *ranking) encode(out *wire) {
	out.putInt(k.total)
	out.put(expr.Number(k.best))
	for _, hits := range [][]*hit{k.hits, k.loose} {
		out.putInt(len(hits))
		for _, h := range hits {
			out.putText(h.name)
			out.put(expr.Number(float64(h.stamp)), expr.Number(h.score), expr.Number(h.distance), h.key, expr.Array(h.row))
		}
	}
}

func (k *ranking) absorb(in *wire) error {
	k.total += in.int()
	k.best = max(k.best, in.float())
	next := func() *hit {
		return &hit{name: in.text(), stamp: uint64(in.float()), score: in.float(), distance: in.float(), key: *in.next(), row: in.next().Items()}
	}
	for range in.count() {
		if err := k.admit(next()); err != nil {
			return err
		}
	}
	for range in.count() {
		k.loose = append(k.loose, next())
	}
	return nil
}

func (k *ranking) admit(h *hit) error {
	if !k.admits(h) {
		return nil
	}
	return k.insert(h)
}

// finish counts the loose hits in, each once, and returns the best in order.
func (k *ranking) finish() ([]*hit, error) {
	seen := map[string]bool{}
	for _, h := range k.loose {
		if !seen[h.name] {
			seen[h.name] = true
			k.total++
			if err := k.admit(h); err != nil {
				return nil, err
			}
		}
	}
	if k.loose = nil; k.plan.Nearest != nil {
		k.total = len(k.hits)
	}
	k.order.sort(k.hits)
	return k.hits, nil
}

// scoreOf returns a hit's final score, once all have been seen.
func (k *ranking) scoreOf(h *hit) float64 {
	if k.plan.Scorer == index.BM25StdNorm && k.best > 0 {
		return h.score / k.best
	}
	return h.score
}

// newRanking keeps limit hits in an order, or a KNN query's nearest.
func newRanking(t *table, o order, limit int) ranking {
	plan := t.plan
	k := ranking{request: t.request, plan: plan, table: t, order: o, limit: limit, eager: t.needsView(), keyed: o >= byKey}
	if plan.Nearest != nil {
		k.order, k.limit = byDistance, plan.Nearest.K
	}
	return k
}

package vectorset

import (
	"bytes"
	"iter"
	"slices"
	"sort"

	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/hnsw"
)

const runLength = 512

// order lists the elements by name, in runs that are never empty.
type order struct {
	runs     [][]hnsw.ID
	runBytes int
}

// position may be just past the end of the last run.
type position struct{ run, at int }

// seek returns the place of the first name that is not less than name.
func (s *set) seek(name []byte) (p position, found bool) {
	runs := s.order.runs
	if len(runs) == 0 {
		return p, false
	}
	compare := func(id hnsw.ID, name []byte) int { return bytes.Compare(s.name(id), name) }
	p.run = sort.Search(len(runs)-1, func(i int) bool { return compare(runs[i][len(runs[i])-1], name) >= 0 })
	p.at, found = slices.BinarySearchFunc(runs[p.run], name, compare)
	return p, found
}

func (o *order) cell(p position) *hnsw.ID { return &o.runs[p.run][p.at] }

func (o *order) size() int { return o.runBytes + cap(o.runs)*extension.SizeOf[[]hnsw.ID]() }

func (o *order) setRun(i int, run []hnsw.ID) {
	o.runBytes += 4 * (cap(run) - cap(o.runs[i]))
	o.runs[i] = run
}

func (o *order) insert(p position, id hnsw.ID) {
	if len(o.runs) == 0 {
		o.runs = append(o.runs, nil)
	}
	o.setRun(p.run, slices.Insert(o.runs[p.run], p.at, id))
	if run := o.runs[p.run]; len(run) == runLength {
		o.runs = slices.Insert(o.runs, p.run+1, nil)
		o.setRun(p.run, slices.Clone(run[:runLength/2]))
		o.setRun(p.run+1, slices.Clone(run[runLength/2:]))
	}
}

func (o *order) remove(p position) {
	o.setRun(p.run, hnsw.Trimmed(slices.Delete(o.runs[p.run], p.at, p.at+1)))
	if len(o.runs[p.run]) == 0 {
		o.setRun(p.run, nil)
		o.runs = hnsw.Trimmed(slices.Delete(o.runs, p.run, p.run+1))
	}
}

func (o *order) from(p position) iter.Seq[hnsw.ID] {
	return func(yield func(hnsw.ID) bool) {
		for ; p.run < len(o.runs); p.run, p.at = p.run+1, 0 {
			for _, id := range o.runs[p.run][p.at:] {
				if !yield(id) {
					return
				}
			}
		}
	}
}

package hybrid

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/search/expr"
	"github.com/shoal/shoal/engine/modules/search/pipeline"
)

const defaultScoreName = "__score"

// Metric is that of the vector field.
type Metric uint8

// The metrics.
const (
	L2 Metric = iota
	InnerProduct
	Cosine
)

// similarity turns a distance into a score that is 1 for equal unit vectors.
func (m Metric) similarity(distance float64) float64 {
	if m == L2 {
		return 1 / (1 + distance)
	}
	return 1 - distance/2 // The others' distance is one less the product.
}

// Hit is a document that a search found.
type Hit struct {
	Key []byte
	// Order breaks ties between fused scores, and Key those that remain.
	Order []byte
	// Score is the text search's score, or the vector's distance.
	Score float64
	// Row has the values of the request's Inputs. Those of kind Extra are
	// ignored, and may be overwritten.
	Row []expr.Value
}

// Hits are the outcome of the two searches, each with its best first.
type Hits struct {
	Text, Vector []Hit
	Metric       Metric
}

// Compile binds the request to a schema. It must come before all that follows.
func (r *Request) Compile(field func(name string) (exists, sortable bool)) error {
	source := pipeline.Source{Field: field, IsRanked: true, Param: func(name string) ([]byte, bool) {
		value, ok := r.Params[name]
		return value, ok
	}}
	// A reply has the key and the score unless LOAD chooses what it has.
	implied := &source.Extra
	if r.plan.LoadFirst() {
		implied = &source.Hidden
	}
	*implied = []string{pipeline.KeyName}
	names := []string{r.scoreName, r.Text.scoreName, r.Vector.scoreName}
	if r.scoreName == "" && !slices.Contains(names, defaultScoreName) {
		*implied = append(*implied, defaultScoreName)
	}
	source.Extra = append(source.Extra, slices.DeleteFunc(names, func(name string) bool { return name == "" })...)
	if !r.noSort && r.Cursor == nil {
		r.plan.LimitByDefault()
	}
	return r.plan.Compile(source)
}

// Inputs lists the values of a Hit's row.
func (r *Request) Inputs() []pipeline.Input { return r.plan.Inputs() }

// candidate is a document with what each search gave it, if anything.
type candidate struct {
	*Hit
	text, vector expr.Value
	score        float64
}

// share is what a hit at a position in its list adds to its document's score.
func (r *Request) share(position int, weight, score float64) float64 {
	if r.isLinear {
		return float64(weight * score)
	}
	return 1 / (r.constant + float64(position+1))
}

func (r *Request) candidates(hits Hits) []candidate {
	text, vector := hits.Text[:min(len(hits.Text), r.Window)], hits.Vector[:min(len(hits.Vector), r.Window)]
	all, positions := make([]candidate, len(text), len(text)+len(vector)), make(map[string]int, len(text))
	for i := range text {
		all[i] = candidate{Hit: &text[i], text: expr.Number(text[i].Score), score: r.share(i, r.alpha, text[i].Score)}
		positions[string(text[i].Key)] = i
	}
	for i := range vector {
		at, ok := positions[string(vector[i].Key)]
		if !ok {
			at, all = len(all), append(all, candidate{Hit: &vector[i]})
		}
		similarity := hits.Metric.similarity(vector[i].Score)
		all[at].vector = expr.Number(similarity)
		all[at].score += r.share(i, r.beta, similarity)
	}
	return all
}

// Fuse ranks the hits together, and runs the request's steps on them.
func (r *Request) Fuse(hits Hits, limits pipeline.Limits) (*pipeline.Result, error) {
	all := r.candidates(hits)
	slices.SortFunc(all, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.score, a.score), bytes.Compare(a.Order, b.Order), bytes.Compare(a.Key, b.Key))
	})
	return r.run(all, limits)
}

func (r *Request) run(ranked []candidate, limits pipeline.Limits) (*pipeline.Result, error) {
	part := r.plan.NewPart(limits)
	var rank [8]byte
	for i, c := range ranked {
		if len(c.Row) != len(r.Inputs()) {
			return nil, expr.ErrCorrupt
		}
		for j, input := range r.Inputs() {
			if input.Kind == pipeline.Extra {
				c.Row[j] = r.extra(input.Name, &c)
			}
		}
		binary.BigEndian.PutUint64(rank[:], uint64(i))
		if err := part.Add(rank[:], c.Row); err != nil {
			return nil, err
		}
	}
	result, err := part.Finish()
	if err == nil {
		result.Expand = r.Expand
	}
	return result, err
}

func (r *Request) extra(name string, c *candidate) expr.Value {
	switch name {
	case pipeline.KeyName:
		return expr.String(c.Key)
	case r.Text.scoreName:
		return c.text
	case r.Vector.scoreName:
		return c.vector
	}
	return expr.Number(c.score)
}

// Write writes what Fuse returned as the reply.
func Write(w *extension.Reply, result *pipeline.Result, elapsed time.Duration) {
	w.Map(4)
	w.Status("total_results")
	w.Int(result.Total())
	w.Status("results")
	w.Array(result.Len())
	for result.Len() > 0 {
		result.WriteRow(w)
	}
	w.Status("warnings")
	result.WriteWarnings(w)
	w.Status("execution_time")
	w.Double(float64(elapsed) / float64(time.Millisecond))
}

// OpenCursors takes the place of Fuse and Write under WITHCURSOR. As in Redis,
// each search gets a cursor over its own hits, with their own scores.
func (r *Request) OpenCursors(w *extension.Reply, hits Hits, limits pipeline.Limits, cursors *pipeline.Cursors, owner pipeline.Owner, nowMillis int64) error {
	var ids [2]int64
	for i, one := range []Hits{{Text: hits.Text}, {Vector: hits.Vector, Metric: hits.Metric}} {
		ranked := r.candidates(one)
		for j := range ranked {
			c := &ranked[j]
			c.score, _ = [...]*expr.Value{&c.text, &c.vector}[i].Float()
		}
		result, err := r.run(ranked, limits)
		if err == nil {
			ids[i], err = cursors.Keep(result, limits, owner, *r.Cursor, nowMillis)
		}
		if err != nil {
			_ = cursors.Delete(ids[0], owner, nowMillis) // There may be none.
			return err
		}
	}
	w.Map(3)
	w.Status("SEARCH")
	w.Int64(ids[0])
	w.Status("VSIM")
	w.Int64(ids[1])
	w.Status("warnings")
	w.Array(0)
	return nil
}

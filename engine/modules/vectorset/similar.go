package vectorset

import (
	"math"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/hnsw"
	"github.com/shoal/shoal/engine/modules/vectorset/filter"
)

const (
	defaultCount    = 10
	defaultSearchEF = 100
	effortPerResult = 100
)

type search struct {
	hnsw.Query
	scores, attributes bool
	epsilon            float64
	filter             *filter.Filter
}

func readSearch(args [][]byte) (q search, err error) {
	q = search{Query: hnsw.Query{Count: defaultCount, EF: defaultSearchEF}, epsilon: 1}
	for ; len(args) > 0 && err == nil; args = args[1:] {
		switch option := args[0]; {
		case engine.Is(option, "withscores"):
			q.scores = true
		case engine.Is(option, "withattribs"):
			q.attributes = true
		case engine.Is(option, "truth"):
			q.Exact = true
		case engine.Is(option, "nothread"): // Redis would otherwise use another thread.
		case len(args) == 1:
			err = errSearchSyntax
		default:
			args = args[1:]
			err = q.set(option, args[0])
		}
	}
	if q.Effort == 0 {
		q.Effort = min(q.Count, math.MaxInt/effortPerResult) * effortPerResult
	}
	return q, err
}

const errSearchSyntax engine.Error = "ERR syntax error in VSIM command"

func (q *search) set(option, value []byte) (err error) {
	switch {
	case engine.Is(option, "count"):
		q.Count, err = between(value, 1, math.MaxInt, "ERR invalid COUNT")
	case engine.Is(option, "ef"):
		q.EF, err = between(value, 1, maxEF, errEF)
	case engine.Is(option, "filter-ef"):
		q.Effort, err = between(value, 1, math.MaxInt, "ERR invalid FILTER-EF")
	case engine.Is(option, "filter"):
		q.filter, err = filter.Compile(value)
	case engine.Is(option, "epsilon"):
		var ok bool
		if q.epsilon, ok = extension.ParseFloat(value); !ok || q.epsilon <= 0 {
			err = engine.Error("ERR invalid EPSILON")
		}
	default:
		err = errSearchSyntax
	}
	return err
}

// readGoal leaves in values what to search for, in the set's dimensions.
func (r *request) readGoal(s *set, args [][]byte) (rest [][]byte, err error) {
	if engine.Is(args[0], "ele") {
		id, found := s.find(args[1])
		if !found {
			return nil, engine.Error("ERR element not found in set")
		}
		r.values = s.index.Decode(r.values[:0], s.index.Vector(id))
		return args[2:], nil
	}
	switch rest, err = r.readVector(args); {
	case err != nil:
		return nil, err
	// Where REDUCE keeps the dimensions, the vector is still an input.
	case s.projection.inputs > 0 && (len(r.values) != s.index.Dim || len(r.values) == s.projection.inputs):
		return rest, r.project(&s.projection)
	case len(r.values) != s.index.Dim:
		return nil, r.errDim(s)
	}
	return rest, nil
}

func cmdVsim(c *engine.Call) error {
	_, s, err := sets.Read(c, c.Args[1])
	if err != nil {
		return err
	}
	if s == nil {
		c.Reply.Array(0)
		return nil
	}
	r := requests.Get().(*request)
	defer requests.Put(r)
	options, err := r.readGoal(s, c.Args[2:])
	if err != nil {
		return err
	}
	q, err := readSearch(options)
	if err != nil {
		return err
	}
	v, err := r.encode(s)
	if err != nil {
		return err
	}
	if f := q.filter; f != nil {
		q.Accept = func(id hnsw.ID) bool { return f.Matches(s.attributes(id)) }
	}
	r.hits = s.index.Search(r.hits[:0], v, q.Query)
	q.reply(c.Reply, s, slices.DeleteFunc(r.hits, func(hit hnsw.Hit) bool { return hit.Distance/2 > float32(q.epsilon) }))
	return nil
}

func (q *search) reply(w *extension.Reply, s *set, hits []hnsw.Hit) {
	both := q.scores && q.attributes
	switch {
	case both && !w.RESP3:
		w.Array(3 * len(hits))
	case q.scores || q.attributes:
		w.Map(len(hits))
	default:
		w.Array(len(hits))
	}
	for _, hit := range hits {
		w.Bulk(s.name(hit.ID))
		if both && w.RESP3 {
			w.Array(2)
		}
		if q.scores {
			w.Double(similarity(hit.Distance))
		}
		if q.attributes {
			replyAttributes(w, s.attributes(hit.ID))
		}
	}
}

func similarity(distance float32) float64 { return 1 - float64(distance)/2 }

func replyAttributes(w *extension.Reply, attributes []byte) {
	if len(attributes) == 0 {
		w.Null()
	} else {
		w.Bulk(attributes)
	}
}

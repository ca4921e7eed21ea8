package search

import (
	"encoding/binary"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/hnsw"
	"github.com/shoal/shoal/engine/modules/search/expr"
	"github.com/shoal/shoal/engine/modules/search/hybrid"
	"github.com/shoal/shoal/engine/modules/search/query"
	"github.com/shoal/shoal/engine/modules/search/words"
)

// fusion is FT.HYBRID.
type fusion struct {
	request
	asked *hybrid.Request
	field *query.Field
	// These are the text search's and the vector search's.
	tables   [2]table
	rankings [2]ranking
}

func newFusion(*engine.Call) (job, error) { return new(fusion), nil }

func (f *fusion) read(rest [][]byte) (err error) {
	if f.asked, err = hybrid.Parse(rest); err != nil {
		return err
	}
	if f.dialect, f.expand = max(f.dialect, 2), f.asked.Expand; f.asked.HasTimeout {
		f.timeout = f.asked.Timeout
	}
	f.options.TagsOnlyFilter = true
	for name, value := range f.asked.Params {
		f.params = append(f.params, query.Param{Name: []byte(name), Value: value})
	}
	if f.asked.Text.Scorer != "" {
		if err := f.setScorer(f.asked.Text.Scorer); err != nil {
			return err
		}
	}
	if err := f.asked.Compile(f.hasAttribute); err != nil {
		return err
	}
	var trees [2]*query.Node
	if trees[0], err = f.parsePlain(f.asked.Text.Query, "SEARCH"); err != nil {
		return err
	} else if trees[1], err = f.vectorTree(); err != nil {
		return err
	}
	for i, tree := range trees {
		plan, err := f.compile(tree, i == 0)
		if err != nil {
			return err
		}
		f.tables[i] = table{request: &f.request, plan: plan, columns: f.columnsOf(plan, f.asked.Inputs())}
		f.rankings[i] = newRanking(&f.tables[i], byScore, f.asked.Window)
	}
	return nil
}

func (f *fusion) parsePlain(source, clause string) (*query.Node, error) {
	tree, err := f.parse([]byte(source))
	if err != nil {
		return nil, err
	}
	tree.Walk(func(n *query.Node) bool {
		if n.Vector != nil {
			err = engine.Error("SEARCH_VECTOR_NOT_ALLOWED Vector expressions are not allowed in FT.HYBRID " + clause)
		}
		return true
	})
	return tree, err
}

// vectorTree is a KNN query. For RANGE, the reply leaves out the hits beyond the radius.
func (f *fusion) vectorTree() (*query.Node, error) {
	v := &f.asked.Vector
	field := f.x.Field([]byte(v.Field))
	if field == nil {
		return nil, engine.Error("SEARCH_SYNTAX Unknown field " + words.Quote(v.Field))
	} else if field.Vector == nil {
		return nil, engine.Error("SEARCH_SYNTAX Expected a VECTOR field " + words.Quote(v.Field))
	}
	filter, err := f.parsePlain(v.Filter, "VSIM FILTER")
	f.field = &field.Field
	nearest := &query.Vector{Blob: v.Blob, K: v.K, EFRuntime: v.EFRuntime, Epsilon: v.Epsilon}
	if v.Policy == "ADHOC" {
		nearest.HybridPolicy = "ADHOC_BF"
	}
	return &query.Node{Kind: query.KNN, Field: field.Number, Vector: nearest, Children: []*query.Node{filter}}, err
}

func (f *fusion) run(bool) error {
	if err := f.rankings[0].collect(nil); err != nil {
		return err
	}
	return f.rankings[1].collect(nil)
}

func (f *fusion) encode(out *wire) {
	f.rankings[0].encode(out)
	f.rankings[1].encode(out)
}

func (f *fusion) absorb(in *wire) error {
	if err := f.rankings[0].absorb(in); err != nil {
		return err
	}
	return f.rankings[1].absorb(in)
}

var metrics = map[hnsw.Metric]hybrid.Metric{hnsw.SquaredL2: hybrid.L2, hnsw.InnerProduct: hybrid.InnerProduct, hnsw.Cosine: hybrid.Cosine}

func (f *fusion) reply() error {
	found := hybrid.Hits{Metric: metrics[f.x.Fields[f.field.Number].Vector.Metric]}
	for i, list := range []*[]hybrid.Hit{&found.Text, &found.Vector} {
		hits, err := f.rankings[i].finish()
		if err != nil {
			return err
		}
		for _, h := range hits {
			score := f.rankings[i].scoreOf(h)
			if len(h.row) != len(f.tables[i].columns) {
				return expr.ErrCorrupt
			} else if i == 1 {
				if score = h.distance; f.asked.Vector.IsRange && score > f.asked.Vector.Radius {
					break
				}
			}
			*list = append(*list, hybrid.Hit{Key: []byte(h.name), Order: binary.BigEndian.AppendUint64(nil, h.stamp), Score: score, Row: h.row})
		}
	}
	if f.asked.Cursor != nil {
		return f.asked.OpenCursors(f.Reply, found, f.limits(), &f.node.cursors, f.owner(), f.Now())
	}
	result, err := f.asked.Fuse(found, f.limits())
	if err == nil {
		hybrid.Write(f.Reply, result, time.Since(f.began))
	}
	return err
}

package search

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/expr"
	"github.com/shoal/shoal/engine/modules/search/index"
	"github.com/shoal/shoal/engine/modules/search/pipeline"
	"github.com/shoal/shoal/engine/modules/search/words"
)

// aggregation is FT.AGGREGATE. Most rows go straight into the pipeline, on the node that
// has them. Those that depend on other nodes' rows wait in the ranking, for the node that replies.
type aggregation struct {
	request
	steps   pipeline.Plan
	part    *pipeline.Part
	table   table
	ranking ranking
	cursor  *pipeline.CursorOptions
	order   []byte
}

func newAggregation(*engine.Call) (job, error) { return new(aggregation), nil }

func (a *aggregation) read(rest [][]byte) error {
	args, scored := &words.Reader{Rest: rest[1:]}, false
	for args.More() {
		switch {
		case a.steps.Parse(args):
		case args.Take("addscores"):
			scored = true
		case args.Take("withcursor"):
			a.cursor = new(pipeline.CursorOptions)
			a.cursor.Parse(args)
		default:
			a.readOption(args)
		}
	}
	if args.Err != nil {
		return args.Err
	}
	tree, err := a.parse(rest[0])
	if err != nil {
		return err
	}
	plan, err := a.compile(tree, scored)
	if err != nil {
		return err
	}
	source := pipeline.Source{Field: a.hasAttribute, Param: a.param}
	for _, q := range plan.Yields {
		source.Extra = append(source.Extra, q.As)
	}
	if scored {
		source.Extra = append(source.Extra, scoreName)
	}
	if err := a.steps.Compile(source); err != nil {
		return err
	}
	a.part = a.steps.NewPart(a.limits())
	a.table = table{request: &a.request, plan: plan, columns: a.columnsOf(plan, a.steps.Inputs())}
	a.ranking = newRanking(&a.table, byScore, math.MaxInt)
	a.ranking.eager = true
	return nil
}

func (a *aggregation) run(bool) error {
	plan := a.table.plan
	if plan.Nearest != nil || plan.Scorer == index.BM25StdNorm {
		return a.ranking.collect(nil)
	}
	each := a.timeout
	return a.eachView(func(view index.View) error {
		return view.Match(plan, func(b index.Batch) error {
			// A cursor's rows are all made now, so it has the time of each read that they fill.
			if a.cursor != nil && a.timeout < time.Hour {
				a.timeout += time.Duration(min(float64(time.Hour), float64(each)*float64(len(b.Docs))/float64(cmp.Or(a.cursor.Count, pipeline.DefaultCursorRows))))
			}
			return a.take(&view, &b)
		})
	})
}

func (a *aggregation) take(view *index.View, b *index.Batch) (err error) {
	const rowsInPause = 64
	whole := a.whole
	columns, early := a.table.columns, a.steps.EarlyInputs()
	row := make([]expr.Value, len(columns))
	var h hit
	// The pipeline asks for the rest of a row only if it keeps that.
	readRest := func() {
		_, err = a.table.fill(row[early:], columns[early:], &h, view)
	}
	for i := 0; i < len(b.Docs) && err == nil; i++ {
		var exists bool
		doc := b.Docs[i]
		if h = a.hitOf(b.Segment, doc, b.Score(doc)); !whole && a.isSplit(b.Segment, doc) {
			err = a.ranking.offer(view, &h)
		} else if exists, err = a.table.start(row[:early], columns[:early], &h, view); exists {
			a.order = h.appendOrder(a.order[:0])
			if refusal := a.part.AddLazily(a.order, row, readRest); refusal != nil {
				err = refusal
			}
		}
		if err == nil && i%rowsInPause == rowsInPause-1 {
			err = a.Pause()
		}
	}
	return err
}

// appendOrder appends bytes that sort by distance, which only KNN sets, and then by when the key was written.
func (h *hit) appendOrder(b []byte) []byte {
	distance := math.Float64bits(h.distance)
	distance ^= uint64(int64(distance)>>63) | 1<<63
	return append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b, distance), h.stamp), h.name...)
}

func (a *aggregation) encode(out *wire) {
	out.put(expr.String(a.part.Append(nil)))
	a.ranking.encode(out)
}

func (a *aggregation) absorb(in *wire) error {
	if a.cursor != nil {
		a.timeout = 0 // Each shard has kept its own.
	}
	if err := a.part.Absorb(in.next().Text()); err != nil {
		return err
	}
	return a.ranking.absorb(in)
}

func (a *aggregation) reply() error {
	hits, err := a.ranking.finish()
	score := slices.IndexFunc(a.table.columns, func(c column) bool { return c.kind == scoreColumn })
	for i := 0; i < len(hits) && err == nil; i++ {
		if len(hits[i].row) != len(a.table.columns) {
			return expr.ErrCorrupt
		} else if score >= 0 {
			hits[i].row[score] = expr.Number(a.ranking.scoreOf(hits[i]))
		}
		err = a.part.Add(hits[i].appendOrder(nil), hits[i].row)
	}
	if err != nil {
		return err
	}
	result, err := a.part.Finish()
	if err != nil {
		return err
	}
	if result.Expand = a.expand; a.cursor != nil {
		return a.node.cursors.Open(a.Reply, result, a.limits(), a.owner(), *a.cursor, a.Now())
	}
	result.Write(a.Reply)
	return nil
}

func (v *visitor) owner() pipeline.Owner { return pipeline.Owner{Index: v.x.id, User: v.User()} }

func cursorCommand(do func(v *visitor, id int64, count int) error) func(*engine.Call) error {
	return func(c *engine.Call) (err error) {
		v := visitor{Call: c, node: nodes.Of(c)}
		if v.x, err = v.node.catalog.Load().find(c.Args[2]); err != nil {
			return err
		}
		id, err := engine.Int(c.Args[3])
		if err != nil {
			return engine.Error("Bad cursor ID")
		}
		args, count := words.Reader{Rest: c.Args[4:]}, 0
		if args.Take("count") {
			count = args.Int("COUNT", 0, math.MaxInt32)
		}
		if args.More() {
			return engine.Error("SEARCH_ARG_UNRECOGNIZED Unknown argument " + words.Quote(args.Rest[0]))
		} else if args.Err != nil {
			return args.Err
		}
		return do(&v, id, count)
	}
}

func readCursor(v *visitor, id int64, count int) error {
	return v.node.cursors.Read(v.Reply, id, v.owner(), count, v.Now())
}

func deleteCursor(v *visitor, id int64, _ int) error {
	v.Reply.OK()
	return v.node.cursors.Delete(id, v.owner(), v.Now())
}

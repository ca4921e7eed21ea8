package search

import (
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/expr"
	"github.com/shoal/shoal/engine/modules/search/index"
	"github.com/shoal/shoal/engine/modules/search/words"
)

// profile is FT.PROFILE: another job, and an account of each shard's work on it.
type profile struct {
	job
	limited bool
	parsing time.Duration
	shards  []expr.Value
}

func newProfile(c *engine.Call) (j job, err error) {
	switch kind := c.Args[2]; {
	case engine.Is(kind, "search"):
		j, err = newFinding(c)
	case engine.Is(kind, "aggregate"):
		j, err = newAggregation(c)
	case engine.Is(kind, "hybrid"):
		j, err = newFusion(c)
	default:
		err = engine.Error("No `SEARCH`, `AGGREGATE`, or `HYBRID` provided")
	}
	return &profile{job: j}, err
}

func (p *profile) read(rest [][]byte) error {
	args := words.Reader{Rest: rest[1:]}
	if p.limited = args.Take("limited"); !args.Take("query") || !args.More() {
		return engine.Error("The QUERY keyword is expected")
	}
	err := p.job.read(args.Rest)
	if a, ok := p.job.(*aggregation); ok && a.cursor != nil {
		return engine.Error("FT.PROFILE does not support cursor")
	}
	p.parsing = time.Since(p.common().began)
	return err
}

func (p *profile) needsWords() bool {
	marks, ok := p.job.(needsWords)
	return ok && marks.needsWords()
}

func named(name string) expr.Value { return expr.String([]byte(name)) }

func millis(d time.Duration) expr.Value { return expr.Number(float64(d) / float64(time.Millisecond)) }

func (p *profile) run(alone bool) error {
	r, began := p.common(), time.Now()
	err := p.job.run(alone)
	account := []expr.Value{
		named("Total profile time"), millis(time.Since(r.began)), named("Parsing time"), millis(p.parsing),
		named("Search time"), millis(time.Since(began)), named("Warning"), expr.Array([]expr.Value{named("None")}),
	}
	for i, plan := range r.plans {
		account = append(account, named([]string{"Iterators profile", "Vector filter profile"}[i]), p.work(plan.Work()))
	}
	p.shards = append(p.shards, expr.Map(account))
	return err
}

func (p *profile) work(w index.Work) expr.Value {
	pairs := []expr.Value{named("Type"), named(w.Type)}
	if w.Term != "" {
		pairs = append(pairs, named("Term"), named(w.Term))
	}
	pairs = append(pairs, named("Number of reading operations"), expr.Number(float64(w.Matched)))
	if len(w.Children) == 0 {
		return expr.Map(pairs)
	} else if p.limited && (w.Type == "UNION" || w.Type == "TAG") {
		return expr.Map(append(pairs, named("Child iterators"), expr.Number(float64(len(w.Children)))))
	}
	var children []expr.Value
	for _, child := range w.Children {
		children = append(children, p.work(child))
	}
	return expr.Map(append(pairs, named("Child iterators"), expr.Array(children)))
}

func (p *profile) encode(out *wire) {
	out.put(p.shards[0])
	p.job.encode(out)
}

func (p *profile) absorb(in *wire) error {
	p.shards = append(p.shards, *in.next())
	return p.job.absorb(in)
}

func (p *profile) reply() error {
	r := p.common()
	if r.Reply.RESP3 {
		r.Reply.Map(2)
		r.Reply.Status("Results")
	} else {
		r.Reply.Array(2)
	}
	if err := p.job.reply(); err != nil {
		return err
	} else if r.Reply.RESP3 {
		r.Reply.Status("Profile")
	}
	var lead []expr.Value
	if r.Clustered {
		lead = []expr.Value{named("Total Coordinator time"), millis(time.Since(r.began))}
	}
	account := expr.Map([]expr.Value{named("Shards"), expr.Array(p.shards), named("Coordinator"), expr.Map(lead)})
	account.Write(r.Reply, r.Reply.RESP3)
	return nil
}

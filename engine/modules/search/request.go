package search

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/document"
	"github.com/shoal/shoal/engine/modules/search/index"
	"github.com/shoal/shoal/engine/modules/search/query"
	"github.com/shoal/shoal/engine/modules/search/text"
	"github.com/shoal/shoal/engine/modules/search/words"
)

// defaults are the settings that decide what a query means. Every shard takes those of the node that was asked.
type defaults struct{ dialect, scorer, tanhFactor, minPrefix, maxExpansions, maxResults, timeoutMillis int }

func defaultsOf(c *engine.Call) defaults {
	return defaults{
		int(defaultDialect.Get(c)), slices.Index(index.ScorerNames, defaultScorer.Get(c)), int(tanhFactor.Get(c)),
		int(minPrefix.Get(c)), int(maxExpansions.Get(c)), int(maxResults.Get(c)), int(timeoutMillis.Get(c)),
	}
}

func (d *defaults) all() []*int {
	return []*int{&d.dialect, &d.scorer, &d.tanhFactor, &d.minPrefix, &d.maxExpansions, &d.maxResults, &d.timeoutMillis}
}

// request is a query with the options that all commands share.
type request struct {
	visitor
	defaults
	options index.Options
	params  []query.Param

	keepStopWords, expand bool
	// plans has what compile has returned.
	plans []*index.Plan
}

func (r *request) begin(c *engine.Call, d defaults) (err error) {
	if r.visitor, err = visit(c); err != nil {
		return err
	}
	r.defaults, r.timeout = d, time.Duration(d.timeoutMillis)*time.Millisecond
	r.options = index.Options{
		Language: r.x.Language, Slop: -1, Fields: query.AllFields,
		Scorer: index.Scorer(d.scorer), TanhFactor: d.tanhFactor, MinPrefix: d.minPrefix, MaxExpansions: d.maxExpansions,
	}
	return nil
}

// readOption reads one that is shared, or fails.
func (r *request) readOption(args *words.Reader) {
	switch o := &r.options; {
	case args.Take("params"):
		r.readParams(args)
	case args.Take("dialect"):
		r.dialect = args.Int("DIALECT", 1, maxDialect)
	case args.Take("timeout"):
		r.timeout = time.Duration(args.Int("TIMEOUT", 0, math.MaxInt32)) * time.Millisecond
	case args.Take("verbatim"):
		o.Verbatim = true
	case args.Take("nostopwords"):
		r.keepStopWords = true
	case args.Take("slop"):
		o.Slop = args.Int("SLOP", -1, math.MaxInt32)
	case args.Take("inorder"):
		o.InOrder = true
	case args.Take("language"):
		var ok bool
		if o.Language, ok = text.ParseLanguage(string(args.Next("LANGUAGE"))); !ok {
			args.Fail(engine.Error("SEARCH_QUERY_BAD No such language"))
		}
	case args.Take("scorer"):
		args.Fail(r.setScorer(string(args.Next("SCORER"))))
	case args.Take("bm25std_tanh_factor"):
		o.TanhFactor = args.Int("BM25STD_TANH_FACTOR", 1, maxTanhFactor)
	case args.Take("payload"):
		o.Payload = args.Next("PAYLOAD")
	case args.Take("expander"):
		o.Expander = index.Expander(slices.Index(index.ExpanderNames, strings.ToLower(string(args.Next("EXPANDER")))))
		if o.Expander < 0 {
			args.Bad("EXPANDER", words.Unknown)
		}
	case args.Take("infields"):
		r.readFields(args.List("INFIELDS"))
	case args.Take("inkeys"):
		r.only = map[string]bool{}
		for _, name := range args.List("INKEYS") {
			r.only[string(name)] = true
		}
	case args.Take("format"):
		if r.expand = args.Take("expand"); !r.expand && !args.Take("string") {
			args.Refuse("FORMAT " + engine.Quotable(args.Next("FORMAT")) + " is not supported")
		}
	case args.Take("withcount"), args.Take("withoutcount"): // Totals are always exact.
	default:
		args.Fail(engine.Errorf("SEARCH_ARG_UNRECOGNIZED Unknown argument %s at position %d for <main>",
			words.Quote(args.Rest[0]), len(r.Args)-len(args.Rest)-2))
	}
}

func (r *request) readFields(names [][]byte) {
	if len(names) > 0 {
		r.options.Fields = query.Mask{}
	}
	for _, name := range names {
		if f := r.x.Field(name); f != nil && f.Kind == query.TextField {
			r.options.Fields = r.options.Fields.With(f.Bit)
		}
	}
}

func (r *request) readParams(args *words.Reader) {
	list := args.List("PARAMS")
	if r.params != nil {
		args.Fail(engine.Error("SEARCH_ADD_ARGS Multiple PARAMS are not allowed. Parameters can be defined only once"))
	} else if len(list) == 0 || len(list)%2 != 0 {
		args.Fail(engine.Error("SEARCH_ADD_ARGS Parameters must be specified in PARAM VALUE pairs"))
	}
	seen := map[string]bool{}
	for i := 0; i+1 < len(list); i += 2 {
		if seen[string(list[i])] {
			args.Fail(engine.Error("SEARCH_ADD_ARGS Duplicate parameter " + words.Quote(list[i])))
		}
		seen[string(list[i])], r.params = true, append(r.params, query.Param{Name: list[i], Value: list[i+1]})
	}
}

func (r *request) param(name string) ([]byte, bool) {
	if i := slices.IndexFunc(r.params, func(p query.Param) bool { return string(p.Name) == name }); i >= 0 {
		return r.params[i].Value, true
	}
	return nil, false
}

func (r *request) setScorer(name string) error {
	scorer := slices.Index(index.ScorerNames, strings.ToLower(name))
	if scorer <= 0 {
		return engine.Error("SEARCH_QUERY_BAD No such scorer " + engine.Quotable([]byte(name)))
	}
	r.options.Scorer = index.Scorer(scorer)
	return nil
}

// parse reads a query, once the options have been.
func (r *request) parse(source []byte) (*query.Node, error) {
	switch {
	case r.expand && !r.x.JSON:
		return nil, engine.Error("SEARCH_VALUE_BAD EXPAND format is only supported with JSON")
	case r.expand:
		r.style = document.Expanded
	case r.dialect >= 3:
		r.style = document.AllMatches
	}
	options := query.Options{Dialect: r.dialect, Params: r.params, Schema: r.x.Index, Language: r.options.Language}
	if !r.keepStopWords {
		options.StopWord = r.x.StopWords.Contains
	}
	tree, err := query.Parse(source, options)
	if err != nil {
		return nil, engine.Error(err.Error())
	}
	return tree, nil
}

func (r *request) compile(tree *query.Node, scored bool) (*index.Plan, error) {
	options := r.options
	if !scored {
		options.Scorer = index.NoScorer
	}
	plan, err := index.Compile(r.x.Index, tree, options)
	if err == nil {
		r.plans, r.lastField = append(r.plans, plan), max(r.lastField, plan.LastField())
	}
	return plan, err
}

// used notes a query, for FT.INFO and for the life of a TEMPORARY index.
func (r *request) used() {
	if r.x.uses.Add(1); r.x.IdleSeconds > 0 {
		r.x.lastUse.Store(r.Now())
	}
	if used := &r.x.dialects[r.dialect-1]; !used.Load() {
		used.Store(true)
	}
}

// both returns a query that also has to match a condition.
func both(tree, condition *query.Node) *query.Node {
	all := func(children ...*query.Node) *query.Node {
		return &query.Node{Kind: query.And, Slop: query.NoSlop, Weight: 1, Children: children}
	}
	if tree.Kind != query.KNN {
		return all(tree, condition)
	}
	narrowed := *tree
	narrowed.Children = []*query.Node{all(append(slices.Clone(tree.Children), condition)...)}
	return &narrowed
}

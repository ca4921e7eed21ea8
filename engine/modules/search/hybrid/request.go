// Package hybrid reads FT.HYBRID and fuses the hits of its two searches, one of
// text and one of vectors. The caller runs the searches.
package hybrid

import (
	"bytes"
	"math"
	"strings"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/pipeline"
	"github.com/shoal/shoal/engine/modules/search/words"
)

// MaxWindow limits the hits that each search contributes.
const MaxWindow = 1_000_000

const (
	defaultK        = 10
	defaultWindow   = 20
	defaultConstant = 60
	defaultAlpha    = 0.3
	defaultBeta     = 0.7
)

// Request is the arguments of FT.HYBRID. It borrows nothing from them.
type Request struct {
	Text   TextSearch
	Vector VectorSearch
	// Window is how many of its best hits each search contributes.
	Window int
	Params map[string][]byte
	// Timeout counts only if HasTimeout is set. Zero means none.
	Timeout    time.Duration
	HasTimeout bool
	// Expand is FORMAT EXPAND.
	Expand bool
	// Cursor is nil without WITHCURSOR.
	Cursor *pipeline.CursorOptions

	isLinear    bool
	constant    float64
	alpha, beta float64
	scoreName   string

	plan             pipeline.Plan
	isSorted, noSort bool
}

// TextSearch is the SEARCH clause. Its query is of dialect 2 or later, and may
// have no vector clause.
type TextSearch struct {
	Query string
	// Scorer is empty for the default.
	Scorer    string
	scoreName string
}

// VectorSearch is the VSIM clause. A number that was not given is 0.
type VectorSearch struct {
	// Field has no @.
	Field string
	Blob  []byte
	// K is the number of hits to find, which is at most the window. With
	// IsRange, they must also lie within Radius.
	K         int
	EFRuntime int
	IsRange   bool
	Radius    float64
	Epsilon   float64
	// Filter is a query like that of SEARCH, and * if none was given.
	Filter string
	// Policy is empty, ADHOC or BATCHES.
	Policy    string
	BatchSize int

	param, scoreName string
}

func syntaxError(text string) error { return engine.Error("SEARCH_SYNTAX " + text) }

func unknown(word []byte, clause string) error {
	if engine.Is(word, "dialect") {
		return words.Refusal("DIALECT is not supported in FT.HYBRID or any of its subqueries")
	}
	return engine.Errorf("SEARCH_ARG_UNRECOGNIZED Unknown argument `%.100s` in %s", word, clause)
}

// Parse reads the arguments that follow the index's name.
func Parse(args [][]byte) (*Request, error) {
	r := &Request{Window: defaultWindow, constant: defaultConstant, alpha: defaultAlpha, beta: defaultBeta}
	r.plan.StrictNames = true
	a := &words.Reader{Rest: args}
	r.Text.parse(a)
	r.Vector.parse(a)
	if r.parseTail(a); a.Err != nil {
		return nil, a.Err
	}
	var ok bool
	if r.Vector.Blob, ok = r.Params[r.Vector.param]; !ok {
		return nil, engine.Errorf("SEARCH_PARAM_NOT_FOUND Parameter not found `%s`", r.Vector.param)
	}
	r.Vector.K = min(r.Vector.K, r.Window)
	return r, nil
}

func (t *TextSearch) parse(a *words.Reader) {
	if !a.Take("2") && a.StartsWithInt() {
		a.Refuse("FT.HYBRID currently supports only two subqueries")
	} else if !a.Take("search") {
		a.Fail(syntaxError("SEARCH keyword is required"))
	}
	t.Query = a.Need(words.Refusal("No query string provided for SEARCH"))
	for a.Err == nil && !a.Take("vsim") {
		switch {
		case !a.More():
			a.Fail(syntaxError("VSIM argument is required"))
		case a.Take("scorer"):
			t.Scorer = a.Word("SCORER")
		case a.Take("yield_score_as"):
			t.scoreName = a.Word("YIELD_SCORE_AS")
		default:
			a.Fail(unknown(a.Rest[0], "SEARCH"))
		}
	}
}

func (v *VectorSearch) parse(a *words.Reader) {
	var ok bool
	if v.Field, ok = strings.CutPrefix(a.Need(syntaxError("Missing vector field name")), "@"); !ok {
		a.Fail(syntaxError("Missing @ prefix for vector field name"))
	}
	if v.param, ok = strings.CutPrefix(a.Need(syntaxError("Missing vector argument")), "$"); !ok {
		a.Fail(syntaxError("Invalid vector argument, expected a parameter name starting with $"))
	}
	v.K, v.Filter = defaultK, "*"
	if a.Take("knn") {
		// Every shard gives all K, which is exact whatever the ratio allows.
		isRatio := func(x float64) bool { return x > 0 && x <= 1 }
		parseOptions(a, "KNN", count("K", &v.K).required(), count("EF_RUNTIME", &v.EFRuntime), number("SHARD_K_RATIO", new(float64), isRatio))
	} else if a.Take("range") {
		v.IsRange, v.K = true, MaxWindow
		parseOptions(a, "RANGE",
			number("RADIUS", &v.Radius, func(x float64) bool { return x >= 0 }).required(),
			number("EPSILON", &v.Epsilon, func(x float64) bool { return x > 0 }))
	}
	if a.Take("filter") {
		v.parseFilter(a)
	}
	if a.Take("yield_score_as") {
		v.scoreName = a.Word("YIELD_SCORE_AS")
	}
}

// parseFilter takes a query alone, or a counted list of it and its options.
func (v *VectorSearch) parseFilter(a *words.Reader) {
	if !a.StartsWithInt() {
		v.Filter = a.Need(words.Refusal("Missing argument count for FILTER"))
		return
	}
	list := words.Reader{Rest: a.List("FILTER")}
	v.Filter = list.Need(words.Refusal("Missing filter-expression for FILTER"))
	a.Fail(list.Err)
	a.Fail(readOptions(list.Rest, "FILTER", word("POLICY", &v.Policy), count("BATCH_SIZE", &v.BatchSize)))
	switch v.Policy = strings.ToUpper(v.Policy); {
	case v.Policy != "" && v.Policy != "ADHOC" && v.Policy != "BATCHES":
		a.Fail(engine.Error("SEARCH_HYBRID_POLICY_BAD invalid hybrid policy was given"))
	case v.Policy == "ADHOC" && v.BatchSize > 0:
		a.Fail(engine.Error("SEARCH_ADHOC_BATCH_SIZE_IRRELEVANT 'batch size' is irrelevant for the selected policy"))
	}
}

func (r *Request) parseTail(a *words.Reader) {
	for hasCombine := false; a.More(); {
		switch next := a.Rest[0]; {
		case a.Take("combine"):
			if hasCombine {
				a.Refuse("COMBINE: Argument specified multiple times")
			}
			hasCombine = true
			r.parseCombine(a)
		case a.Take("params"):
			r.parseParams(a)
		case a.Take("timeout"):
			r.Timeout, r.HasTimeout = time.Duration(min(a.Count("TIMEOUT"), math.MaxInt32))*time.Millisecond, true
		case a.Take("format"):
			if r.Expand = a.Take("expand"); !r.Expand && !a.Take("string") {
				a.Refuse("FORMAT must be STRING or EXPAND")
			}
		case a.Take("nosort"):
			r.noSort = true
		case a.Take("withcursor"):
			r.Cursor = new(pipeline.CursorOptions)
			r.Cursor.Parse(a)
		case r.plan.Parse(a):
			r.isSorted = r.isSorted || engine.Is(next, "sortby")
		default:
			a.Fail(unknown(next, "FT.HYBRID"))
		}
	}
	if r.noSort && r.isSorted {
		a.Refuse("NOSORT is not allowed with SORTBY")
	}
}

func (r *Request) parseCombine(a *words.Reader) {
	isFinite := func(x float64) bool { return !math.IsInf(x, 0) }
	window, name := count("WINDOW", &r.Window), word("YIELD_SCORE_AS", &r.scoreName)
	switch {
	case a.Take("rrf"):
		parseOptions(a, "RRF", window, name, number("CONSTANT", &r.constant, func(x float64) bool { return x >= 0 }))
	case a.Take("linear"):
		r.isLinear = true
		parseOptions(a, "LINEAR", window, name,
			number("ALPHA", &r.alpha, isFinite).needing("BETA"), number("BETA", &r.beta, isFinite).needing("ALPHA"))
	default:
		a.Fail(syntaxError("COMBINE must be followed by RRF or LINEAR"))
	}
	if r.Window > MaxWindow {
		a.Fail(engine.Errorf("SEARCH_LIMIT_OVER WINDOW exceeds maximum of %d", MaxWindow))
	}
}

func (r *Request) parseParams(a *words.Reader) {
	list := a.List("PARAMS")
	if r.Params != nil {
		a.Refuse("Multiple PARAMS are not allowed. Parameters can be defined only once")
	} else if len(list) == 0 || len(list)%2 != 0 {
		a.Refuse("Parameters must be specified in PARAM VALUE pairs")
	}
	r.Params = make(map[string][]byte, len(list)/2)
	for i := 0; i+1 < len(list); i += 2 {
		if _, ok := r.Params[string(list[i])]; ok {
			a.Fail(engine.Error("SEARCH_PARAM_DUP Duplicate parameter " + words.Quote(list[i])))
		}
		r.Params[string(list[i])] = bytes.Clone(list[i+1])
	}
}

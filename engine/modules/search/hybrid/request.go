// Package hybrid reads FT.HYBRID and fuses the hits of its two searches, one of
// text and one of vectors. The caller runs the searches.
package hybrid

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/pipeline"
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
func parseError(text string) error  { return engine.Error("SEARCH_PARSE_ARGS " + text) }

func unknown(word []byte, clause string) error {
	if engine.Is(word, "dialect") {
		return parseError("DIALECT is not supported in FT.HYBRID or any of its subqueries")
	}
	return engine.Errorf("SEARCH_ARG_UNRECOGNIZED Unknown argument `%.100s` in %s", word, clause)
}

// Parse reads the arguments that follow the index's name.
func Parse(args [][]byte) (*Request, error) {
	r := &Request{Window: defaultWindow, constant: defaultConstant, alpha: defaultAlpha, beta: defaultBeta}
	r.plan.StrictNames = true
	a := pipeline.Args(args)
	for _, parse := range []func(*pipeline.Args) error{r.Text.parse, r.Vector.parse, r.parseTail} {
		if err := parse(&a); err != nil {
			return nil, err
		}
	}
	var ok bool
	if r.Vector.Blob, ok = r.Params[r.Vector.param]; !ok {
		return nil, engine.Errorf("SEARCH_PARAM_NOT_FOUND Parameter not found `%s`", r.Vector.param)
	}
	r.Vector.K = min(r.Vector.K, r.Window)
	return r, nil
}

func (t *TextSearch) parse(a *pipeline.Args) (err error) {
	if len(*a) > 0 {
		if n, err := engine.Int((*a)[0]); err == nil && n != 2 {
			return parseError("FT.HYBRID currently supports only two subqueries")
		}
	}
	if a.Accept("2"); !a.Accept("search") {
		return syntaxError("SEARCH keyword is required")
	}
	if t.Query, err = a.Word("SEARCH"); err != nil {
		return parseError("No query string provided for SEARCH")
	}
	for err == nil && !a.Accept("vsim") {
		switch {
		case len(*a) == 0:
			return syntaxError("VSIM argument is required")
		case a.Accept("scorer"):
			t.Scorer, err = a.Word("SCORER")
		case a.Accept("yield_score_as"):
			t.scoreName, err = a.Word("YIELD_SCORE_AS")
		default:
			return unknown((*a)[0], "SEARCH")
		}
	}
	return err
}

func (v *VectorSearch) parse(a *pipeline.Args) error {
	field, err := a.Word("VSIM")
	if err != nil {
		return syntaxError("Missing vector field name")
	}
	var ok bool
	if v.Field, ok = strings.CutPrefix(field, "@"); !ok {
		return syntaxError("Missing @ prefix for vector field name")
	}
	param, err := a.Word("VSIM")
	if err != nil {
		return syntaxError("Missing vector argument")
	}
	if v.param, ok = strings.CutPrefix(param, "$"); !ok {
		return syntaxError("Invalid vector argument, expected a parameter name starting with $")
	}
	v.K, v.Filter = defaultK, "*"
	if a.Accept("knn") {
		// Every shard gives all K, which is exact whatever the ratio allows.
		isRatio := func(x float64) bool { return x > 0 && x <= 1 }
		err = parseOptions(a, "KNN", count("K", &v.K).required(), count("EF_RUNTIME", &v.EFRuntime), number("SHARD_K_RATIO", new(float64), isRatio))
	} else if a.Accept("range") {
		v.IsRange, v.K = true, MaxWindow
		err = parseOptions(a, "RANGE",
			number("RADIUS", &v.Radius, func(x float64) bool { return x >= 0 }).required(),
			number("EPSILON", &v.Epsilon, func(x float64) bool { return x > 0 }))
	}
	if err == nil && a.Accept("filter") {
		err = v.parseFilter(a)
	}
	if err == nil && a.Accept("yield_score_as") {
		v.scoreName, err = a.Word("YIELD_SCORE_AS")
	}
	return err
}

// parseFilter takes a query alone, or a counted list of it and its options.
func (v *VectorSearch) parseFilter(a *pipeline.Args) (err error) {
	if len(*a) == 0 {
		return parseError("Missing argument count for FILTER")
	}
	if _, notCount := engine.Int((*a)[0]); notCount != nil {
		v.Filter, err = a.Word("FILTER")
		return err
	}
	list, err := a.List("FILTER")
	if err != nil {
		return err
	}
	if v.Filter, err = list.Word("FILTER"); err != nil {
		return parseError("Missing filter-expression for FILTER")
	}
	if err := readOptions(list, "FILTER", word("POLICY", &v.Policy), count("BATCH_SIZE", &v.BatchSize)); err != nil {
		return err
	}
	switch v.Policy = strings.ToUpper(v.Policy); {
	case v.Policy != "" && v.Policy != "ADHOC" && v.Policy != "BATCHES":
		return engine.Error("SEARCH_HYBRID_POLICY_BAD invalid hybrid policy was given")
	case v.Policy == "ADHOC" && v.BatchSize > 0:
		return engine.Error("SEARCH_ADHOC_BATCH_SIZE_IRRELEVANT 'batch size' is irrelevant for the selected policy")
	}
	return nil
}

func (r *Request) parseTail(a *pipeline.Args) (err error) {
	hasCombine := false
	for len(*a) > 0 && err == nil {
		switch {
		case a.Accept("combine"):
			if hasCombine {
				return parseError("COMBINE: Argument specified multiple times")
			}
			hasCombine, err = true, r.parseCombine(a)
		case a.Accept("params"):
			err = r.parseParams(a)
		case a.Accept("timeout"):
			var millis int
			millis, err = a.Count("TIMEOUT")
			r.Timeout, r.HasTimeout = time.Duration(min(millis, math.MaxInt32))*time.Millisecond, true
		case a.Accept("format"):
			if r.Expand = a.Accept("expand"); !r.Expand && !a.Accept("string") {
				return parseError("FORMAT must be STRING or EXPAND")
			}
		case a.Accept("nosort"):
			r.noSort = true
		case a.Accept("withcursor"):
			var taken int
			r.Cursor = new(pipeline.CursorOptions)
			taken, err = r.Cursor.Parse(*a)
			*a = (*a)[taken:]
		default:
			err = r.parseStep(a)
		}
	}
	if err == nil && r.noSort && r.isSorted {
		return parseError("NOSORT is not allowed with SORTBY")
	}
	return err
}

func (r *Request) parseStep(a *pipeline.Args) error {
	taken, err := r.plan.Parse(*a)
	switch {
	case err != nil:
		return err
	case taken == 0:
		return unknown((*a)[0], "FT.HYBRID")
	case engine.Is((*a)[0], "sortby"):
		r.isSorted = true
	}
	*a = (*a)[taken:]
	return nil
}

func (r *Request) parseCombine(a *pipeline.Args) (err error) {
	isFinite := func(x float64) bool { return !math.IsInf(x, 0) }
	window, name := count("WINDOW", &r.Window), word("YIELD_SCORE_AS", &r.scoreName)
	switch {
	case a.Accept("rrf"):
		err = parseOptions(a, "RRF", window, name, number("CONSTANT", &r.constant, func(x float64) bool { return x >= 0 }))
	case a.Accept("linear"):
		r.isLinear = true
		err = parseOptions(a, "LINEAR", window, name,
			number("ALPHA", &r.alpha, isFinite).needing("BETA"), number("BETA", &r.beta, isFinite).needing("ALPHA"))
	default:
		return syntaxError("COMBINE must be followed by RRF or LINEAR")
	}
	if err == nil && r.Window > MaxWindow {
		return engine.Errorf("SEARCH_LIMIT_OVER WINDOW exceeds maximum of %d", MaxWindow)
	}
	return err
}

func (r *Request) parseParams(a *pipeline.Args) error {
	list, err := a.List("PARAMS")
	switch {
	case err != nil:
		return err
	case r.Params != nil:
		return parseError("Multiple PARAMS are not allowed. Parameters can be defined only once")
	case len(list) == 0 || len(list)%2 != 0:
		return parseError("Parameters must be specified in PARAM VALUE pairs")
	}
	r.Params = make(map[string][]byte, len(list)/2)
	for pair := range slices.Chunk(list, 2) {
		if _, ok := r.Params[string(pair[0])]; ok {
			return engine.Errorf("SEARCH_PARAM_DUP Duplicate parameter `%s`", pair[0])
		}
		r.Params[string(pair[0])] = bytes.Clone(pair[1])
	}
	return nil
}

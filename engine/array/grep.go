package array

import (
	"bytes"
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/ere"
	"github.com/shoal/shoal/internal/glob"
)

var grepCommands = []engine.Command{
	{Name: "argrep", Arity: -6, Flags: engine.ReadOnly, Keys: readKey, Run: cmdGrep,
		Syntax:  "key start end EXACT|MATCH|GLOB|RE pattern [EXACT|MATCH|GLOB|RE pattern ...] [AND|OR] [LIMIT limit] [WITHVALUES] [NOCASE]",
		Summary: "Returns the indexes of the elements that match some patterns."},
}

const (
	maxPredicates      = 250
	maxExpressionBytes = 2048
	// maxExpressionSteps bounds the work that all of a query's expressions do for a byte of text.
	maxExpressionSteps = 20_000
)

type predicateKind uint8

const (
	exact predicateKind = iota
	substring
	wildcard
	regular
)

var predicateNames = [...]string{exact: "exact", substring: "match", wildcard: "glob", regular: "re"}

type predicate struct {
	kind       predicateKind
	pattern    []byte
	expression *ere.Expression
}

type query struct {
	predicates              []predicate
	all, noCase, withValues bool
	limit                   int64

	digits  *digits
	lowered []byte
}

func cmdGrep(c *engine.Call) error {
	var ends [2]uint64
	for i, arg := range c.Args[2:4] {
		var err error
		if string(arg) == "+" {
			ends[i] = maxIndex + 1
		} else if string(arg) != "-" {
			if ends[i], err = parseIndex(arg); err != nil {
				return err
			}
		}
	}
	q := query{limit: math.MaxInt64, digits: new(digits)}
	if err := q.parse(c.Args[4:]); err != nil {
		return err
	}
	if err := q.compile(); err != nil {
		return err
	}
	a, err := read(c)
	if err != nil {
		return err
	}
	for i := range ends {
		if ends[i] > maxIndex {
			ends[i] = a.length() - 1
		}
	}
	a.replyMatches(c.Reply, between(ends[0], ends[1]), &q)
	return nil
}

func (q *query) parse(args [][]byte) (err error) {
	for ; len(args) > 0 && err == nil; args = args[1:] {
		switch word := args[0]; {
		case engine.Is(word, "and"), engine.Is(word, "or"):
			q.all = engine.Is(word, "and")
		case engine.Is(word, "nocase"):
			q.noCase = true
		case engine.Is(word, "withvalues"):
			q.withValues = true
		case len(args) == 1:
			err = engine.ErrSyntax
		case engine.Is(word, "limit"):
			args = args[1:]
			q.limit, err = parseLimit(args[0])
		default:
			args = args[1:]
			err = q.add(word, args[0])
		}
	}
	if err == nil && len(q.predicates) == 0 {
		return engine.ErrSyntax
	}
	return err
}

func (q *query) add(word, pattern []byte) error {
	for kind, name := range predicateNames {
		switch {
		case !engine.Is(word, name):
			continue
		case len(q.predicates) == maxPredicates:
			return engine.Errorf("ERR too many predicates, maximum is %d", maxPredicates)
		case predicateKind(kind) == regular && len(pattern) > maxExpressionBytes:
			return engine.Errorf("ERR regular expression is too long, maximum is %d bytes", maxExpressionBytes)
		}
		q.predicates = append(q.predicates, predicate{kind: predicateKind(kind), pattern: pattern})
		return nil
	}
	return engine.ErrSyntax
}

// compile comes after parse, since NOCASE may follow a pattern.
func (q *query) compile() error {
	steps := maxExpressionSteps
	for i := range q.predicates {
		switch p := &q.predicates[i]; {
		case p.kind == regular && len(p.pattern) == 0:
			return engine.Error("ERR regular expression is empty")
		case p.kind == regular:
			var err error
			if p.expression, err = ere.Compile(p.pattern, q.noCase, steps); err != nil {
				return engine.Errorf("ERR %v", err)
			}
			steps -= p.expression.Steps
		case p.kind == wildcard:
			if err := engine.CheckPattern(p.pattern); err != nil {
				return err
			}
		case q.noCase:
			p.pattern = appendLower(nil, p.pattern)
		}
	}
	return nil
}

// appendLower changes only ASCII letters, since elements need not be UTF-8.
func appendLower(b, text []byte) []byte {
	b = append(b, text...)
	for i, c := range b {
		if c-'A' < 26 {
			b[i] |= 0x20
		}
	}
	return b
}

func (q *query) matches(e element) bool {
	text := e.text(q.digits)
	q.lowered = q.lowered[:0]
	for i := range q.predicates {
		if q.holds(&q.predicates[i], text) != q.all {
			return !q.all
		}
	}
	return q.all
}

func (q *query) holds(p *predicate, text []byte) bool {
	switch {
	case p.kind == regular:
		return p.expression.Match(text)
	case p.kind == wildcard && len(text) == 0: // In Redis not even a star matches it.
		return len(p.pattern) == 0
	case p.kind == wildcard && q.noCase:
		return glob.MatchFold(p.pattern, text)
	case p.kind == wildcard:
		return glob.Match(p.pattern, text)
	case p.kind == exact && len(text) != len(p.pattern):
		return false
	case q.noCase:
		if len(q.lowered) == 0 {
			q.lowered = appendLower(q.lowered, text)
		}
		text = q.lowered
	}
	if p.kind == exact {
		return bytes.Equal(text, p.pattern)
	}
	return bytes.Contains(text, p.pattern)
}

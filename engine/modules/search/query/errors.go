package query

import (
	"fmt"
	"strings"
)

// fail records the first error, and skips the rest of the text.
func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
	p.class, p.param, p.end = tEnd, false, len(p.source)
}

func (p *parser) failAt(t token, problem string) {
	if p.err == nil {
		p.fail("SEARCH_SYNTAX %s at offset %d near %s", problem, t.offset, excerpt(t.text))
	}
}

func (p *parser) unexpected() { p.failAt(p.token, "Syntax error") }

// expect takes a token that must be in the set.
func (p *parser) expect(set class) token {
	if !p.is(set) {
		p.unexpected()
	}
	return p.take()
}

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

// excerpt makes a client's text fit for one line of a reply.
func excerpt(s []byte) string { return lineBreaks.Replace(string(s[:min(len(s), 128)])) }

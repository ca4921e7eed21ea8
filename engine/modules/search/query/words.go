package query

import (
	"bytes"

	"github.com/shoal/shoal/engine/modules/search/text"
)

const (
	maxFuzziness  = 3
	errIndexEmpty = "SEARCH_SYNTAX Use `INDEXEMPTY` in field creation in order to index and query for empty strings"
)

// literal takes a word, a number or a quoted string, or from dialect 2 on a parameter.
func (p *parser) literal() token { return p.expect(p.literals()) }

func (p *parser) literals() class {
	if p.modern {
		return tWord | tNumber | tQuoted | tParam
	}
	return tWord | tNumber
}

// leaf reads an operand that searches text, or an ismissing().
func (p *parser) leaf() *Node {
	switch {
	case p.is(tAffix | tWildcard):
		n := p.pattern()
		n.Text = text.Fold(n.Text)
		return n
	case p.is(tPercent):
		return p.fuzzy()
	case p.is(tQuoted):
		return p.quoted(p.take().text)
	case p.atMissing():
		return p.missing()
	}
	first := p.term(p.literal())
	if p.modern || first == nil {
		return first
	}
	// In dialect 1, a run of words is one operand. A stop word ends it, and so
	// does a number after the second place.
	var run *Node
	for members := tWord | tNumber; p.is(members); members = tWord {
		next := p.term(p.take())
		if next == nil {
			break
		}
		if run == nil {
			run = p.wrap(And, first)
		}
		run.Children = append(run.Children, next)
	}
	if run == nil {
		return first
	}
	return run
}

func (p *parser) term(t token) *Node {
	word := text.Fold(p.value(t))
	if t.class == tWord && p.isStopWord(word) {
		return nil
	}
	if p.Language == text.Chinese && t.class != tNumber && bytes.IndexByte(t.text, '\\') < 0 &&
		bytes.ContainsFunc(word, func(r rune) bool { return r >= 0x80 }) {
		return p.phrase(word)
	}
	n := p.node(Term)
	n.Text, n.Verbatim = word, t.class == tNumber
	if t.param {
		_, n.Verbatim = parseNumber(word)
	}
	if len(word) == 0 {
		p.checkEmpty()
	}
	return n
}

func (p *parser) isStopWord(word []byte) bool { return p.StopWord != nil && p.StopWord(word) }

// checkEmpty refuses a search for the empty value in named fields of which none indexes it.
func (p *parser) checkEmpty() {
	indexEmpty, _ := p.Schema.TextMasks()
	if p.mask != AllFields && p.mask != (Mask{}) && p.mask.And(indexEmpty) == (Mask{}) {
		p.fail(errIndexEmpty)
	}
}

func (p *parser) quoted(source []byte) *Node {
	if len(source) == 0 {
		return p.term(token{class: tQuoted})
	}
	return p.phrase(source)
}

// phrase splits source as a document would be, so that it finds the text it was copied from.
func (p *parser) phrase(source []byte) *Node {
	n := p.node(Phrase)
	var words text.Tokenizer
	for words.Reset(source, p.Language, nil); p.err == nil && words.Next(); {
		if !p.isStopWord(words.Word) {
			child := p.node(Term)
			child.Text, child.Verbatim = bytes.Clone(words.Word), true
			n.Children = append(n.Children, child)
		}
	}
	switch len(n.Children) {
	case 0:
		n.Kind = Nothing
	case 1:
		n = n.Children[0]
		n.quoted = p.modern
	}
	return n
}

// pattern reads a prefix, suffix, infix or wildcard, and leaves its case alone.
func (p *parser) pattern() *Node {
	if p.param && !p.modern {
		p.unexpected()
	}
	t := p.take()
	n := p.node(t.affix)
	if t.class == tWildcard {
		n.Kind, n.Text = Wildcard, t.text
	}
	if t.class != tWildcard || t.param {
		n.Text = p.value(t)
	}
	if n.Kind == Wildcard && len(n.Text) > MaxWildcard {
		p.fail("SEARCH_LIMIT_OVER Wildcard at offset %d is longer than %d bytes", t.offset, MaxWildcard)
	}
	return n
}

func (p *parser) fuzzy() *Node {
	n := p.node(Fuzzy)
	for n.Distance < maxFuzziness && p.accept(tPercent) {
		n.Distance++
	}
	n.Text = text.Fold(p.value(p.literal()))
	for range n.Distance {
		p.expect(tPercent)
	}
	return n
}

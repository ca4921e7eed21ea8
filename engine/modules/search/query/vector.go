package query

import (
	"slices"
	"strconv"
	"strings"
)

const (
	errVector       = "SEARCH_QUERY_BAD Error parsing vector similarity query: "
	inVectorOptions = " (Error parsing vector similarity parameters)"
	adHoc           = "ADHOC_BF"
	maxK            = 1 << 58
)

// nearest reads [KNN ...] and its attributes, after the arrow.
func (p *parser) nearest(filter *Node) *Node {
	p.expect(tOpenBracket)
	keyword := p.expect(tWord)
	if p.is(tNumber) && p.digitsEnd(p.offset) != p.end {
		p.unexpected()
	}
	count := p.expect(tNumber | tParam)
	f := p.resolve(p.expect(tField))
	blob := p.expect(tParam)
	if p.require(f, VectorField); !named(keyword.text, "KNN") {
		p.failAt(keyword, "Syntax error: Expecting Vector Similarity command")
	}
	n := p.vectorNode(KNN, blob)
	n.Field, n.Vector.K = f.Number, p.neighbors(count)
	if filter != nil && filter.Kind != All {
		n.Children = []*Node{filter}
	}
	for p.is(tWord) {
		name := p.take().text
		value := p.value(p.literal())
		if named(name, "AS") {
			n.Vector.As = string(value)
			break
		}
		if !p.vectorOption(n, name, value) {
			p.fail("SEARCH_OPTION_INVALID Invalid option" + inVectorOptions)
		}
	}
	p.expect(tCloseBracket)
	if p.accept(tArrow) {
		p.attributes(n)
	}
	if n.Vector.As == "" {
		n.Vector.As = "__" + string(f.token.text) + "_score"
	}
	return n
}

func (p *parser) neighbors(count token) int {
	value := p.value(count)
	k, err := strconv.Atoi(string(value))
	switch {
	case k > maxK:
		p.fail(errVector+"query KNN K parameter is too large, must not exceed %d", maxK)
	case err != nil || k < 0:
		p.badNumber(count, value)
	}
	return k
}

func (p *parser) vectorRange(keyword token) *Node {
	radius, blob := p.operandNumber(), p.expect(tParam)
	p.expect(tCloseBracket)
	if !named(keyword.text, "VECTOR_RANGE") {
		p.failAt(keyword, "Syntax error: expecting vector similarity range command")
	}
	n := p.vectorNode(VectorRange, blob)
	if n.Vector.Radius = p.number(radius); n.Vector.Radius < 0 {
		p.fail(errVector+"negative radius (%g) given in a range query", n.Vector.Radius)
	}
	return n
}

func (p *parser) vectorNode(kind Kind, blob token) *Node {
	n := p.node(kind)
	n.Vector = &Vector{Blob: p.value(blob), Param: string(blob.text)}
	return n
}

// vectorOption applies an option, and reports whether the name is one.
func (p *parser) vectorOption(n *Node, name, value []byte) bool {
	v := n.Vector
	count, err := strconv.Atoi(string(value))
	valid := err == nil && count > 0
	switch strings.ToUpper(string(name)) {
	case "EF_RUNTIME":
		v.EFRuntime = count
	case "BATCH_SIZE":
		v.BatchSize = count
	case "HYBRID_POLICY":
		v.HybridPolicy, valid = strings.ToUpper(string(value)), true
	case "EPSILON":
		v.Epsilon, valid = parseNumber(value)
		valid = valid && v.Epsilon > 0
	default:
		return false
	}
	problem := conflict(n)
	switch {
	case slices.ContainsFunc(v.Options, func(o Param) bool { return named(o.Name, string(name)) }):
		problem = "SEARCH_PARAM_DUP Parameter was specified twice"
	case !valid:
		problem = "SEARCH_VALUE_BAD Invalid value was given"
	}
	if problem != "" {
		p.fail("%s"+inVectorOptions, problem)
	}
	v.Options = append(v.Options, Param{name, value})
	return true
}

// conflict names an option that does not go with the node or with another option.
func conflict(n *Node) string {
	switch v := n.Vector; {
	case v.EFRuntime != 0 && n.Kind == VectorRange:
		return "SEARCH_OPTION_INVALID Invalid option"
	case v.Epsilon != 0 && n.Kind == KNN:
		return "SEARCH_RANGE_ATTR_NON_RANGE range query attributes were sent for a non-range query"
	case v.HybridPolicy != "" && v.HybridPolicy != adHoc && v.HybridPolicy != "BATCHES":
		return "SEARCH_HYBRID_POLICY_BAD invalid hybrid policy was given"
	case (v.HybridPolicy != "" || v.BatchSize != 0) && len(n.Children) == 0:
		return "SEARCH_HYBRID_ATTR_NON_HYBRID hybrid query attributes were sent for a non-hybrid query"
	case v.HybridPolicy == adHoc && v.BatchSize != 0:
		return "SEARCH_ADHOC_BATCH_SIZE_IRRELEVANT 'batch size' is irrelevant for the selected policy"
	case v.HybridPolicy == adHoc && v.EFRuntime != 0:
		return "SEARCH_ADHOC_EF_RUNTIME_IRRELEVANT 'EF_RUNTIME' is irrelevant for the selected policy"
	}
	return ""
}

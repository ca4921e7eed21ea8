package query

import (
	"math"
	"strconv"
	"strings"
)

// attributes reads {$name: value; ...} after an arrow. Those of a dropped stop word go with it.
func (p *parser) attributes(n *Node) {
	p.expect(tOpenBrace)
	for more := true; more; more = p.accept(tSemicolon) {
		if p.is(tParam) {
			name := p.take().text
			p.expect(tColon)
			if value := p.value(p.literal()); n != nil {
				p.attribute(n, name, value)
			}
		}
	}
	p.expect(tCloseBrace)
}

func (p *parser) attribute(n *Node, name, value []byte) {
	valid := len(value) > 0
	switch key := strings.ToLower(string(name)); {
	case key == "weight":
		n.Weight, valid = parseNumber(value)
		valid = valid && n.Weight >= 0 && !math.IsInf(n.Weight, 0)
	case key == "slop":
		slop, err := strconv.Atoi(string(value))
		n.Slop, valid = int32(min(slop, math.MaxInt32)), err == nil && slop >= NoSlop
	case key == "inorder":
		n.InOrder = parseSwitch(value)
		valid = n.InOrder != Unset
	case key == "phonetic":
		n.Phonetic, p.sawPhonetic = parseSwitch(value), true
		valid = n.Phonetic != Unset
	case key == "yield_distance_as" && n.Vector != nil:
		if n.Vector.As != "" {
			p.fail("SEARCH_FIELD_DUP Distance field was specified twice for vector query: %s and %s",
				excerpt([]byte(n.Vector.As)), excerpt(value))
		}
		n.Vector.As = string(value)
	case key == "shard_k_ratio" && n.Vector != nil:
		// It lets shards return fewer than K each. Ours always return K.
		ratio, ok := parseNumber(value)
		valid = ok && ratio > 0 && ratio <= 1
	case n.Vector == nil || !p.vectorOption(n, name, value):
		p.fail("SEARCH_OPTION_INVALID Invalid attribute %s", excerpt(name))
	}
	if !valid {
		p.fail("SEARCH_SYNTAX Invalid value (%s) for `%s`", excerpt(value), excerpt(name))
	}
}

func parseSwitch(value []byte) Switch {
	switch strings.ToLower(string(value)) {
	case "true", "1":
		return On
	case "false", "0":
		return Off
	}
	return Unset
}

// passPhonetic gives each node the nearest $phonetic above it.
func (p *parser) passPhonetic(n *Node, inherited Switch) {
	if n.Phonetic == Unset {
		n.Phonetic = inherited
	}
	if n.Kind == Term && n.Phonetic == On {
		if _, phonetic := p.Schema.TextMasks(); n.Mask.And(phonetic) == (Mask{}) {
			p.fail("SEARCH_QUERY_BAD field does not support phonetics")
		}
	}
	if n.Kind != Tag {
		for _, child := range n.Children {
			p.passPhonetic(child, n.Phonetic)
		}
	}
}

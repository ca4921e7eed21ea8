package zset

import (
	"bytes"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/num"
)

// bound is a cut in the order of items.
type bound struct {
	byMember bool
	score    float64
	member   []byte
	// extreme is -1 or 1 for the cuts before and after every member.
	extreme int
	// pastEqual puts the cut after the items equal to it.
	pastEqual bool
}

// after reports whether the cut comes after an item.
func (b *bound) after(score float64, member []byte) bool {
	switch {
	case !b.byMember:
		return score < b.score || score == b.score && b.pastEqual
	case b.extreme != 0:
		return b.extreme > 0
	}
	order := bytes.Compare(member, b.member)
	return order < 0 || order == 0 && b.pastEqual
}

// measure is what a range is given in.
type measure uint8

const (
	byRank measure = iota
	byScore
	byLex
)

func parseBound(arg []byte, by measure, upper bool) (b bound, ok bool) {
	rest, exclusive := bytes.CutPrefix(arg, []byte("("))
	b.byMember, b.pastEqual = by == byLex, upper != exclusive
	switch {
	case by == byScore:
		b.score, ok = num.ParseBound(rest)
		return b, ok
	case string(arg) == "-":
		b.extreme = -1
	case string(arg) == "+":
		b.extreme = 1
	case len(arg) > 0 && (exclusive || arg[0] == '['):
		b.member = arg[1:]
	default:
		return b, false
	}
	return b, true
}

// span is a range of items, as a client gave it.
type span struct {
	by          measure
	start, stop int64
	low, high   bound
}

func parseSpan(low, high []byte, by measure) (s span, err error) {
	if s.by = by; by == byRank {
		if s.start, err = engine.Int(low); err == nil {
			s.stop, err = engine.Int(high)
		}
		return s, err
	}
	var lowOK, highOK bool
	s.low, lowOK = parseBound(low, by, false)
	s.high, highOK = parseBound(high, by, true)
	switch {
	case lowOK && highOK:
		return s, nil
	case by == byScore:
		return s, engine.Error("ERR min or max is not a float")
	}
	return s, engine.Error("ERR min or max not valid string range item")
}

// ranks returns the half-open range of ranks that the span covers. With
// backward, a span by rank counts from the highest score.
func (s *span) ranks(v *engine.Value, backward bool) (from, to int) {
	length := Len(v)
	if s.by != byRank {
		from = countBelow(v, &s.low)
		return from, max(from, countBelow(v, &s.high))
	}
	if from, to = engine.Ranks(s.start, s.stop, length); backward {
		return length - to, length - from
	}
	return from, to
}

// spanned reads "key low high", and looks the key up.
func spanned(c *engine.Call, by measure, lookup func([]byte, engine.Type) (*engine.Key, error)) (k *engine.Key, from, to int, err error) {
	s, err := parseSpan(c.Args[2], c.Args[3], by)
	if err != nil {
		return nil, 0, 0, err
	}
	if k, err = lookup(c.Args[1], Type); err == nil {
		from, to = s.ranks(&k.Value, false)
	}
	return k, from, to, err
}

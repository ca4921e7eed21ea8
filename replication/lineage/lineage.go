// Package lineage says who wrote each part of a log, so that two nodes can tell
// how much of their logs is the same without comparing them.
//
// Each time a node starts leading it begins a span with a new random id. Only
// that node, in that one term, adds bytes to the span. So two logs that both
// hold a span are equal up to wherever it ends first.
package lineage

import (
	"crypto/rand"
	"encoding/hex"
	"slices"
)

// maxSpans bounds the memory of past terms. A replica that has missed more of
// them needs a full sync.
const maxSpans = 64

// Span is the part of a log that one term wrote. It ends where the next starts.
type Span struct {
	ID    string `json:"id"`
	Epoch uint64 `json:"epoch"`
	Start int64  `json:"start"`
	// Promoted is set if an operator had a standalone replica lead.
	Promoted bool `json:"promoted,omitempty"`
}

// Lineage describes a log. A replica holds its primary's, so spans may start
// past the end of its own log. Values are never changed in place.
type Lineage struct {
	// History is shared by all logs that descend from one data set.
	History string `json:"history"`
	Spans   []Span `json:"spans,omitempty"`
	// Upstream is the address that a standalone replica has its data from.
	Upstream string `json:"upstream,omitempty"`
}

// NewID returns 40 random hex digits.
func NewID() string {
	var id [20]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// New returns the lineage of a data set that is related to no other.
func New() Lineage { return Lineage{History: NewID()} }

// upTo returns the spans that a log ending at end has reached.
func (l Lineage) upTo(end int64) []Span {
	n := len(l.Spans)
	for n > 0 && l.Spans[n-1].Start > end {
		n--
	}
	return l.Spans[:n]
}

// At returns the span that a log ending at end is in, or the zero Span.
func (l Lineage) At(end int64) Span {
	if spans := l.upTo(end); len(spans) > 0 {
		return spans[len(spans)-1]
	}
	return Span{}
}

// Begin returns the lineage of a log that ends at end and starts a new term.
func (l Lineage) Begin(epoch uint64, end int64) Lineage {
	kept := l.upTo(end)
	kept = kept[max(0, len(kept)+1-maxSpans):]
	return Lineage{History: l.History, Spans: append(slices.Clone(kept), Span{ID: NewID(), Epoch: epoch, Start: end})}
}

// Promote is Begin for a replica that an operator has chosen to lead.
func (l Lineage) Promote(epoch uint64, end int64) Lineage {
	next := l.Begin(epoch, end)
	next.Spans[len(next.Spans)-1].Promoted = true
	return next
}

// Fork returns the span with which l parts from the other, or the zero Span.
func (l Lineage) Fork(other Lineage) (fork Span) {
	for _, span := range slices.Backward(l.Spans) {
		if slices.Contains(other.Spans, span) {
			break
		}
		fork = span
	}
	return fork
}

// Unlogged returns the lineage of data that has changed outside its log, and so
// continues no other log.
func (l Lineage) Unlogged() Lineage { return Lineage{History: l.History} }

// Shared returns the offset up to which l's log, ending at end, is known to
// equal the other, or false if they have no span in common.
func (l Lineage) Shared(end int64, other Lineage, otherEnd int64) (int64, bool) {
	ours, theirs := l.upTo(end), other.upTo(otherEnd)
	for _, span := range slices.Backward(theirs) {
		for i, own := range slices.Backward(ours) {
			if own != span {
				continue
			}
			if i+1 < len(ours) {
				end = ours[i+1].Start
			}
			return min(end, otherEnd), true
		}
		otherEnd = span.Start
	}
	return 0, false
}

// Equal reports whether two lineages are the same.
func (l Lineage) Equal(other Lineage) bool {
	return l.History == other.History && l.Upstream == other.Upstream && slices.Equal(l.Spans, other.Spans)
}

package rdb

import (
	"strings"
	"testing"
)

// An element of exactly 16,383 bytes ends differently from one server to another.
func TestBothTailsOfABoundaryElement(t *testing.T) {
	for _, tail := range []string{"\x7F\xFF", "\x00\xFF\xFF"} {
		b := []byte("\xF0\xFA\x3F\x00\x00" + strings.Repeat("x", 16378) + tail + "\x01\x01")
		if e := listpackElement(b); e.tail != uint64(len(tail)) {
			t.Errorf("%q was read as %d bytes", tail, e.tail)
		}
	}
}

package pipeline

import (
	"slices"

	"github.com/shoal/shoal/engine"
)

// Limits bound the work of a Part.
type Limits struct {
	// Bytes, unless 0, is the memory that its rows and groups may take.
	Bytes int
	// Check, if set, is called every thousand rows or so. Its error ends the work.
	Check func() error
}

const ticksPerCheck = 1024

// meter counts memory and work. It keeps the first error, which loops look at.
type meter struct {
	limits Limits
	bytes  int
	ticks  int
	err    error
	// encoded is a buffer that the states of all groups share.
	encoded []byte
}

func (m *meter) fail(err error) {
	if m.err == nil {
		m.err = err
	}
}

func (m *meter) grow(bytes int) {
	if m.bytes += bytes; m.bytes > m.limits.Bytes && m.limits.Bytes > 0 {
		m.fail(engine.Errorf("SEARCH_LIMIT_OVER The result needs more than %d bytes of memory; narrow the query or add a LIMIT", m.limits.Bytes))
	}
}

func (m *meter) tick(work int) {
	if m.ticks += work; m.ticks >= ticksPerCheck {
		m.check()
	}
}

func (m *meter) check() {
	if m.ticks = 0; m.limits.Check != nil && m.err == nil {
		m.err = m.limits.Check()
	}
}

// sortMetered sorts, or gives up soon after the meter has failed.
func sortMetered[T any](m *meter, items []T, compare func(a, b T) int) {
	slices.SortFunc(items, func(a, b T) int {
		if m.tick(1); m.err != nil {
			return 0
		}
		return compare(a, b)
	})
}

package engine

import (
	"math/bits"
	"slices"
)

// mirror keeps the indexers in step with one store's database 0.
type mirror struct {
	// followers are the indexers that follow, or nil.
	followers []Indexer
	// stale has the names that changed since the last Refresh.
	stale nameList
	// recent has, by hash, a name's place in stale, to spare most repeats.
	recent [64]int32
	lane   int
	call   *Call
}

func (m *mirror) note(k *Key) {
	if k.dbIndex != 0 || !slices.ContainsFunc(m.followers, func(x Indexer) bool { return x.Wants(k.name) }) {
		return
	}
	k.call.staleLanes |= 1 << m.lane
	place := &m.recent[k.hash%uint64(len(m.recent))]
	if int(*place) >= len(m.stale.ends) || string(m.stale.at(int(*place))) != string(k.name) {
		*place = int32(len(m.stale.ends))
		m.stale.add(k.name)
	}
}

// Refresh shows the indexers the keys that have changed. It must come after
// those changes are complete, and before the lane is released or searched.
func (s *Store) Refresh() {
	if len(s.mirror.stale.ends) > 0 {
		s.refresh()
	}
}

// InTurn runs one of several commands under the same lanes, and then refreshes what
// that has changed. So indexers see changes in their order, whatever their lanes.
func (c *Call) InTurn(run func()) {
	c.staleLanes = 0
	for run(); c.staleLanes != 0; c.staleLanes &= c.staleLanes - 1 {
		c.Stores[bits.TrailingZeros64(c.staleLanes)].Refresh()
	}
}

func (s *Store) refresh() {
	const keepBytes = 64 << 10
	m := &s.mirror
	s.runIndexers(func(c *Call) {
		for name := range m.stale.drain {
			c.CloseAll()
			k := c.Glimpse(name)
			for _, x := range m.followers {
				if len(m.followers) == 1 || x.Wants(name) {
					x.Refresh(c, m.lane, k)
				}
			}
		}
	})
	if cap(m.stale.bytes) > keepBytes {
		m.stale = nameList{}
	}
}

// StepIndexers does some of the indexers' background work.
func (s *Store) StepIndexers() (more bool) {
	s.Refresh()
	s.runIndexers(func(c *Call) {
		for _, x := range s.mirror.followers {
			c.CloseAll()
			more = x.Step(c, s.mirror.lane) || more
		}
	})
	return more
}

func (s *Store) runIndexers(work func(*Call)) {
	hits, misses := s.Stats.Hits, s.Stats.Misses
	s.mirror.call.ForgetNow(s.roughSeconds)
	work(s.mirror.call)
	s.Stats.Hits, s.Stats.Misses = hits, misses
	s.measureIndexers()
}

// TendIndexers is for each round of upkeep.
func (s *Store) TendIndexers() {
	if s.measureIndexers(); s.mirror.followers != nil && s.mirror.lane == 0 {
		s.mirror.call.Extensions.askForSteps()
	}
}

// IndexBytes returns the part of UsedBytes that is the indexers'.
func (s *Store) IndexBytes() int64 { return s.indexBytes }

// measureIndexers has the first lane carry what belongs to none.
func (s *Store) measureIndexers() {
	m := &s.mirror
	s.indexBytes = 0
	for _, x := range m.followers {
		s.indexBytes += x.Bytes(m.lane)
	}
	if m.lane != 0 {
		return
	}
	s.indexBytes += m.call.Extensions.definedBytes
	for _, x := range m.call.Extensions.indexers {
		if hoarder, ok := x.(Hoarder); ok {
			s.indexBytes += hoarder.LooseBytes()
		}
	}
}

// resetIndexers follows the replacement of database 0.
func (s *Store) resetIndexers() {
	m := &s.mirror
	if m.followers == nil {
		return
	}
	m.stale = nameList{}
	for _, x := range m.followers {
		x.Reset(m.lane)
	}
	s.measureIndexers()
	m.call.Extensions.askForSteps()
}

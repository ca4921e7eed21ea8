package timeseries

import (
	"hash/fnv"
	"maps"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
)

// index finds a lane's series by label, and by the rules that they take part in. It
// spans the databases and may list deleted series, so each find is checked against its key.
type index struct {
	series map[entry]map[*series]struct{}
}

// entry is a label, or else the id of a link.
type entry struct {
	label
	id uint64
}

var indexes extension.Local[index]

func (s *series) entries() (entries []entry) {
	for _, l := range s.labels {
		entries = append(entries, entry{label: l})
	}
	for i := range s.rules {
		entries = append(entries, entry{id: s.rules[i].id})
	}
	if s.source.id != 0 {
		entries = append(entries, entry{id: s.source.id})
	}
	return entries
}

// Placed is that of extension.Placed.
func (s *series) Placed(_ *extension.Arena, name []byte, exists bool) {
	s.relist(func() { s.name, s.placed = string(name), exists })
}

// Copied leaves the rules to the original.
func (s *series) Copied() { s.relist(func() { s.rules, s.source = nil, link{} }) }

// relist keeps the index true through a change of labels, links or name.
func (s *series) relist(change func()) {
	x := indexes.In(s.arena)
	for _, e := range s.entries() {
		if delete(x.series[e], s); len(x.series[e]) == 0 {
			delete(x.series, e)
		}
	}
	if change(); !s.placed {
		return
	}
	for _, e := range s.entries() {
		if x.series == nil {
			x.series = map[entry]map[*series]struct{}{}
		}
		if x.series[e] == nil {
			x.series[e] = map[*series]struct{}{}
		}
		x.series[e][s] = struct{}{}
	}
}

// listed returns a copy, since looking a key up may expire it.
func (x *index) listed(e entry) []*series { return slices.Collect(maps.Keys(x.series[e])) }

// named returns the series at a name in the current database, or nil. It counts as no use of the key.
func named(c *engine.Call, name string) *series {
	if key := c.Stored([]byte(name)); key != nil && key.Type == seriesType.Type {
		return seriesType.Of(key.Value)
	}
	return nil
}

// link is one end's record of a rule. Either key may be renamed or deleted without
// the other's hearing of it, so a link is followed by its id, and the name is a hint.
type link struct {
	id   uint64
	name string
}

// linkID depends on nothing but the names, so that replicas agree.
func linkID(source, destination []byte) uint64 {
	hash := fnv.New64a()
	for _, part := range [][]byte{source, {byte(len(source)), byte(len(source) >> 8)}, destination} {
		hash.Write(part)
	}
	return hash.Sum64() | 1
}

func (l link) save(to *extension.Encoder) {
	to.Uint(l.id)
	to.Bytes([]byte(l.name))
}

func loadLink(from *extension.Decoder) link { return link{from.Uint(), string(from.Bytes())} }

// follow returns the series at the other end, or nil. Of several copies, it takes
// the one with the hinted name, or else the first by name. The call must be wide.
func (s *series) follow(c *engine.Call, l link, fits func(*series) bool) (found *series) {
	near := func(name string) bool {
		return !c.Clustered || extension.Slot([]byte(name)) == extension.Slot([]byte(s.name))
	}
	if near(l.name) {
		if found = named(c, l.name); found != nil && fits(found) {
			return found
		}
	}
	found = nil
	for _, store := range c.Stores {
		if c.Clustered && store.Arena() != s.arena {
			continue
		}
		for _, other := range indexes.In(store.Arena()).listed(entry{id: l.id}) {
			if fits(other) && near(other.name) && (found == nil || other.name < found.name) && named(c, other.name) == other {
				found = other
			}
		}
	}
	return found
}

func (s *series) ruleWith(id uint64) int {
	return slices.IndexFunc(s.rules, func(r rule) bool { return r.id == id })
}

// findSource returns the series whose rule feeds this one, or nil.
func (s *series) findSource(c *engine.Call) *series {
	if s.source.id == 0 {
		return nil
	}
	return s.follow(c, s.source, func(other *series) bool { return other != s && other.ruleWith(s.source.id) >= 0 })
}

// destination returns nil for a rule that feeds nothing: its key is gone, or this series is only a copy.
func (s *series) destination(c *engine.Call, r *rule) *series {
	found := s.follow(c, r.link, func(other *series) bool { return other != s && other.source.id == r.id })
	if found == nil || found.findSource(c) != s {
		return nil
	}
	return found
}

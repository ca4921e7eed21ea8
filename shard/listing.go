package shard

import (
	"slices"

	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/resp"
	"github.com/shoal/shoal/internal/stopwatch"
)

// fewKeys are as many as may be looked at under all lanes.
const fewKeys = 4096

// listing is KEYS in a large database. It holds one lane at a time, and hears of
// the names that change meanwhile. Having looked at those again, the last under
// all lanes, it has the keys of that one moment.
type listing struct {
	db      int
	matches func(name []byte) bool
	// changed and replaced have an element for each lane, which guards it.
	changed  []map[string]struct{}
	replaced []bool
	// exists overrules what the walk found.
	exists map[string]bool
}

// listener is a listing, and a lane's place in it.
type listener struct {
	*listing
	lane int
}

func (l listener) keyChanged(db int, name []byte) {
	if _, known := l.changed[l.lane][string(name)]; !known && db == l.db && l.matches(name) {
		l.changed[l.lane][string(name)] = struct{}{}
	}
}

// runListing runs a request whose command has Lists.
func (s *Session) runListing(r *Request) error {
	k, c, began := s.keyspace, &s.call, stopwatch.Now()
	all := plan{lanes: k.allLanes(), flags: r.Command.Flags, slot: noSlot}
	if err := s.enter(all); err != nil {
		return err
	}
	matches := r.Command.Lists(r.Args)
	if matches == nil || c.KeyCount() <= fewKeys {
		_ = s.runHeld(r) // Its error is its reply.
		s.unlock(all.lanes)
		return nil
	}
	list := &listing{db: c.DB, matches: matches, replaced: make([]bool, len(k.lanes)), exists: map[string]bool{}}
	for i := range k.lanes {
		l := &k.lanes[i]
		list.changed, l.listings = append(list.changed, map[string]struct{}{}), append(l.listings, listener{list, i})
		l.updateObserver()
	}
	s.unlock(all.lanes)

	mark := c.Reply.Mark()
	count := s.walk(list)
	for round, looked := 0, fewKeys+1; round < 8 && looked > fewKeys; round++ {
		looked = 0
		for i := range k.lanes {
			s.lock(1 << i)
			looked += s.lookAgain(list, i)
			s.unlock(1 << i)
			s.yieldIfDue()
		}
	}

	s.lock(all.lanes)
	for i := range k.lanes {
		l := &k.lanes[i]
		s.lookAgain(list, i)
		l.listings = slices.DeleteFunc(l.listings, func(other listener) bool { return other.listing == list })
		l.updateObserver()
	}
	if err := s.admit(all.flags, noSlot); err != nil || slices.Contains(list.replaced, true) {
		if c.Reply.Buf = c.Reply.Buf[:mark]; err == nil {
			_ = s.runHeld(r)
		}
		s.unlock(all.lanes)
		return err
	}
	s.unlock(all.lanes)
	count = s.correct(list, mark, count)
	c.Reply.Before(mark, func() { c.Reply.Array(count) })
	r.Outcome = Outcome{Took: stopwatch.Since(began), DB: c.DB, ReplyBytes: c.Reply.Mark() - mark}
	return nil
}

func (s *Session) yieldIfDue() {
	if stopwatch.Since(s.long.resumed) >= sliceTime {
		s.yield()
	}
}

// walk writes the names as they are when it comes to their slots.
func (s *Session) walk(list *listing) (count int) {
	for slot := range hashslot.Count {
		l := &s.keyspace.lanes[s.keyspace.laneOf(slot)]
		s.call.Reply.MakeRoom() // Not under the lane.
		l.Lock()
		s.begin()
		for name := range s.call.SlotKeys(slot) {
			if list.matches(name) {
				s.call.Reply.Bulk(name)
				count++
			}
		}
		l.Unlock()
		s.yieldIfDue()
	}
	return count
}

// lookAgain returns how many of a lane's names had changed.
func (s *Session) lookAgain(list *listing, lane int) int {
	changed := list.changed[lane]
	list.changed[lane] = map[string]struct{}{}
	for name := range changed {
		list.exists[name] = s.call.Exists(list.db, []byte(name))
	}
	return len(changed)
}

// correct edits the names after mark, and returns their new count.
func (s *Session) correct(list *listing, mark, count int) int {
	if len(list.exists) == 0 {
		return count
	}
	w, kept := s.call.Reply, mark
	for rest := w.Buf[mark:]; len(rest) > 0; {
		name, length := resp.CutBulk(rest)
		if _, overruled := list.exists[string(name)]; overruled {
			count--
		} else {
			kept += copy(w.Buf[kept:], rest[:length])
		}
		if rest = rest[length:]; len(rest)%1024 < length {
			s.yieldIfDue()
		}
	}
	w.Buf = w.Buf[:kept]
	for name, exists := range list.exists {
		if exists {
			w.BulkString(name)
			count++
		}
	}
	return count
}

package topology

import (
	"slices"
	"strconv"
)

// This file has the simulated nodes' parts in the two kinds of migration.

// stream is one attempt's connection.
type stream struct {
	*Migration
	frames []frame
	// copied counts the keys that have been sent.
	copied                                 int
	sealed, acknowledged, proposed, broken bool
}

type frame struct {
	key, value int
	seal       bool
}

func (s *simShard) startMigration() {
	s.serial++
	s.propose(Command{StartMigration: &StartMigration{ID: strconv.Itoa(s.serial), Node: s.primary(), Slots: []Range{{simSlot, simSlot}}}})
}

func (s *simShard) cancel() {
	if mine := s.view().MigrationsOf(s.id); len(mine) > 0 && s.rng.IntN(3) == 0 {
		s.propose(Command{SettleMigration: &SettleMigration{ID: mine[0].ID, Outcome: Canceled}})
	}
}

func (s *simShard) breakLinks() {
	if s.out != nil {
		s.out.broken = true
	}
	for key, p := range s.held {
		if p != nil {
			s.held[key], s.doubt = nil, s.keeps(doubtAfterTimeout)
		}
	}
}

func (s *simShard) attempting(m *Migration) bool { return m.Equal(s.view().Migration(m.ID)) }

func (s *simShard) send() {
	out := s.out
	if out == nil || !s.attempting(out.Migration) {
		s.out = nil
		for _, m := range s.view().MigrationsOf(s.id) {
			if m.State == Running && m.From == s.id && !s.begun[m.Key()] {
				s.out, s.begun[m.Key()] = &stream{Migration: m}, true
			}
		}
		return
	}
	switch settle := (&SettleMigration{ID: out.ID, Attempt: out.Attempt, Outcome: Completed}); {
	case out.proposed:
		if out.broken && !s.keeps(stayStill) {
			s.stilled = ""
		}
	case out.acknowledged:
		out.proposed = true
		s.later = append(s.later, func() {
			if m := s.latest().Migration(out.ID); m != nil && !s.keeps(flipOneAttempt) {
				settle.Attempt = m.Attempt
			}
			s.commit(Command{SettleMigration: settle})
		})
	case out.broken:
		out.proposed, s.stilled, settle.Outcome = true, "", Running
		s.propose(Command{SettleMigration: settle})
	case out.copied < simKeys:
		if value := s.data()[out.copied]; value != absent {
			out.frames = append(out.frames, frame{key: out.copied, value: value})
		}
		out.copied++
	case !out.sealed:
		s.stilled, out.sealed, out.frames = out.Key(), true, append(out.frames, frame{seal: true})
	}
}

func (s *simShard) purge() {
	for key := range simKeys {
		s.change(key, absent, nil)
	}
}

func (s *simShard) receive() {
	if in := s.in; in != nil && !in.broken && s.attempting(in.Migration) {
		if len(in.frames) == 0 {
			return
		}
		next := in.frames[0]
		if in.frames = in.frames[1:]; !next.seal {
			s.change(next.key, next.value, nil)
			return
		}
		s.stilled, in.acknowledged = in.Key(), !s.keeps(commitBeforeAck)
		s.whenCommitted(func() { in.acknowledged = !in.broken })
		return
	}
	for _, source := range s.shards {
		if out := source.out; out != nil && out != s.in && out.To == s.id && s.attempting(out.Migration) {
			if s.in = out; s.keeps(purgeFirst) {
				s.purge()
			}
		}
	}
}

func (s *simShard) sweep() {
	for _, m := range s.view().MigrationsOf(s.id) {
		if m.State != Running && !s.begun[m.ID] {
			s.begun[m.ID] = true
			s.purge()
			s.whenCommitted(func() { s.propose(Command{SweepMigration: &SweepMigration{ID: m.ID}}) })
		}
	}
}

// parcel is a key that MIGRATE has sent.
type parcel struct{ fenced bool }

func (s *simShard) startMove() {
	owner, _ := s.latest().Owner(simSlot)
	s.commit(Command{SetSlot: &SetSlot{Slot: simSlot, Action: Import, Node: s.primary(), Peer: owner.Primary}})
}

// moveKeys takes the source's next step, or that of the operator who drives it.
func (s *simShard) moveKeys() {
	m, open := s.view().MoveOf(simSlot)
	if !open || m.From != s.id || len(s.log) > 0 {
		return
	}
	target, key := s.shard(m.To), s.rng.IntN(simKeys)
	theirs, _ := target.view().MoveOf(simSlot)
	holding := slices.ContainsFunc(s.held[:], func(p *parcel) bool { return p != nil })
	switch {
	case !m.Migrating:
		if current, _ := s.latest().MoveOf(simSlot); current == m {
			s.commit(Command{SetSlot: &SetSlot{Slot: simSlot, Action: Migrate, Node: s.primary(), Peer: target.primary()}})
		}
	case theirs != m:
	case s.doubt && !holding:
		s.resolve(target)
	case s.doubt:
	case s.committed == data{} && !holding:
		if s.rng.IntN(8) == 0 {
			s.propose(Command{EndMove: &EndMove{Slot: simSlot, Since: m.Since, Epoch: s.view().Shards[s.id].Epoch, Emptied: s.id}})
		}
	case s.committed[key] != absent && s.held[key] == nil:
		s.ship(key, target)
	}
}

// resolve fences the MIGRATEs under way, and has the target drop what the source still has.
func (s *simShard) resolve(target *simShard) {
	for _, p := range s.parcels {
		p.fenced = true
	}
	for key, value := range s.committed {
		if value != absent {
			target.change(key, absent, nil)
		}
	}
	for len(target.log) > 0 {
		target.commitOne()
	}
	s.doubt, s.parcels = false, nil
}

func (s *simShard) ship(key int, target *simShard) {
	p, value := new(parcel), s.committed[key]
	s.held[key], s.parcels = p, append(s.parcels, p)
	s.later = append(s.later, func() {
		if m, _ := target.view().MoveOf(simSlot); p.fenced || !m.Importing || m.To != target.id {
			return
		}
		target.change(key, value, func() {
			s.later = append(s.later, func() {
				if s.held[key] == p {
					s.held[key] = nil
					s.change(key, absent, nil)
				}
			})
		})
	})
}

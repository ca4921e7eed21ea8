package shard

import (
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/stopwatch"
)

// maxRowTime is how long a row goes on before it lets others in.
const maxRowTime = 250 * time.Microsecond

// scriptRow lets pipelined scripts keep the lanes from one to the next. With
// many lanes, taking them all costs more than a short script does.
type scriptRow struct {
	open, holding bool
	// logged is set if the lanes have yet to learn of entries in the log.
	logged bool
	began  time.Duration
	// awaited has the lanes with blocked clients, who are served after each script.
	awaited laneSet
}

// BeginRow starts a stretch in which the session only runs scripts, and its
// goroutine waits for nothing.
func (s *Session) BeginRow() { s.row.open = true }

// InRow reports whether there is one, so that the session may hold lanes between commands.
func (s *Session) InRow() bool { return s.row.open }

// EndRow ends it, if there is one.
func (s *Session) EndRow() {
	if s.row.open = false; s.row.holding {
		s.releaseRow()
	}
}

func (s *Session) releaseRow() {
	k := s.keyspace
	if s.row.logged {
		k.logged(k.allLanes(), s.lastWrite)
	}
	s.row = scriptRow{open: s.row.open}
	s.unlock(k.allLanes())
}

func (s *Session) enterScript(p plan) error {
	if s.row.holding {
		if p.crossSlot {
			return engine.ErrCrossSlot
		}
		return s.admit(0, p.slot)
	}
	if err := s.enter(p); err != nil {
		return err
	}
	s.row.holding, s.row.began = true, s.lap
	for i := 0; s.row.open && i < len(s.keyspace.lanes); i++ {
		if len(s.keyspace.lanes[i].queues) > 0 {
			s.row.awaited |= 1 << i
		}
	}
	return nil
}

func (s *Session) leaveScript() {
	s.lap = stopwatch.Now()
	keep := s.row.open && (s.lap-s.row.began).Abs() < maxRowTime
	for l := range s.keyspace.in(s.row.awaited) {
		keep = keep && len(l.ready) == 0
	}
	if !keep {
		s.releaseRow()
	} else if !s.call.Effects.Empty() {
		s.lastWrite, s.row.logged = s.gate.Journal.Append(s.call.Effects.Take()), true
	}
}

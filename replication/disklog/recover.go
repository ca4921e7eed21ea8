package disklog

import (
	"errors"
	"fmt"
	"io"
)

// Recovery is what Replay found.
type Recovery struct {
	// End is the offset after the last byte replayed.
	End int64
	// Cut, if set, is where the log was cut off: at a torn write or, when
	// salvaging, at damage.
	Cut *Damage

	kept, dropped []segment
	salvaged      bool
}

// SegmentBytes returns roughly how much Replay will deliver.
func (s *Store) SegmentBytes() int64 {
	m := s.Manifest()
	if m.Closed {
		return m.ClosedAt - m.Mark.Offset
	}
	segments, _ := listSegments(s.dir, m.Generation)
	if len(segments) == 0 {
		return 0
	}
	return max(0, segments[len(segments)-1].start-m.Mark.Offset)
}

// Replay passes the log that follows the snapshot to deliver, piece by piece.
// It returns a *Damage if the log stops short of what is known to have been
// stored, unless salvage says to settle for what comes before.
func (s *Store) Replay(salvage bool, deliver func([]byte) error) (*Recovery, error) {
	m := s.Manifest()
	segments, err := listSegments(s.dir, m.Generation)
	if err != nil {
		return nil, err
	}
	r := &Recovery{End: m.Mark.Offset, dropped: segments}
	first := holding(segments, r.End)
	if first < 0 {
		r.Cut = &Damage{Path: s.dir.Path(""), Cause: fmt.Sprintf("the segment that holds log offset %d is missing", r.End)}
		r.salvaged = true
	}
	for i, more := first, first >= 0; more; i++ {
		r.kept, r.dropped = segments[:i+1], segments[i+1:]
		if more, err = s.replaySegment(r, m, deliver); err != nil {
			return nil, err
		}
	}
	if r.salvaged && !salvage {
		return nil, r.Cut
	}
	return r, nil
}

// replaySegment replays the last of r.kept, and reports whether the log goes on.
func (s *Store) replaySegment(r *Recovery, m Manifest, deliver func([]byte) error) (bool, error) {
	seg := r.kept[len(r.kept)-1]
	in, err := openScanner(s.dir, seg)
	if err != nil {
		return false, err
	}
	defer in.file.Close()
	for offset, limit := seg.start, voidFrom(r.dropped); offset < limit; {
		payload, fault := in.next(offset)
		if errors.Is(fault, errNoRecord) || errors.Is(fault, errBadRecord) {
			cut := &Damage{Path: s.dir.Path(seg.name()), Offset: in.position, Cause: fault.Error()}
			beyond, stored, err := s.lookBeyond(in, r.dropped, offset)
			r.salvaged = stored || offset < m.Mark.Offset || m.Closed && offset < m.ClosedAt
			if r.salvaged || beyond || errors.Is(fault, errBadRecord) {
				r.Cut = cut
			}
			return false, err
		}
		if fault != nil {
			return false, fault
		}
		payload = payload[:min(int64(len(payload)), limit-offset)]
		if offset += int64(len(payload)); offset > r.End {
			if err := deliver(payload[int64(len(payload))-(offset-r.End):]); err != nil {
				return false, err
			}
			r.End = offset
		}
	}
	return true, nil
}

// lookBeyond reports whether anything was written after a gap at offset, and
// whether that proves the gap's bytes to have been stored. After a crash of the
// process any later write does. A power loss keeps unsynced writes in any
// order, so then it takes a record that says the gap had been synced.
func (s *Store) lookBeyond(in *scanner, later []segment, offset int64) (beyond, stored bool, err error) {
	beyond = len(later) > 0
	search := func(in *scanner) error {
		for !stored {
			r, err := in.search()
			if errors.Is(err, io.EOF) {
				break
			}
			if err != nil {
				return err
			}
			beyond, stored = true, r.synced > offset
		}
		return nil
	}
	if err := search(in); err != nil {
		return false, false, err
	}
	for _, seg := range later {
		in, err := openScanner(s.dir, seg)
		if err != nil {
			return false, false, err
		}
		err = search(in)
		in.file.Close()
		if err != nil {
			return false, false, err
		}
	}
	return beyond, stored || beyond && !s.powerLost, nil
}

// Resume continues a replayed log at end, which is at most r.End. A log that was
// cut is marked short. The segments that salvaging gave up are set aside.
func (s *Store) Resume(r *Recovery, end int64) (*Log, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Cut != nil {
		// The mark must be durable before the evidence goes, and the old boot id
		// must stay until it has gone.
		s.manifest.Short = true
		if err := writeManifest(s.dir, s.manifest); err != nil {
			return nil, err
		}
	}
	log := newLog(s, s.manifest.Generation, r.kept, end)
	for _, seg := range r.dropped {
		log.sequence = seg.sequence
		var err error
		if r.salvaged {
			err = s.dir.Rename(seg.name(), seg.name()+".damaged")
		} else {
			err = s.dir.Remove(seg.name())
		}
		if err != nil {
			return nil, err
		}
	}
	for _, seg := range r.kept {
		if err := s.syncSegment(seg); err != nil {
			return nil, err
		}
	}
	err := s.dir.Sync()
	if err == nil {
		err = log.rotate()
	}
	if err == nil {
		err = log.Sync()
	}
	if err == nil {
		err = s.update(func(m *Manifest) { m.Logging = true })
	}
	if err != nil {
		log.Close()
		return nil, err
	}
	s.sweep()
	return log, nil
}

func (s *Store) syncSegment(seg segment) error {
	f, err := s.dir.Edit(seg.name())
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

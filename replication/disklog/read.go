package disklog

import (
	"errors"
	"fmt"
)

// ErrNotHeld means that a part of the log has been cut back.
var ErrNotHeld = errors.New("the log on disk no longer holds that offset")

// Holds reports whether Read can start at offset.
func (l *Log) Holds(offset int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return offset <= l.end.Load() && holding(l.segments, offset) >= 0
}

// Read passes the log from offset up to at most limit to deliver. It stops at the
// end of a segment.
func (l *Log) Read(offset, limit int64, deliver func([]byte) error) error {
	l.mu.Lock()
	i := holding(l.segments, offset)
	if i < 0 {
		l.mu.Unlock()
		return ErrNotHeld
	}
	seg := l.segments[i]
	limit = min(limit, l.end.Load(), voidFrom(l.segments[i+1:]))
	l.mu.Unlock()

	in, err := openScanner(l.store.dir, seg)
	if err != nil {
		return err
	}
	defer in.file.Close()
	for at := seg.start; at < limit; {
		payload, err := in.next(at)
		if err != nil {
			return fmt.Errorf("reading %s: %w", seg.name(), err)
		}
		payload = payload[:min(int64(len(payload)), limit-at)]
		if at += int64(len(payload)); at > offset {
			if err := deliver(payload[int64(len(payload))-(at-offset):]); err != nil {
				return err
			}
			offset = at
		}
	}
	return nil
}

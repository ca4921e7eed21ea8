package transfer

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/shard"
)

// busySource gets a write whenever it is served, and one more at lateWrite.
type busySource struct {
	still     bool
	lateWrite time.Time
	written   int
	pieces    []shard.Piece
}

func (*busySource) Copy() error         { return nil }
func (*busySource) Copied() bool        { return true }
func (*busySource) Recycle(shard.Piece) {}
func (s *busySource) Still() error      { s.still = true; return nil }
func (s *busySource) Resume()           { s.still = false }
func (s *busySource) Idle() bool        { return s.lateWrite.IsZero() }

func (s *busySource) Forward() error {
	late := !s.Idle() && time.Now().After(s.lateWrite)
	if late {
		s.lateWrite = time.Time{}
	}
	if late || !s.still {
		s.written, s.pieces = s.written+1, append(s.pieces, shard.Piece{Commands: []byte("w"), Forwarded: 1})
	}
	return nil
}

func (s *busySource) Take(bool) (pieces []shard.Piece) {
	pieces, s.pieces = s.pieces, nil
	return pieces
}

// slowSink takes a fixed time over each commit.
type slowSink struct {
	commit  time.Duration
	applied int
}

func (s *slowSink) Apply(commands []byte) (int64, error) { s.applied += len(commands); return 0, nil }
func (*slowSink) Seal() (int64, error)                   { return 0, nil }
func (s *slowSink) Await(int64) error                    { time.Sleep(s.commit); return nil }

func TestHandoffUnderWrites(t *testing.T) {
	for name, c := range map[string]struct{ commit, lateWrite, longestPause time.Duration }{
		"a quick target":      {time.Millisecond, 0, brakeTime},
		"a slow disk":         {30 * time.Millisecond, 0, 120 * time.Millisecond},
		"a very slow one":     {300 * time.Millisecond, 0, 1200 * time.Millisecond},
		"a MIGRATE under way": {time.Millisecond, 200 * time.Millisecond, 2 * brakeTime},
	} {
		synctest.Test(t, func(t *testing.T) {
			source, sink := &busySource{}, &slowSink{commit: c.commit}
			if c.lateWrite > 0 {
				source.lateWrite = time.Now().Add(c.lateWrite)
			}
			near, far := net.Pipe()
			received := make(chan struct{})
			go func() { Receive(far, sink); close(received) }()
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			defer cancel()
			pauses, err := Send(ctx, near, source, Limits{SealTime: 10 * time.Second})
			near.Close()
			<-received
			if err != nil || !source.still || !source.Idle() || sink.applied != source.written || pauses.Millis() > c.longestPause.Milliseconds() {
				t.Errorf("%s: %d of %d writes, idle %v, a pause of %d ms: %v", name, sink.applied, source.written, source.Idle(), pauses.Millis(), err)
			}
		})
	}
}

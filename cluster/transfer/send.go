package transfer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/shoal/shoal/shard"
)

const (
	// windowBytes bounds the copied keys that have yet to commit on the target. Writers
	// are slowed while as much of what they wrote is in that state.
	windowBytes = 8 << 20
	// The slots are stilled for up to brakeTime to let the target catch up, and then
	// served for at least breakTime. That sheds load however fast clients write.
	brakeTime = 15 * time.Millisecond
	breakTime = 2 * time.Millisecond
	// patience is how long the lag may take to shrink by itself before the handoff.
	patience = 50 * time.Millisecond
	// A target whose commits outlast brakeTime would never catch up. So once a handoff
	// has been due for briefPauses, they grow by a part of the time since.
	briefPauses = time.Second
	growthParts = 10
	pollTime    = time.Millisecond
	// stallTime is how long the target may take over one frame, which can be a huge value.
	stallTime = time.Minute
)

// Source is a shard.Outflow.
type Source interface {
	Copy() error
	Copied() bool
	Forward() error
	Take(all bool) []shard.Piece
	Recycle(piece shard.Piece)
	Still() error
	Idle() bool
	Resume()
}

// Limits are the settings of a handoff.
type Limits struct {
	// LagBytes is how far behind the target may be when the slots are first stilled for it.
	LagBytes int64
	// SealTime bounds the wait for the target's last word.
	SealTime time.Duration
}

// Pauses says how long clients have waited.
type Pauses struct {
	// Longest is of those that have ended, and the last one began at Since.
	Longest time.Duration
	Since   time.Time
}

// Millis returns the longest pause, if the last one ends now.
func (p Pauses) Millis() int64 { return max(p.Longest, time.Since(p.Since)).Milliseconds() }

type sender struct {
	ctx    context.Context
	source Source
	frames chan []byte
	acks   chan ack

	// unsettled are the pieces from number settled on. The first sent of them have gone to frames.
	unsettled         []shard.Piece
	settled, sent     int
	copied, forwarded int
	heard             time.Time

	still   bool
	resumed time.Time
	pauses  Pauses
}

// Send returns once the target has committed all that the slots hold, and leaves
// them still. After an error they are served again. The caller closes conn.
func Send(ctx context.Context, conn io.ReadWriter, source Source, limits Limits) (Pauses, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s := &sender{ctx: ctx, source: source, frames: make(chan []byte, 16), acks: make(chan ack, 1), heard: time.Now()}
	go func() { stop(s.write(conn)) }()
	go func() { stop(s.read(conn)) }()
	err := s.run(limits)
	if err != nil && s.still {
		source.Resume()
	}
	return s.pauses, err
}

func (s *sender) write(conn io.Writer) error {
	for {
		select {
		case frame := <-s.frames:
			if err := WriteFrame(conn, frame); err != nil {
				return fmt.Errorf("writing to the target: %w", err)
			}
		case <-s.ctx.Done():
			return nil
		}
	}
}

func (s *sender) read(conn io.Reader) error {
	for acks := json.NewDecoder(conn); ; {
		var a ack
		switch err := acks.Decode(&a); {
		case err != nil:
			return fmt.Errorf("reading from the target: %w", err)
		case a.Final:
			return Refusal(a.Error)
		case a.Error != "":
			return errors.New("on the target: " + a.Error)
		}
		select {
		case <-s.acks:
		default:
		}
		s.acks <- a
	}
}

func (s *sender) run(limits Limits) error {
	for !s.source.Copied() || s.copied > 0 {
		if err := s.brake(s.forwarded > windowBytes, brakeTime); err != nil {
			return err
		}
		if err := s.advance(false); err != nil {
			return err
		}
	}
	for copiedAt, idle := time.Now(), false; !idle || len(s.unsettled) > 0; {
		due := time.Since(copiedAt)
		longest := brakeTime + min(max(0, due-briefPauses)/growthParts, limits.SealTime)
		if err := s.brake(s.still || int64(s.forwarded) <= limits.LagBytes || due > patience, longest); err != nil {
			return err
		}
		idle = s.still && (idle || s.source.Idle())
		if err := s.advance(idle); err != nil {
			return err
		}
	}
	s.unsettled = append(s.unsettled, shard.Piece{})
	for len(s.unsettled) > 0 {
		if time.Since(s.pauses.Since) > limits.SealTime {
			return errors.New("the target did not take over within cluster-slot-migration-write-pause-timeout")
		}
		if err := s.exchange(true); err != nil {
			return err
		}
	}
	return nil
}

// brake stills the slots while that is wanted, with breaks for their clients.
func (s *sender) brake(wanted bool, longest time.Duration) error {
	switch now := time.Now(); {
	case s.still && (!wanted || now.Sub(s.pauses.Since) >= longest):
		s.source.Resume()
		s.still, s.resumed = false, time.Now()
		s.pauses.Longest = max(s.pauses.Longest, s.resumed.Sub(s.pauses.Since))
	case !s.still && wanted && now.Sub(s.resumed) >= breakTime:
		s.still, s.pauses.Since = true, now
		return s.source.Still()
	}
	return nil
}

// advance queues all that has been logged, with more keys if there is room, and
// waits a moment if there is not, unless the source is idle and all has settled.
func (s *sender) advance(idle bool) (err error) {
	// Copying a large value can take longer than the slots may be still.
	copying := !s.source.Copied() && s.copied < windowBytes && !s.still
	if copying {
		err = s.source.Copy()
	} else {
		err = s.source.Forward()
	}
	if err != nil {
		return err
	}
	for _, piece := range s.source.Take(!copying || s.source.Copied()) {
		s.unsettled = append(s.unsettled, piece)
		s.copied, s.forwarded = s.copied+len(piece.Commands)-piece.Forwarded, s.forwarded+piece.Forwarded
	}
	return s.exchange(!copying && (len(s.unsettled) > 0 || !idle))
}

// exchange sends what it can and takes in the latest ack, for which it may wait a moment.
func (s *sender) exchange(wait bool) error {
	var due <-chan time.Time
	if wait {
		due = time.After(pollTime)
	}
	for {
		var frames chan []byte
		var next []byte
		if s.sent < len(s.unsettled) {
			frames, next = s.frames, s.unsettled[s.sent].Commands
		}
		if !wait && len(s.acks) == 0 && len(frames) == cap(frames) {
			return context.Cause(s.ctx)
		}
		select {
		case frames <- next:
			s.sent++
		case a := <-s.acks:
			return s.settle(a.Frames)
		case <-due:
			if len(s.unsettled) > 0 && time.Since(s.heard) > stallTime {
				return errors.New("the target has stopped answering")
			}
			return nil
		case <-s.ctx.Done():
			// The target hangs up once it has acknowledged the seal.
			if len(s.acks) > 0 {
				return s.settle((<-s.acks).Frames)
			}
			return context.Cause(s.ctx)
		}
	}
}

func (s *sender) settle(frames int) error {
	count := frames - s.settled
	if count < 0 || count > s.sent {
		return fmt.Errorf("the target acknowledged %d frames of %d", frames, s.settled+s.sent)
	}
	for _, piece := range s.unsettled[:count] {
		s.copied, s.forwarded = s.copied-len(piece.Commands)+piece.Forwarded, s.forwarded-piece.Forwarded
		s.source.Recycle(piece)
	}
	clear(s.unsettled[:count])
	s.unsettled, s.settled, s.sent, s.heard = s.unsettled[count:], frames, s.sent-count, time.Now()
	return nil
}

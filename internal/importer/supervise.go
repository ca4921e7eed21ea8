package importer

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/internal/sleep"
)

const (
	tick        = 20 * time.Millisecond
	layoutEvery = time.Second
	lagEvery    = 5 * time.Second
)

func (im *importer) sum(counter func(*shard) *atomic.Int64) (total int64) {
	for _, s := range im.shards {
		total += counter(s).Load()
	}
	return total
}

func copied(s *shard) *atomic.Int64  { return &s.copied }
func expired(s *shard) *atomic.Int64 { return &s.expired }
func checked(s *shard) *atomic.Int64 { return &s.checked }

// showStage draws the progress of the stage that the slowest shard is in.
func (im *importer) showStage() stage {
	least := verified
	for _, s := range im.shards {
		least = min(least, s.stage.Load())
	}
	label, total := [...]string{"copying", "verifying", ""}[least], im.sum(func(s *shard) *atomic.Int64 { return &s.total })
	if label != im.label || total != im.shownTotal && least == copying {
		im.begin(label, total, "keys")
		im.shownTotal = total
	}
	if least != verified {
		im.bar.Load().Set(im.sum([...]func(*shard) *atomic.Int64{copied, checked}[least]))
	}
	return least
}

// supervise returns once every shard is verified and, under --follow, the user has said stop.
func (im *importer) supervise(ctx context.Context, stop <-chan struct{}) error {
	var looked, shown time.Time
	var announced, stopping bool
	for began := time.Now(); sleep.For(ctx, tick) == nil; {
		least := im.showStage()
		select {
		case <-stop:
			if !im.follows || least == copying && !announced {
				return errors.New("interrupted; the target holds only a part of the data")
			}
			stop, stopping = nil, true
			im.say("catching up for the last time; interrupt again to give up")
		default:
		}
		ending := least == verified && (stopping || !im.follows)
		if ending || time.Since(looked) >= layoutEvery {
			unchanged, err := im.keepLayout(ctx)
			if looked = time.Now(); err != nil {
				return err
			}
			if !unchanged {
				continue
			}
		}
		switch {
		case ending && !im.follows:
			return im.conclude(ctx, time.Since(began))
		case ending:
			if over, err := im.drain(ctx); over || err != nil {
				return err
			}
		case least == verified && !announced:
			announced = true
			im.say("copied and verified %d keys in %v. Following the source: stop its writers, then interrupt this to finish",
				im.sum(checked), time.Since(began).Round(time.Millisecond))
		case im.follows && least > copying && time.Since(shown) >= lagEvery:
			shown = time.Now()
			im.showLag(ctx)
			if _, err := im.targetKeys(ctx); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}

func (im *importer) showLag(ctx context.Context) {
	var lag int64
	for _, s := range im.shards {
		fields, err := s.sourceInfo(ctx)
		if err != nil {
			return // The shard says so.
		}
		lag += max(0, fields.offset()-s.applied.Load())
	}
	im.say("lag: %d bytes", lag)
}

// conclude ends an import that does not follow.
func (im *importer) conclude(ctx context.Context, took time.Duration) error {
	keys := im.sum(copied)
	got, err := im.targetKeys(ctx)
	if err == nil {
		err = im.checkCount(got, 0, keys) // Each key has been read back.
	}
	if err != nil {
		return err
	}
	im.say("imported and verified %d keys in %v", keys, took.Round(time.Millisecond))
	if gone := im.sum(expired); gone > 0 {
		im.say("%d more had expired", gone)
	}
	return nil
}

// targetKeys counts the target's keys, and fails if it has evicted any.
func (im *importer) targetKeys(ctx context.Context) (int64, error) {
	keys, evicted, err := im.target.counts(ctx)
	if err == nil && evicted > im.target.evicted {
		err = fmt.Errorf("the target has evicted %d keys; raise its maxmemory, empty it and import again", evicted-im.target.evicted)
	}
	return keys, err
}

// checkCount finds keys that are only on one side. Of those that it wants, the least cannot have expired.
func (im *importer) checkCount(got, least, want int64) error {
	if got < least || got > want && !im.target.shared {
		return fmt.Errorf("verification failed: the target has %d keys, and the source %d", got, want)
	}
	return nil
}

// drain waits until the target has every write that the source has made so far.
// It reports false if a shard must first be copied or verified again.
func (im *importer) drain(ctx context.Context) (over bool, err error) {
	var keys, expiring int64
	states := make([]info, len(im.shards))
	for i, s := range im.shards {
		if states[i], err = s.sourceInfo(ctx); err != nil {
			return false, err
		}
		for db, count := range states[i].keys() {
			if im.wants(db) {
				keys, expiring = keys+count, expiring+states[i].expiring(db)
			}
		}
	}
	for i, s := range im.shards {
		for s.stage.Load() == verified && s.applied.Load() < states[i].offset() {
			if err := sleep.For(ctx, time.Millisecond); err != nil {
				return false, err
			}
		}
		if s.stage.Load() != verified {
			return false, nil
		}
	}
	if unchanged, err := im.keepLayout(ctx); !unchanged {
		return false, err
	}
	got, err := im.targetKeys(ctx)
	if err != nil {
		return false, err
	}
	_ = sleep.For(ctx, 5*tick)
	for i, s := range im.shards {
		if s.lastWrite.Load() > states[i].offset() {
			im.say("the target has every write made before the interrupt. The source has since taken writes or expired keys")
			return true, context.Cause(ctx)
		}
	}
	if err = im.checkCount(got, keys-expiring, keys); err == nil {
		im.say("the target has every write; the source has %d keys, and %d had to be copied again", keys, im.recopied.Load())
	}
	return true, err
}

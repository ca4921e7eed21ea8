// Package importer copies a file, a Redis or Valkey server or a whole cluster of
// them into Shoal, and verifies the copy.
//
// Each of the source's shards answers for the keys of its slots, and for no
// others. When slots change hands, the shards concerned are copied again.
package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/progress"
)

// patience is how long either side may be away.
const patience = time.Minute

type options struct {
	follows, replace, truncated bool
	// onlyDB is the source's database to put in database 0, or everyDB.
	onlyDB int
}

type importer struct {
	options
	out      io.Writer
	commands *engine.Index
	source   *deployment // nil for a file
	target   *target
	resaver  resaver
	fail     context.CancelCauseFunc
	// recopied counts the keys that verification found to differ.
	recopied atomic.Int64
	bar      atomic.Pointer[progress.Bar]

	// These belong to the goroutine that supervises.
	shards     []*shard
	label      string
	shownTotal int64
}

func (im *importer) say(format string, args ...any) { im.bar.Load().Printf(format, args...) }

// begin shows a new bar.
func (im *importer) begin(label string, total int64, unit string) {
	if old := im.bar.Swap(progress.New(im.out, label, total, unit)); old != nil {
		old.Close()
	}
	im.label = label
}

func (im *importer) wants(db int) bool { return im.onlyDB == everyDB || db == im.onlyDB }

// targetDB says where one of the source's databases goes, if anywhere.
func (im *importer) targetDB(ctx context.Context, db int) (_ int, wanted bool, err error) {
	if im.onlyDB != everyDB || db == 0 {
		return 0, im.wants(db), nil
	}
	return db, true, im.target.checkDB(ctx, db)
}

func (im *importer) start(ctx context.Context, s *shard, run func(context.Context) error) {
	ctx, s.cancel = context.WithCancel(ctx)
	im.shards = append(im.shards, s)
	go func() {
		defer close(s.done)
		if err := run(ctx); err != nil && ctx.Err() == nil {
			im.fail(err)
		}
	}()
}

func (im *importer) stopShards() {
	for _, s := range im.shards {
		s.stop()
	}
}

// startServers looks at every primary before anything is written.
func (im *importer) startServers(ctx context.Context) error {
	if im.follows && im.source.info["shoal_version"] != "" {
		return errors.New("--follow takes Redis or Valkey; one Shoal node follows another with REPLICAOF")
	}
	parts, err := im.source.layout(ctx)
	if err == nil && im.source.movesSlots(ctx, parts) {
		im.say("the source is moving slots; waiting for that to end")
		parts, err = im.source.settledLayout(ctx)
	}
	if err != nil {
		return err
	}
	var shards []*shard
	for _, p := range parts {
		s := im.newShard(p)
		fields, err := s.sourceInfo(ctx)
		if err != nil {
			return err
		}
		for db, keys := range fields.keys() {
			if _, wanted, err := im.targetDB(ctx, db); err != nil {
				return err
			} else if wanted {
				s.total.Add(keys)
			}
		}
		shards = append(shards, s)
	}
	for _, s := range shards {
		im.start(ctx, s, s.importServer)
	}
	return nil
}

func (s *shard) sourceInfo(ctx context.Context) (info, error) {
	client := s.source.At(s.String()).Connect()
	defer client.Close()
	fields, err := askInfo(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s, err)
	}
	return fields, nil
}

// keepLayout follows the source's failovers and resharding, and reports whether
// the shards were right as they stood.
func (im *importer) keepLayout(ctx context.Context) (unchanged bool, err error) {
	if im.source == nil || !im.source.clustered {
		return true, nil
	}
	parts, err := im.source.layout(ctx)
	if err != nil {
		return false, nil // The shards give up if that lasts.
	}
	if im.keepShards(parts) && !im.source.movesSlots(ctx, parts) {
		return true, nil
	}
	im.say("the source is moving slots; the shards concerned will be copied again once that ends")
	if parts, err = im.source.settledLayout(ctx); err != nil {
		return false, err
	}
	im.keepShards(parts)
	for _, p := range parts {
		if !slices.ContainsFunc(im.shards, func(s *shard) bool { return s.slots == p.slots }) {
			s := im.newShard(p)
			s.stale = true
			im.start(ctx, s, s.importServer)
		}
	}
	return false, nil
}

// keepShards stops those whose slots have changed, and reports whether the rest are all the parts.
func (im *importer) keepShards(parts []part) bool {
	im.shards = slices.DeleteFunc(im.shards, func(s *shard) bool {
		at := slices.IndexFunc(parts, func(p part) bool { return p.slots == s.slots })
		if at < 0 {
			s.stop()
			return true
		}
		if address := parts[at].address; address != s.String() {
			im.say("%s has taken over from %s", address, s)
			s.address.Store(&address)
			if hangUp := s.hangUp.Load(); hangUp != nil {
				(*hangUp)()
			}
		}
		return false
	})
	return len(im.shards) == len(parts)
}

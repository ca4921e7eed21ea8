package census

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/internal/sleep"
	"github.com/shoal/shoal/internal/terminal"
)

// growthWindow is the least time between the two looks at a pending list.
const growthWindow = time.Second

// watched is a pending list as it was first seen. Its names are not escaped.
type watched struct {
	Pending
	source *source
	seen   time.Time
}

func (s *scan) findPending(ctx context.Context, keys []*Key) error {
	batch, groups := s.client.Pipeline(), map[string]*redis.Cmd{}
	for _, key := range keys {
		if key.Type == "stream" {
			groups[key.Name] = batch.Do(ctx, "xinfo", "groups", key.Name)
		}
	}
	if err := s.read(ctx, batch); err != nil {
		return err
	}
	lists := map[Pending]*redis.XPendingExtCmd{}
	for stream, reply := range groups {
		entries, _ := reply.Slice()
		for _, entry := range entries {
			if group := remote.FieldsOf(entry); group.Int("pending") > 0 {
				list := Pending{Stream: stream, DB: s.db, Group: group["name"], Entries: group.Int("pending"), Undelivered: group.Int("lag")}
				lists[list] = askOldest(ctx, batch, list)
			}
		}
	}
	if err := s.read(ctx, batch); err != nil {
		return err
	}
	for list, oldest := range lists {
		if len(oldest.Val()) > 0 {
			list.Oldest, list.OldestSeconds = oldest.Val()[0].ID, int64(oldest.Val()[0].Idle.Seconds())
			s.addPending(watched{list, s.source, time.Now()})
		}
	}
	return nil
}

func askOldest(ctx context.Context, batch redis.Pipeliner, list Pending) *redis.XPendingExtCmd {
	return batch.XPendingExt(ctx, &redis.XPendingExtArgs{Stream: list.Stream, Group: list.Group, Start: "-", End: "+", Count: 1})
}

// lookAgain returns the longest pending lists as they are now.
func (l *ledger) lookAgain(ctx context.Context) ([]Pending, error) {
	lists := []Pending{}
	for _, w := range l.pending {
		if err := sleep.For(ctx, growthWindow-time.Since(w.seen)); err != nil {
			return nil, err
		}
		client := w.source.connect(w.DB)
		batch := client.Pipeline()
		summary, oldest := batch.XPending(ctx, w.Stream, w.Group), askOldest(ctx, batch, w.Pending)
		err := w.source.read(ctx, batch)
		if client.Close(); err != nil {
			return nil, fmt.Errorf("%s: %w", w.source.Addr, err)
		}
		if summary.Err() != nil || len(oldest.Val()) == 0 {
			continue
		}
		now := w.Pending
		now.Stream, now.Group, now.Entries = terminal.Name(w.Stream), terminal.Name(w.Group), summary.Val().Count
		now.Oldest, now.OldestSeconds = oldest.Val()[0].ID, int64(oldest.Val()[0].Idle.Seconds())
		now.Growth = now.growthSince(w.Pending)
		lists = append(lists, now)
	}
	return lists, nil
}

// growthSince passes over a list that only swells and drains with the load.
func (p Pending) growthSince(before Pending) int64 {
	if p.Oldest != before.Oldest {
		return 0
	}
	return max(p.Entries-before.Entries, 0)
}

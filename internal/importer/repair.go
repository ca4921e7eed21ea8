package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/remote"
)

// fetchKeys is how many keys the source is asked for at once.
const fetchKeys = 500

// sample is a key as the source had it at an offset of its stream.
type sample struct {
	place
	payload          []byte // nil if it was missing
	deadline, offset int64
}

// exactDeadlines reports whether the source has PEXPIRETIME, and replicates deadlines as such.
func (im *importer) exactDeadlines() bool {
	return !strings.HasPrefix(im.source.info["redis_version"], "6.")
}

// fetch reads keys in transactions that also say where the stream is.
func (s *shard) fetch(ctx context.Context, places []place) (samples []sample, err error) {
	group := func(p place) int {
		if s.source.clustered {
			return p.db*hashslot.Count + hashslot.Of([]byte(p.key))
		}
		return p.db
	}
	places = slices.SortedFunc(slices.Values(places), func(a, b place) int { return cmp.Compare(group(a), group(b)) })
	askDeadline := "PTTL"
	if s.exactDeadlines() {
		askDeadline = "PEXPIRETIME"
	}
	pipe := s.client.Pipeline()
	var transactions []*redis.Cmd
	for i, p := range places {
		if i == 0 || group(p) != group(places[i-1]) {
			pipe.Do(ctx, "SELECT", p.db)
			pipe.Do(ctx, "MULTI")
			pipe.Do(ctx, "INFO", "replication")
			pipe.Do(ctx, "TIME")
		}
		pipe.Do(ctx, "DUMP", p.key)
		pipe.Do(ctx, askDeadline, p.key)
		if i+1 == len(places) || group(p) != group(places[i+1]) {
			transactions = append(transactions, pipe.Do(ctx, "EXEC"))
		}
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, sourceError("DUMP", err)
	}
	for _, transaction := range transactions {
		replies, _ := transaction.Slice()
		if len(replies) < 2 || len(replies)%2 != 0 || len(replies)/2-1 > len(places)-len(samples) {
			return nil, errors.New("the source's reply to EXEC is malformed")
		}
		text, _ := replies[0].(string)
		fields := parseInfo(text)
		if fields["master_replid"] != s.position.ID {
			return nil, lostLink{errors.New("its history has changed")}
		}
		for pair := range slices.Chunk(replies[2:], 2) {
			if err, failed := pair[0].(error); failed {
				return nil, sourceError("DUMP", err)
			}
			got := sample{place: places[len(samples)], offset: fields.offset()}
			if payload, exists := pair[0].(string); exists {
				got.payload = []byte(payload)
			}
			if deadline, _ := pair[1].(int64); deadline >= 0 {
				if got.deadline = deadline; !s.exactDeadlines() {
					got.deadline += millisOf(replies[1])
				}
			}
			samples = append(samples, got)
		}
	}
	return samples, nil
}

// millisOf reads the reply of TIME.
func millisOf(reply any) int64 {
	var seconds, micros int64
	_, _ = fmt.Sscanf(fmt.Sprint(reply), "[%d %d]", &seconds, &micros)
	return seconds*1000 + micros/1000
}

func sourceError(command string, err error) error {
	if reply, refused := errors.AsType[redis.Error](err); refused && !passes(refusal(reply.Error())) {
		return fmt.Errorf("reading the source: %w", &remote.Refusal{Command: command, Reply: reply.Error()})
	}
	return lostLink{err}
}

// repair copies the dirty keys.
func (s *shard) repair(ctx context.Context) error {
	var copies batch
	for ; len(s.dirty) > 0; copies.reset() {
		some := s.dirty[:min(len(s.dirty), fetchKeys)]
		samples, err := s.fetch(ctx, some)
		if err != nil {
			return err
		}
		for _, got := range samples {
			if db, wanted, err := s.targetDB(ctx, got.db); err != nil {
				return err
			} else if wanted {
				copies.restore(db, []byte(got.key), got.payload, got.deadline)
			}
		}
		if err := s.writers[0].insist(ctx, copies.ops); err != nil {
			return err
		}
		for _, got := range samples {
			s.ahead[got.place] = got.offset
		}
		s.dirty = s.dirty[len(some):]
	}
	return nil
}

// audit is a walk over the source's keys that compares them with the target's,
// while writes go on.
type audit struct {
	begun bool
	// cursor is in the first of the databases that are left.
	databases []int
	cursor    uint64
}

// verifySome takes the audit's next step.
func (s *shard) verifySome(ctx context.Context) error {
	a := s.audit
	if !a.begun {
		fields, err := askInfo(ctx, s.client)
		if err != nil {
			return sourceError("INFO", err)
		}
		a = audit{begun: true, databases: slices.DeleteFunc(slices.Sorted(maps.Keys(fields.keys())), func(db int) bool { return !s.wants(db) })}
		s.audit = a
	}
	if len(a.databases) == 0 {
		s.stage.Store(verified)
		return nil
	}
	pipe := s.client.Pipeline()
	pipe.Do(ctx, "SELECT", strconv.Itoa(a.databases[0]))
	scan := pipe.Scan(ctx, a.cursor, "", fetchKeys)
	if _, err := pipe.Exec(ctx); err != nil {
		return sourceError("SCAN", err)
	}
	keys, next := scan.Val()
	var places []place
	for _, key := range keys {
		if s.slots.Has(hashslot.Of([]byte(key))) {
			places = append(places, place{a.databases[0], key})
		}
	}
	if err := s.verifyKeys(ctx, places); err != nil || !s.audit.begun {
		return err
	}
	if s.audit.cursor = next; next == 0 {
		s.audit.databases = a.databases[1:]
	}
	s.checked.Add(int64(len(places)))
	return nil
}

// verifyKeys copies again any key that differs, and fails if it still does.
func (s *shard) verifyKeys(ctx context.Context, places []place) error {
	suspects, err := s.compare(ctx, places)
	if err != nil {
		return err
	}
	for p := range suspects {
		// It may have changed after it was read. Alone, it is compared at that very offset.
		alone, err := s.compare(ctx, []place{p})
		if err == nil && len(alone) > 0 {
			s.recopied.Add(1)
			if s.markDirty(p); s.recopied.Load() <= 10 {
				s.say("key %.200q differs on the target, and is copied again", p.key)
			}
			if err = s.repair(ctx); err == nil {
				alone, err = s.compare(ctx, []place{p})
			}
		}
		if err = cmp.Or(err, alone[p]); err != nil {
			return err
		}
	}
	return nil
}

// compare returns how the keys differ once the stream has reached the last of their samples.
func (s *shard) compare(ctx context.Context, places []place) (map[place]error, error) {
	samples, err := s.fetch(ctx, places)
	if err != nil || len(samples) == 0 {
		return nil, err
	}
	if err := s.advance(ctx, samples[len(samples)-1].offset); err != nil {
		return nil, err
	}
	var reads batch
	for _, got := range samples {
		db, _, err := s.targetDB(ctx, got.db)
		if err != nil {
			return nil, err
		}
		reads.inspect(db, []byte(got.key))
	}
	if err := s.writers[0].insist(ctx, reads.ops); err != nil {
		return nil, err
	}
	differences, now := map[place]error{}, time.Now().UnixMilli()
	for i, sampled := range samples {
		want, err := s.resaver.expected([]byte(sampled.key), sampled.payload, sampled.deadline, now)
		if err != nil {
			return nil, fmt.Errorf("key %.200q of %s: %w", sampled.key, s, err)
		}
		got, err := reads.inspected(i, now)
		if err != nil {
			return nil, err
		}
		if drift := got.deadline - want.deadline; !s.exactDeadlines() && max(drift, -drift) < 1000 {
			got.deadline = want.deadline
		}
		// A key that is ahead of the stream has just been copied.
		if got.at(now) != want.at(now) && s.ahead[sampled.place] <= sampled.offset {
			differences[sampled.place] = mismatch([]byte(sampled.key), got, want)
		}
	}
	return differences, nil
}

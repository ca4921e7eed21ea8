package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"sync"
	"time"

	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/rdb"
)

func fromStart(file io.ReaderAt) io.Reader { return io.NewSectionReader(file, 0, math.MaxInt64) }

// survey reads a whole snapshot before any of it is written.
func (s *shard) survey(ctx context.Context, file io.ReaderAt) (rdb.Survey, error) {
	survey, err := rdb.Check(fromStart(file))
	if err != nil {
		return survey, fmt.Errorf("%s: %w", s, err)
	}
	for _, warning := range survey.Warnings {
		s.say("%s: %s", s, warning)
	}
	var total int64
	for db, keys := range survey.Keys {
		if _, wanted, err := s.targetDB(ctx, db); err != nil {
			return survey, err
		} else if wanted {
			total += keys
		}
	}
	s.total.Store(total)
	return survey, nil
}

// job is a batch, with what its keys should hold if it checks them.
type job struct {
	batch
	want []content
}

// walk has prepare add ops for each of the shard's keys in a snapshot, and runs
// them over several connections, so that the target's commits overlap.
func (s *shard) walk(ctx context.Context, r *rdb.Reader, prepare func(j *job, db int, entry *rdb.Entry) error, finish func(*job) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	ready, free := make(chan *job), make(chan *job, len(s.writers)+1)
	for range cap(free) {
		free <- new(job)
	}
	var workers sync.WaitGroup
	for _, w := range s.writers {
		workers.Go(func() {
			for j := range ready {
				err := w.insist(ctx, j.ops)
				if err == nil {
					err = finish(j)
				}
				if err != nil {
					fail(err)
				}
				j.reset()
				j.want = j.want[:0]
				free <- j
			}
		})
	}
	j, lastDB, db, wanted := <-free, -1, 0, false
	for ctx.Err() == nil {
		entry, err := r.Next()
		if errors.Is(err, io.EOF) {
			ready <- j
			break
		}
		if err == nil && entry.DB != lastDB {
			lastDB = entry.DB
			db, wanted, err = s.targetDB(ctx, entry.DB)
		}
		// A node may still, or already, hold keys of another's slots.
		if err == nil && wanted && (!s.partial || s.slots.Has(hashslot.Of(entry.Key))) {
			err = prepare(j, db, entry)
		}
		if err != nil {
			fail(err)
		} else if j.full() {
			ready <- j
			j = <-free
		}
	}
	close(ready)
	workers.Wait()
	return context.Cause(ctx)
}

// copySnapshot writes a snapshot that has been surveyed.
func (s *shard) copySnapshot(ctx context.Context, file io.ReaderAt, libraries []string) error {
	r, err := rdb.NewReader(fromStart(file))
	if err == nil {
		err = s.target.loadLibraries(ctx, libraries, s.replace)
	}
	if err != nil {
		return err
	}
	r.KeepPayloads = true
	now := time.Now().UnixMilli()
	var digits [20]byte
	return s.walk(ctx, r, func(j *job, db int, entry *rdb.Entry) error {
		value := entry.Value
		if !s.follows && entry.Deadline != 0 && entry.Deadline < now { // With a stream to come, it may yet be prolonged.
			s.expired.Add(1)
			return nil
		}
		item, filled := value.Next()
		switch {
		case value.Kind == rdb.String && entry.Deadline == 0:
			j.add(db, "SET", entry.Key, item.Member)
		case value.Kind == rdb.String:
			j.add(db, "SET", entry.Key, item.Member, []byte("PXAT"), strconv.AppendInt(digits[:0], entry.Deadline, 10))
		case filled || value.Kind == rdb.Stream:
			for more := filled; more; {
				_, more = value.Next()
			}
			j.restore(db, entry.Key, r.Payload(), entry.Deadline)
		} // An empty collection is no key, to Redis either.
		return value.Err()
	}, func(j *job) error {
		s.copied.Add(int64(len(j.ops)))
		return nil
	})
}

func (b *batch) inspect(db int, key []byte) {
	b.add(db, "DUMP", key)
	b.add(db, "PEXPIRETIME", key)
}

// inspected returns the outcome of the call to inspect with an index.
func (b *batch) inspected(index int, now int64) (content, error) {
	deadline, _ := num.ParseInt(b.ops[2*index+1].reply)
	return contentOf(b.ops[2*index].reply, deadline, now)
}

// verifySnapshot reads every key back from the target.
func (s *shard) verifySnapshot(ctx context.Context, file io.ReaderAt) error {
	r, err := rdb.NewReader(fromStart(file))
	if err != nil {
		return err
	}
	r.KeepPayloads = true
	began := time.Now().UnixMilli()
	return s.walk(ctx, r, func(j *job, db int, entry *rdb.Entry) error {
		digest, err := digestOf(entry.Value, began)
		want := content{digest, entry.Deadline}
		if err == nil && needsResaving(entry.Value.Kind) {
			want, err = s.resaver.expected(entry.Key, r.Payload(), entry.Deadline, began)
		}
		if want.at(began) == want {
			j.inspect(db, entry.Key)
			j.want = append(j.want, want)
		}
		return err
	}, func(j *job) error {
		now := time.Now().UnixMilli()
		for i, want := range j.want {
			if got, err := j.inspected(i, began); err != nil || got.at(now) != want.at(now) {
				return errors.Join(mismatch(j.ops[2*i].key, got, want), err)
			}
		}
		s.checked.Add(int64(len(j.want)))
		return nil
	})
}

func mismatch(key []byte, got, want content) error {
	cause := "has another deadline"
	if got.digest == 0 {
		cause = "is missing, as it would be if it had been evicted"
	} else if got.digest != want.digest {
		cause = "has another value"
	}
	return fmt.Errorf("verification failed: on the target, key %.200q %s", key, cause)
}

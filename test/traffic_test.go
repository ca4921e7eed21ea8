package test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/hashslot"
)

// tagsIn returns a hash tag for each of the first slots.
func tagsIn(slots int) []string {
	tags := make([]string, slots)
	for i, found := 0, 0; found < slots; i++ {
		if slot := hashslot.Of([]byte(strconv.Itoa(i))); slot < slots && tags[slot] == "" {
			tags[slot], found = "{"+strconv.Itoa(i)+"}", found+1
		}
	}
	return tags
}

// traffic writes, deletes and reads keys through a cluster client, and fails
// the test for any reply that its earlier commands cannot explain.
type traffic struct {
	t            *testing.T
	client       *redis.ClusterClient
	writers      []*writer
	done, failed atomic.Int64
	stopping     atomic.Bool
	running      sync.WaitGroup
}

// writer alone uses its keys.
type writer struct {
	*traffic
	random *rand.Rand
	// keys lists them by slot.
	keys [][]string
	// possible has what each may hold, where "" is nothing. There are several
	// values only after a command with an unknown outcome.
	possible map[string][]string
}

func startTraffic(t *testing.T, seeds []string, slots, keysPerSlot int) *traffic {
	const writers = 4
	tr := &traffic{t: t, client: redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: seeds, ReadTimeout: time.Minute, MaxRedirects: 8, MinRetryBackoff: time.Millisecond, MaxRetryBackoff: 5 * time.Millisecond,
	})}
	t.Cleanup(func() {
		tr.stopping.Store(true)
		tr.running.Wait()
		_ = tr.client.Close()
	})
	load := tr.client.Pipeline()
	for id := range writers {
		w := &writer{traffic: tr, random: rand.New(rand.NewPCG(1, uint64(id))), keys: make([][]string, slots), possible: map[string][]string{}}
		for slot, tag := range tagsIn(slots) {
			for i := range keysPerSlot / writers {
				key := fmt.Sprint(tag, id, ":", i)
				w.keys[slot], w.possible[key] = append(w.keys[slot], key), []string{"first"}
				load.Set(t.Context(), key, "first", 0)
			}
		}
		tr.writers = append(tr.writers, w)
	}
	if _, err := load.Exec(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, w := range tr.writers {
		tr.running.Go(func() {
			for n := 0; !tr.stopping.Load() && !t.Failed(); n++ {
				if err := w.step(context.Background(), strconv.Itoa(n)); err != nil {
					tr.failed.Add(1)
					tr.client.ReloadState(context.Background())
				} else {
					tr.done.Add(1)
				}
			}
		})
	}
	return tr
}

// step uses only commands that the client may safely repeat.
func (w *writer) step(ctx context.Context, value string) (err error) {
	keys := w.keys[w.random.IntN(len(w.keys))]
	a, b := keys[w.random.IntN(len(keys))], keys[w.random.IntN(len(keys))]
	switch w.random.IntN(9) {
	case 0, 1:
		return w.wrote(w.client.Set(ctx, a, value, 0).Err(), value, a)
	case 2, 3:
		return w.wrote(w.client.Del(ctx, a).Err(), "", a)
	case 4:
		return w.wrote(w.client.MSet(ctx, a, value, b, value).Err(), value, a, b)
	case 5:
		_, err = w.client.TxPipelined(ctx, func(p redis.Pipeliner) error {
			p.Set(ctx, a, value, 0)
			return p.Set(ctx, b, value, 0).Err()
		})
		return w.wrote(err, value, a, b)
	case 6:
		const script = "redis.call('del', KEYS[1]) return redis.call('set', KEYS[1], ARGV[1])"
		return w.wrote(w.client.Eval(ctx, script, []string{a}, value).Err(), value, a)
	}
	return w.read(ctx, a)
}

func (w *writer) wrote(err error, value string, keys ...string) error {
	for _, key := range keys {
		if err == nil {
			w.possible[key] = nil
		}
		w.possible[key] = append(w.possible[key], value)
	}
	return err
}

func (w *writer) read(ctx context.Context, key string) error {
	got, err := w.client.Get(ctx, key).Result()
	if err != nil && err != redis.Nil { //nolint:errorlint // The client does not wrap it.
		return err
	}
	if !slices.Contains(w.possible[key], got) {
		w.t.Errorf("%s in slot %d holds %q, want one of %q", key, hashslot.Of([]byte(key)), got, w.possible[key])
	}
	w.possible[key] = []string{got}
	return nil
}

// finish reads every key, and wants the primaries to hold no others.
func (tr *traffic) finish() {
	t := tr.t
	tr.stopping.Store(true)
	tr.running.Wait()
	var want int64
	for _, w := range tr.writers {
		for key := range w.possible {
			eventually(t, func() error { return w.read(t.Context(), key) })
			if w.possible[key][0] != "" {
				want++
			}
		}
	}
	eventually(t, func() error {
		got, err := tr.client.DBSize(t.Context()).Result()
		if err == nil && got != want {
			tr.client.ReloadState(t.Context())
			err = fmt.Errorf("the primaries hold %d keys, want %d", got, want)
		}
		return err
	})
	if t.Logf("%d commands succeeded and %d failed", tr.done.Load(), tr.failed.Load()); tr.done.Load() < 5*tr.failed.Load()+100 {
		t.Error("too few commands succeeded")
	}
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

package shard

import (
	"bytes"
	"errors"
	"maps"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/shoal/shoal/internal/rdb"
)

func TestSnapshotLendsTheLaneOfALargeValue(t *testing.T) {
	k := newKeyspace(t, Options{Lanes: 1})
	u, long := newUser(k), strings.Repeat("v", 40)
	for i := range 30_000 {
		item := strconv.Itoa(i) + long
		// These share a slot, and so a segment of its table.
		u.do("HSET", "{a}hash", item, "v")
		u.do("SADD", "{a}set", item)
		u.do("RPUSH", "{a}list", item)
		u.do("APPEND", "{a}string", item)
	}
	// The walk comes first, and then writers. Each goes on until another command has borrowed the lane.
	for round, loans := 0, 0; loans < 2; round++ {
		if round == 100 {
			t.Fatal("no write ran while a value was saved")
		}
		byWriter := loans == 1
		want, snapshot := contents(k), k.BeginSnapshot(func() {})
		var stop, borrowed atomic.Bool
		var others sync.WaitGroup
		others.Go(func() {
			for u, turn := newUser(k), 0; !stop.Load(); turn++ {
				u.do("SET", "{a}"+strconv.Itoa(turn%1000), long[:turn%40])
				if k.lanes[0].Mutex.Lock(); k.lanes[0].loan != nil && !borrowed.Swap(true) {
					others.Go(func() { newUser(k).do("LPOP", "{a}list") })
				}
				k.lanes[0].Unlock()
			}
		})
		if byWriter {
			u.do("HDEL", "{a}hash", "7"+long)
			u.do("SADD", "{a}set", "new")
			u.do("LPOP", "{a}list")
			u.do("SETRANGE", "{a}string", "5", "new")
		}
		var file bytes.Buffer
		err := rdb.WriteFile(&file, snapshot)
		snapshot.Close()
		stop.Store(true)
		others.Wait()
		loaded := newKeyspace(t, Options{})
		reader, readErr := rdb.NewReader(&file)
		if err = errors.Join(err, readErr); err == nil {
			err = loaded.Load(reader)
		}
		if err != nil || !maps.Equal(contents(loaded), want) {
			t.Fatalf("the snapshot differs (saved by writers: %v): %v", byWriter, err)
		}
		if borrowed.Load() {
			loans++
		}
	}
}

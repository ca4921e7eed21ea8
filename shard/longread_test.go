package shard

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// whileWriting runs read a few times, while two others write by turns.
func whileWriting(t *testing.T, k *Keyspace, write func(u *user, writer, turn int), read func(u *user)) {
	var stop atomic.Bool
	var writers sync.WaitGroup
	for writer := range 2 {
		writers.Go(func() {
			for u, turn := newUser(k), 0; !stop.Load(); turn++ {
				write(u, writer, turn)
			}
		})
	}
	for u, i := newUser(k), 0; i < 8 && !t.Failed(); i++ {
		read(u)
	}
	stop.Store(true)
	writers.Wait()
}

func TestKeysShowsOneMomentWhileKeysMove(t *testing.T) {
	const still = 30_000
	k := newKeyspace(t, Options{})
	u := newUser(k)
	for i := range still {
		u.do("SET", "still:"+strconv.Itoa(i), "v")
	}
	name := func(writer, turn int) string { return fmt.Sprintf("moving:%d:%d", writer, turn%5000) }
	u.do("MSET", name(0, 0), "v", name(1, 0), "v")
	whileWriting(t, k, func(u *user, writer, turn int) {
		u.do("RENAME", name(writer, turn), name(writer, turn+1))
		u.do("SET", "still:"+strconv.Itoa(turn%still), "w")
	}, func(u *user) {
		got := u.do("KEYS", "*").String()
		if strings.Count(got, " ") != still+1 || strings.Count(got, "still:") != still ||
			strings.Count(got, "moving:0:") != 1 || strings.Count(got, "moving:1:") != 1 {
			t.Errorf("got %.20q, with %d still and %d moving", got, strings.Count(got, "still:"), strings.Count(got, "moving:"))
		}
	})
}

func TestLongReadLendsItsLaneButNotItsKey(t *testing.T) {
	const fields = 60_000
	k := newKeyspace(t, Options{Lanes: 1})
	u := newUser(k)
	for i := range fields {
		u.do("HSET", "big", "field:"+strconv.Itoa(i), strings.Repeat("v", 40))
	}
	var borrowed atomic.Int64
	whileWriting(t, k, func(u *user, writer, turn int) {
		if writer == 0 {
			u.do("HSET", "big", "field:1", "turn:"+strconv.Itoa(turn), "field:2", "turn:"+strconv.Itoa(turn))
			return
		}
		u.do("SET", "other:"+strconv.Itoa(turn%1000), strings.Repeat("x", turn%100))
		k.lanes[0].Mutex.Lock()
		defer k.lanes[0].Unlock()
		if k.lanes[0].loan != nil {
			borrowed.Add(1)
		}
	}, func(u *user) {
		got := u.do("HGETALL", "big").String()
		_, turn, _ := strings.Cut(got, "turn:")
		turn, _, _ = strings.Cut(turn, `"`)
		if count := strings.Count(got, "turn:"+turn+`"`); strings.Count(got, "field:") != fields || turn != "" && count != 2 {
			t.Errorf("%d fields, of which %d are of turn %s", strings.Count(got, "field:"), count, turn)
		}
	})
	if borrowed.Load() == 0 {
		t.Error("no write ran during a read")
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/bench/load"
)

// stall is some heavy work, during which another client reads unrelated keys.
type stall struct {
	name string
	// fill is run for each of share times -keys items before every round, unless
	// keeps says that the work leaves them.
	fill  string
	share float64
	keeps bool
	// work is run once for each of times times -keys items, or else just once.
	work  string
	times float64
	// lasts is how long the server may go on with it after replying.
	lasts time.Duration
}

var stalls = []stall{
	{name: "stall-hgetall", fill: "HSET big fld:{item} {random:12}", share: 0.5, keeps: true, work: "HGETALL big"},
	{name: "stall-keys", work: "KEYS *123*"},
	{name: "stall-keys-all", work: "KEYS *"},
	{name: "stall-del", fill: "ZADD big {score} mem:{item}", share: 1, work: "DEL big", lasts: 500 * time.Millisecond},
	{name: "stall-save", fill: "ZADD big {score} mem:{item}", share: 1, keeps: true, work: "BGSAVE SCHEDULE", lasts: 4 * time.Second},
	{name: "stall-expiry", work: "SET brief:{item} x PX 1000", times: 1, lasts: 3 * time.Second},
	{name: "stall-growth", work: "SET more:{item} x", times: 2},
	{name: "stall-flushall", fill: "SET key:{item} {random:10}", share: 3, work: "FLUSHALL", lasts: 500 * time.Millisecond},
}

func stallSuite(products []product) error {
	results := &table{
		title:      fmt.Sprintf("Longest wait of an unrelated GET, in microseconds, with %d keys", restartKeys()),
		contenders: configure(products, noPersistence, noPersistence), lowerIsBetter: true,
	}
	defer fmt.Print(results)
	for _, s := range stalls {
		if chosen(s.name) {
			if err := results.measure(s.name, s.measure); err != nil {
				return err
			}
		}
	}
	return nil
}

func scaled(share float64) int { return max(1, int(share*float64(*itemCount))) }

func (s stall) measure(t *target) (waits samples, err error) {
	if err := t.preload(shapes[0], restartKeys()); err != nil {
		return nil, err
	}
	// One connection, so that the wait is not just for the turns of many others.
	worker, err := load.Dial(t.primary().Port, 1, *resp3)
	if err != nil {
		return nil, err
	}
	defer worker.Close()
	rounds := min(*runCount, 3)
	if s.name == "stall-growth" {
		rounds = 1 // The tables stay grown.
	}
	for round := range rounds {
		if s.fill != "" && (round == 0 || !s.keeps) {
			if err := t.preload(workload{fill: s.fill}, scaled(s.share)); err != nil {
				return nil, err
			}
		}
		ctx, stop := context.WithCancel(context.Background())
		worked := make(chan error, 1)
		go func() {
			defer stop()
			time.Sleep(10 * time.Millisecond)
			_, err := worker.Run(context.Background(), load.Job{Commands: []string{s.work}, Items: scaled(s.times), Depth: 64, Once: true})
			time.Sleep(s.lasts)
			worked <- err
		}()
		longest, err := t.longestWait(ctx)
		if err = errors.Join(err, <-worked); err != nil {
			return nil, err
		}
		waits = append(waits, float64(longest.Microseconds()))
	}
	return waits, nil
}

func (t *target) longestWait(ctx context.Context) (longest time.Duration, err error) {
	for ctx.Err() == nil && err == nil {
		began := time.Now()
		if err = t.primary().control.Get(context.Background(), fmt.Sprintf("key:%010d", rand.IntN(restartKeys()))).Err(); errors.Is(err, redis.Nil) {
			err = nil
		}
		longest = max(longest, time.Since(began))
	}
	return longest, err
}

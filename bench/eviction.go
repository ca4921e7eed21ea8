package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/shoal/shoal/bench/trace"
)

// evictionSuite times writes at maxmemory, and then compares the policies' misses.
func evictionSuite(products []product) error {
	depths, err := chosenDepths(64)
	if err != nil {
		return err
	}
	for _, w := range evictionWorkloads() {
		if !chosen(w.name) {
			continue
		}
		// About a fifth of the keys fit. The peers have no adaptive policy, and run LFU against it.
		policy := strings.TrimPrefix(w.name, "set-")
		flags := fmt.Sprintf("%s --maxmemory %d --maxmemory-policy ", noPersistence, *itemCount*(*valueBytes+40)/5+2<<20)
		contenders := configure(products, flags+policy, flags+strings.Replace(policy, "adaptive", "lfu", 1))
		if err := compareSpeed("SET at maxmemory, standalone, persistence off", contenders, []workload{w}, depths); err != nil {
			return err
		}
	}
	return compareMisses(products)
}

func evictionWorkloads() (rows []workload) {
	for _, policy := range []string{"allkeys-lru", "allkeys-lfu", "allkeys-adaptive", "volatile-ttl"} {
		set := fmt.Sprintf("SET key:{item} {value:%d}", *valueBytes)
		if policy == "volatile-ttl" {
			set += " EX {score}"
		}
		rows = append(rows, workload{name: "set-" + policy, fill: set, commands: []string{set}, mayRefuse: true})
	}
	return rows
}

func compareMisses(products []product) error {
	const traceValueBytes, limitPerKey, requestsPerKey = 100, 16, 4
	results := &table{title: "Percent of reads that miss, 100-byte values, the same maxmemory", lowerIsBetter: true}
	for _, policy := range []string{"adaptive", "lru", "lfu"} {
		flags := fmt.Sprintf("%s --maxmemory %d --maxmemory-policy allkeys-%s", noPersistence, *itemCount*limitPerKey, policy)
		for _, c := range configure(products, flags, flags) {
			if c.name += " " + policy; !c.isPeer || policy != "adaptive" {
				results.contenders = append(results.contenders, c)
			}
		}
	}
	var ideals strings.Builder
	defer func() { fmt.Print(results, ideals.String()) }()
	for _, name := range trace.Names {
		if !chosen(name) {
			continue
		}
		requests := trace.New(name, *itemCount, *itemCount*requestsPerKey)
		var capacity int64
		err := results.measure(name, func(t *target) (samples, error) {
			misses, err := t.replay(requests, strings.Repeat("v", traceValueBytes))
			capacity = max(capacity, t.primary().control.DBSize(context.Background()).Val())
			return misses, err
		})
		if err != nil {
			return err
		}
		if trace.IsSteady(name) {
			fmt.Fprintf(&ideals, "On %s, an ideal cache of %d keys misses %.1f%%.\n", name, capacity, trace.IdealMisses(requests, int(capacity)))
		}
	}
	return nil
}

// replay reads keys at full speed and writes those that miss. The first quarter is a warm-up.
func (t *target) replay(requests []int, value string) (samples, error) {
	const batchKeys = 500
	ctx, client := context.Background(), t.primary().control
	var done, counted, misses int
	written := map[int]bool{}
	for batch := range slices.Chunk(requests, batchKeys) {
		var names, missing []string
		for _, key := range batch {
			names = append(names, fmt.Sprintf("key:%010d", key))
		}
		values, err := client.MGet(ctx, names...).Result()
		clear(written)
		for i, got := range values {
			if got == nil && !written[batch[i]] {
				missing, written[batch[i]] = append(missing, names[i], value), true
			}
		}
		if err == nil && len(missing) > 0 {
			err = client.MSet(ctx, missing).Err()
		}
		if err != nil {
			return nil, err
		}
		if done += len(batch); done > len(requests)/4 {
			counted, misses = counted+len(batch), misses+len(missing)/2
		}
	}
	return samples{100 * float64(misses) / float64(counted)}, nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const peerLog = "--appendonly yes"

var durableTests = []struct {
	name string
	run  func([]product) error
}{
	{"fsync", func(products []product) error {
		contenders := configure(products, "", peerLog+" --appendfsync always")
		return compareSpeed("One node, Shoal's defaults against appendfsync always", contenders, setOnly(), []int{16})
	}},
	{"wait", func(products []product) error {
		contenders := withReplicas(configure(products, "", peerLog))
		for i := range contenders {
			contenders[i].waits = contenders[i].isPeer
		}
		return compareSpeed("A shard, Shoal's defaults against AOF and WAIT 1 after each write", contenders, setOnly(), []int{1, 16})
	}},
	{"async", func(products []product) error {
		contenders := withReplicas(configure(products, "", peerLog))
		return compareSpeed("A shard, Shoal's defaults against AOF and asynchronous replication", contenders, setOnly(), []int{16})
	}},
	{"snapshot", func(products []product) error {
		results := &table{title: "Percent of memory added by BGSAVE under writes", contenders: configure(products, noPersistence, noPersistence), lowerIsBetter: true}
		defer fmt.Print(results)
		return results.measure("snapshot", snapshotOverhead)
	}},
	{"restart", func(products []product) error {
		results := &table{title: fmt.Sprintf("Milliseconds to restart with %d keys", restartKeys()), contenders: configure(products, "", peerLog), lowerIsBetter: true}
		defer fmt.Print(results)
		return results.measure("restart", restartTime)
	}},
}

func durableSuite(products []product) error {
	for _, test := range durableTests {
		if !chosen(test.name) {
			continue
		}
		if err := test.run(products); err != nil {
			return err
		}
	}
	return nil
}

func setOnly() []workload {
	return slices.DeleteFunc(workloads(), func(w workload) bool { return w.name != "set" })
}

func restartKeys() int { return 3 * *itemCount }

// snapshotOverhead compares the peak of memory during a snapshot with what the same writes need without one.
func snapshotOverhead(t *target) (samples, error) {
	set, primary := setOnly()[0], t.primary()
	if err := t.preload(set, *itemCount); err != nil {
		return nil, err
	}
	if _, _, err := t.timeRun(set, 64, *runTime); err != nil {
		return nil, err
	}
	base, err := residentBytes(primary.PID())
	if err != nil {
		return nil, err
	}
	peak := base
	ctx, stopWriting := context.WithCancel(context.Background())
	defer stopWriting()
	saved := make(chan error, 1)
	go func() {
		defer stopWriting()
		if err := primary.control.BgSave(ctx).Err(); err != nil {
			saved <- err
			return
		}
		saved <- eventually(func() error {
			now, err := residentBytes(primary.PID())
			peak = max(peak, now)
			return errors.Join(err, primary.expectInfo("persistence", "rdb_bgsave_in_progress:0", "rdb_last_bgsave_status:ok"))
		})
	}()
	_, err = t.generator.Run(ctx, set.job(64))
	err = errors.Join(err, <-saved)
	return samples{100 * float64(peak-base) / float64(base)}, err
}

// restartTime first has the log rewritten, which is when the peers load fastest.
func restartTime(t *target) (samples, error) {
	ctx, primary := context.Background(), t.primary()
	if err := t.preload(setOnly()[0], restartKeys()); err != nil {
		return nil, err
	}
	if err := eventually(func() error { return primary.control.BgRewriteAOF(ctx).Err() }); err != nil {
		return nil, err
	}
	err := eventually(func() error {
		return primary.expectInfo("persistence", "aof_rewrite_in_progress:0", "aof_rewrite_scheduled:0")
	})
	if err != nil {
		return nil, err
	}
	var millis samples
	for range *runCount {
		if err := primary.Stop(); err != nil {
			return nil, err
		}
		start := time.Now()
		if err := primary.Restart(); err != nil {
			return nil, err
		}
		millis = append(millis, time.Since(start).Seconds()*1000)
		if keys, err := primary.control.DBSize(ctx).Result(); err != nil || keys != int64(restartKeys()) {
			return nil, errors.Join(err, fmt.Errorf("%d of %d keys came back", keys, restartKeys()))
		}
	}
	return millis, nil
}

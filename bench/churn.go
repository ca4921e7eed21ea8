package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/shoal/shoal/bench/load"
)

var churnMegabytes = flag.Int("churn-limit", 256, "maxmemory for the churn suite, in `MB`")

// churn writes new items with values of one size after another, each time more than maxmemory holds.
type churn struct {
	name, command  string // The command takes a size.
	collectionSize int
	phases         [][]int // The sizes that are mixed in each.
}

var churns = []churn{
	{name: "churn-strings", command: "SET %[1]d:{item} {value:%[1]d}", phases: [][]int{{60}, {700}, {200}, {5000}, {130}, {70_000}}},
	{name: "churn-mixed", command: "SET %[1]d:{item} {value:%[1]d}", phases: [][]int{sizesBetween(30, 500), sizesBetween(500, 30_000), sizesBetween(40, 4000)}},
	{name: "churn-hashes", command: "HSET %[1]d:{key} {item} {value:%[1]d}", collectionSize: 200, phases: [][]int{{80}, {900}, {250}}},
}

func sizesBetween(least, most int) (sizes []int) {
	for size := least; size < most; size += size / 12 {
		sizes = append(sizes, size)
	}
	return sizes
}

// thinning deletes nine items in ten, evenly, from what fill has made.
type thinning struct{ name, fill, remove string }

var thinnings = []thinning{
	{"thin-strings", "SET key:{item}%d {value:200}", "DEL key:{item}%d"},
	{"thin-hash", "HSET hsh fld:{item}%d {value:200}", "HDEL hsh fld:{item}%d"},
	{"thin-zset", "ZADD zst {score} mem:{item}%d", "ZREM zst mem:{item}%d"},
}

func churnSuite(products []product) error {
	limited := fmt.Sprintf("%s --maxmemory %d --maxmemory-policy allkeys-random", noPersistence, *churnMegabytes<<20)
	peaks := &table{
		title:      fmt.Sprintf("Peak resident MB under a maxmemory of %d MB, while values change size", *churnMegabytes),
		contenders: configure(products, limited, limited), lowerIsBetter: true,
	}
	left := &table{
		title:      "Percent of the resident growth that is left 3 s after deleting 90% of the items",
		contenders: configure(products, noPersistence, noPersistence), lowerIsBetter: true,
	}
	defer func() { fmt.Print(peaks, left) }()
	var err error
	for _, c := range churns {
		if err == nil && chosen(c.name) {
			err = peaks.measure(c.name, c.peak)
		}
	}
	for _, th := range thinnings {
		if err == nil && chosen(th.name) {
			err = left.measure(th.name, th.percentLeft)
		}
	}
	return err
}

func (c churn) peak(t *target) (samples, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var peak int64
	watched := make(chan error, 1)
	go func() {
		var err error
		for ; err == nil && ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			var resident int64
			resident, err = ownResidentBytes(t.primary().PID())
			peak = max(peak, resident)
		}
		watched <- err
	}()
	for _, sizes := range c.phases {
		job, itemBytes := load.Job{CollectionSize: c.collectionSize, Depth: 16, Once: true}, 0
		for _, size := range sizes {
			job.Commands, itemBytes = append(job.Commands, fmt.Sprintf(c.command, size)), itemBytes+size+len(strconv.Itoa(size))+20
		}
		job.Items = max(*churnMegabytes, 64) << 20 * 5 / 4 / itemBytes
		if _, err := t.generator.Run(ctx, job); err != nil {
			return nil, err
		}
	}
	cancel()
	err := <-watched
	return samples{float64(peak) / (1 << 20)}, err
}

func (th thinning) percentLeft(t *target) (samples, error) {
	run := func(command string, digits int) error {
		job := load.Job{Items: max(1, *itemCount/10), Depth: 64, Once: true}
		for digit := range digits {
			job.Commands = append(job.Commands, fmt.Sprintf(command, digit))
		}
		_, err := t.generator.Run(context.Background(), job)
		return err
	}
	idle, idleErr := residentBytes(t.primary().PID())
	fillErr := run(th.fill, 10)
	full, fullErr := residentBytes(t.primary().PID())
	removeErr := run(th.remove, 9)
	time.Sleep(3 * time.Second)
	left, err := residentBytes(t.primary().PID())
	return samples{100 * float64(left-idle) / float64(full-idle)}, errors.Join(idleErr, fillErr, fullErr, removeErr, err)
}

// ownResidentBytes is cheap enough to ask often, since it walks no page tables.
func ownResidentBytes(pid int) (int64, error) {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	var size, pages int64
	if err == nil {
		_, err = fmt.Sscan(string(content), &size, &pages)
	}
	return pages * int64(os.Getpagesize()), err
}

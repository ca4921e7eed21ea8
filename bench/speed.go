package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"github.com/shoal/shoal/bench/load"
)

func coreSuite(products []product) error {
	depths, err := chosenDepths(64, 1)
	if err != nil {
		return err
	}
	return compareSpeed("Standalone, persistence off", configure(products, noPersistence, noPersistence), chosenWorkloads(), depths)
}

// headlineSuite has the core types, a stream and a script.
func headlineSuite(products []product) error {
	depths, err := chosenDepths(64, 16, 1)
	if err != nil {
		return err
	}
	rows := append(chosenWorkloads(), named("xadd", "rate-limiter")...)
	return compareSpeed("Standalone, persistence off", configure(products, noPersistence, noPersistence), rows, depths)
}

// named returns those of some rows that -workloads asks for.
func named(names ...string) []workload {
	return slices.DeleteFunc(slices.Concat(workloads(), extraWorkloads(), scriptWorkloads()), func(w workload) bool {
		return !chosen(w.name) || !slices.Contains(names, w.name)
	})
}

func familySuite(products []product) error {
	return compareStandalone("More commands of each family", products, familyWorkloads())
}

func extraSuite(products []product) error {
	return compareStandalone("Other commands", products, extraWorkloads())
}

func compareStandalone(title string, products []product, rows []workload) error {
	depths, err := chosenDepths(64)
	if err != nil {
		return err
	}
	rows = slices.DeleteFunc(rows, func(w workload) bool { return !chosen(w.name) })
	return compareSpeed(title+", standalone, persistence off", configure(products, noPersistence, noPersistence), rows, depths)
}

func clusterSuite(products []product) error {
	depths, err := chosenDepths(64)
	if err != nil {
		return err
	}
	contenders := configure(products, noPersistence+" --replica-ack no", noPersistence)
	for _, c := range configure(products, noPersistence, "") {
		if !c.isPeer {
			c.name += " replica-ack"
			contenders = append(contenders, c)
		}
	}
	return compareSpeed("Cluster primary with a replica, persistence off", withReplicas(contenders), chosenWorkloads(), depths)
}

func chosenWorkloads() []workload {
	return slices.DeleteFunc(workloads(), func(w workload) bool { return !chosen(w.name) })
}

// speedTables holds the results at one depth.
type speedTables struct {
	depth             int
	perCPU, perSecond *table
}

func newSpeedTables(title string, contenders []contender, depths []int) (results []speedTables) {
	for _, depth := range depths {
		heading := fmt.Sprintf("%s, depth %d: thousand operations per ", title, depth)
		results = append(results, speedTables{depth,
			&table{title: heading + "server CPU-second", contenders: contenders},
			&table{title: heading + "second", contenders: contenders}})
	}
	return results
}

func compareSpeed(title string, contenders []contender, workloads []workload, depths []int) error {
	results := newSpeedTables(title, contenders, depths)
	// Rows that were finished are worth printing even if a later one fails.
	defer func() {
		for _, tables := range results {
			fmt.Print(tables.perCPU, tables.perSecond)
		}
	}()
	for _, w := range workloads {
		if err := timeWorkload(contenders, w, results); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return nil
}

// timeWorkload starts fresh servers, so that none carries an earlier workload's heap.
func timeWorkload(contenders []contender, w workload, results []speedTables) error {
	targets, err := startAll(contenders)
	if err != nil {
		return err
	}
	defer closeAll(targets)
	fmt.Fprintf(os.Stderr, "%s (%s is process %d)\n", w.name, targets[0].name, targets[0].primary().PID())
	for _, t := range targets {
		if err := t.preload(w.runBy(t.product), *itemCount); err != nil {
			return t.blame(err)
		}
		if _, _, err := t.timeRun(w.runBy(t.product), results[0].depth, *runTime/2); err != nil { // A warm-up.
			return t.blame(err)
		}
	}
	stopProfile, err := profile(targets[0].primary().PID())
	if err != nil {
		return err
	}
	defer stopProfile()
	for _, tables := range results {
		perCPU, perSecond := make([]samples, len(targets)), make([]samples, len(targets))
		// Runs take turns, so that a drift in the machine's speed falls on all alike.
		for range *runCount {
			for i, t := range targets {
				byCPU, byClock, err := t.timeRun(w.runBy(t.product), tables.depth, *runTime)
				if err != nil {
					return t.blame(err)
				}
				perCPU[i], perSecond[i] = append(perCPU[i], byCPU/1000), append(perSecond[i], byClock/1000)
			}
		}
		tables.perCPU.add(w.name, perCPU)
		tables.perSecond.add(w.name, perSecond)
	}
	return nil
}

func (w workload) job(depth int) load.Job {
	return load.Job{Commands: w.commands, Items: *itemCount, CollectionSize: w.collectionSize, Depth: depth, Skewed: *skewed, MayRefuse: w.mayRefuse}
}

// timeRun returns operations per CPU-second of the primary, and per second.
func (t *target) timeRun(w workload, depth int, length time.Duration) (perCPU, perSecond float64, err error) {
	job, repliesPerOperation := w.job(depth), 1
	if t.waits {
		job.Commands, job.Depth, repliesPerOperation = []string{w.commands[0], "WAIT 1 0"}, 2*depth, 2
	}
	before, err := cpuTime(t.primary().PID())
	if err != nil {
		return 0, 0, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), length)
	defer cancel()
	result, err := t.generator.Run(ctx, job)
	if err != nil {
		return 0, 0, err
	}
	if result.Misses > 0 {
		return 0, 0, fmt.Errorf("%d of %d replies found nothing, though every item was loaded", result.Misses, result.Replies)
	}
	settleErr := t.settle()
	after, err := cpuTime(t.primary().PID())
	operations := float64(result.Replies) / float64(repliesPerOperation)
	return operations / (after - before).Seconds(), operations / result.Elapsed.Seconds(), errors.Join(settleErr, err, t.checkReplica())
}

// profile starts perf on a process if -perf asks for it.
func profile(pid int) (stop func(), err error) {
	if *perfPath == "" {
		return func() {}, nil
	}
	perf := exec.Command("perf", "record", "-g", "-o", *perfPath, "-p", strconv.Itoa(pid))
	perf.Stderr = os.Stderr
	if err := perf.Start(); err != nil {
		return nil, err
	}
	return func() {
		// Perf reports its own failures, and ends by the signal even when all is well.
		_ = perf.Process.Signal(os.Interrupt)
		_ = perf.Wait()
	}, nil
}

package main

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"time"
)

var offeredRate = flag.Int("rate", 30_000, "requests a second in the latency suite")

// latencySuite offers a fixed load, and times each request from when it was due, so that a stall counts in full.
func latencySuite(products []product) error {
	results := &table{
		title:      fmt.Sprintf("Microseconds at %d requests a second, standalone, persistence off", *offeredRate),
		contenders: configure(products, noPersistence, noPersistence), lowerIsBetter: true,
	}
	defer fmt.Print(results)
	for _, w := range named("get", "set", "zincrby", "xadd", "rate-limiter") {
		if err := timeLatency(results, w); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return nil
}

func timeLatency(results *table, w workload) error {
	percentiles := [...]float64{50, 99, 99.9}
	targets, err := startAll(results.contenders)
	if err != nil {
		return err
	}
	defer closeAll(targets)
	for _, t := range targets {
		if err := t.preload(w, *itemCount); err != nil {
			return t.blame(err)
		}
	}
	job := w.job(len(w.commands))
	job.Rate = *offeredRate
	var cells [len(percentiles)][]samples
	for p := range cells {
		cells[p] = make([]samples, len(targets))
	}
	for range *runCount {
		for i, t := range targets {
			ctx, cancel := context.WithTimeout(context.Background(), 5**runTime)
			result, err := t.generator.Run(ctx, job)
			if cancel(); err != nil {
				return t.blame(err)
			}
			slices.Sort(result.Latencies)
			for p, percent := range percentiles {
				latency := result.Latencies[int(percent/100*float64(len(result.Latencies)))]
				cells[p][i] = append(cells[p][i], float64(latency)/float64(time.Microsecond))
			}
		}
	}
	for p, percent := range percentiles {
		results.add(fmt.Sprintf("%s, p%v", w.name, percent), cells[p])
	}
	return nil
}

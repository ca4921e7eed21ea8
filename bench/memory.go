package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"time"
)

var restTime = flag.Duration("rest", 0, "wait between loading and measuring memory, in which free pages may go back to the system")

func memorySuite(products []product) error {
	return compareMemory("Growth in resident bytes per item, persistence off", products, shapes)
}

func compareMemory(title string, products []product, shapes []workload) error {
	results := &table{
		title:         title,
		contenders:    configure(products, noPersistence, noPersistence),
		lowerIsBetter: true,
	}
	defer fmt.Print(results)
	for _, shape := range shapes {
		if !chosen(shape.name) {
			continue
		}
		if err := results.measure(shape.name, func(t *target) (samples, error) { return bytesPerItem(t, shape) }); err != nil {
			return err
		}
	}
	return nil
}

func bytesPerItem(t *target, shape workload) (samples, error) {
	idle, idleErr := residentBytes(t.primary().PID())
	loadErr := t.preload(shape, *itemCount)
	time.Sleep(*restTime)
	full, err := residentBytes(t.primary().PID())
	return samples{float64(full-idle) / float64(*itemCount)}, errors.Join(idleErr, loadErr, err)
}

// measure adds a row by giving each contender in turn a fresh server.
func (results *table) measure(name string, measure func(*target) (samples, error)) error {
	fmt.Fprintln(os.Stderr, name)
	var cells []samples
	for _, c := range results.contenders {
		targets, err := startAll([]contender{c})
		if err != nil {
			return err
		}
		cell, err := measure(targets[0])
		err = targets[0].blame(err)
		closeAll(targets)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		cells = append(cells, cell)
	}
	results.add(name, cells)
	return nil
}

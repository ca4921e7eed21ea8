package main

import (
	"errors"
	"flag"
	"fmt"
	"strings"
)

// conditions vary one thing at a time. Each is flags that the core suite takes too.
var conditions = []struct{ flags, rows string }{
	{"value=10", "get set"},
	{"value=1000 keys=200000 depths=16", "get set hset lpush/rpop"},
	{"value=32000 keys=10000 depths=4", "get set"},
	{"value=1000000 keys=300 depths=1", "get set"},
	{"collection=5", "hset sadd zincrby zrank lpush/rpop"},
	{"collection=100", "hset sadd zincrby zrank lpush/rpop"},
	{"collection=5000", "hset sadd zincrby zrank lpush/rpop"},
	{"keys=5000000", "hset sadd zincrby zrank"},
	{"skewed=true", "get set incr zincrby"},
	{"keys=1000", "get set incr"},
	{"resp3=true", "get set hgetall"},
	{"connections=1", "get set"},
	{"connections=1 depths=1", "get set"},
	{"connections=1000 depths=16", "get set"},
	{"connections=5000 depths=1", "get set"},
}

func matrixSuite(products []product) error {
	contenders := configure(products, noPersistence, noPersistence)
	results := &table{title: "Other conditions, standalone, persistence off: thousand operations per server CPU-second", contenders: contenders}
	defer fmt.Print(results)
	for _, c := range conditions {
		err := withFlags(c.flags, func() error {
			depths, err := chosenDepths(64)
			if err != nil {
				return err
			}
			tables := newSpeedTables("", contenders, depths[:1])
			for _, w := range named(strings.Fields(c.rows)...) {
				if err := timeWorkload(contenders, w, tables); err != nil {
					return fmt.Errorf("%s: %w", w.name, err)
				}
			}
			for _, r := range tables[0].perCPU.rows {
				results.add(r.name+", "+c.flags, r.cells)
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("%s: %w", c.flags, err)
		}
	}
	return nil
}

// withFlags runs work with some name=value settings.
func withFlags(settings string, work func() error) (err error) {
	for _, setting := range strings.Fields(settings) {
		name, value, _ := strings.Cut(setting, "=")
		old := flag.Lookup(name).Value.String()
		defer func() { err = errors.Join(err, flag.Set(name, old)) }()
		if err := flag.Set(name, value); err != nil {
			return err
		}
	}
	return work()
}

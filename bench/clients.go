package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/launch"
	"github.com/shoal/shoal/internal/testcert"
)

// The rows here are driven by real clients. Those cost more than the server
// does, so only its CPU time is compared.

//go:embed bullmq.cjs
var bullMQProgram string

// driver does some work against a server, and counts its operations.
type driver func() (operations int, err error)

type clientTest struct {
	name    string
	prepare func(t *target) (driver, error)
}

var clientTests = []clientTest{{"tls-get-1", overTLS(1)}, {"tls-get-64", overTLS(64)}, {"bullmq", bullMQ}}

func clientSuite(products []product) error {
	results := &table{
		title:      "Real clients, standalone, persistence off: thousand operations or jobs per server CPU-second",
		contenders: configure(products, noPersistence, noPersistence),
	}
	defer func() { fmt.Print(results) }()
	for _, test := range clientTests {
		if test.name == "bullmq" && exec.Command("node", "-e", `require("bullmq")`).Run() != nil {
			fmt.Println("Leaving out bullmq: it needs node, with bullmq and ioredis on NODE_PATH")
		} else if chosen(test.name) {
			if err := test.run(results); err != nil {
				return fmt.Errorf("%s: %w", test.name, err)
			}
		}
	}
	return nil
}

func (test clientTest) run(results *table) error {
	targets, err := startAll(results.contenders)
	if err != nil {
		return err
	}
	defer closeAll(targets)
	drivers, rates := make([]driver, len(targets)), make([]samples, len(targets))
	for i, t := range targets {
		if drivers[i], err = test.prepare(t); err != nil {
			return t.blame(err)
		}
	}
	stopProfile, err := profile(targets[0].primary().PID())
	if err != nil {
		return err
	}
	defer stopProfile()
	for round := range *runCount + 1 {
		for i, t := range targets {
			before, beforeErr := cpuTime(t.primary().PID())
			operations, err := drivers[i]()
			after, afterErr := cpuTime(t.primary().PID())
			if err := errors.Join(beforeErr, err, afterErr); err != nil {
				return t.blame(err)
			}
			if round > 0 { // The first is a warm-up.
				rates[i] = append(rates[i], float64(operations)/(after-before).Seconds()/1000)
			}
		}
	}
	results.add(test.name, rates)
	return nil
}

func bullMQ(t *target) (driver, error) {
	const jobs = 5000
	return func() (int, error) {
		node := exec.Command("node", "-", strconv.Itoa(t.primary().Port), strconv.Itoa(jobs))
		node.Stdin, node.Stderr = strings.NewReader(bullMQProgram), os.Stderr
		return jobs, node.Run()
	}, nil
}

func overTLS(depth int) func(*target) (driver, error) {
	return func(t *target) (driver, error) {
		ctx, primary := context.Background(), t.primary()
		port, portErr := launch.FreePort()
		files, err := testcert.Write(primary.Dir, "bench")
		if err = errors.Join(portErr, err, t.preload(workloads()[0], *itemCount)); err != nil {
			return nil, err
		}
		err = primary.control.Do(ctx, "CONFIG", "SET", "tls-cert-file", files.Cert, "tls-key-file", files.Key, "tls-ca-cert-file", files.Cert, "tls-port", port).Err()
		client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + strconv.Itoa(port), TLSConfig: files.Client, PoolSize: *connections, Protocol: 2})
		return func() (int, error) { return getMany(client, depth) }, err
	}
}

func getMany(client *redis.Client, depth int) (operations int, err error) {
	ctx, end := context.Background(), time.Now().Add(*runTime)
	var mu sync.Mutex
	var workers sync.WaitGroup
	for range *connections {
		workers.Go(func() {
			for failed := error(nil); failed == nil && time.Now().Before(end); {
				batch := client.Pipeline()
				for range depth {
					batch.Get(ctx, fmt.Sprintf("key:%010d", rand.IntN(*itemCount)))
				}
				_, failed = batch.Exec(ctx)
				mu.Lock()
				operations, err = operations+depth, errors.Join(err, failed)
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	return operations, err
}

package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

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

var clientTests = []clientTest{
	{"tls-get-1", overTLS(1)}, {"tls-get-64", overTLS(64)}, {"bullmq", bullMQ}, {"connect", reconnecting},
	{"waiting-blpop", waiting("RPUSH list job", "BLPOP list 0")},
	{"waiting-xreadgroup", waiting("XADD stream * field job", "XREADGROUP GROUP all one COUNT 1 BLOCK 0 STREAMS stream >")},
}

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

func getMany(client *redis.Client, depth int) (int, error) {
	ctx, end := context.Background(), time.Now().Add(*runTime)
	var operations atomic.Int64
	var workers errgroup.Group
	for range *connections {
		workers.Go(func() (err error) {
			for ; err == nil && time.Now().Before(end); operations.Add(int64(depth)) {
				batch := client.Pipeline()
				for range depth {
					batch.Get(ctx, fmt.Sprintf("key:%010d", rand.IntN(*itemCount)))
				}
				_, err = batch.Exec(ctx)
			}
			return err
		})
	}
	err := workers.Wait()
	return int(operations.Load()), err
}

// repeat has each of some workers take a step that many times.
func repeat(group *errgroup.Group, workers, times int, step func() error) {
	for range workers {
		group.Go(func() (err error) {
			for i := 0; i < times && err == nil; i++ {
				err = step()
			}
			return err
		})
	}
}

// reconnecting makes a connection for each PING.
func reconnecting(t *target) (driver, error) {
	const workers, times = 10, 200
	ping := func() error {
		conn, err := net.Dial("tcp", t.primary().Addr())
		if err != nil {
			return err
		}
		defer conn.Close()
		if _, err = io.WriteString(conn, "PING\r\n"); err == nil {
			_, err = io.ReadFull(conn, make([]byte, len("+PONG\r\n")))
		}
		return err
	}
	return func() (int, error) {
		var group errgroup.Group
		repeat(&group, workers, times, ping)
		return workers * times, group.Wait()
	}, nil
}

// waiting has two producers feed consumers that are mostly blocked.
func waiting(produce, consume string) func(*target) (driver, error) {
	const producers, jobsEach = 2, 100
	return func(t *target) (driver, error) {
		ctx, jobs := context.Background(), jobsEach**connections
		client := redis.NewClient(&redis.Options{Addr: t.primary().Addr(), PoolSize: *connections + producers, Protocol: 2})
		sending := func(command string) func() error {
			var args []any
			for word := range strings.FieldsSeq(command) {
				args = append(args, word)
			}
			return func() error { return client.Do(ctx, args...).Err() }
		}
		return func() (int, error) {
			var group errgroup.Group
			repeat(&group, *connections, jobsEach, sending(consume))
			repeat(&group, producers, jobs/producers, sending(produce))
			return jobs, group.Wait()
		}, sending("XGROUP CREATE stream all $ MKSTREAM")()
	}
}

// Bench measures Shoal beside Redis and Valkey on this machine and prints ratios.
//
//	go run ./bench
//	go run ./bench -suites core -servers shoal -workloads get -depths 64
//
// The server under test has one core to itself. The load generator, and a
// replica if there is one, share another. Tables go to standard output.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shoal/shoal/bench/trace"
	"github.com/shoal/shoal/internal/launch"
)

var (
	suiteNames     = flag.String("suites", "headline,cluster,matrix,latency,cores,families,memory,churn,durable,extra,arrays,fields,types,scripts,clients,stalls,eviction,migration,vectors,json,search,queries,sizes", "suites to run")
	serverNames    = flag.String("servers", "shoal,redis,valkey", "servers to measure")
	workloadNames  = flag.String("workloads", "", "rows to run, by the names in the tables (default all)")
	depthList      = flag.String("depths", "", "pipeline depths (default 64,16,1 for headline, 64,1 for core and 64 for the others)")
	itemCount      = flag.Int("keys", 1_000_000, "keys or members; the restart test takes three times as many")
	collectionSize = flag.Int("collection", 0, "members in each hash, set, sorted set or list (default all in one)")
	valueBytes     = flag.Int("value", 32, "bytes in a value")
	connections    = flag.Int("connections", 50, "connections")
	skewed         = flag.Bool("skewed", false, "draw keys and members by Zipf's law")
	resp3          = flag.Bool("resp3", false, "speak RESP3")
	runTime        = flag.Duration("duration", 200*time.Millisecond, "length of one timed run")
	runCount       = flag.Int("runs", 7, "timed runs, of which the median counts")
	serverCPU      = flag.Int("server-cpu", 1, "core for the server under test")
	loadCPU        = flag.Int("load-cpu", 0, "core for the load generator and replicas")
	shoalPath      = flag.String("shoal", "", "Shoal binary (default: build it as make does)")
	redisPath      = flag.String("redis", "redis-server", "Redis binary")
	valkeyPath     = flag.String("valkey", "valkey-server", "Valkey binary")
	shoalArgs      = flag.String("shoal-args", "", "further flags for Shoal")
	perfPath       = flag.String("perf", "", "`file` for a perf record of the first server's timed runs; choose one workload and depth")
)

var suites = map[string]func([]product) error{
	"core": coreSuite, "cluster": clusterSuite, "memory": memorySuite, "durable": durableSuite, "extra": extraSuite,
	"arrays": arraySuite, "fields": fieldExpirySuite, "scripts": scriptSuite, "clients": clientSuite, "eviction": evictionSuite, "stalls": stallSuite,
	"json": jsonSuite, "churn": churnSuite, "migration": migrationSuite, "scale": scaleSuite, "types": typeSuite, "vectors": vectorSuite, "search": searchSuite, "sizes": sizeSuite,
	"headline": headlineSuite, "families": familySuite, "matrix": matrixSuite, "latency": latencySuite, "cores": coresSuite, "queries": querySuite,
}

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	if err := checkFlags(); err != nil {
		return err
	}
	products, err := findProducts()
	if err != nil {
		return err
	}
	if err := launch.PinThread([]int{*loadCPU}); err != nil {
		return err
	}
	fmt.Printf("%d keys or members, %d-byte values, %d connections; medians of %d runs of %v, ± half their range.\n",
		*itemCount, *valueBytes, *connections, *runCount, *runTime)
	for _, name := range list(*suiteNames) {
		if err := suites[name](products); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func checkFlags() error {
	if runtime.GOOS != "linux" {
		return errors.New("pinning and measuring another process needs Linux")
	}
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	}
	if min(*itemCount, *connections, *runCount, *valueBytes) < 1 || *collectionSize < 0 || *runTime <= 0 {
		return errors.New("-keys, -connections, -runs, -value, -collection and -duration must be positive")
	}
	for _, name := range list(*suiteNames) {
		if suites[name] == nil {
			return fmt.Errorf("unknown suite %q", name)
		}
	}
	known := slices.Clone(trace.Names)
	for _, w := range slices.Concat(workloads(), extraWorkloads(), familyWorkloads(), arrayWorkloads(), jsonWorkloads(), typeWorkloads(), queryWorkloads(), fieldExpiryWorkloads(), scriptWorkloads(), evictionWorkloads(), shapes, arrayShapes, jsonShapes, fieldExpiryShapes) {
		known = append(known, w.name)
	}
	for _, test := range clientTests {
		known = append(known, test.name)
	}
	for _, dim := range vectorDims {
		known = append(known, vectorWorkload(dim))
	}
	for _, w := range searchWorkloads {
		known = append(known, w.name)
	}
	for _, c := range churns {
		known = append(known, c.name)
	}
	for _, th := range thinnings {
		known = append(known, th.name)
	}
	for _, m := range migrations {
		known = append(known, m.name)
	}
	for _, s := range stalls {
		known = append(known, s.name)
	}
	for _, test := range durableTests {
		known = append(known, test.name)
	}
	for _, name := range list(*workloadNames) {
		if !slices.Contains(known, name) {
			return fmt.Errorf("unknown workload %q; choose from %s", name, strings.Join(known, ", "))
		}
	}
	return nil
}

func list(text string) []string {
	return strings.Fields(strings.ReplaceAll(strings.ToLower(text), ",", " "))
}

// chosen reports whether -workloads asks for a row.
func chosen(name string) bool {
	return *workloadNames == "" || slices.Contains(list(*workloadNames), name)
}

func chosenDepths(defaults ...int) ([]int, error) {
	if *depthList == "" {
		return defaults, nil
	}
	var depths []int
	for _, word := range list(*depthList) {
		depth, err := strconv.Atoi(word)
		if err != nil || depth < 1 {
			return nil, fmt.Errorf("depth %q is not a positive number", word)
		}
		depths = append(depths, depth)
	}
	return depths, nil
}

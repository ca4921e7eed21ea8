package test

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/shoal/shoal/internal/launch"
)

var keyCount = flag.Int("keys", 30_000, "keys that each client loads into the cluster")

// freePorts returns the first of n free ports in a row.
func freePorts(t *testing.T, n int) int {
	for range 100 {
		first, err := launch.FreePort()
		if err != nil {
			t.Fatal(err)
		}
		for i := 1; err == nil && i < n; i++ {
			var next int
			if next, err = launch.FreePort(); err == nil && next != first+i {
				err = net.ErrClosed
			}
		}
		if err == nil {
			return first
		}
	}
	t.Fatal("no free ports in a row")
	return 0
}

// startCluster runs `shoal cluster` as a user does. stop is its Ctrl-C.
func startCluster(t *testing.T, port int, dir string) (stop func()) {
	binary, err := launch.Shoal()
	if err != nil {
		t.Fatal(err)
	}
	httpPort := strconv.Itoa(freePorts(t, 6))
	command := exec.Command(binary, "cluster", "--port", strconv.Itoa(port), "--http-port", httpPort, "--dir", dir)
	command.Stderr, command.Env = os.Stderr, append(os.Environ(), "SHOAL_PASSWORD=")
	output, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	stop = func() {
		if command.ProcessState != nil {
			return
		}
		_ = command.Process.Signal(syscall.SIGINT)
		if err := command.Wait(); err != nil {
			t.Errorf("shoal cluster: %v", err)
		}
	}
	t.Cleanup(stop)
	var printed string
	for lines := bufio.NewScanner(output); !strings.Contains(printed, "Ctrl-C"); printed += lines.Text() + "\n" {
		if !lines.Scan() {
			t.Fatalf("shoal cluster ended after printing:\n%s", printed)
		}
	}
	if strings.Count(printed, "127.0.0.1:") != 7 || !strings.Contains(printed, "http://127.0.0.1:"+httpPort) || !strings.Contains(printed, "-16383") {
		t.Fatalf("shoal cluster printed:\n%s", printed)
	}
	return stop
}

// mixed returns the write that makes the ith key, a read of it and its reply.
func mixed(i int) (write, read []any, want string) {
	key, value := "go:"+strconv.Itoa(i), "v"+strconv.Itoa(i*7)
	switch i % 5 {
	case 0:
		return []any{"set", key, value, "ex", 3600}, []any{"get", key}, value
	case 1:
		return []any{"hset", key, "a", value, "b", i}, []any{"hmget", key, "a", "b"}, fmt.Sprintf("[%s %d]", value, i)
	case 2:
		return []any{"rpush", key, value, i}, []any{"lrange", key, 0, -1}, fmt.Sprintf("[%s %d]", value, i)
	case 3:
		return []any{"sadd", key, value}, []any{"smembers", key}, "[" + value + "]"
	}
	return []any{"zadd", key, 2, value, 1, i}, []any{"zrange", key, 0, -1}, fmt.Sprintf("[%d %s]", i, value)
}

func eachMixed(t *testing.T, client *redis.ClusterClient, reading bool) {
	const batch = 2000
	for first := 0; first < *keyCount; first += batch {
		pipeline := client.Pipeline()
		for i := first; i < min(first+batch, *keyCount); i++ {
			write, read, _ := mixed(i)
			if reading {
				write = read
			}
			pipeline.Do(t.Context(), write...)
		}
		replies, err := pipeline.Exec(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for i, reply := range replies {
			if _, _, want := mixed(first + i); reading && fmt.Sprint(reply.(*redis.Cmd).Val()) != want {
				t.Fatalf("%v, want %s", reply, want)
			}
		}
	}
}

func replicaHits(t *testing.T, client *redis.ClusterClient) (hits int) {
	counts := make(chan int, 6)
	if err := client.ForEachSlave(t.Context(), func(ctx context.Context, node *redis.Client) error {
		count, err := strconv.Atoi(node.InfoMap(ctx, "stats").Item("Stats", "keyspace_hits"))
		counts <- count
		return err
	}); err != nil {
		t.Fatal(err)
	}
	for len(counts) > 0 {
		hits += <-counts
	}
	return hits
}

// tool runs a program if it is on PATH, and returns what it printed.
func tool(t *testing.T, name string, args ...string) string {
	if _, err := exec.LookPath(name); err != nil {
		t.Skip(name, "is not on PATH")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	output, err := exec.CommandContext(ctx, name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, output)
	}
	return string(output)
}

func TestLocalCluster(t *testing.T) {
	first, dir := freePorts(t, 6), t.TempDir()
	stop := startCluster(t, first, dir)
	port := strconv.Itoa(first)
	seeds := []string{"127.0.0.1:" + port}
	connect := func(t *testing.T, options redis.ClusterOptions) *redis.ClusterClient {
		options.Addrs = seeds
		client := redis.NewClusterClient(&options)
		t.Cleanup(func() { _ = client.Close() })
		return client
	}

	t.Run("go-redis", func(t *testing.T) {
		primaries, replicas := connect(t, redis.ClusterOptions{}), connect(t, redis.ClusterOptions{ReadOnly: true, Protocol: 2})
		eachMixed(t, primaries, false)
		eachMixed(t, primaries, true)
		eachMixed(t, replicas, true)
		if hits := replicaHits(t, replicas); hits != *keyCount {
			t.Errorf("the replicas served %d reads, want %d", hits, *keyCount)
		}
	})

	t.Run("rueidis", func(t *testing.T) {
		client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: seeds})
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		writer := connect(t, redis.ClusterOptions{})
		for _, want := range []string{"first", "second"} {
			writer.Set(t.Context(), "cached", want, 0)
			for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(time.Millisecond) {
				reply := client.DoCache(t.Context(), client.B().Get().Key("cached").Cache(), time.Hour)
				if got, err := reply.ToString(); got == want && reply.IsCacheHit() {
					break
				} else if time.Now().After(deadline) {
					t.Fatalf("got %q, %v; want %q from the cache", got, err, want)
				}
			}
		}
	})

	t.Run("redis-py", func(t *testing.T) {
		if exec.Command("python3", "-c", "import redis").Run() != nil {
			t.Skip("python3 with redis-py is not on PATH")
		}
		if output := tool(t, "python3", "testdata/load_cluster.py", port, strconv.Itoa(*keyCount)); !strings.Contains(output, "all keys match") {
			t.Error(output)
		}
	})

	t.Run("redis-cli", func(t *testing.T) {
		for _, key := range []string{"a", "b", "c"} {
			if output := tool(t, "redis-cli", "-c", "-p", port, "incr", key); output != "1\n" {
				t.Error(output)
			}
		}
		output := tool(t, "redis-cli", "--cluster", "check", seeds[0])
		if !strings.Contains(output, "All nodes agree") || !strings.Contains(output, "All 16384 slots covered") || strings.Count(output, "1 additional replica") != 3 {
			t.Error(output)
		}
	})

	t.Run("redis-benchmark", func(t *testing.T) {
		output := tool(t, "redis-benchmark", "--cluster", "-p", port, "-n", "2000", "-c", "6", "-q", "-t", "set,get,incr,lpush,rpop,sadd,hset,spop,zadd,zpopmin,mset")
		if strings.Count(output, "requests per second") != 11 || slices.ContainsFunc([]string{"rror", "WARN"}, func(s string) bool { return strings.Contains(output, s) }) {
			t.Error(output)
		}
	})

	t.Run("restart", func(*testing.T) {
		stop()
		startCluster(t, first, dir)
		eachMixed(t, connect(t, redis.ClusterOptions{}), true)
	})
}

package soak

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	_ "github.com/shoal/shoal/app" // The cluster's settings are checked here, and search adds its own.
	"github.com/shoal/shoal/internal/drill"
	"github.com/shoal/shoal/internal/drill/traffic"
	"github.com/shoal/shoal/internal/launch"
)

var (
	duration = flag.Duration("duration", 0, "how long to soak")
	binary   = flag.String("binary", "", "the server, such as one built with -race (default: build it)")
	port     = flag.Int("port", 22100, "the first of seven ports")
	seed     = flag.Uint64("seed", rand.Uint64N(1_000_000), "picks the faults")
	slowdown = flag.Int("slowdown", 1, "makes the clients pause that many times as long")
)

type soak struct {
	*testing.T
	dir     string
	siege   *drill.Siege
	twin    *launch.Server
	addrs   []string
	tags    []string
	workers []*worker
	// spared has the figures of the nodes that are never ended, by address.
	spared map[string]series
	// doubts counts the keepers' requests that got no reply.
	doubts atomic.Int64
}

func TestSoak(t *testing.T) {
	if *duration == 0 {
		t.Skip("it needs -duration")
	}
	s := begin(t)
	var total drill.Round
	for began, rounds := time.Now(), 1; time.Since(began) < *duration; rounds++ {
		round, err := s.attack(t.Context())
		if err == nil {
			err = s.checkpoint(t.Context())
		}
		if err != nil {
			t.Errorf("in round %d: %v\n%s", rounds, err, round.Report)
			break
		}
		total.Episodes, total.Acknowledged = total.Episodes+round.Episodes, total.Acknowledged+round.Acknowledged
		total.LongestOutage = max(total.LongestOutage, round.LongestOutage)
		t.Logf("round %d passed at %v; its longest outage was %.1f s", rounds, time.Since(began).Round(time.Second), round.LongestOutage.Seconds())
	}
	t.Logf("%d episodes; %d writes of the drill's; the longest outage was %.1f s", total.Episodes, total.Acknowledged, total.LongestOutage.Seconds())
	s.conclude()
}

func (s *soak) must(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

func begin(t *testing.T) *soak {
	s := &soak{T: t, spared: map[string]series{}}
	var err error
	s.dir, err = os.MkdirTemp("", "shoal-soak-")
	s.must(err)
	t.Logf("seed %d; the nodes' folders are in %s, and stay if it fails", *seed, s.dir)
	t.Cleanup(func() {
		if !t.Failed() {
			os.RemoveAll(s.dir)
		}
	})
	// A query may have to wait for a node that is frozen.
	server, unhurried := s.copyBinary(), []string{"--search-timeout", strconv.FormatInt(patience.Milliseconds(), 10)}
	s.twin, err = launch.Start(launch.Options{Binary: server, Port: *port, Dir: filepath.Join(s.dir, "twin"), Args: append(unhurried, "--appendonly", "no")})
	s.must(err)
	t.Cleanup(s.twin.Close)
	s.siege, err = drill.Besiege(t.Context(), drill.SiegeOptions{
		Binary: server, Dir: s.dir, FirstPort: *port + 1, Seed: *seed,
		// The drill gives up first, since it knows more of the cause.
		Patience: patience * 3 / 4,
		Settings: append(unhurried, "--maxmemory", strconv.Itoa(maxMemoryBytes), "--maxmemory-policy", "volatile-lru", "--notify-keyspace-events", "KEA"),
	})
	t.Cleanup(s.end)
	s.must(err)
	for _, node := range s.nodes() {
		s.addrs = append(s.addrs, node.Addr())
	}
	for _, slot := range s.siege.Slots() {
		s.tags = append(s.tags, traffic.TagFor(slot))
	}
	s.define()
	s.workers = workers(s.tags, s.twin.Addr(), &s.doubts)
	return s
}

// copyBinary keeps a later build from the nodes that restart.
func (s *soak) copyBinary() string {
	var err error
	if *binary == "" {
		*binary, err = launch.Shoal()
		s.must(err)
	}
	program, err := os.ReadFile(*binary)
	s.must(err)
	path := filepath.Join(s.dir, "shoal")
	s.must(os.WriteFile(path, program, 0o700))
	return path
}

// define makes, once, what must then last.
func (s *soak) define() {
	cluster, twin := newClient(s.addrs), newClient([]string{s.twin.Addr()})
	defer cluster.close()
	defer twin.close()
	for i, tag := range s.tags {
		// The first command finds the tag's primary.
		_, err := cluster.insist(s.Context(), tag, words("RPUSH relay:"+tag+"here baton"))
		s.must(err)
		for _, text := range definitions {
			for _, c := range []*client{cluster, twin} {
				if i == 0 || strings.HasPrefix(text, "SCRIPT") {
					_, err := c.insist(s.Context(), tag, new(draw).request(text))
					s.must(err)
				}
			}
		}
	}
}

func (s *soak) nodes() []drill.Node { return slices.Concat(s.siege.Shards()...) }

// end has the nodes of a failed soak write their goroutines to their logs.
func (s *soak) end() {
	defer s.siege.Close()
	for _, node := range s.nodes() {
		if s.Failed() && node.Signal(syscall.SIGQUIT) == nil && node.Signal(syscall.SIGCONT) == nil {
			select {
			case <-node.Exited():
			case <-time.After(5 * time.Second):
			}
		}
	}
}

// attack runs the workers beside one drill. The first failure ends them all.
func (s *soak) attack(ctx context.Context) (drill.Round, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	during, finish := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, w := range s.workers {
		running.Go(func() {
			c, scope := newClient(s.addrs), ctx
			defer c.close()
			if w.interruptible {
				scope = during
			}
			for traffic.Sleep(during, rand.N(2*w.pause*time.Duration(*slowdown))) {
				if err := w.step(scope, c); err != nil && scope.Err() == nil {
					fail(fmt.Errorf("at %s, %s: %w", time.Now().Format("15:04:05.000"), w.name, err))
				}
				w.steps.Add(1)
			}
		})
	}
	round, err := s.siege.Attack(ctx)
	if finish(); err != nil {
		fail(err)
	}
	running.Wait()
	return round, context.Cause(ctx)
}

// checkpoint looks at the cluster at rest.
func (s *soak) checkpoint(ctx context.Context) error {
	time.Sleep(longestShortLife + 200*time.Millisecond)
	// Eviction may still be under way, and a busy machine can cause a takeover.
	var err error
	for range 5 {
		if err = s.siege.Settle(ctx); err != nil {
			return err
		}
		if err = s.compare(ctx); err == nil {
			break
		}
		s.Logf("looking again, since %v", err)
		time.Sleep(time.Second)
	}
	for _, node := range s.nodes() {
		fields, failure := measure(ctx, node)
		if node.Spared && failure == nil {
			s.spared[node.Addr()] = append(s.spared[node.Addr()], fields)
		}
		err = errors.Join(err, failure, checkLog(node))
	}
	return err
}

// compare expects each replica to equal its primary, the kept keys to equal the twin's, and each relay to have one baton.
func (s *soak) compare(ctx context.Context) error {
	kept, batons := contents{}, 0
	for _, shard := range s.siege.Shards() {
		primary, err := describeNode(ctx, shard[0].Addr())
		if err != nil {
			return err
		}
		replica, err := describeNode(ctx, shard[1].Addr())
		if err != nil {
			return err
		}
		if err := replica.differsFrom(primary); err != nil {
			return fmt.Errorf("on the replica %s, %w", shard[1].Addr(), err)
		}
		for key, text := range primary {
			if strings.HasPrefix(key, "kept:") {
				kept[key] = text
			}
			batons += strings.Count(text, "baton")
		}
	}
	if batons != len(s.tags) {
		return fmt.Errorf("%d relays have %d batons", len(s.tags), batons)
	}
	want, err := describeNode(ctx, s.twin.Addr())
	if err != nil {
		return err
	}
	if err := kept.differsFrom(want); err != nil {
		return fmt.Errorf("between the cluster and the twin, %w", err)
	}
	return nil
}

// checkLog also finds what a process said before a fault ended it.
func checkLog(node drill.Node) error {
	log, err := os.ReadFile(filepath.Join(node.Dir, "server.log"))
	for _, mark := range []string{"WARNING: DATA RACE", "panic", "fatal error: "} {
		if at := bytes.Index(log, []byte(mark)); at >= 0 {
			return fmt.Errorf("%s has logged %.4000s", node.Addr(), log[at:])
		}
	}
	return err
}

func (s *soak) conclude() {
	steps := map[string]int64{}
	for _, w := range s.workers {
		steps[w.name] += w.steps.Load()
	}
	s.Logf("steps: %v; %d writes in doubt were resolved", steps, s.doubts.Load())
	for _, text := range append(keptTable.idle(), searchTable.idle()...) {
		s.Errorf("%s never succeeded", text)
	}
	var evicted int64
	for _, addr := range slices.Sorted(maps.Keys(s.spared)) {
		series := s.spared[addr]
		last := series[len(series)-1]
		evicted += last.Int("evicted_keys")
		s.Logf("%s evicted %s keys, expired %s, and rewrote its log %s times:%v", addr, last["evicted_keys"], last["expired_keys"], last["aof_rewrites"], series)
		if len(series) < leastForTrend {
			s.Logf("%d checkpoints are too few to judge a trend", len(series))
		} else if problems := series.growth(); problems != nil {
			s.Errorf("on %s: %v", addr, problems)
		}
	}
	if evicted == 0 && !s.Failed() {
		s.Error("nothing was evicted; soak for longer")
	}
}

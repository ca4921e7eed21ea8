package soak

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/remote"
)

// worker repeats a step. The context of a step ends with the soak, or with the round if it is interruptible.
type worker struct {
	name          string
	pause         time.Duration
	step          func(ctx context.Context, c *client) error
	interruptible bool
	steps         atomic.Int64
}

// workers returns the traffic. tags are for the slots that move, and twin is a node that no fault touches.
func workers(tags []string, twin string, doubts *atomic.Int64) (all []*worker) {
	add := func(name string, pause time.Duration, step func(context.Context, *client) error) {
		all = append(all, &worker{name: name, pause: pause, step: step, interruptible: name == "relay"})
	}
	for _, tag := range tags {
		add("kept", 10*time.Millisecond, keeper{keptTable, "kept:", []string{tag}, connect(twin), doubts}.step)
		add("filler", 50*time.Millisecond, fill(tags))
		add("loose", 25*time.Millisecond, improvise(looseTable, tags))
		add("blocking", 50*time.Millisecond, improvise(blockingTable, tags))
		add("relay", 100*time.Millisecond, relay(tag, "here", "there"))
		add("relay", 100*time.Millisecond, relay(tag, "there", "here"))
		add("tracking", 300*time.Millisecond, track(tag))
		add("pub/sub", 300*time.Millisecond, listen(tag))
	}
	add("kept", 10*time.Millisecond, keeper{keptTable, "kept:", []string{"{a}", "{b}", "{c}"}, connect(twin), doubts}.step)
	add("search", 25*time.Millisecond, keeper{searchTable, "kept:doc:", append([]string{"{a}", "{b}", "{c}"}, tags...), connect(twin), doubts}.step)
	add("visitor", 100*time.Millisecond, visit(visits, tags))
	add("backup", 15*time.Second, visit(parseTable("BGSAVE"), tags))
	return all
}

// keeper is the only client of its keys. It repeats on the twin whatever the cluster has done, and expects the same replies.
type keeper struct {
	table  table
	prefix string
	tags   []string
	twin   *redis.Client
	doubts *atomic.Int64
}

func (k keeper) step(ctx context.Context, c *client) error {
	tag, line := pick(k.tags...), pick(k.table...)
	d := draw{prefix: k.prefix + tag, large: rand.IntN(2) == 0}
	r := d.request(line.text)
	got, err := c.do(ctx, tag, r)
	if errors.Is(err, errUnknown) {
		return k.resolve(ctx, c, tag, r, d.keys)
	}
	// A migration breaks a WATCH.
	if err != nil || got == nil && r[0][0] == "WATCH" {
		return err
	}
	replies, err := exchange(ctx, k.twin, r)
	if err != nil {
		return err
	}
	if line.tries.Add(1); errorIn(got) == nil {
		line.passes.Add(1)
	}
	if got, want := spell(r[0], got), spell(r[0], replies[len(r)-1]); got != want {
		return fmt.Errorf("the reply to %v differs from the twin's %s", r, difference(got, want))
	}
	return nil
}

// resolve expects a request that got no reply to have happened wholly or not at all.
func (k keeper) resolve(ctx context.Context, c *client, tag string, r request, keys []string) error {
	k.doubts.Add(1)
	got, err := describe(func(reads request) ([]reply, error) {
		replies := make([]reply, len(reads))
		for i, read := range reads {
			var err error
			if replies[i], err = c.insist(ctx, tag, request{read}); err != nil {
				return nil, err
			}
		}
		return replies, nil
	}, keys)
	if err != nil {
		return err
	}
	before, err := describe(direct(ctx, k.twin), keys)
	if err != nil || got.differsFrom(before) == nil {
		return err
	}
	if _, err := exchange(ctx, k.twin, r); err != nil {
		return err
	}
	after, err := describe(direct(ctx, k.twin), keys)
	if err == nil && got.differsFrom(after) != nil {
		return fmt.Errorf("%v got no reply; without it, %w\nand with it, %w", r, got.differsFrom(before), got.differsFrom(after))
	}
	return err
}

func improvise(t table, tags []string) func(context.Context, *client) error {
	return func(ctx context.Context, c *client) error {
		tag := pick(tags...)
		d := draw{prefix: "loose:" + tag, large: rand.IntN(2) == 0}
		_, err := c.insist(ctx, tag, d.request(pick(t...).text))
		return err
	}
}

// fill writes keys that only eviction removes.
func fill(tags []string) func(context.Context, *client) error {
	const meanBytes = 4096
	padding := strings.Repeat("filler ", meanBytes)
	return func(ctx context.Context, c *client) error {
		tag, batch := fmt.Sprintf("{f%d}", rand.IntN(300)), 8
		if rand.IntN(5) == 0 {
			tag, batch = pick(tags...), 1 // An ASK speaks for one key, not for a pipeline.
		}
		var r request
		for range batch {
			r = append(r, command{"SET", fmt.Sprint("filler:", tag, rand.IntN(1000)), padding[:rand.IntN(2*meanBytes)], "EX", "10000000"})
		}
		_, err := c.insist(ctx, tag, r)
		return err
	}
}

// relay passes a baton to another client, which passes it back. Each waits without a
// timeout, so a lost baton or a missed wake-up stalls both.
func relay(tag, from, to string) func(context.Context, *client) error {
	return func(ctx context.Context, c *client) error {
		_, err := c.insist(ctx, tag, request{{"BLMOVE", "relay:" + tag + from, "relay:" + tag + to, "LEFT", "LEFT", "0"}})
		return err
	}
}

// wire is a connection whose bytes are only searched.
type wire struct {
	net.Conn
	lines *bufio.Scanner
}

// open returns nil if the node is down.
func open(addr string, r request) *wire {
	conn, err := net.DialTimeout("tcp", addr, time.Second)
	if err != nil {
		return nil
	}
	var sent []byte
	for _, c := range r {
		sent = remote.AppendRequest(sent, c...)
	}
	_ = conn.SetDeadline(time.Now().Add(patience)) // A broken connection shows in await.
	_, _ = conn.Write(sent)
	return &wire{conn, bufio.NewScanner(conn)}
}

// await reads up to a line. It reports false for an error reply or a closed connection.
func (w *wire) await(line string) (bool, error) {
	for w.lines.Scan() {
		if text := w.lines.Text(); text == line || strings.HasPrefix(text, "-") {
			return text == line, nil
		}
	}
	if errors.Is(w.lines.Err(), os.ErrDeadlineExceeded) {
		return false, fmt.Errorf("stall: %s never sent %q", w.RemoteAddr(), line)
	}
	return false, nil
}

// track caches a key and has it changed. Whatever becomes of the node, the cache must hear of that or lose its connection.
func track(tag string) func(context.Context, *client) error {
	change := words("INCR tracked:" + tag)
	return func(ctx context.Context, c *client) error {
		if _, err := c.insist(ctx, tag, change); err != nil {
			return err
		}
		w := open(c.owners[tag], request{{"HELLO", "3"}, {"CLIENT", "TRACKING", "ON"}, {"EXISTS", change[0][1]}})
		if w == nil {
			return nil
		}
		defer w.Close()
		// HELLO's reply ends before the OK.
		for _, line := range []string{"+OK", ":1"} {
			if ok, err := w.await(line); !ok {
				return err
			}
		}
		if _, err := c.insist(ctx, tag, change); err != nil {
			return err
		}
		_, err := w.await("invalidate")
		return err
	}
}

// listen subscribes on any node. A fault may drop messages, but one must arrive in the end.
func listen(tag string) func(context.Context, *client) error {
	return func(ctx context.Context, c *client) error {
		channel := fmt.Sprint("call", tag, sequence.Add(1))
		w := open(pick(c.addrs...), request{{pick("SUBSCRIBE", "PSUBSCRIBE"), channel}})
		if w == nil {
			return nil
		}
		defer w.Close()
		heard := make(chan error, 1)
		go func() {
			_, err := w.await("ahoy")
			heard <- err
		}()
		for {
			if _, err := c.insist(ctx, tag, request{{"PUBLISH", channel, "ahoy"}}); err != nil {
				return err
			}
			select {
			case err := <-heard:
				return err
			case <-time.After(50 * time.Millisecond):
			}
		}
	}
}

// visits leave something behind for the node to clear up. Their clients read nothing.
var visits = parseTable(`
	SUBSCRIBE news$few $seq
	PSUBSCRIBE news* $seq*
	SSUBSCRIBE @news
	HELLO 3 ; CLIENT TRACKING ON BCAST PREFIX loose: PREFIX $seq
	HELLO 3 ; CLIENT TRACKING ON ; READONLY ; GET @string$few
	WATCH @watched @$seq ; MULTI ; INCR @watched
	BLPOP @$seq 0
	XREAD BLOCK 0 STREAMS @$seq $
	WAIT 5 0
	READONLY ; HGETALL @hash ; GET @string$few ; XRANGE @stream - +
	1 MONITOR
`)

func visit(t table, tags []string) func(context.Context, *client) error {
	return func(_ context.Context, c *client) error {
		d := draw{prefix: "loose:" + pick(tags...), large: true}
		if w := open(pick(c.addrs...), d.request(pick(t...).text)); w != nil {
			time.AfterFunc(rand.N(longestShortLife), func() { w.Close() })
		}
		return nil
	}
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/shoal/shoal/bench/load"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/builtin"
	"github.com/shoal/shoal/internal/launch"
	"github.com/shoal/shoal/internal/resp"
	"github.com/shoal/shoal/replication/backlog"
	"github.com/shoal/shoal/shard"
)

// coreRows spread their commands over many keys.
var coreRows = []string{"get", "hgetall", "set", "incr"}

// coresSuite drives a keyspace from inside the process, so that no core goes to a client.
// Two keyspaces that share nothing show what the machine itself allows.
func coresSuite([]product) error {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', tabwriter.AlignRight)
	defer w.Flush()
	fmt.Fprintf(w, "\nIn-process with the backlog on, depth %d: thousand operations per second\n", shard.BatchSize)
	fmt.Fprintln(w, "\tone core\ttwo cores\ttwo / one\ttwo keyspaces / one\t")
	for _, row := range named(coreRows...) {
		one, two, apart, err := timeCores(row)
		if err != nil {
			return fmt.Errorf("%s: %w", row.name, err)
		}
		fmt.Fprintf(w, "%s\t%v\t%v\t%.2f\t%.2f\t\n", row.name, one, two, two.over(one), apart.over(one))
	}
	return nil
}

func timeCores(w workload) (one, two, apart samples, err error) {
	var keyspaces [2]*shard.Keyspace
	fill, err := load.Encode(load.Job{Commands: []string{w.fill}, Items: *itemCount, Once: true}, 0)
	if err != nil {
		return nil, nil, nil, err
	}
	for i := range keyspaces {
		if keyspaces[i], err = shard.New(shard.Options{}); err != nil {
			return nil, nil, nil, err
		}
		defer keyspaces[i].Close()
		log := new(unreadLog)
		log.SetHistory(16 << 20)
		keyspaces[i].SetRole(shard.Role{Journal: log})
		for d := newCaller(keyspaces[i], fill); len(d.unread) > 0; {
			if _, err := d.runBatch(); err != nil {
				return nil, nil, nil, err
			}
		}
	}
	firstInput, firstErr := load.Encode(w.job(1), 1)
	secondInput, secondErr := load.Encode(w.job(1), 2)
	if err := errors.Join(firstErr, secondErr); err != nil {
		return nil, nil, nil, err
	}
	first, second, stranger := newCaller(keyspaces[0], firstInput), newCaller(keyspaces[0], secondInput), newCaller(keyspaces[1], secondInput)
	stopProfile, err := profile(os.Getpid())
	if err != nil {
		return nil, nil, nil, err
	}
	defer stopProfile()
	for range *runCount {
		one, two, apart = append(one, together(first)), append(two, together(first, second)), append(apart, together(first, stranger))
	}
	return one, two, apart, cmp.Or(first.err, second.err, stranger.err)
}

// unreadLog is a backlog whose entries commit at once.
type unreadLog struct{ backlog.Backlog }

func (*unreadLog) Flush()            {}
func (*unreadLog) Await(int64) error { return nil }

// caller does a connection's work without its socket.
type caller struct {
	session       *shard.Session
	commands      *engine.Index
	input, unread []byte
	parser        resp.Parser
	reply         resp.Writer
	args          [][]byte
	requests      [shard.BatchSize]shard.Request
	ahead         shard.Lookahead
	err           error
}

func newCaller(k *shard.Keyspace, input []byte) *caller {
	d := &caller{commands: engine.NewIndex(builtin.All()...), input: input, unread: input, args: make([][]byte, 0, 4096)}
	d.session, d.parser.MaxBulkBytes = k.NewSession(&d.reply), engine.MaxStringBytes
	return d
}

// together runs each caller on a core of its own, and returns their thousands of operations a second.
func together(callers ...*caller) (sum float64) {
	rates := make([]float64, len(callers))
	var running sync.WaitGroup
	for i, d := range callers {
		running.Go(func() { rates[i] = d.runOn([]int{*serverCPU, *loadCPU}[i]) })
	}
	running.Wait()
	for _, rate := range rates {
		sum += rate / 1000
	}
	return sum
}

func (d *caller) runOn(cpu int) (perSecond float64) {
	d.err = cmp.Or(d.err, launch.PinThread([]int{cpu}))
	began, done := time.Now(), 0
	for d.err == nil && time.Since(began) < *runTime {
		if len(d.unread) == 0 {
			d.unread = d.input
		}
		n, err := d.runBatch()
		done, d.err = done+n, err
	}
	return float64(done) / time.Since(began).Seconds()
}

func (d *caller) runBatch() (count int, err error) {
	for args := d.args; count < len(d.requests) && len(d.unread) > 0; count++ {
		first, r := len(args), &d.requests[count]
		var length int
		if args, length, err = d.parser.Parse(d.unread, args); err != nil {
			return 0, err
		}
		r.Args, r.Encoded, d.unread = args[first:], d.unread[:length], d.unread[length:]
		if r.Command, err = d.commands.Resolve(r.Args); err != nil {
			return 0, err
		}
	}
	for done := 0; done < count; {
		d.reply.Buf = d.reply.Buf[:0]
		n, err := d.session.Run(d.requests[done:count], &d.ahead)
		if done += n; err != nil {
			return 0, err
		}
	}
	return count, cmp.Or(d.requests[0].Err, d.session.Settle())
}

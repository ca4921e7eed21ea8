// Package load drives a server on loopback from one thread, spending far less
// on a request than the server does.
//
// Each connection sends a batch, waits for all of its replies and sends the
// next. It waits with poll(2), which every Unix has and which costs little
// while many connections are ready at each call.
package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"time"

	"golang.org/x/sys/unix"
)

const stallTimeout = time.Minute

// Job says what to send.
type Job struct {
	// Commands are sent in turn, all for one item, before the next item is chosen.
	Commands       []string
	Items          int
	CollectionSize int // Items in each {key}; zero puts all in one.
	Depth          int // Commands in a batch.
	// Once visits every item in order and ends. Otherwise items are drawn uniformly.
	Once bool
	// Skewed draws them by Zipf's law instead: each tenfold range of ranks gets as many requests.
	Skewed bool
	// MayRefuse takes OOM for a reply, and leaves it out of the result.
	MayRefuse bool
	// Rate, if set, sends that many batches a second, whatever the replies do, and times each from when it was due.
	Rate int
}

// Result says what was answered.
type Result struct {
	Replies int64
	Misses  int64 // Replies that were null or empty.
	Elapsed time.Duration
	// Latencies has one for each batch, if the job has a Rate.
	Latencies []time.Duration
}

// Generator is a set of connections to one server.
type Generator struct {
	conns []conn
	polls []unix.PollFd
	rng   *rand.PCG
	in    []byte
	out   []byte

	audience *Generator // nil unless Subscribe was called
}

type conn struct {
	skimmer
	unsent  []byte
	awaited int
	step    int // The next of the job's commands.
	at      position
	due     time.Time
}

// Dial connects to a port on 127.0.0.1.
func Dial(port, connections int, resp3 bool) (*Generator, error) {
	g := &Generator{conns: make([]conn, connections), rng: rand.NewPCG(1, 2), in: make([]byte, 256<<10)}
	for range connections {
		if err := g.connect(port); err != nil {
			g.Close()
			return nil, fmt.Errorf("connect to port %d: %w", port, err)
		}
	}
	// One command each, so that the server has accepted them all before any timing.
	greeting := Job{Commands: []string{"PING"}, Items: connections, Depth: 1, Once: true}
	if resp3 {
		greeting.Commands[0] = "HELLO 3"
	}
	if _, err := g.Run(context.Background(), greeting); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func (g *Generator) connect(port int) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	unix.CloseOnExec(fd)
	g.polls = append(g.polls, unix.PollFd{Fd: int32(fd)})
	return errors.Join(
		unix.Connect(fd, &unix.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		unix.SetNonblock(fd, true))
}

// Close closes the connections.
func (g *Generator) Close() {
	for _, poll := range g.polls {
		_ = unix.Close(int(poll.Fd)) // Nothing is left to lose.
	}
	if g.polls = nil; g.audience != nil {
		g.audience.Close()
	}
}

// run is a job in progress.
type run struct {
	*Generator
	Job
	templates []template
	visited   int
	busy      int // Connections that await replies.
	result    Result
	// idle has the connections that wait for a batch to fall due.
	idle []int
}

func (g *Generator) begin(job Job) (*run, error) {
	r := &run{Generator: g, Job: job}
	if r.CollectionSize == 0 {
		r.CollectionSize = r.Items
	}
	for _, command := range job.Commands {
		t, err := compile(command, g.rng)
		if err != nil {
			return nil, err
		}
		r.templates = append(r.templates, t)
	}
	return r, nil
}

// Encode returns the requests for as many items as the job has, for a caller with no socket.
func Encode(job Job, seed uint64) ([]byte, error) {
	job.Depth = job.Items * len(job.Commands)
	r, err := (&Generator{rng: rand.NewPCG(seed, 2)}).begin(job)
	if err != nil {
		return nil, err
	}
	return r.nextBatch(new(conn), false), nil
}

// Run sends the job until it is done or ctx ends, and then collects the replies
// that are still due. After an error the Generator can only be closed.
func (g *Generator) Run(ctx context.Context, job Job) (Result, error) {
	r, err := g.begin(job)
	if err != nil {
		return Result{}, err
	}
	start := time.Now()
	for i := range g.conns {
		g.conns[i] = conn{at: position{conn: uint32(i), serial: g.conns[i].at.serial}}
		g.conns[i].mayRefuse = job.MayRefuse
		if err := r.proceed(i, false); err != nil {
			return Result{}, err
		}
	}
	for r.busy > 0 || r.Rate > 0 && ctx.Err() == nil {
		before, stopping := r.result.Replies, ctx.Err() != nil
		err := r.serveReady(stopping)
		if err == nil && r.Rate > 0 && !stopping {
			err = r.sendDue(start)
		}
		if err == nil && g.audience != nil {
			err = g.audience.hear(int(r.result.Replies - before))
		}
		if err != nil {
			return Result{}, fmt.Errorf("%s: %w", job.Commands[0], err)
		}
	}
	r.result.Elapsed = time.Since(start)
	for i := range g.conns {
		r.result.Misses += g.conns[i].misses
		r.result.Replies -= g.conns[i].refusals
	}
	return r.result, nil
}

// proceed gives work to a connection that has none.
func (r *run) proceed(i int, stopping bool) error {
	if r.Rate == 0 {
		return r.sendBatch(i, stopping)
	}
	if due := r.conns[i].due; !due.IsZero() {
		r.result.Latencies = append(r.result.Latencies, time.Since(due))
	}
	r.idle = append(r.idle, i)
	return nil
}

func (r *run) sendDue(start time.Time) error {
	for now := time.Now(); len(r.idle) > 0; {
		sent := len(r.result.Latencies) + r.busy
		i, due := r.idle[0], start.Add(time.Duration(sent)*time.Second/time.Duration(r.Rate))
		if due.After(now) {
			break
		}
		r.idle, r.conns[i].due = r.idle[1:], due
		if err := r.sendBatch(i, false); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) serveReady(stopping bool) error {
	patience := stallTimeout
	if r.Rate > 0 && !stopping {
		patience = 0
	}
	switch ready, err := unix.Poll(r.polls, int(patience.Milliseconds())); {
	case errors.Is(err, unix.EINTR):
		return nil
	case err != nil:
		return err
	case ready == 0 && patience > 0:
		return fmt.Errorf("no reply for %v", stallTimeout)
	}
	for i := range r.polls {
		events := r.polls[i].Revents
		if events&unix.POLLOUT != 0 {
			if err := r.write(i, r.conns[i].unsent); err != nil {
				return err
			}
		}
		if events&^unix.POLLOUT != 0 {
			if err := r.receive(i, stopping); err != nil {
				return err
			}
		}
	}
	return nil
}

// read counts the replies that the input waiting on a connection completes.
func (g *Generator) read(i int) (replies int, err error) {
	n, err := unix.Read(int(g.polls[i].Fd), g.in)
	if err != nil {
		return 0, err
	}
	if n == 0 {
		return 0, io.ErrUnexpectedEOF
	}
	return g.conns[i].feed(g.in[:n])
}

func (r *run) receive(i int, stopping bool) error {
	c := &r.conns[i]
	replies, err := r.read(i)
	if err != nil {
		return err
	}
	r.result.Replies += int64(replies)
	if c.awaited -= replies; c.awaited < 0 {
		return errors.New("more replies than requests")
	}
	if c.awaited > 0 || replies == 0 {
		return nil
	}
	r.busy--
	return r.proceed(i, stopping)
}

func (r *run) sendBatch(i int, stopping bool) error {
	out := r.nextBatch(&r.conns[i], stopping)
	if len(out) == 0 {
		return nil
	}
	r.busy++
	return r.write(i, out)
}

// nextBatch always finishes an item's commands, so that a push never lacks its pop.
func (r *run) nextBatch(c *conn, stopping bool) []byte {
	out := r.out[:0]
	for ; c.awaited < r.Depth; c.awaited++ {
		if c.step == 0 {
			if stopping || r.Once && r.visited == r.Items {
				break
			}
			if c.at.serial++; r.Once {
				c.at.item = uint32(r.visited)
				r.visited++
			} else if r.Skewed {
				c.at.item = min(uint32(math.Pow(float64(r.Items+1), float64(r.rng.Uint64()>>11)/(1<<53))), uint32(r.Items)) - 1
			} else {
				c.at.item = below(uint32(r.Items), r.rng)
			}
		}
		out = r.templates[c.step].appendTo(out, c.at, uint32(r.Items), uint32(r.CollectionSize), r.rng)
		if c.step++; c.step == len(r.templates) {
			c.step = 0
		}
	}
	r.out = out
	return out
}

func (r *run) write(i int, data []byte) error {
	n, err := unix.Write(int(r.polls[i].Fd), data)
	if err != nil && !errors.Is(err, unix.EAGAIN) {
		return err
	}
	c := &r.conns[i]
	c.unsent = append(c.unsent[:0], data[max(n, 0):]...)
	r.polls[i].Events = unix.POLLIN
	if len(c.unsent) > 0 {
		r.polls[i].Events |= unix.POLLOUT
	}
	return nil
}

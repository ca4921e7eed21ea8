package server

import (
	"context"
	"errors"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/shoal/shoal/cluster"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/admission"
	"github.com/shoal/shoal/internal/piecewise"
	"github.com/shoal/shoal/internal/rawsock"
	"github.com/shoal/shoal/internal/resp"
	"github.com/shoal/shoal/server/acl"
	"github.com/shoal/shoal/server/pubsub"
	"github.com/shoal/shoal/server/secure"
	"github.com/shoal/shoal/shard"
)

// client is one connection. Its goroutine alone uses the fields above mu, and
// alone closes the socket.
type client struct {
	server *Server
	id     int64
	conn   net.Conn
	raw    syscall.RawConn
	socket rawsock.Socket
	// secure, unless nil, encodes all that passes over conn.
	secure                *secure.Conn
	via                   cluster.Listener
	local, unix           bool
	address, localAddress string
	created               time.Time

	parser  resp.Parser
	reply   resp.Writer
	session *shard.Session
	// work is borrowed while there is input. Between loans, leftover keeps the
	// start of an unfinished request.
	work     *workspace
	leftover []byte

	// user and login are set under mu.
	user          *acl.User
	login         *login
	authenticated bool
	// place is held until the client has logged in.
	place *admission.Place
	// scripting is set while a script runs a command.
	scripting bool
	// monitoring is set after MONITOR, and shownEarly while a command is recorded
	// that monitors saw when it blocked.
	monitoring, shownEarly bool
	// repliesOff and repliesToSkip are CLIENT REPLY's.
	repliesOff    bool
	repliesToSkip int
	script        scriptState
	transaction   *transaction
	tracking      *tracking
	// subscriber is set once, under mu. It and outbox are nil until needed.
	subscriber *pubsub.Subscriber
	outbox     *pubsub.Outbox
	// subscribing is set while an unsent reply confirms a subscription.
	subscribing bool
	// wait, if set, must return before the next request is looked at.
	wait func(context.Context)
	// handOver, if set, takes the connection in place of closing it.
	handOver func(net.Conn)
	// These three are REPLCONF's.
	snapshotOnly, recentReplica bool
	replicaPort                 int
	closing, aborted            bool
	inputOver                   bool

	// recent is the activity not yet added to shown.
	recent      counters
	lastCommand *engine.Command

	// ctx ends when the client is killed.
	ctx    context.Context
	cancel context.CancelFunc
	// alerted is set when killed or pushes need looking at.
	alerted atomic.Bool

	mu     sync.Mutex
	shown  clientView
	output outputQueue
	pushes invalidations
	// redirected has the invalidations of the clients that redirect to this one.
	redirected notices
	inbox      inbox
	// chargedBytes is the client's part of clientMemory.total.
	chargedBytes int64
}

// counters add up over clients for INFO.
type counters struct {
	commands, errors, bytesIn, bytesOut, reads, writes int64
}

func (c *counters) add(more *counters, times int64) {
	c.commands += times * more.commands
	c.errors += times * more.errors
	c.bytesIn += times * more.bytesIn
	c.bytesOut += times * more.bytesOut
	c.reads += times * more.reads
	c.writes += times * more.writes
}

// clientView is what other goroutines may know of a client, as of its last batch.
type clientView struct {
	counters
	name, libName, libVersion string

	lastCommand  *engine.Command
	lastActive   int64 // in the server's upSeconds
	db, watching int
	queued       int // -1 outside MULTI
	inputBytes   int
	// queuedBytes is MULTI's, and lateBytes has come while the client waits.
	queuedBytes, lateBytes int64
	resp3, readOnly        bool
	unblock                context.CancelCauseFunc
	tracking               *tracking
	blocked                bool
	blockedOn              *shard.Request

	monitoring, noEvict, noTouch bool
}

// publish runs under mu.
func (c *client) publish() {
	v := &c.shown
	v.add(&c.recent, 1)
	c.recent = counters{}
	v.lastCommand, v.lastActive = c.lastCommand, c.server.upSeconds.Load()
	v.db, v.watching, v.queued = c.session.DB(), c.session.Watching(), -1
	v.resp3, v.readOnly, v.tracking, v.blocked = c.reply.RESP3, c.session.ReadOnly, c.tracking, false
	v.unblock, v.monitoring, v.noTouch = nil, c.monitoring, *c.session.NoTouch()
	if v.queuedBytes, v.lateBytes = 0, 0; c.transaction != nil {
		v.queued, v.queuedBytes = len(c.transaction.requests), c.transaction.bytes
	}
	if c.work != nil {
		v.inputBytes = len(c.work.unread())
	}
	c.charge()
}

// serve runs the connection to its end.
func (c *client) serve() {
	defer c.finish()
	if c.via == cluster.Secure && !c.shakeHands() {
		return
	}
	pump := func(uintptr) bool { return c.pump() }
	for !c.closing {
		waiting := c.wait != nil
		if waiting {
			c.waitWhileReading()
		} else if err := c.raw.Read(pump); errors.Is(err, os.ErrDeadlineExceeded) {
			runtime.Gosched() // An alert jumps the run queue. The publishers still in it can share one write.
		} else if err != nil {
			return
		}
		_ = c.conn.SetReadDeadline(time.Time{})
		// Work that a wait abandoned may still read its arguments.
		if c.process(); c.closing && !waiting {
			c.giveBack()
		}
	}
}

// pump serves what has arrived, and reports whether serve has something to do.
// The connection stays within one call of RawConn.Read, since starting another
// would forget a wake-up that came after the last read.
func (c *client) pump() bool {
	for {
		room := c.borrow().space(c.parser.Needed())
		n, drained, err := c.receive(room)
		if c.received(n, err); n == len(room) && !drained && !c.isStranger() && c.work.widen() {
			continue
		}
		if c.process(); c.closing || c.wait != nil {
			return true
		}
		if drained {
			c.giveBack()
			return false
		}
	}
}

func (c *client) received(n int, err error) {
	c.work.in = c.work.in[:len(c.work.in)+n]
	c.recent.bytesIn += int64(n)
	c.recent.reads++
	c.inputOver = c.inputOver || err != nil
}

// waitWhileReading runs c.wait. If that takes a while, it goes on taking in
// requests, so that a client which sends all before it reads is not stuck, and
// so that it notices a client leaving.
func (c *client) waitWhileReading() {
	const patience = time.Millisecond
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	if c.inputOver {
		cancel()
	}
	var stop atomic.Bool
	var late []byte
	var lateErr error
	room := c.inputLimit() - int64(len(c.work.unread()))
	resp3, tracked := c.reply.RESP3, c.tracking
	stopped := make(chan struct{})
	reader := time.AfterFunc(patience, func() {
		defer close(stopped)
		for buffer := make([]byte, 64); !stop.Load(); {
			if len(buffer) < inputBytes && len(late) > 0 { // Most clients send nothing.
				buffer = make([]byte, inputBytes)
			}
			n, err := c.read(buffer)
			if late = piecewise.Append(late, buffer[:n]); int64(len(late)) > room {
				c.server.dropOverQueryLimit(c)
				return
			}
			if c.chargeLate(len(late)); errors.Is(err, os.ErrDeadlineExceeded) {
				if _ = c.conn.SetReadDeadline(time.Time{}); !stop.Load() {
					c.pushMeanwhile(resp3, tracked)
				}
			} else if lateErr = err; err != nil {
				cancel()
				return
			}
		}
	})
	wait := c.wait
	c.wait = nil
	if wait(ctx); !reader.Stop() {
		stop.Store(true)
		c.interruptRead()
		<-stopped
		c.received(piecewise.Copy(c.work.reserve(len(late)), late), lateErr)
	}
	if c.session.Answering().Swap(false) && tracked != nil {
		c.alerted.Store(true) // Invalidations may have waited for the reply.
	}
}

func (c *client) interruptRead() { _ = c.conn.SetReadDeadline(time.Unix(1, 0)) }

// alert makes the client's goroutine look at its pushes and its context.
func (c *client) alert() {
	if !c.alerted.Swap(true) {
		c.interruptRead()
	}
}

// kill drops the connection, unsent replies and all. It does not wait.
func (c *client) kill() {
	c.cancel()
	c.alerted.Store(true)
	_ = c.conn.SetDeadline(time.Unix(1, 0))
}

func (c *client) finish() {
	c.session.Reset()
	c.passOnInvalidations(&resp.Writer{}, c.tracking) // Another connection may be owed them.
	c.unsubscribeAll()
	c.setMonitoring(false)
	c.awaitOutput(c.ctx, 0)
	c.server.forget(c)
	switch {
	case c.ctx.Err() != nil:
	case c.handOver != nil:
		_ = c.conn.SetDeadline(time.Time{})
		c.handOver(c.stream())
	case c.secure != nil:
		_, _ = c.socket.Send(c.secure.Farewell())
	}
	c.cancel()
	c.chargeLate(0)
	_ = c.conn.Close()
}

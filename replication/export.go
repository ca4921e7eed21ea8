package replication

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"strconv"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/piecewise"
	"github.com/shoal/shoal/internal/psync"
	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/internal/resp"
	"github.com/shoal/shoal/replication/backlog"
	"github.com/shoal/shoal/replication/folder"
	"github.com/shoal/shoal/shard"
)

// exportEvery is how often an export looks for new commits, and at its own lag.
const exportEvery = 10 * time.Millisecond

// Export says what a client of Redis's replication protocol has asked for.
type Export struct {
	// SnapshotOnly leaves out the writes that follow the snapshot.
	SnapshotOnly bool
	// Announce starts with PSYNC's reply.
	Announce bool
	// Recent is set for a client that is known to load our RDB version.
	Recent bool
	// From is how much of some stream the client has, and Port where it takes clients.
	From psync.Position
	Port int
	// Portable rewrites a logged command into one that Redis takes, or nil for none.
	Portable func(args [][]byte) [][]byte
}

// ServeExport sends a snapshot and then the committed log as Redis would, and
// closes conn. The reader is no replica: nothing waits for it, it is dropped
// before it would slow a writer, and it can resume only from a handover.
func (n *Node) ServeExport(conn net.Conn, asked Export) {
	ctx, hangUp := context.WithCancelCause(n.ctx)
	defer hangUp(nil)
	context.AfterFunc(ctx, func() { conn.Close() })
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	e := export{n: n, conn: conn, ctx: ctx, hangUp: hangUp, heard: time.Now(), replica: ReplicaInfo{Address: Address{host, asked.Port}, State: "send_bulk"}}
	go func() { hangUp(e.readAcks()) }()
	if hangUp(e.run(asked)); !asked.SnapshotOnly {
		n.logger.Info("stopped sending the log to a SYNC client", zap.Stringer("address", conn.RemoteAddr()), zap.NamedError("cause", context.Cause(ctx)))
	}
}

type export struct {
	n      *Node
	conn   net.Conn
	ctx    context.Context
	hangUp context.CancelCauseFunc
	cursor *backlog.Cursor
	// sent is the reader's own offset for what it has been sent.
	sent int64

	// Under n.mu.
	replica ReplicaInfo
	heard   time.Time
	unacked []milestone
}

// milestone is an offset in the reader's count of bytes, and the same point in the log.
type milestone struct{ sent, logged int64 }

// maxMilestones bounds what is kept for a reader that acknowledges nothing.
const maxMilestones = 1024

// reached notes that the log has been sent up to an offset.
func (e *export) reached(offset int64) {
	e.n.locked(func() { e.unacked = append(e.unacked[:min(len(e.unacked), maxMilestones)], milestone{e.sent, offset}) })
}

// readAcks keeps the offset that INFO shows for the reader.
func (e *export) readAcks() error {
	lines := bufio.NewScanner(e.conn)
	for sinceAck := 0; lines.Scan(); sinceAck++ {
		if engine.Is(lines.Bytes(), "ack") {
			sinceAck = 0
		}
		// The offset's length lies between the two.
		if acked, ok := num.ParseInt(lines.Bytes()); ok && sinceAck == 2 {
			e.n.locked(func() {
				for e.heard = time.Now(); len(e.unacked) > 0 && e.unacked[0].sent <= acked; e.unacked = e.unacked[1:] {
					e.replica.State, e.replica.Offset = "online", e.unacked[0].logged
				}
			})
		}
	}
	return cmp.Or(lines.Err(), io.EOF)
}

func (e *export) Write(data []byte) (int, error) {
	_ = e.conn.SetWriteDeadline(time.Now().Add(e.n.Settings().Timeout))
	e.sent += int64(len(data))
	return e.conn.Write(data)
}

func (e *export) run(asked Export) error {
	n := e.n
	var pin func(int64)
	if !asked.SnapshotOnly {
		n.locked(func() { n.linked = true })
		n.refreshRole()
		pin = e.pin
	}
	defer e.unpin()
	t := &translator{portable: asked.Portable, parser: resp.Parser{MaxBulkBytes: math.MaxInt32}}
	if from, ok := e.resume(asked); ok {
		_, _ = fmt.Fprintf(e, "+CONTINUE %s\r\n", n.Replication().ID)
		e.sent = asked.From.Offset
		return e.stream(from, t)
	}
	file, err := folder.NewScratch(n.dir)
	var from origin
	if err == nil {
		defer file.Discard()
		from, err = e.snapshot(file, pin)
	}
	if format := n.store.Manifest().RedisFormat; err == nil && pin != nil && !asked.Recent && format != 0 && format < rdb.Version {
		newer := file
		if file, err = folder.NewScratch(n.dir); err == nil {
			defer file.Discard()
			err = rdb.Downgrade(file, io.NewSectionReader(newer, 0, newer.Written()), format)
		}
		newer.Discard()
	}
	if err == nil && pin != nil && e.cursor == nil {
		err = errRoleChanged
	}
	if err != nil {
		_, _ = fmt.Fprintf(e, "-ERR SYNC failed: %s\r\n", rootCause(err))
		return err
	}
	if asked.Announce {
		_, _ = fmt.Fprintf(e, "+FULLRESYNC %s %d\r\n", n.Replication().ID, from.Offset)
	}
	_, _ = fmt.Fprintf(e, "$%d\r\n", file.Written())
	if _, err := io.Copy(e, io.NewSectionReader(file, 0, file.Written())); err != nil || pin == nil {
		return err
	}
	file.Discard()
	e.sent = from.Offset
	return e.stream(from, t)
}

// resume pins the log at the handover, if that is where the reader is.
func (e *export) resume(asked Export) (from origin, ok bool) {
	n := e.n
	n.locked(func() {
		from, ok = n.handover.from, asked.From.ID != "" && asked.From == n.handover.redis && n.handover.from.term == n.term
	})
	if !ok || asked.SnapshotOnly || n.beginSnapshots(e.ctx) != nil {
		return from, false
	}
	defer n.endSnapshots()
	e.pin(from.Offset)
	return from, e.cursor != nil
}

func (e *export) snapshot(to io.Writer, pin func(int64)) (origin, error) {
	if err := e.n.beginSnapshots(e.ctx); err != nil {
		return origin{}, err
	}
	from, err := e.n.writeSnapshot(e.ctx, to, pin)
	if e.n.endSnapshots(); err == nil && from.term.leading {
		err = e.n.untilCommitted(e.ctx, from.term, from.Offset)
	}
	return from, err
}

func (e *export) pin(offset int64) { e.n.locked(func() { e.hold(offset) }) }

// hold needs mu.
func (e *export) hold(offset int64) {
	if e.cursor = e.n.backlog.Open(offset); e.cursor == nil {
		return
	}
	e.n.exports = append(e.n.exports, e)
	e.n.exporting.Add(1)
	go func() {
		for ; e.ctx.Err() == nil; time.Sleep(exportEvery) {
			if e.n.backlog.End()-e.cursor.Offset() > e.n.Settings().BacklogLimitBytes/2 {
				e.hangUp(errors.New("it fell behind by half of repl-backlog-limit"))
			}
		}
	}()
}

func (e *export) unpin() {
	if n := e.n; e.cursor != nil {
		e.cursor.Close()
		n.locked(func() { n.exports = slices.DeleteFunc(n.exports, func(other *export) bool { return other == e }) })
		n.exporting.Done()
	}
}

// dropExports returns once none holds the backlog. The caller has the right to
// make snapshots, so that no other can begin to.
func (n *Node) dropExports() {
	n.locked(func() {
		for _, e := range n.exports {
			e.hangUp(errRoleChanged)
		}
	})
	n.exporting.Wait()
}

func (e *export) stream(from origin, t *translator) error {
	n := e.n
	if _, err := e.Write(resp.AppendCommand(nil, "SELECT", []byte(strconv.Itoa(from.DB)))); err != nil {
		return err
	}
	e.reached(from.Offset)
	for heard := time.Now(); e.ctx.Err() == nil; {
		var limit int64
		var ended bool
		n.locked(func() { limit, ended = n.commitPoint(), from.term.ended })
		data := e.cursor.Peek(limit)
		switch {
		case ended:
			return errRoleChanged
		case len(data) > 0:
			if err := t.pass(e, data); err != nil {
				return err
			}
			e.cursor.Skip(len(data))
			e.reached(e.cursor.Offset() - int64(len(t.pending)))
			heard = time.Now()
		case time.Since(heard) > heartbeatEvery && e.cursor.Offset() == n.backlog.End():
			// Only the log's end is known to lie between two commands.
			if _, err := e.Write(resp.AppendCommand(nil, "PING")); err != nil {
				return err
			}
			heard = time.Now()
		default:
			time.Sleep(exportEvery)
		}
	}
	return nil
}

// translator takes the log in pieces of any size.
type translator struct {
	portable func(args [][]byte) [][]byte
	parser   resp.Parser
	// pending is the start of a command.
	pending []byte
}

// pass writes the commands that data completes.
func (t *translator) pass(to io.Writer, data []byte) error {
	rest := piecewise.Append(t.pending, data)
	var out []byte
	var args [][]byte
	for {
		parsed, length, err := t.parser.Parse(rest, args[:0])
		if err != nil {
			return fmt.Errorf("reading the log: %w", err)
		}
		if length == 0 {
			break
		}
		args, rest = parsed, rest[length:]
		var rewritten bool
		if out, rewritten = shard.AppendPortable(out, args); rewritten {
			continue
		}
		if command := t.portable(args); command != nil {
			out = resp.AppendCommand(out, string(command[0]), command[1:]...)
		}
	}
	if t.pending = rest; len(rest) == 0 {
		t.pending = nil
	}
	_, err := to.Write(out)
	return err
}

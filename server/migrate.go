package server

import (
	"bufio"
	"context"
	"errors"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/resp"
	"github.com/shoal/shoal/internal/sleep"
	"github.com/shoal/shoal/shard"
)

const takesKey = engine.RW | engine.Access | engine.Delete

var migrateCommand = on(engine.Command{
	Name: "migrate", Arity: -6, Flags: engine.Write | engine.Migrates, Categories: engine.InKeyspace | engine.InDangerous, Tips: varies,
	Keys: []engine.KeySpec{
		{Flags: takesKey, First: 3, Last: 3, Step: 1, Range: soleMigrant},
		{Flags: takesKey | engine.Incomplete, Keyword: "keys", First: -2, Parts: 1, Range: listedMigrants},
	},
	Syntax:  `host port key|"" db timeout [COPY] [REPLACE] [AUTH password|AUTH2 user password] [KEYS key [key ...]]`,
	Summary: "Moves keys to another server.",
}, (*client).migrate)

// migration is the options of a MIGRATE.
type migration struct {
	keep, replace bool
	credentials   [][]byte
	// keysAt is the index of the word KEYS, or 0.
	keysAt int
}

// parseMigration reads on past a mistake, so that the keys are found regardless.
func parseMigration(args [][]byte) (m migration, err error) {
	for i := 6; i < len(args) && m.keysAt == 0; i++ {
		switch left := len(args) - i - 1; {
		case engine.Is(args[i], "copy"):
			m.keep = true
		case engine.Is(args[i], "replace"):
			m.replace = true
		case engine.Is(args[i], "auth") && left >= 1:
			m.credentials, i = args[i+1:i+2], i+1
		case engine.Is(args[i], "auth2") && left >= 2:
			m.credentials, i = args[i+1:i+3], i+2
		case engine.Is(args[i], "keys"):
			if m.keysAt = i; len(args[3]) > 0 && err == nil {
				err = engine.Error("ERR When using MIGRATE KEYS option, the key argument must be set to the empty string")
			}
		default:
			err = engine.ErrSyntax
		}
	}
	return m, err
}

func soleMigrant(args [][]byte) (first, last int) {
	if m, _ := parseMigration(args); m.keysAt != 0 {
		return 1, 0
	}
	return 3, 3
}

func listedMigrants(args [][]byte) (first, last int) {
	if m, _ := parseMigration(args); m.keysAt != 0 && len(args[3]) == 0 {
		return m.keysAt + 1, len(args) - 1
	}
	return 1, 0
}

func (c *client) migrate(args [][]byte) error {
	m, err := parseMigration(args)
	if err != nil {
		return err
	}
	millis, err := engine.Int(args[5])
	if err != nil {
		return err
	}
	db, err := engine.Int(args[4])
	if err != nil {
		return err
	}
	if millis <= 0 {
		millis = 1000
	}
	shipment, err := c.session.Ship(shard.Request{Command: c.server.commands.Named("migrate"), Args: args}, &c.work.ahead)
	if err != nil {
		return rejection{c.explain(err)}
	}
	if len(shipment.Parcels) == 0 {
		c.reply.Status("NOKEY")
		return nil
	}
	d := &delivery{
		migration: m, Shipment: shipment, client: c, db: db,
		address: net.JoinHostPort(string(args[1]), string(args[2])),
		timeout: time.Duration(min(millis, int64(1000*time.Hour/time.Millisecond))) * time.Millisecond,
	}
	if err = d.run(); m.keep {
		d.arrived = nil
	}
	kept := shipment.Finish(d.arrived, d.unsure, c.ctx.Done())
	if node := c.server.cluster.Load(); node != nil && (d.unsure || kept != nil) {
		node.Reconcile()
	}
	if err != nil {
		return err
	}
	return c.okUnless(kept)
}

// delivery is the part of a MIGRATE that talks to the target.
type delivery struct {
	migration
	*shard.Shipment
	client  *client
	address string
	db      int64
	timeout time.Duration

	// arrived lists the keys that the target has acknowledged. unsure is set if it
	// was sent others and gave no answer.
	arrived [][]byte
	unsure  bool
}

// linkError is a failure to talk to the target.
type linkError struct {
	doing string
	cause error
}

func (e linkError) Error() string { return "IOERR error or timeout " + e.doing }

const reading, writing = "reading to target instance", "writing to target instance"

func (d *delivery) run() error {
	links := &d.client.server.migrations
	key := linkKey{d.address, string(resp.AppendCommand(nil, "AUTH", d.credentials...))}
	for link := links.take(key); ; link = nil {
		reused := link != nil
		if !reused {
			var err error
			if link, err = d.client.server.dialTarget(d.client.ctx, d.address, d.timeout); err != nil {
				return linkError{"connecting to the client", err}
			}
		}
		interrupt := context.AfterFunc(d.client.ctx, func() { _ = link.Close() })
		link.timeout = d.timeout
		err := d.prepare(link)
		if err == nil {
			if err = d.Confirm(); err != nil {
				d.client.abort()
			} else {
				err = d.send(link)
			}
		}
		failure, broken := errors.AsType[linkError](err)
		if interrupt() && !broken {
			links.keep(key, link)
			return err
		}
		// A link that was kept may have been closed at the other end meanwhile.
		if _ = link.Close(); !broken || !reused || d.unsure || errors.Is(failure.cause, os.ErrDeadlineExceeded) {
			return err
		}
	}
}

// prepare has its commands answered before any key is sent. So no key lands in
// the wrong database, a dead link is found while trying again is safe, and the
// target can end the link by its name.
func (d *delivery) prepare(link *targetLink) error {
	var request []byte
	count := 1
	if d.credentials != nil {
		request, count = resp.AppendCommand(request, "AUTH", d.credentials...), 2
	}
	request = resp.AppendCommand(request, "SELECT", strconv.AppendInt(nil, d.db, 10))
	if d.Open {
		request, count = resp.AppendCommand(request, "CLIENT", []byte("SETNAME"), []byte(importName(d.Slot))), count+1
	}
	if _, err := link.Write(request); err != nil {
		return linkError{writing, err}
	}
	return link.readReplies(count, func(int) {})
}

func (d *delivery) send(link *targetLink) error {
	name := "RESTORE"
	if d.client.server.config.Load().ClusterEnabled {
		name = "RESTORE-ASKING"
	}
	// The replies are read meanwhile, since a target may stop reading until they are.
	written := make(chan error, 1)
	go func() {
		w := bufio.NewWriterSize(link, 16<<10)
		var request []byte
		for _, parcel := range d.Parcels {
			var ttl int64
			if parcel.Deadline != 0 {
				ttl = max(1, parcel.Deadline-time.Now().UnixMilli())
			}
			args := [][]byte{parcel.Name, strconv.AppendInt(nil, ttl, 10), parcel.Payload}
			if d.replace {
				args = append(args, []byte("REPLACE"))
			}
			request = resp.AppendCommand(request[:0], name, args...)
			_, _ = w.Write(request) // Flush has the error.
		}
		written <- w.Flush()
	}()
	err := link.readReplies(len(d.Parcels), func(i int) { d.arrived = append(d.arrived, d.Parcels[i].Name) })
	if _, d.unsure = errors.AsType[linkError](err); d.unsure {
		_ = link.Close()
	}
	if failed := <-written; failed != nil && !errors.Is(failed, net.ErrClosed) {
		d.unsure = true
		return linkError{writing, failed}
	}
	return err
}

// importName is the name of a connection that brings keys into a migrating slot.
func importName(slot int) string { return "migrate:" + strconv.Itoa(slot) }

// endImports closes the connections that bring keys into a slot, and waits for them to end.
func (s *Server) endImports(ctx context.Context, slot int) error {
	for _, c := range s.allClients() {
		c.mu.Lock()
		importing := c.shown.name == importName(slot)
		c.mu.Unlock()
		if !importing {
			continue
		}
		for c.kill(); s.client(c.id) != nil; {
			if err := sleep.For(ctx, time.Millisecond); err != nil {
				return err
			}
		}
	}
	return nil
}

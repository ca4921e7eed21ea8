package server

import (
	"context"
	"net"
	"strconv"
	"time"

	"github.com/shoal/shoal/engine"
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

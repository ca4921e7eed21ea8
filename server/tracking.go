package server

import (
	"bytes"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/shard"
)

// tracking is a client's CLIENT TRACKING settings. Other goroutines may read all
// but nextDiffers.
type tracking struct {
	optIn, optOut, broadcast, noLoop bool
	prefixes                         [][]byte
	// redirect, if set, gets the invalidations, and broken is set once it has missed one.
	redirect *client
	broken   atomic.Bool
	// nextDiffers is set from CLIENT CACHING until the command, or the
	// transaction, that it speaks of has run.
	nextDiffers bool
}

func (s *Server) parseTracking(args [][]byte) (*tracking, error) {
	t := &tracking{}
	for i := 0; i < len(args); i++ {
		switch word, hasOperand := args[i], i+1 < len(args); {
		case engine.Is(word, "optin"):
			t.optIn = true
		case engine.Is(word, "optout"):
			t.optOut = true
		case engine.Is(word, "bcast"):
			t.broadcast = true
		case engine.Is(word, "noloop"):
			t.noLoop = true
		case engine.Is(word, "prefix") && hasOperand:
			i++
			t.prefixes = append(t.prefixes, bytes.Clone(args[i]))
		case engine.Is(word, "redirect") && hasOperand:
			if i++; t.redirect != nil {
				return nil, engine.Error("ERR A client can only redirect to a single other client")
			}
			id, err := engine.Int(args[i])
			if err != nil {
				return nil, err
			}
			if t.redirect = s.client(id); t.redirect == nil {
				return nil, engine.Error("ERR The client ID you want redirect to does not exist")
			}
		default:
			return nil, engine.ErrSyntax
		}
	}
	return t, nil
}

// follow checks new settings against those in force, and keeps their prefixes.
func (t *tracking) follow(old *tracking) error {
	const inForce = " before disabling tracking for this client, and then re-enabling it with a different mode."
	switch {
	case !t.broadcast && len(t.prefixes) > 0:
		return engine.Error("ERR PREFIX option requires BCAST mode to be enabled")
	case old != nil && old.broadcast != t.broadcast:
		return engine.Error("ERR You can't switch BCAST mode on/off" + inForce)
	case t.broadcast && (t.optIn || t.optOut):
		return engine.Error("ERR OPTIN and OPTOUT are not compatible with BCAST")
	case t.optIn && t.optOut:
		return engine.Error("ERR You can't use both OPTIN and OPTOUT")
	case old != nil && (t.optIn && old.optOut || t.optOut && old.optIn):
		return engine.Error("ERR You can't switch OPTIN/OPTOUT mode" + inForce)
	}
	if t.broadcast && len(t.prefixes) == 0 {
		t.prefixes = [][]byte{{}}
	}
	given := slices.Clone(t.prefixes)
	if old != nil {
		t.prefixes = append(t.prefixes, old.prefixes...)
	}
	slices.SortFunc(t.prefixes, bytes.Compare)
	t.prefixes = slices.CompactFunc(t.prefixes, bytes.Equal)
	for i := 1; i < len(t.prefixes); i++ {
		if bytes.HasPrefix(t.prefixes[i], t.prefixes[i-1]) {
			return overlapError(given, t.prefixes[i-1], t.prefixes[i])
		}
	}
	return nil
}

// overlapError names first the prefix that was given first.
func overlapError(given [][]byte, a, b []byte) error {
	given = slices.DeleteFunc(given, func(prefix []byte) bool { return !bytes.Equal(prefix, a) && !bytes.Equal(prefix, b) })
	if bytes.Equal(given[0], b) {
		a, b = b, a
	}
	which := "an existing"
	if slices.ContainsFunc(given, func(prefix []byte) bool { return bytes.Equal(prefix, b) }) {
		which = "another provided"
	}
	return engine.Errorf("ERR Prefix '%s' overlaps with %s prefix '%s'. Prefixes for a single client must not overlap.",
		engine.Quotable(a), which, engine.Quotable(b))
}

func (c *client) clientTracking(args [][]byte) error {
	t, err := c.server.parseTracking(args[3:])
	switch {
	case err != nil:
		return err
	case engine.Is(args[2], "off"):
		c.tracking = nil
		c.session.Track(nil)
	case !engine.Is(args[2], "on"):
		return engine.ErrSyntax
	default:
		if err := t.follow(c.tracking); err != nil {
			return err
		}
		if old := c.tracking; old == nil || t.broadcast || old.noLoop != t.noLoop {
			c.session.Track(&shard.Tracker{Invalidate: c.invalidate, Prefixes: t.prefixes, SkipOwn: t.noLoop})
			if old != nil && !t.broadcast {
				c.invalidate(nil) // The new tracker does not know what was read.
			}
		}
		c.tracking = t
	}
	c.reply.OK()
	return nil
}

func (c *client) clientCaching(args [][]byte) error {
	t := c.tracking
	switch yes, no := engine.Is(args[2], "yes"), engine.Is(args[2], "no"); {
	case t == nil:
		return engine.Error("ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled")
	case yes && !t.optIn:
		return engine.Error("ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.")
	case no && !t.optOut:
		return engine.Error("ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.")
	case !yes && !no:
		return engine.ErrSyntax
	}
	t.nextDiffers = true
	c.reply.OK()
	return nil
}

// redirectID is -1 without tracking, and 0 without REDIRECT.
func (t *tracking) redirectID() int64 {
	switch {
	case t == nil:
		return -1
	case t.redirect == nil:
		return 0
	}
	return t.redirect.id
}

func (c *client) clientGetredir([][]byte) error {
	c.reply.Int64(c.tracking.redirectID())
	return nil
}

func (c *client) clientTrackinginfo([][]byte) error {
	t, flags := c.tracking, []string{"on"}
	if t == nil {
		t, flags = &tracking{}, []string{"off"}
	}
	names := []string{"bcast", "optin", "caching-yes", "optout", "caching-no", "noloop", "broken_redirect"}
	for i, set := range []bool{t.broadcast, t.optIn, t.optIn && t.nextDiffers, t.optOut, t.optOut && t.nextDiffers, t.noLoop, t.broken.Load()} {
		if set {
			flags = append(flags, names[i])
		}
	}
	c.reply.Map(3)
	c.reply.BulkString("flags")
	c.reply.Set(len(flags))
	for _, flag := range flags {
		c.reply.BulkString(flag)
	}
	c.replyIntField("redirect", c.tracking.redirectID())
	c.reply.BulkString("prefixes")
	c.replyStrings(texts(t.prefixes))
	return nil
}

func (c *client) afterCommandTracking(command *engine.Command) {
	t := c.tracking
	if t == nil {
		return
	}
	if c.transaction == nil && (command == nil || !strings.HasPrefix(command.Name, "client|")) {
		t.nextDiffers = false
	}
	c.session.TrackReads = !t.broadcast && t.optIn == t.nextDiffers
}

func (s *Server) limitTracking() {
	if maxKeys := s.config.Load().TrackingTableMaxKeys; maxKeys > 0 {
		s.keyspace.LimitTracking(maxKeys)
	}
}

package server

import (
	"bytes"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/resp"
	"github.com/shoal/shoal/shard"
)

// tracking is a client's CLIENT TRACKING settings.
type tracking struct {
	optIn, optOut, broadcast, noLoop bool
	prefixes                         [][]byte
	// nextDiffers is set from CLIENT CACHING until the command, or the
	// transaction, that it speaks of has run.
	nextDiffers bool
}

// invalidations wait for the client's own goroutine to send them, so that none
// can overtake the reply whose value it withdraws.
type invalidations struct {
	names [][]byte
	bytes int
	// everything replaces names after a flush, or when they grow too many.
	everything bool
}

const maxInvalidationBytes = 8 << 20

func (c *client) invalidate(name []byte) {
	c.mu.Lock()
	if p := &c.pushes; name == nil || p.bytes > maxInvalidationBytes {
		*p = invalidations{everything: true}
	} else if !p.everything {
		p.names, p.bytes = append(p.names, bytes.Clone(name)), p.bytes+len(name)+24
	}
	c.mu.Unlock()
	c.alert()
}

func (c *client) wantsPushes() bool { return c.reply.RESP3 && c.tracking != nil && !c.closing }

// writePushes takes the pending invalidations, and writes them if they are wanted.
func (c *client) writePushes(w *resp.Writer, wanted bool) {
	c.mu.Lock()
	pending := c.pushes
	c.pushes = invalidations{}
	c.mu.Unlock()
	if !wanted {
		return
	}
	if pending.everything {
		w.Push(2)
		w.BulkString("invalidate")
		w.Null()
	}
	for _, name := range pending.names {
		w.Push(2)
		w.BulkString("invalidate")
		w.Array(1)
		w.Bulk(name)
	}
}

// pushMeanwhile sends invalidations while the client's own goroutine waits,
// with all its earlier replies on their way.
func (c *client) pushMeanwhile(wanted bool) {
	c.mu.Lock()
	behind := c.output.bytes > maxInvalidationBytes
	c.mu.Unlock()
	if behind {
		return // They are bounded where they are.
	}
	if c.alerted.Store(false); c.ctx.Err() != nil {
		c.alerted.Store(true)
		return
	}
	w := resp.Writer{RESP3: true}
	if c.writePushes(&w, wanted); len(w.Buf) > 0 {
		c.enqueue(w.Buf)
	}
}

func parseTracking(args [][]byte) (*tracking, error) {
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
			return nil, engine.Error("ERR REDIRECT needs pub/sub, which Shoal lacks. Use RESP3 and take the pushes on this connection")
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
	if old != nil {
		t.prefixes = append(t.prefixes, old.prefixes...)
	}
	slices.SortFunc(t.prefixes, bytes.Compare)
	t.prefixes = slices.CompactFunc(t.prefixes, bytes.Equal)
	for i := 1; i < len(t.prefixes); i++ {
		if bytes.HasPrefix(t.prefixes[i], t.prefixes[i-1]) {
			return engine.Errorf("ERR Prefix '%s' overlaps with another provided prefix '%s'. Prefixes for a single client must not overlap.",
				engine.Quotable(t.prefixes[i]), engine.Quotable(t.prefixes[i-1]))
		}
	}
	return nil
}

func (c *client) clientTracking(args [][]byte) error {
	t, err := parseTracking(args[3:])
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

func (c *client) afterCommandTracking(command *engine.Command) {
	t := c.tracking
	if t == nil {
		return
	}
	if c.transaction == nil && (command == nil || command.Name != "client|caching") {
		t.nextDiffers = false
	}
	c.session.TrackReads = !t.broadcast && t.optIn == t.nextDiffers
}

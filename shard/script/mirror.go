package script

import (
	"container/list"
	"crypto/sha1"
	"encoding/hex"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/rdb"
)

// On a cluster, a replica's cache mirrors its primary's. The primary logs a
// script when it first loads or runs it in a term, and with it those that it has
// evicted since. Snapshots hold the whole cache.
//
//	SCRIPT LOAD source    a pinned script
//	SCRIPT CACHE source   one that came by EVAL
//	SCRIPT DROP sha1
//	SCRIPT FLUSH

const (
	// maxInherited leaves room for what an earlier primary never got to drop.
	maxInherited = 2 * maxEvaluated
	// A snapshot has each script as an auxiliary field with one of these names.
	pinnedField, evaluatedField = "script-load", "script-eval"
)

// NewTerm notes that the log is another one. It needs all lanes.
func (e *Engine) NewTerm() { e.term++ }

// Unlogged reports whether p is a script that LogScript has yet to be given in this
// term. It needs all lanes.
func (e *Engine) Unlogged(p *Program) bool { return p.loggedTerm != e.term && p.Library == nil }

// LogScript gives add the SCRIPT commands that bring a mirror up to date with p, if
// it needs any. It needs all lanes.
func (e *Engine) LogScript(p *Program, add func(subcommand, arg string)) {
	c := &e.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	key, _ := parseDigest([]byte(p.Name))
	script := c.scripts[key]
	if script == nil || !e.Unlogged(&script.Program) && script.loggedPinned == (script.place == nil) {
		return
	}
	// This node is the primary now, so evicting these is up to it.
	for c.inherited.Len() > 0 {
		other := c.inherited.Back().Value.(digest)
		c.scripts[other].unlist()
		c.scripts[other].list, c.scripts[other].place = &c.evictable, c.evictable.PushFront(other)
	}
	for _, dropped := range c.dropped {
		if c.scripts[dropped] == nil {
			add("DROP", hex.EncodeToString(dropped[:]))
		}
	}
	c.dropped = c.dropped[:0]
	if script.loggedTerm, script.loggedPinned = e.term, script.place == nil; script.loggedPinned {
		add("LOAD", script.source)
	} else {
		add("CACHE", script.source)
	}
}

// Mirror carries out a SCRIPT command from the log.
func (e *Engine) Mirror(args [][]byte) error {
	switch {
	case len(args) == 2 && engine.Is(args[1], "flush"):
		e.Flush()
	case len(args) == 3 && engine.Is(args[1], "drop"):
		key, _ := parseDigest(args[2])
		e.cache.mu.Lock()
		defer e.cache.mu.Unlock()
		if script := e.cache.scripts[key]; script != nil && script.list == &e.cache.inherited {
			e.cache.remove(key)
		}
	case len(args) == 3 && (engine.Is(args[1], "load") || engine.Is(args[1], "cache")):
		e.inherit(args[2], engine.Is(args[1], "load"))
	default:
		return engine.ErrSyntax
	}
	return nil
}

// inherit passes over a script that does not compile here. Its clients get NOSCRIPT.
func (e *Engine) inherit(source []byte, pin bool) {
	if pin {
		_, _ = e.Load(source, true)
		return
	}
	c, key := &e.cache, digest(sha1.Sum(source))
	c.mu.Lock()
	script := c.scripts[key]
	c.mu.Unlock()
	if script == nil {
		script, _ = e.compile(key, source)
	}
	if script != nil {
		c.add(key, script, &c.inherited)
	}
}

// Saved is the cache at one moment, the least recently used first.
type Saved []rdb.Aux

// Save shares the sources with the cache.
func (e *Engine) Save() (saved Saved) {
	c := &e.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, script := range c.scripts {
		if script.place == nil {
			saved = append(saved, rdb.Aux{Name: pinnedField, Value: script.source})
		}
	}
	for _, queue := range []*list.List{&c.inherited, &c.evictable} {
		for place := queue.Front(); place != nil; place = place.Next() {
			saved = append(saved, rdb.Aux{Name: evaluatedField, Value: c.scripts[place.Value.(digest)].source})
		}
	}
	return saved
}

// Pinned lists the sources that SCRIPT LOAD gave.
func (s Saved) Pinned() (sources []string) {
	for _, field := range s {
		if field.Name == pinnedField {
			sources = append(sources, field.Value)
		}
	}
	return sources
}

// AppendTo appends the scripts as an RDB file has them.
func (s Saved) AppendTo(b []byte) []byte {
	if len(s) == 0 {
		return b
	}
	// This ends the file's header, whose fields are read before anyone listens.
	return rdb.AppendAux(rdb.AppendSelectDB(b, 0), s...)
}

// LoadField takes a file's auxiliary field, which may be a script.
func (e *Engine) LoadField(name, value []byte) {
	if pin := string(name) == pinnedField; pin || string(name) == evaluatedField {
		e.inherit(value, pin)
	}
}

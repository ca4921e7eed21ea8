package script

import (
	"bytes"
	"container/list"
	"crypto/sha1"
	"encoding/hex"
	"sync"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/lua"
)

// ErrNoScript is the reply to a SHA-1 that is not in the cache.
const ErrNoScript engine.Error = "NOSCRIPT No matching script. Please use EVAL."

// maxEvaluated is how many scripts are kept that only EVAL has brought. Those
// of SCRIPT LOAD stay until a flush.
const maxEvaluated = 500

type digest [sha1.Size]byte

type cache struct {
	mu      sync.Mutex
	scripts map[digest]*cached
	// evictable has digests, the least recently used first.
	evictable list.List
	stats     CacheStats
}

// CacheStats describes the cache of scripts.
type CacheStats struct {
	Scripts        int
	Bytes, Evicted int64
}

type cached struct {
	Program
	bytes int64
	// place is nil if the script is not evictable.
	place *list.Element
}

// Find returns the script with a SHA-1, in either letter case, or nil.
func (e *Engine) Find(sha []byte) *Program {
	var key digest
	if len(sha) != hex.EncodedLen(len(key)) {
		return nil
	}
	if _, err := hex.Decode(key[:], sha); err != nil {
		return nil
	}
	return e.cache.use(key, false)
}

// Has is Find that does not count as a use.
func (e *Engine) Has(sha []byte) bool {
	key, err := hex.DecodeString(string(sha))
	e.cache.mu.Lock()
	defer e.cache.mu.Unlock()
	return err == nil && len(key) == sha1.Size && e.cache.scripts[digest(key)] != nil
}

func (c *cache) use(key digest, pin bool) *Program {
	c.mu.Lock()
	defer c.mu.Unlock()
	script := c.scripts[key]
	switch {
	case script == nil:
		return nil
	case script.place != nil && pin:
		c.evictable.Remove(script.place)
		script.place = nil
	case script.place != nil:
		c.evictable.MoveToBack(script.place)
	}
	return &script.Program
}

// FlagsOf returns what a script declares, without compiling it.
func FlagsOf(source []byte) Flags {
	flags, _, err := declared(string(source[:bytes.IndexByte(source, '\n')+1]))
	if err != nil {
		return Undeclared
	}
	return flags
}

// Load compiles a script unless it is cached. A pinned one is never evicted.
func (e *Engine) Load(source []byte, pin bool) (*Program, error) {
	key := digest(sha1.Sum(source))
	if p := e.cache.use(key, pin); p != nil {
		return p, nil
	}
	flags, code, err := declared(string(source))
	if err != nil {
		return nil, err
	}
	m := e.machine()
	body, err := m.state.Compile(code, "@user_script", m.scriptEnv)
	if err != nil {
		return nil, engine.Errorf("ERR Error compiling script (new function): %v", err)
	}
	script := &cached{Program: Program{Name: hex.EncodeToString(key[:]), Flags: flags, body: body}, bytes: int64(len(source) + lua.Bytes(body))}
	e.cache.add(key, script, pin)
	return &script.Program, nil
}

func (c *cache) add(key digest, script *cached, pin bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if other := c.scripts[key]; other != nil {
		pin = pin || other.place == nil
		c.remove(key)
	}
	if !pin {
		if c.evictable.Len() == maxEvaluated {
			c.remove(c.evictable.Front().Value.(digest))
			c.stats.Evicted++
		}
		script.place = c.evictable.PushBack(key)
	}
	if c.scripts == nil {
		c.scripts = map[digest]*cached{}
	}
	c.scripts[key] = script
	c.stats.Bytes += script.bytes
}

func (c *cache) remove(key digest) {
	script := c.scripts[key]
	if delete(c.scripts, key); script.place != nil {
		c.evictable.Remove(script.place)
	}
	c.stats.Bytes -= script.bytes
}

// Flush empties the cache.
func (e *Engine) Flush() {
	c := &e.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	c.scripts, c.stats.Bytes = nil, 0
	c.evictable.Init()
}

// CacheStats describes the cache.
func (e *Engine) CacheStats() CacheStats {
	e.cache.mu.Lock()
	defer e.cache.mu.Unlock()
	e.cache.stats.Scripts = len(e.cache.scripts)
	return e.cache.stats
}

// ResetStats zeroes the count of evictions.
func (e *Engine) ResetStats() {
	e.cache.mu.Lock()
	defer e.cache.mu.Unlock()
	e.cache.stats.Evicted = 0
}

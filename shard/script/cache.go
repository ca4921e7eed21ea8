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
	// inherited is the same for those that a primary's log has brought.
	inherited list.List
	// dropped has what was evicted since a script was last logged.
	dropped []digest
	stats   CacheStats
}

// CacheStats describes the cache of scripts.
type CacheStats struct {
	Scripts        int
	Bytes, Evicted int64
}

type cached struct {
	Program
	source string
	bytes  int64
	// place is in list. Both are nil if the script is pinned.
	list         *list.List
	place        *list.Element
	loggedPinned bool
}

func (c *cached) unlist() {
	if c.place != nil {
		c.list.Remove(c.place)
		c.list, c.place = nil, nil
	}
}

func parseDigest(sha []byte) (key digest, ok bool) {
	if len(sha) != hex.EncodedLen(len(key)) {
		return key, false
	}
	_, err := hex.Decode(key[:], sha)
	return key, err == nil
}

// Find returns the script with a SHA-1, in either letter case, or nil.
func (e *Engine) Find(sha []byte) *Program {
	if key, ok := parseDigest(sha); ok {
		return e.cache.use(key, false)
	}
	return nil
}

// Has is Find that does not count as a use.
func (e *Engine) Has(sha []byte) bool {
	key, ok := parseDigest(sha)
	e.cache.mu.Lock()
	defer e.cache.mu.Unlock()
	return ok && e.cache.scripts[key] != nil
}

func (c *cache) use(key digest, pin bool) *Program {
	c.mu.Lock()
	defer c.mu.Unlock()
	script := c.scripts[key]
	switch {
	case script == nil:
		return nil
	case pin:
		script.unlist()
	case script.place != nil:
		script.list.MoveToBack(script.place)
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
	script, err := e.compile(key, source)
	if err != nil {
		return nil, err
	}
	queue := &e.cache.evictable
	if pin {
		queue = nil
	}
	e.cache.add(key, script, queue)
	return &script.Program, nil
}

func (e *Engine) compile(key digest, source []byte) (*cached, error) {
	text := string(source)
	flags, code, err := declared(text)
	if err != nil {
		return nil, err
	}
	m := e.machine()
	body, err := m.state.Compile(code, "@user_script", m.scriptEnv)
	if err != nil {
		return nil, engine.Errorf("ERR Error compiling script (new function): %v", err)
	}
	return &cached{Program: Program{Name: hex.EncodeToString(key[:]), Flags: flags, body: body}, source: text, bytes: int64(len(source) + lua.Bytes(body))}, nil
}

// add puts a script at the back of a queue, or with none pins it.
func (c *cache) add(key digest, script *cached, queue *list.List) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if other := c.scripts[key]; other != nil {
		if other.place == nil {
			queue = nil
		}
		c.remove(key)
	}
	if queue != nil {
		c.makeRoom(queue)
		script.list, script.place = queue, queue.PushBack(key)
	}
	if c.scripts == nil {
		c.scripts = map[digest]*cached{}
	}
	c.scripts[key] = script
	c.stats.Bytes += script.bytes
}

func (c *cache) makeRoom(queue *list.List) {
	limit := maxEvaluated
	if queue == &c.inherited {
		limit = maxInherited
	}
	for queue.Len() >= limit {
		key := queue.Front().Value.(digest)
		if c.remove(key); len(c.dropped) < maxInherited {
			c.dropped = append(c.dropped, key)
		}
		c.stats.Evicted++
	}
}

func (c *cache) remove(key digest) {
	script := c.scripts[key]
	delete(c.scripts, key)
	script.unlist()
	c.stats.Bytes -= script.bytes
}

// Flush empties the cache.
func (e *Engine) Flush() {
	c := &e.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	c.scripts, c.dropped, c.stats.Bytes = nil, nil, 0
	c.inherited.Init()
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

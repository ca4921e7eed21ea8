package pipeline

import (
	"cmp"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/search/words"
)

// The defaults of a cursor.
const (
	DefaultCursorRows = 1000
	// MaxCursorIdle is also the most that MAXIDLE gets.
	MaxCursorIdle = 5 * time.Minute
	// MaxIndexCursors counts the open cursors of one index on one node.
	MaxIndexCursors = 128
	// heldResults is how many of the largest results a node's cursors may hold in all.
	heldResults = 4
)

// Owner says who may use a cursor, and through which index.
type Owner struct{ Index, User string }

// CursorOptions are WITHCURSOR's. Zero stands for the default.
type CursorOptions struct {
	Count   int
	MaxIdle time.Duration
}

// Parse takes the options that follow WITHCURSOR.
func (o *CursorOptions) Parse(a *words.Reader) {
	for {
		switch {
		case a.Take("count"):
			o.Count = a.Int("COUNT", 1, math.MaxInt)
		case a.Take("maxidle"):
			o.MaxIdle = time.Duration(min(int64(a.Int("MAXIDLE", 1, math.MaxInt)), MaxCursorIdle.Milliseconds())) * time.Millisecond
		default:
			return
		}
	}
}

type cursor struct {
	Owner
	CursorOptions
	result         *Result
	bytes          int
	deadlineMillis int64
	isBusy         bool // A reader has the result, outside the lock.
}

// Cursors is a node's table of results that are being read in chunks. Its zero
// value is ready, and goroutines may share it.
type Cursors struct {
	mu    sync.Mutex
	open  map[int64]*cursor
	bytes int
}

// Open writes the first chunk of a result and the id, or 0, with which to read on.
func (t *Cursors) Open(w *extension.Reply, result *Result, limits Limits, owner Owner, options CursorOptions, nowMillis int64) (err error) {
	c := newCursor(result, owner, options, nowMillis)
	var id int64
	if c.isBusy = true; result.Len() > c.Count {
		if id, err = t.insert(c, limits, nowMillis); err != nil {
			return err
		}
	}
	t.write(w, id, c, nowMillis)
	return nil
}

// Keep opens a cursor from which nothing has been read, and returns its id.
func (t *Cursors) Keep(result *Result, limits Limits, owner Owner, options CursorOptions, nowMillis int64) (int64, error) {
	return t.insert(newCursor(result, owner, options, nowMillis), limits, nowMillis)
}

func newCursor(result *Result, owner Owner, options CursorOptions, nowMillis int64) *cursor {
	options.Count = cmp.Or(options.Count, DefaultCursorRows)
	options.MaxIdle = cmp.Or(options.MaxIdle, MaxCursorIdle)
	return &cursor{Owner: owner, CursorOptions: options, result: result, bytes: result.Bytes(), deadlineMillis: nowMillis + options.MaxIdle.Milliseconds()}
}

func (t *Cursors) insert(c *cursor, limits Limits, nowMillis int64) (id int64, err error) {
	t.Expire(nowMillis)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.count(c.Index) >= MaxIndexCursors {
		return 0, engine.Errorf("SEARCH_LIMIT_OVER INDEX_CURSOR_LIMIT of %d has been reached for an index", MaxIndexCursors)
	}
	if limits.Bytes > 0 && (t.bytes+c.bytes)/heldResults > limits.Bytes {
		return 0, engine.Errorf("SEARCH_LIMIT_OVER The node's cursors would hold more than %d times search-max-result-bytes. Read or delete some", heldResults)
	}
	for id == 0 || t.open[id] != nil {
		id = rand.Int64N(1 << 53) // JavaScript's numbers hold no more.
	}
	if t.open == nil {
		t.open = map[int64]*cursor{}
	}
	t.open[id] = c
	t.bytes += c.bytes
	return id, nil
}

// Read writes the next chunk. A count other than 0 replaces the cursor's.
func (t *Cursors) Read(w *extension.Reply, id int64, owner Owner, count int, nowMillis int64) error {
	t.mu.Lock()
	c := t.find(id, owner, nowMillis)
	if c == nil || c.isBusy {
		t.mu.Unlock()
		return engine.Errorf("Cursor not found, id: %d", id)
	}
	if c.isBusy = true; count > 0 {
		c.Count = count
	}
	t.mu.Unlock()
	t.write(w, id, c, nowMillis)
	return nil
}

func (t *Cursors) write(w *extension.Reply, id int64, c *cursor, nowMillis int64) {
	w.Array(2)
	c.result.WriteChunk(w, c.Count)
	if c.result.Len() > 0 {
		w.Int64(id)
	} else {
		w.Int(0)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.open[id] != c: // It was deleted meanwhile, or never needed an id.
	case c.result.Len() == 0:
		t.remove(id)
	default:
		t.bytes += c.result.Bytes() - c.bytes
		c.bytes, c.isBusy, c.deadlineMillis = c.result.Bytes(), false, nowMillis+c.MaxIdle.Milliseconds()
	}
}

// Delete closes a cursor.
func (t *Cursors) Delete(id int64, owner Owner, nowMillis int64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.find(id, owner, nowMillis) == nil {
		return engine.Error("Cursor does not exist")
	}
	t.remove(id)
	return nil
}

// Expire closes the cursors that have been idle for too long, and counts them.
func (t *Cursors) Expire(nowMillis int64) int {
	return t.removeIf(func(c *cursor) bool { return c.hasExpired(nowMillis) })
}

// Drop closes the cursors of an index.
func (t *Cursors) Drop(index string) {
	t.removeIf(func(c *cursor) bool { return c.Index == index })
}

// Bytes returns the memory of the rows that are yet to be read.
func (t *Cursors) Bytes() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.bytes
}

// CursorCounts are FT.INFO's cursor_stats.
type CursorCounts struct{ GlobalIdle, GlobalTotal, IndexCapacity, IndexTotal int }

// Counts counts the open cursors.
func (t *Cursors) Counts(index string, nowMillis int64) CursorCounts {
	t.Expire(nowMillis)
	t.mu.Lock()
	defer t.mu.Unlock()
	counts := CursorCounts{GlobalTotal: len(t.open), IndexCapacity: MaxIndexCursors, IndexTotal: t.count(index)}
	for _, c := range t.open {
		if !c.isBusy {
			counts.GlobalIdle++
		}
	}
	return counts
}

func (c *cursor) hasExpired(nowMillis int64) bool { return !c.isBusy && nowMillis > c.deadlineMillis }

func (t *Cursors) removeIf(condition func(*cursor) bool) (removed int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, c := range t.open {
		if condition(c) {
			t.remove(id)
			removed++
		}
	}
	return removed
}

// The rest need the lock held.

func (t *Cursors) find(id int64, owner Owner, nowMillis int64) *cursor {
	c := t.open[id]
	if c == nil || c.Owner != owner {
		return nil
	}
	if c.hasExpired(nowMillis) {
		t.remove(id)
		return nil
	}
	return c
}

func (t *Cursors) remove(id int64) {
	t.bytes -= t.open[id].bytes
	delete(t.open, id)
}

func (t *Cursors) count(index string) (n int) {
	for _, c := range t.open {
		if c.Index == index {
			n++
		}
	}
	return n
}

package stream

import (
	"strconv"
	"sync"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/piecewise"
)

// clock is the time of a command: the log's, if it gave one.
type clock struct{ logged int64 }

// parse reports whether args starts with the option NOW.
func (t *clock) parse(c *engine.Call, args [][]byte) (ok bool) {
	if c.Expiry == engine.Ignore && len(args) > 1 && engine.Is(args[0], "now") {
		t.logged, ok = num.ParseInt(args[1])
	}
	return ok
}

func (t clock) now(c *engine.Call) int64 {
	if t.logged > 0 {
		return t.logged
	}
	return c.Now()
}

// effect gathers the arguments of a command for the log.
type effect struct {
	args [][]byte
	text []byte // holds those that are not the request's own
}

var effects = sync.Pool{New: func() any { return new(effect) }}

func newEffect(args ...[]byte) *effect {
	e := effects.Get().(*effect)
	e.add(args...)
	return e
}

func (e *effect) add(args ...[]byte) { e.args = append(e.args, args...) }

// extend adds what has been appended to e.text.
func (e *effect) extend(text []byte) { e.args, e.text = append(e.args, text[len(e.text):]), text }

func (e *effect) addWord(word string) { e.extend(append(e.text, word...)) }
func (e *effect) addCopy(arg []byte)  { e.extend(piecewise.Append(e.text, arg)) }

func (e *effect) addTime(now int64) {
	e.addWord("NOW")
	e.extend(strconv.AppendInt(e.text, now, 10))
}

// addTrim adds options that repeat any trim down to length, whatever the chunks.
func (e *effect) addTrim(p policy, length int64) {
	switch p {
	case deleteRefs:
		e.addWord("DELREF")
	case ackedOnly:
		e.addWord("ACKED")
	}
	e.addWord("MAXLEN")
	e.extend(strconv.AppendInt(e.text, length, 10))
}

// log ends the effect's life.
func (e *effect) log(c *engine.Call, name string) {
	c.Effect(name, e.args...)
	clear(e.args)
	e.args, e.text = e.args[:0], e.text[:0]
	effects.Put(e)
}

// logWithTime logs the command, with NOW before the argument at an index.
func logWithTime(c *engine.Call, name string, at int, now int64) {
	if c.Logging {
		e := newEffect(c.Args[1:at]...)
		e.addTime(now)
		e.add(c.Args[at:]...)
		e.log(c, name)
	}
}

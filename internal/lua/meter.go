package lua

import (
	"errors"
	"runtime"
	"runtime/metrics"
	"strings"
	"time"

	"github.com/shoal/shoal/internal/stopwatch"
)

// ErrMemory ends a program that is past its Guard's MemoryBytes.
var ErrMemory = errors.New("ERR not enough memory: the script is past lua-memory-limit")

// Guard bounds one Run.
type Guard struct {
	// Watch is called about every tenth of a millisecond. Its error ends the
	// program, which cannot catch it.
	Watch func() error
	// MemoryBytes is how much the program may make the heap grow.
	MemoryBytes int64
}

const (
	// A step is about 50 ns of work, or bytesPerStep of memory.
	stepsPerLook = 64
	bytesPerStep = 64
	// The clock, not the steps, says when to check, since a few of the
	// machine's instructions take time in proportion to their operands.
	checkEvery = 100 * time.Microsecond
	// largeBytes is an allocation that is always checked.
	largeBytes = 256 << 10

	maxIdleScratchBytes = 1 << 20
)

// meter counts a program's work. Go cannot tell whose memory is whose, so a
// program answers for all that the heap gains while it runs.
type meter struct {
	Guard
	steps int
	// checked is the stopwatch at the last check, or 0 before the first look.
	checked time.Duration
	// floor is the heap before the program, or 0 until it is needed. peak is
	// the most that has been seen above that.
	floor, peak int64
	// fatal is the error that is ending the program.
	fatal   Value
	samples [3]metrics.Sample
}

func (m *meter) begin(guard Guard) {
	m.Guard, m.steps, m.checked, m.floor, m.peak, m.fatal = guard, stepsPerLook, 0, 0, 0, nil
}

// end keeps a large program's garbage from counting towards the next one's floor.
func (m *meter) end() {
	if m.peak > m.MemoryBytes/2 {
		runtime.GC()
	}
}

// Grown returns about how much memory the program holds, garbage included.
func (m *meter) Grown() int64 {
	m.samples[0].Name, m.samples[1].Name = "/memory/classes/heap/objects:bytes", "/memory/classes/heap/stacks:bytes"
	m.samples[2].Name = "/gc/heap/live:bytes"
	metrics.Read(m.samples[:])
	objects, stacks, live := int64(m.samples[0].Value.Uint64()), int64(m.samples[1].Value.Uint64()), int64(m.samples[2].Value.Uint64())
	if m.floor == 0 {
		m.floor = live + stacks
	}
	grown := max(0, objects+stacks-m.floor)
	m.peak = max(m.peak, grown)
	return grown
}

// fits collects only well past the limit, so that a program just under it does
// not spend all its time collecting.
func (m *meter) fits(more int64) bool {
	if more > m.MemoryBytes {
		return false
	}
	if m.Grown()+more <= m.MemoryBytes+m.MemoryBytes/4 {
		return true
	}
	runtime.GC()
	return m.Grown()+more <= m.MemoryBytes
}

func (s *State) tick(thread *Thread) int {
	Call{thread, s}.Spend(1)
	return 0
}

// Spend accounts for some small steps of work.
func (c Call) Spend(steps int) {
	if c.state.steps -= steps; c.state.steps < 0 {
		c.check(0)
	}
}

// Reserve precedes the allocation or the reading of some bytes.
func (c Call) Reserve(bytes int) {
	if c.state.steps -= bytes / bytesPerStep; c.state.steps < 0 {
		c.check(int64(bytes))
	}
}

// Grow makes room for n more bytes in a buffer.
func (c Call) Grow(buffer []byte, n int) []byte {
	if c.Spend(n/bytesPerStep + 1); cap(buffer)-len(buffer) >= n {
		return buffer
	}
	size := len(buffer) + max(n, len(buffer)/2, 256)
	c.Reserve(size)
	return append(make([]byte, 0, size), buffer...)
}

// Append adds text to a buffer.
func (c Call) Append(buffer []byte, text string) []byte {
	return append(c.Grow(buffer, len(text)), text...)
}

// Buffer lends an empty buffer, which Finish takes back.
func (c Call) Buffer() (buffer []byte) {
	buffer, c.state.scratch = c.state.scratch[:0], nil
	return buffer
}

// Finish turns a Buffer into a string.
func (c Call) Finish(buffer []byte) Value {
	c.state.scratch = buffer
	return String(c.Copy(buffer))
}

// Builder returns one with room for some bytes after those it already has. Short
// strings share a block, which is small since any one of them keeps it all.
func (c Call) Builder(room int) *strings.Builder {
	const blockBytes = 512
	b := &c.state.strings
	if b.Cap()-b.Len() >= room {
		return b
	}
	if c.Reserve(room); room > blockBytes/4 {
		b = new(strings.Builder)
	} else {
		*b, room = strings.Builder{}, blockBytes
	}
	b.Grow(room)
	return b
}

// Copy makes a string of some bytes.
func (c Call) Copy(text []byte) string {
	b := c.Builder(len(text))
	b.Write(text)
	return b.String()[b.Len()-len(text):]
}

func (c Call) check(moreBytes int64) {
	s := c.state
	now := stopwatch.Now()
	if s.steps = stepsPerLook; s.checked == 0 {
		s.checked = now
	}
	if (now-s.checked).Abs() < checkEvery && moreBytes < largeBytes {
		return
	}
	s.checked = now
	if err := s.Watch(); err != nil {
		c.Abort(err)
	}
	if !s.fits(moreBytes) {
		c.Abort(ErrMemory)
	}
}

// Abort ends the program with an error that it cannot catch: a table whose
// field err is the message.
func (c Call) Abort(cause error) {
	c.state.fatal = Tagged("err", String(cause.Error()))
	c.Throw(c.state.fatal)
}

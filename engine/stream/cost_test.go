// The race detector makes sync.Pool drop what it is given.
//go:build !race

package stream_test

import (
	"bytes"
	"testing"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/engine/stream"
)

// runner returns a function that runs and logs a command, without the Node's replica.
func runner(t testing.TB, c *engine.Call, line string) func() {
	args := bytes.Fields([]byte(line))
	command, err := engine.NewIndex(stream.Commands).Resolve(args)
	if err != nil {
		t.Fatal(err)
	}
	return func() {
		c.Reply.Buf = c.Reply.Buf[:0]
		if _, err := c.Run(command, args); err != nil {
			t.Fatal(err)
		}
		if !c.Effects.Empty() {
			c.Effects.Take()
		}
	}
}

func withGroup(t testing.TB) *enginetest.Node {
	n := enginetest.New(t)
	n.Do("XGROUP", "CREATE", "s", "g", "0", "MKSTREAM")
	t.Cleanup(func() { n.Do("DEL", "s") })
	return n
}

func TestHotCommandsAllocateNothing(t *testing.T) {
	n := withGroup(t)
	for _, line := range []string{
		"XADD s * a 1 b two", "XADD s MAXLEN ~ 900 * a 1", "XADD s IDMPAUTO p * a 1", "XRANGE s - + COUNT 5", "XREVRANGE s + - COUNT 5",
		"XREAD COUNT 1 STREAMS s 0", "XREADGROUP GROUP g c COUNT 2 STREAMS s >", "XACK s g 1",
	} {
		if count := testing.AllocsPerRun(300, runner(t, n.Call, line)); count > 0 {
			t.Errorf("%s allocates %v times", line, count)
		}
	}
}

func TestBytesPerEntry(t *testing.T) {
	const entries = 100_000
	n := withGroup(t)
	perEntry := func() int { return n.Call.Peek([]byte("s")).MemoryUsage(0) / entries }
	add := runner(t, n.Call, "XADD s * field ten-bytes!")
	for range entries {
		n.Call.SetNow(n.Call.Now() + 1)
		add()
	}
	stored := perEntry()
	runner(t, n.Call, "XREADGROUP GROUP g c STREAMS s >")()
	if pending := perEntry() - stored; stored > 15 || pending > 30 {
		t.Errorf("a 10-byte entry takes %d bytes, and %d more while pending", stored, pending)
	}
}

func BenchmarkAddAndRead(b *testing.B) {
	c := withGroup(b).Call
	add, read := runner(b, c, "XADD s * field ten-bytes!"), runner(b, c, "XREADGROUP GROUP g c COUNT 1 STREAMS s >")
	for b.Loop() {
		add()
		read()
	}
}

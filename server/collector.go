package server

import (
	"os"
	"runtime/debug"
)

// collector keeps a large heap, such as an index, from doubling between collections.
type collector struct{ percent int }

// pace lets the heap grow by a quarter, or by 64 MB if that is more, and never
// by more than Go's default. GOGC overrules it.
func (c *collector) pace() {
	const freeBytes, least, most, step = 64 << 20, 25, 100, 5
	live, _ := goHeap()
	percent := min(max(int(100*freeBytes/max(live, 1))/step*step, least), most)
	if percent != c.percent && os.Getenv("GOGC") == "" {
		c.percent = percent
		debug.SetGCPercent(percent)
	}
}

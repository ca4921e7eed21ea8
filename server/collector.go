package server

import (
	"os"
	"runtime/debug"
)

// collector keeps a large heap, such as an index, from doubling between collections.
type collector struct {
	percent int
	// peakBytes is the most data and clients' buffers since the heap was last given back.
	peakBytes int64
}

// release gives back the heap of data that has gone. With nothing being allocated, Go would keep it for minutes.
func (c *collector) release(dataBytes int64) {
	const leastBytes = 32 << 20
	live, _ := goHeap()
	if c.peakBytes = max(c.peakBytes, dataBytes); live > leastBytes && c.peakBytes-dataBytes > max(leastBytes, live/4) {
		c.peakBytes = dataBytes
		go debug.FreeOSMemory()
	}
}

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

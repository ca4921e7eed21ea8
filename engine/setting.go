package engine

import "sync/atomic"

// setting is a module's setting on one node. Every kind of value is held as a number.
type setting struct {
	value atomic.Int64
	// altered is set while the value is a command's, which the node's config has yet to take.
	altered atomic.Bool
}

var initialSettings []int64

// RegisterSetting returns the number for Call.Setting. Call it while packages are being initialized.
func RegisterSetting(initial int64) int {
	initialSettings = append(initialSettings, initial)
	return len(initialSettings) - 1
}

// Setting returns a module's setting. It needs no lane.
func (c *Call) Setting(number int) int64 { return c.Extensions.settings[number].value.Load() }

// AlterSetting changes one on this node, as CONFIG SET would.
func (c *Call) AlterSetting(number int, value int64) {
	s := &c.Extensions.settings[number]
	s.value.Store(value)
	s.altered.Store(true)
}

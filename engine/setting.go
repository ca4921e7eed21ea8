package engine

import "sync/atomic"

// setting is a module's setting on one node. Every kind of value is held as a number.
type setting struct {
	value atomic.Int64
	// altered is set while the value is a command's, which the node's config has yet to take.
	altered bool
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
	x := c.Extensions
	x.altering.Lock()
	defer x.altering.Unlock()
	x.settings[number].value.Store(value)
	x.settings[number].altered = true
}

// Altered reports whether TakeAltered has anything to give.
func (x *Extensions) Altered() bool {
	x.altering.Lock()
	defer x.altering.Unlock()
	for number := range x.settings {
		if x.settings[number].altered {
			return true
		}
	}
	return false
}

// TakeAltered returns, by number, the values that commands have set since the last time.
func (x *Extensions) TakeAltered() map[int]int64 {
	x.altering.Lock()
	defer x.altering.Unlock()
	values := map[int]int64{}
	for number := range x.settings {
		if s := &x.settings[number]; s.altered {
			values[number], s.altered = s.value.Load(), false
		}
	}
	return values
}

// Configure puts a config's values in force, apart from those that it has yet to take.
func (x *Extensions) Configure(values map[int]int64) {
	x.altering.Lock()
	defer x.altering.Unlock()
	for number, value := range values {
		if s := &x.settings[number]; !s.altered {
			s.value.Store(value)
		}
	}
}

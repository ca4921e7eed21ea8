// Package bootclock reads a monotonic clock that keeps counting while the
// machine is suspended, which Go's own does not. Leases are measured on it.
package bootclock

import (
	"time"

	"golang.org/x/sys/unix"
)

// Now returns the time since an arbitrary moment before this process started.
func Now() time.Duration {
	var now unix.Timespec
	if err := unix.ClockGettime(clockID, &now); err != nil {
		panic("bootclock: " + err.Error())
	}
	return time.Duration(now.Nano())
}

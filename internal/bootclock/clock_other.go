//go:build !linux

package bootclock

import "golang.org/x/sys/unix"

// On macOS this clock counts sleep.
const clockID = unix.CLOCK_MONOTONIC

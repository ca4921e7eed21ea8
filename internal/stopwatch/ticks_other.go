//go:build !amd64

package stopwatch

import "time"

func ticks() uint64 { return uint64(time.Since(epoch)) }

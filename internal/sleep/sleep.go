// Package sleep is time.Sleep that a context can cut short.
package sleep

import (
	"context"
	"time"
)

// For waits until d has passed or ctx has ended. It returns nil unless ctx has.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

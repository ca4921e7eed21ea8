// Package progress shows how far a long job has come: as a bar with an estimate
// on a terminal, and as a plain line every few seconds anywhere else.
package progress

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/shoal/shoal/internal/terminal"
)

const lineInterval = 5 * time.Second

// Bar may be used from several goroutines.
type Bar struct {
	mu             sync.Mutex
	out            io.Writer
	drawn          *progressbar.ProgressBar // nil unless out is a terminal
	label, unit    string
	done, total    int64
	began, printed time.Time
}

// New begins a job of total units, such as "keys". A total of 0 is unknown.
func New(out io.Writer, label string, total int64, unit string) *Bar {
	b := &Bar{out: out, label: label, unit: unit, total: total, began: time.Now(), printed: time.Now()}
	if terminal.Is(out) {
		if total == 0 {
			total = -1
		}
		b.drawn = progressbar.NewOptions64(total, progressbar.OptionSetWriter(out), progressbar.OptionSetDescription(label),
			progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString(unit), progressbar.OptionSetWidth(24),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0),
			progressbar.OptionSetRenderBlankState(true)) // Its clock starts when it is first drawn.
	}
	return b
}

// Set says how many units are done. The total may turn out to be too low.
func (b *Bar) Set(done int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.done = done
	if b.drawn != nil {
		if b.total > 0 {
			done = min(done, b.total-1) // The drawn bar would end by itself.
		}
		_ = b.drawn.Set64(done)
	} else if time.Since(b.printed) >= lineInterval {
		b.printed = time.Now()
		fmt.Fprintln(b.out, b.line())
	}
}

func (b *Bar) line() string {
	if b.done == 0 || b.done >= b.total {
		return fmt.Sprintf("%s: %d %s", b.label, b.done, b.unit)
	}
	left := time.Duration(float64(time.Since(b.began)) * float64(b.total-b.done) / float64(b.done))
	return fmt.Sprintf("%s: %d of %d %s (%d%%), about %v left", b.label, b.done, b.total, b.unit, 100*b.done/b.total, left.Round(time.Second))
}

// Printf writes a line of its own without tearing the bar.
func (b *Bar) Printf(format string, args ...any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.drawn != nil {
		_ = b.drawn.Clear()
	}
	terminal.Linef(b.out, format, args...)
}

// Close removes the bar, so that the caller can say how the job ended.
func (b *Bar) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.drawn != nil {
		_ = b.drawn.Clear()
		b.drawn = nil
	}
}

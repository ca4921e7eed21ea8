package observe

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// SlowCall is an entry of the slow log.
type SlowCall struct {
	ID            int64
	At            time.Time
	Took          time.Duration
	Args          []string
	Address, Name string
}

// Abridge copies at most maxArgs arguments of at most maxBytes, and says what it left out.
func Abridge(args [][]byte, maxArgs, maxBytes int) (kept []string) {
	for i, arg := range args {
		switch {
		case i == maxArgs-1 && len(args) > maxArgs:
			return append(kept, fmt.Sprintf("... (%d more arguments)", len(args)-i))
		case len(arg) > maxBytes:
			kept = append(kept, fmt.Sprintf("%s... (%d more bytes)", arg[:maxBytes], len(arg)-maxBytes))
		default:
			kept = append(kept, string(arg))
		}
	}
	return kept
}

// SlowLog has the latest slow calls. Its zero value is ready.
type SlowLog struct {
	mu     sync.Mutex
	calls  []SlowCall
	nextID int64
}

// Add gives a call its id, and keeps at most maxCalls.
func (l *SlowLog) Add(call SlowCall, maxCalls int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	call.ID = l.nextID
	l.nextID++
	l.calls = append(l.calls, call)
	l.calls = l.calls[max(0, len(l.calls)-maxCalls):]
}

// Latest returns up to count calls, the latest first.
func (l *SlowLog) Latest(count int) []SlowCall {
	l.mu.Lock()
	defer l.mu.Unlock()
	calls := slices.Clone(l.calls[max(0, len(l.calls)-count):])
	slices.Reverse(calls)
	return calls
}

// Len counts the calls.
func (l *SlowLog) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.calls)
}

// Reset forgets them.
func (l *SlowLog) Reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls = nil
}

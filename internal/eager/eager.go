// Package eager takes locks that are mostly held for less than a cache miss.
package eager

import "sync"

// Lock takes m, and reports whether that took long. A sync.Mutex that finds itself
// taken pauses for several commands' worth of time before it looks again.
func Lock(m *sync.Mutex) (waited bool) {
	const tries = 500
	for range tries {
		if m.TryLock() {
			return false
		}
	}
	m.Lock()
	return true
}

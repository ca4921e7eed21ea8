package observe

import (
	"maps"
	"strings"
	"sync"
)

// Scripts can make up error codes without end.
const maxErrorCodes, maxCodeBytes = 128, 32

// Errors counts error replies by their code. Its zero value is ready.
type Errors struct {
	mu     sync.Mutex
	byCode map[string]int64
}

// Add counts an error, by its first word.
func (e *Errors) Add(text string) {
	code, _, spaced := strings.Cut(text[:min(len(text), maxCodeBytes)], " ")
	if !spaced {
		code = "ERR"
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.byCode == nil {
		e.byCode = map[string]int64{}
	}
	if e.byCode[code] > 0 || len(e.byCode) < maxErrorCodes {
		e.byCode[strings.Clone(code)]++
	}
}

// ByCode returns the counts.
func (e *Errors) ByCode() map[string]int64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	return maps.Clone(e.byCode)
}

// Reset forgets them.
func (e *Errors) Reset() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.byCode = nil
}

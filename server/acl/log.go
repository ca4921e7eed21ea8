package acl

import (
	"slices"
	"sync"
	"time"
)

// Incident is what makes two refusals alike.
type Incident struct {
	Reason Reason
	// Context is "toplevel", "multi" or "lua".
	Context, Object, Username string
}

// Entry is a run of like refusals.
type Entry struct {
	Incident
	ID, Count        int64
	Created, Updated time.Time
	// Client describes the connection of the latest.
	Client string
}

// Log remembers recent refusals, and counts them all. Its zero value is ready.
type Log struct {
	mu sync.Mutex
	// entries has the latest last.
	entries []Entry
	nextID  int64
	counts  [Reasons]int64
}

// Add notes a refusal, and keeps at most maxEntries.
func (l *Log) Add(incident Incident, client string, now time.Time, maxEntries int) {
	const groupWithin, groupAmong = time.Minute, 10
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts[incident.Reason]++
	recent := max(0, len(l.entries)-groupAmong)
	entry := Entry{Incident: incident, ID: l.nextID, Created: now}
	if i := slices.IndexFunc(l.entries[recent:], func(e Entry) bool { return e.Incident == incident && now.Sub(e.Updated) <= groupWithin }); i >= 0 {
		entry = l.entries[recent+i]
		l.entries = slices.Delete(l.entries, recent+i, recent+i+1)
	} else {
		l.nextID++
	}
	entry.Count, entry.Updated, entry.Client = entry.Count+1, now, client
	l.entries = append(l.entries, entry)
	l.entries = l.entries[max(0, len(l.entries)-maxEntries):]
}

// Latest returns up to count entries, the latest first.
func (l *Log) Latest(count int) []Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := slices.Clone(l.entries[max(0, len(l.entries)-count):])
	slices.Reverse(entries)
	return entries
}

// Clear forgets the entries.
func (l *Log) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
}

// Counts returns the refusals for each reason since ResetCounts.
func (l *Log) Counts() [Reasons]int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts
}

// ResetCounts zeroes them.
func (l *Log) ResetCounts() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts = [Reasons]int64{}
}

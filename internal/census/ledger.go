package census

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/shoal/shoal/internal/terminal"
)

// These are the most entries of each list that a report keeps.
const (
	keptPrefixes = 1000
	keptEntries  = 100
)

// ledger gathers what the scans of all shards find.
type ledger struct {
	mu         sync.Mutex
	total      Tally
	encodings  []Encoding
	tree       prefixTree
	biggest    []Key
	thresholds []Threshold
	pending    []watched
	skipped    int64
	// refusal is the reply for the first key that was skipped.
	refusal error
}

func (l *ledger) addKeys(keys []*Key) (seen int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, key := range keys {
		l.total.add(key.tally())
		i := slices.IndexFunc(l.encodings, func(e Encoding) bool { return e.Type == key.Type && e.Encoding == key.Encoding })
		if i < 0 {
			i, l.encodings = len(l.encodings), append(l.encodings, Encoding{Type: key.Type, Encoding: key.Encoding})
		}
		l.encodings[i].add(key.tally())
		l.tree.add(key)
		if len(l.biggest) < keptEntries || key.Bytes > l.biggest[keptEntries-1].Bytes {
			named := *key
			named.Name = terminal.Name(key.Name)
			l.biggest = rank(l.biggest, named, func(a, b Key) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name)) })
		}
	}
	return l.total.Keys
}

// rank keeps the first keptEntries in order. It drops a repeat, since Redis's SCAN may list a key twice.
func rank[T comparable](list []T, entry T, order func(a, b T) int) []T {
	if !slices.Contains(list, entry) {
		i, _ := slices.BinarySearchFunc(list, entry, order)
		list = slices.Insert(list, i, entry)
	}
	return firstOf(list, keptEntries)
}

// firstOf is never nil, so that JSON has a list.
func firstOf[T any](list []T, count int) []T {
	if list == nil {
		return []T{}
	}
	return list[:min(count, len(list))]
}

func (l *ledger) skip(refusal error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.skipped++
	l.refusal = cmp.Or(l.refusal, refusal)
}

func (l *ledger) addThreshold(more Threshold) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.thresholds, func(t Threshold) bool {
		return t.Type == more.Type && t.Setting == more.Setting && t.Limit == more.Limit
	})
	if i < 0 {
		l.thresholds = append(l.thresholds, more)
		return
	}
	t := &l.thresholds[i]
	t.Keys, t.Bytes, t.SavingBytes, t.Needed = t.Keys+more.Keys, t.Bytes+more.Bytes, t.SavingBytes+more.SavingBytes, max(t.Needed, more.Needed)
}

func (l *ledger) addPending(list watched) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending = rank(l.pending, list, func(a, b watched) int { return cmp.Compare(b.Entries, a.Entries) })
}

func (l *ledger) writeTo(r *Report) {
	r.Tally, r.Skipped = l.total, l.skipped
	slices.SortFunc(l.encodings, func(a, b Encoding) int { return cmp.Compare(b.Bytes, a.Bytes) })
	slices.SortFunc(l.thresholds, func(a, b Threshold) int { return cmp.Compare(b.SavingBytes, a.SavingBytes) })
	r.Encodings, r.Biggest, r.Thresholds = firstOf(l.encodings, keptEntries), firstOf(l.biggest, keptEntries), firstOf(l.thresholds, keptEntries)

	prefixes := l.tree.prefixes()
	r.Prefixes = firstOf(prefixes, keptPrefixes)
	// A pattern of nothing but wildcards holds keys that have nothing to do with each other.
	r.Mixed = firstOf(slices.DeleteFunc(slices.Clone(prefixes), func(p Prefix) bool {
		return len(p.Types) < 2 || strings.Trim(p.Pattern, wildcard+terminal.Name(r.Separator)) == ""
	}), keptEntries)
}

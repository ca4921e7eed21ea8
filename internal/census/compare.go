package census

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// largestReport is far above what the lists that a report keeps can take.
const largestReport = 64 << 20

// Changes is what differs from an older report.
type Changes struct {
	Since time.Time `json:"since"`
	Total Change    `json:"total"`
	// These have the largest change of memory first, and leave out what has stayed the same.
	Encodings []Change `json:"encodings"`
	Prefixes  []Change `json:"prefixes"`
	Keys      []Change `json:"biggest_keys"`
	// Traffic is that between the two, or nil if the counters have started again.
	Traffic *Traffic `json:"traffic"`
}

// Change is one entry's figures, then and now.
type Change struct {
	Name        string `json:"name"`
	KeysBefore  int64  `json:"keys_before"`
	Keys        int64  `json:"keys"`
	BytesBefore int64  `json:"bytes_before"`
	Bytes       int64  `json:"bytes"`
}

func loadReport(path string) (*Report, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var old Report
	text := transform.NewReader(io.LimitReader(file, largestReport), unicode.BOMOverride(transform.Nop))
	if err := json.NewDecoder(text).Decode(&old); err != nil {
		return nil, fmt.Errorf("%s is not what shoal census --json prints: %w", path, err)
	} else if old.Format == 0 {
		return nil, fmt.Errorf("%s is not what shoal census --json prints", path)
	} else if old.Format > reportFormat {
		return nil, fmt.Errorf("%s has format %d, which takes a later version of shoal", path, old.Format)
	}
	return &old, nil
}

func (r *Report) compareWith(old *Report) {
	r.Changes = &Changes{
		Since: old.Time, Total: Change{"all keys", old.Keys, r.Keys, old.Bytes, r.Bytes},
		Encodings: changesOf(old.Encodings, r.Encodings, keptEntries, func(e Encoding) (string, Tally) { return e.Type + " " + e.Encoding, e.Tally }),
		Prefixes:  changesOf(old.Prefixes, r.Prefixes, keptPrefixes, func(p Prefix) (string, Tally) { return p.Pattern, p.Tally }),
		Keys:      changesOf(old.Biggest, r.Biggest, keptEntries, func(k Key) (string, Tally) { return inDB(k.Name, k.DB), k.tally() }),
	}
	for i, now := range r.Pending {
		for _, before := range old.Pending {
			if before.Stream == now.Stream && before.DB == now.DB && before.Group == now.Group {
				r.Pending[i].Growth = max(now.Growth, now.growthSince(before))
			}
		}
	}
	now, before := r.Traffic, old.Traffic
	between := Traffic{now.Hits - before.Hits, now.Misses - before.Misses, now.Evicted - before.Evicted, now.Expired - before.Expired,
		now.CommandMicros - before.CommandMicros, now.WrongType - before.WrongType, int64(r.Time.Sub(old.Time).Seconds())}
	const rounding = 2
	if now.UptimeSeconds+rounding >= between.UptimeSeconds && min(between.Misses, between.Evicted, between.Expired, between.CommandMicros) >= 0 {
		between.Hits = max(between.Hits-old.AddedHits, 0) // Redis's are an estimate.
		r.Changes.Traffic = &between
	}
}

func inDB(name string, db int) string {
	if db == 0 {
		return name
	}
	return fmt.Sprintf("%s (db %d)", name, db)
}

// changesOf takes lists that were cut at kept entries. What is missing from a full
// one may only have been too small for it, so that counts only if it is twice as large as the last.
func changesOf[T any](before, now []T, kept int, describe func(T) (string, Tally)) []Change {
	index := func(list []T) (byName map[string]Tally, floor int64) {
		byName = map[string]Tally{}
		for _, entry := range list {
			name, tally := describe(entry)
			if byName[name] = tally; len(list) >= kept {
				floor = 2 * tally.Bytes
			}
		}
		return byName, floor
	}
	was, wasFloor := index(before)
	is, isFloor := index(now)
	var changes []Change
	for name, tally := range is {
		if old, known := was[name]; (known || tally.Bytes > wasFloor) && (old.Keys != tally.Keys || old.Bytes != tally.Bytes) {
			changes = append(changes, Change{name, old.Keys, tally.Keys, old.Bytes, tally.Bytes})
		}
	}
	for name, old := range was {
		if _, known := is[name]; !known && old.Bytes > isFloor {
			changes = append(changes, Change{Name: name, KeysBefore: old.Keys, BytesBefore: old.Bytes})
		}
	}
	size := func(c Change) int64 { return max(c.Bytes-c.BytesBefore, c.BytesBefore-c.Bytes) }
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Or(cmp.Compare(size(b), size(a)), cmp.Compare(a.Name, b.Name)) })
	return firstOf(changes, keptEntries)
}

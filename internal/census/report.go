// Package census is `shoal census`: it looks at every key of Shoal, Redis or Valkey
// through ordinary commands, sums up what it finds, and gives advice.
//
// Its memory does not grow with the number of keys or of prefixes. Names are
// escaped as they enter a Report.
package census

import (
	"time"

	"github.com/shoal/shoal/internal/health"
)

// reportFormat changes when --compare could misread an older report.
const reportFormat = 1

// Report is one census. Each list has its largest entries first.
type Report struct {
	Format  int       `json:"census_format"`
	Time    time.Time `json:"time"`
	Address string    `json:"address"`
	Product string    `json:"product"`
	Version string    `json:"version"`
	Shards  int       `json:"shards"`
	Seconds float64   `json:"seconds"`
	Grouping
	Tally
	// Skipped counts the keys that a node listed, and then refused to describe.
	Skipped int64 `json:"skipped_keys"`

	Encodings  []Encoding  `json:"encodings"`
	Prefixes   []Prefix    `json:"prefixes"`
	Mixed      []Prefix    `json:"mixed_prefixes"`
	Biggest    []Key       `json:"biggest_keys"`
	Thresholds []Threshold `json:"past_thresholds"`
	Pending    []Pending   `json:"pending_lists"`
	Commands   []Costly    `json:"costly_commands"`
	Traffic    Traffic     `json:"traffic"`
	// AddedHits is what this census has added to the hits that the next one will find.
	AddedHits int64 `json:"added_hits"`

	Findings []health.Finding `json:"findings"`
	Changes  *Changes         `json:"changes,omitempty"`
}

// Tally sums some keys.
type Tally struct {
	Keys  int64 `json:"keys"`
	Bytes int64 `json:"bytes"`
	// Expiring counts those that have a TTL.
	Expiring      int64 `json:"expiring_keys"`
	ExpiringBytes int64 `json:"expiring_bytes"`
}

func (t *Tally) add(more Tally) {
	t.Keys += more.Keys
	t.Bytes += more.Bytes
	t.Expiring += more.Expiring
	t.ExpiringBytes += more.ExpiringBytes
}

// Encoding sums the keys of one type and encoding.
type Encoding struct {
	Type     string `json:"type"`
	Encoding string `json:"encoding"`
	Tally
}

// Prefix sums the keys whose names fit a pattern, such as user:*:cart.
type Prefix struct {
	Pattern string `json:"pattern"`
	Tally
	Types []TypeShare `json:"types"`
}

// TypeShare is a prefix's keys of one type.
type TypeShare struct {
	Type    string `json:"type"`
	Keys    int64  `json:"keys"`
	Example string `json:"example"`
}

// Key describes one key.
type Key struct {
	Name     string `json:"name"`
	DB       int    `json:"db"`
	Node     string `json:"node"`
	Type     string `json:"type"`
	Encoding string `json:"encoding"`
	Bytes    int64  `json:"bytes"`
	// Items is known for streams, and for collections that are not compact.
	Items    int64 `json:"items,omitempty"`
	Expiring bool  `json:"expiring"`
}

func (k *Key) tally() Tally {
	if k.Expiring {
		return Tally{1, k.Bytes, 1, k.Bytes}
	}
	return Tally{Keys: 1, Bytes: k.Bytes}
}

// Threshold sums the keys that a slightly higher setting would keep compact.
type Threshold struct {
	Type string `json:"type"`
	// Setting is empty for keys that fit their limits again, but have kept the large encoding.
	Setting string `json:"setting"`
	Limit   int64  `json:"limit"`
	// Needed is the lowest limit that would hold them all.
	Needed int64 `json:"needed"`
	Keys   int64 `json:"keys"`
	Bytes  int64 `json:"bytes"`
	// SavingBytes is an estimate.
	SavingBytes int64  `json:"saving_bytes"`
	Example     string `json:"example"`
	// Partial says that more keys were candidates than a census reads.
	Partial bool `json:"partial"`
}

// Pending is a consumer group's list of entries that were delivered and not acknowledged.
type Pending struct {
	Stream  string `json:"stream"`
	DB      int    `json:"db"`
	Group   string `json:"group"`
	Entries int64  `json:"entries"`
	// Undelivered is what XINFO calls the lag.
	Undelivered int64 `json:"undelivered"`
	// OldestSeconds is how long ago the first entry was last delivered.
	OldestSeconds int64 `json:"oldest_seconds"`
	// Growth is how many entries the list gained, during the census or since the compared one, while its oldest stayed.
	Growth int64  `json:"growth"`
	Oldest string `json:"oldest_id"`
}

// Costly is a command whose time grows with the data, or one that SLOWLOG has seen.
type Costly struct {
	Command string `json:"command"`
	Calls   int64  `json:"calls"`
	Micros  int64  `json:"micros"`
	// Slow counts its entries in SLOWLOG. SlowestOn is the key or pattern of the slowest.
	Slow          int64  `json:"slow_calls"`
	SlowestMicros int64  `json:"slowest_micros"`
	SlowestOn     string `json:"slowest_on,omitempty"`
}

// Traffic sums the nodes' counters from before the census. Only primaries count evictions and expiries.
type Traffic struct {
	Hits          int64 `json:"hits"`
	Misses        int64 `json:"misses"`
	Evicted       int64 `json:"evicted_keys"`
	Expired       int64 `json:"expired_keys"`
	CommandMicros int64 `json:"command_micros"`
	WrongType     int64 `json:"wrongtype_errors"`
	// UptimeSeconds is that of the youngest node.
	UptimeSeconds int64 `json:"uptime_seconds"`
}

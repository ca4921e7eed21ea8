// Package page is the dashboard: what it shows, how that is gathered from
// the nodes, and the document that draws it, live or from a drill's recording.
//
// Nothing here reads keys or values. The document writes every string as text.
package page

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/shoal/shoal/internal/health"
	"github.com/shoal/shoal/server/observe"
)

// Sheet is what one node tells of itself.
type Sheet struct {
	health.Report
	// At is when, by its own clock.
	At time.Time
	// Times counts all its commands by how long they ran.
	Times  observe.Histogram
	Events []Event
	Door   Door
}

var linkError = regexp.MustCompile(`(?m)^master_link_error:.*`)

// withholdCauses replaces the texts of errors, since one may quote a key.
func (s *Sheet) withholdCauses() {
	s.Info = linkError.ReplaceAllLiteralString(s.Info, "master_link_error:INFO replication says why")
	s.Migrations = slices.Clone(s.Migrations)
	for i, m := range s.Migrations {
		if m.LastError != "" {
			s.Migrations[i].LastError = "CLUSTER MIGRATION STATUS says why"
		}
	}
}

// Door is how a browser can go on with a node's page once the one that served it has gone.
type Door struct {
	// Origin is empty if the node has no page.
	Origin string
	// Key signs the tickets that it accepts.
	Key []byte
}

// Event is an entry of the timeline.
type Event struct {
	At time.Time `json:"at"`
	// Key is the same whichever node tells of it.
	Key  string `json:"key"`
	Kind string `json:"kind"`
	Text string `json:"text"`
}

// Frame is the cluster at one moment.
type Frame struct {
	At time.Time `json:"at"`
	health.State
	// Rates are by node address, for the nodes that have answered twice.
	Rates map[string]Rate `json:"rates"`
	// Median and Tail are percentiles 50 and 99, in seconds, of the commands run since the last frame.
	Median float64 `json:"median,omitempty"`
	Tail   float64 `json:"tail,omitempty"`
	Events []Event `json:"events,omitempty"`
	// Doors are those of the first few nodes.
	Doors []Door `json:"-"`
}

// Rate is a node's counters per second.
type Rate struct {
	Commands float64 `json:"commands"`
	Hits     float64 `json:"hits"`
	Misses   float64 `json:"misses"`
}

// meter turns one node's counters into rates.
type meter struct {
	at      time.Time
	figures *health.Figures
	times   observe.Histogram
	// rate is nil until there are two readings of one process, close together.
	rate *Rate
}

// read adds to recent the commands that are new since the last reading.
func (m *meter) read(sheet *Sheet, now *health.Figures, recent *observe.Histogram) {
	if sheet.At.Equal(m.at) {
		return
	}
	was, elapsed := cmp.Or(m.figures, &health.Figures{}), sheet.At.Sub(m.at)
	m.rate = nil
	if elapsed > 0 && elapsed < stale && was.Info["run_id"] == now.Info["run_id"] && now.Commands >= was.Commands {
		per := func(more int64) float64 { return float64(max(more, 0)) / elapsed.Seconds() }
		m.rate = &Rate{per(now.Commands - was.Commands), per(now.Hits - was.Hits), per(now.Misses - was.Misses)}
		for i, count := range &sheet.Times {
			recent[i] += max(count-m.times[i], 0)
		}
	}
	m.at, m.figures, m.times = sheet.At, now, sheet.Times
}

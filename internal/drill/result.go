package drill

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/shoal/shoal/internal/drill/history"
	"github.com/shoal/shoal/internal/drill/traffic"
	"github.com/shoal/shoal/server/page"
)

// noticeable is the shortest pause in a shard's writes that the timeline shows.
const noticeable = 100 * time.Millisecond

// seconds is a duration that prints, in JSON too, to the millisecond.
type seconds time.Duration

func (s seconds) number() string {
	return strconv.FormatFloat(time.Duration(s).Seconds(), 'f', 3, 64)
}

func (s seconds) String() string               { return s.number() + " s" }
func (s seconds) MarshalJSON() ([]byte, error) { return []byte(s.number()), nil }

type event struct {
	At   seconds `json:"at"`
	What string  `json:"what"`
	// kind is a page.Event's.
	kind string
}

// episode runs from a fault, or several, until the cluster is whole again.
type episode struct {
	Name  string  `json:"fault"`
	Shard int     `json:"shard"`
	Start seconds `json:"start"`
	End   seconds `json:"end"`
	// Outage is the longest time in which the shard acknowledged no write, and
	// Elsewhere the longest of any other shard.
	Outage    seconds `json:"outage"`
	Elsewhere seconds `json:"outage_elsewhere"`
}

// result is the outcome of a run.
type result struct {
	Passed   bool             `json:"passed"`
	Seed     uint64           `json:"seed"`
	Began    time.Time        `json:"began"`
	Timeline []event          `json:"timeline"`
	Episodes []episode        `json:"faults"`
	Findings history.Findings `json:"checks"`
	// ReplicasEqual is nil if the data could not be read.
	ReplicasEqual *bool          `json:"replicas_equal"`
	Errors        map[string]int `json:"client_errors"`
	// Problems are failures other than the findings, such as a shard that stayed down.
	Problems []string `json:"problems,omitempty"`
	Logs     string   `json:"logs,omitempty"`

	// These are for --report.
	frames  []page.Frame
	traffic []page.Traffic
}

func (r *result) complain(err error) {
	if err != nil {
		r.Problems = append(r.Problems, err.Error())
	}
}

// measure finds the outages.
func (r *result) measure(record traffic.Record) {
	r.Errors = record.Errors
	for shard, acks := range record.Acks {
		acks = append(acks, record.Ended)
		for i := 1; i < len(acks); i++ {
			from, to := seconds(acks[i-1]), seconds(acks[i])
			r.charge(shard+1, from, to)
			if to-from < seconds(noticeable) {
				continue
			}
			r.Timeline = append(r.Timeline, event{from, fmt.Sprintf("shard %d stops acknowledging writes", shard+1), "trouble"})
			if i < len(acks)-1 {
				r.Timeline = append(r.Timeline, event{to, fmt.Sprintf("shard %d acknowledges writes again, after %v", shard+1, to-from), "recovery"})
			}
		}
	}
	r.sortTimeline()
}

// charge counts a pause against the episode in which it ends. Its start is the
// last write before the fault, and so may lie in the episode before.
func (r *result) charge(shard int, from, to seconds) {
	started, _ := slices.BinarySearchFunc(r.Episodes, to, func(e episode, at seconds) int { return cmp.Compare(e.Start, at) })
	if started == 0 {
		return
	}
	if e := &r.Episodes[started-1]; e.Shard == shard {
		e.Outage = max(e.Outage, to-from)
	} else {
		e.Elsewhere = max(e.Elsewhere, to-from)
	}
}

func (r *result) sortTimeline() {
	slices.SortStableFunc(r.Timeline, func(a, b event) int { return cmp.Compare(a.At, b.At) })
}

func (r *result) judge(ctx context.Context, record traffic.Record, shards []lists) {
	stored := lists{}
	for _, shard := range shards {
		maps.Copy(stored, shard)
	}
	// A key that holds only refused writes has no operations, and a lost one no list.
	names := slices.AppendSeq(slices.Collect(maps.Keys(stored)), maps.Keys(record.Ops))
	slices.Sort(names)
	var keys []history.Key
	for _, name := range slices.Compact(names) {
		keys = append(keys, history.Key{Name: name, Ops: record.Ops[name], Final: stored[name]})
	}
	r.Findings = history.Check(ctx, keys)
	if f := r.Findings; f.Lost > 0 {
		r.Timeline = append(r.Timeline,
			event{seconds(f.FirstLost), "the first write that is later lost is acknowledged", "trouble"},
			event{seconds(f.LastLost), "the last write that is later lost is acknowledged", "trouble"})
		r.sortTimeline()
	}
	r.Passed = r.Findings.Clean() && len(r.Problems) == 0
}

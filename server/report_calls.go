package server

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shoal/shoal/server/acl"
	"github.com/shoal/shoal/server/observe"
	"github.com/shoal/shoal/server/web"
)

// These are INFO's fields about the commands that have run.

func (r *report) called() iter.Seq2[string, *observe.Counts] {
	return func(yield func(string, *observe.Counts) bool) {
		for id, counts := range r.counted() {
			if counts != nil && !yield(r.commands.All()[id].Name, counts) {
				return
			}
		}
	}
}

func in(unit, d time.Duration) float64 { return float64(d) / float64(unit) }

func (r *report) commandStats() {
	for name, c := range r.called() {
		line := fmt.Sprintf("calls=%d,usec=%d,usec_per_call=%.2f,rejected_calls=%d,failed_calls=%d",
			c.Calls, c.Took.Microseconds(), in(time.Microsecond, c.Took)/float64(max(c.Calls, 1)), c.Rejected, c.Failed)
		if c.Slow > 0 {
			line += fmt.Sprintf(",slowlog_count=%d,slowlog_time_ms_sum=%.2f,slowlog_time_ms_max=%.2f",
				c.Slow, in(time.Millisecond, c.SlowTook), in(time.Millisecond, c.Slowest))
		}
		r.text("cmdstat_"+name, line)
	}
}

func (r *report) latencyStats() {
	for name, c := range r.called() {
		var parts []string
		for _, percent := range r.cfg.LatencyPercentiles {
			parts = append(parts, fmt.Sprintf("p%s=%.3f", strconv.FormatFloat(percent, 'f', -1, 64), in(time.Microsecond, c.Histogram.Percentile(percent))))
		}
		if r.cfg.LatencyTracking && len(parts) > 0 && c.Histogram.Total() > 0 {
			r.text("latency_percentiles_usec_"+name, strings.Join(parts, ","))
		}
	}
}

// fieldName keeps a script's error code from forging INFO's lines.
var fieldName = strings.NewReplacer("\r", "_", "\n", "_", ":", "_", "#", "_").Replace

func (r *report) errorStats() {
	counts := r.errors.ByCode()
	for _, code := range slices.Sorted(maps.Keys(counts)) {
		r.textf("errorstat_"+fieldName(code), "count=%d", counts[code])
	}
}

func (r *report) slowAndDenied() {
	all := r.calls.Slow()
	r.total("slowlog_commands_count", all.Slow)
	r.textf("slowlog_commands_time_ms_max", "%.2f", in(time.Millisecond, all.Slowest))
	r.put(web.Total, "slowlog_commands_time_ms_sum", fmt.Sprintf("%.2f", in(time.Millisecond, all.SlowTook)))
	denied := r.denials.Counts()
	r.total("acl_access_denied_auth", denied[acl.Auth])
	r.total("acl_access_denied_cmd", denied[acl.Command])
	r.total("acl_access_denied_key", denied[acl.Key])
	r.total("acl_access_denied_channel", denied[acl.Channel])
	r.total("acl_access_denied_tls_cert", denied[acl.Certificate])
}

package drill

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// report is the outcome of every run.
type report struct {
	Passed   bool     `json:"passed"`
	Scenario string   `json:"scenario"`
	Server   string   `json:"server"`
	Outages  []outage `json:"outages"`
	Runs     []result `json:"runs"`
}

// outage sums up the episodes of one name.
type outage struct {
	Fault     string  `json:"fault"`
	Count     int     `json:"count"`
	Median    seconds `json:"median"`
	Longest   seconds `json:"longest"`
	Elsewhere seconds `json:"longest_elsewhere"`
}

func (r *report) sumUp() {
	r.Passed = !slices.ContainsFunc(r.Runs, func(run result) bool { return !run.Passed })
	outages, elsewhere := map[string][]seconds{}, map[string]seconds{}
	for _, run := range r.Runs {
		for _, e := range run.Episodes {
			outages[e.Name], elsewhere[e.Name] = append(outages[e.Name], e.Outage), max(elsewhere[e.Name], e.Elsewhere)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(outages)) {
		all, n := slices.Sorted(slices.Values(outages[name])), len(outages[name])
		r.Outages = append(r.Outages, outage{name, n, (all[(n-1)/2] + all[n/2]) / 2, all[n-1], elsewhere[name]})
	}
}

// String is the closing table.
func (r report) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "FAULT\tTIMES\tMEDIAN OUTAGE\tLONGEST\tLONGEST ON ANOTHER SHARD")
	for _, o := range r.Outages {
		fmt.Fprintf(table, "%s\t%d\t%v\t%v\t%v\n", o.Fault, o.Count, o.Median, o.Longest, o.Elsewhere)
	}
	_ = table.Flush() // A Builder cannot fail.
	if r.Passed {
		text.WriteString("\nPassed.\n")
	}
	return text.String()
}

// String is a run's timeline and verdicts.
func (r result) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "Seed %d, clock started at %s\n", r.Seed, r.Began.Format("15:04:05.000"))
	for _, e := range r.Timeline {
		fmt.Fprintf(&text, "%10v  %s\n", e.At, e.What)
	}
	text.WriteByte('\n')
	for _, verdict := range r.verdicts() {
		fmt.Fprintf(&text, "  %-15s %s\n", verdict[0], verdict[1])
	}
	return text.String()
}

func (r result) longestOutage() (longest seconds) {
	for _, e := range r.Episodes {
		longest = max(longest, e.Outage, e.Elsewhere)
	}
	return longest
}

// verdicts are labels with their texts.
func (r result) verdicts() (lines [][2]string) {
	line := func(label, format string, args ...any) {
		lines = append(lines, [2]string{label, fmt.Sprintf(format, args...)})
	}
	line("Longest outage", "%v", r.longestOutage())
	if f := r.Findings; r.ReplicasEqual == nil {
		line("Linearizable", "%s", f.Verdict)
	} else {
		line("Writes lost", "%d of %d acknowledged", f.Lost, f.Acknowledged)
		line("Other writes", "%d got no reply, and %d of those happened; %d happened twice or although refused", f.Unknown, f.Applied, f.Phantoms)
		line("Linearizable", "%s, with %d reads", f.Verdict, f.Reads)
		line("Replica reads", "%d of %d went back or showed a write that was lost", f.BadReplicaReads, f.ReplicaReads)
		line("Replicas", "%s", map[bool]string{true: "equal their primaries", false: "DIFFER from their primaries"}[*r.ReplicasEqual])
	}
	var causes []string
	for _, cause := range slices.Sorted(maps.Keys(r.Errors)) {
		causes = append(causes, fmt.Sprintf("%s: %d", cause, r.Errors[cause]))
	}
	if len(causes) > 0 {
		line("Client errors", "%s", strings.Join(causes, ", "))
	}
	for _, problem := range r.Problems {
		line("Problem", "%s", problem)
	}
	if r.Findings.Witness != nil {
		line("Witness", "%s, drawn in history.html beside the logs", r.Findings.Witness.Name)
	}
	if r.Logs != "" {
		line("Logs", "%s", r.Logs)
	}
	return lines
}

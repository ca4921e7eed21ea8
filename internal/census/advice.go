package census

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shoal/shoal/internal/health"
	"github.com/shoal/shoal/internal/terminal"
)

const (
	// bigKeyBytes is a size that takes milliseconds to read or move.
	bigKeyBytes = 10 << 20
	// worthSaving is a share of all keys' memory.
	worthSaving = 0.01
	// stalePending is how long an entry may wait before its consumer seems gone.
	stalePending = time.Hour
	// A command is heavy with that share of all commands' time, and at least that much of its own in all and for each call.
	heavyShare, heavyTotal, heavyCall = 0.1, 100 * time.Millisecond, 100 * time.Microsecond
	// mostOfAKind keeps one kind of advice from burying the others.
	mostOfAKind = 5
)

func (c *census) advise() {
	r := &c.report
	r.Findings = []health.Finding{}
	r.adviseOnKeys()
	r.adviseOnCommands()
	r.adviseOnHits()
	c.adviseOnPolicy()
	c.adviseOnHeadroom()
	if r.Skipped > 0 {
		r.find(health.Warning, "skipped-keys", "%s left out: %v", count(r.Skipped, "key was", "keys were"), c.ledger.refusal)
	}
	if slices.ContainsFunc(c.sources, func(s *source) bool { return s.touches }) {
		r.find(health.Notice, "unread-keys", "Lengths, thresholds and pending lists were left out: without CLIENT NO-TOUCH, reading them would change which keys are evicted.")
	}
	if slices.ContainsFunc(c.sources, func(s *source) bool { return len(s.settings) == 0 }) {
		r.find(health.Notice, "unread-settings", "Thresholds and the limits on buffers were left out, since CONFIG GET was refused.")
	}
	health.SortFindings(r.Findings)
}

func (r *Report) find(severity health.Severity, code, format string, args ...any) {
	alike := 0
	for _, finding := range r.Findings {
		if finding.Code == code {
			alike++
		}
	}
	if alike < mostOfAKind {
		r.Findings = append(r.Findings, health.Finding{Severity: severity, Code: code, Text: fmt.Sprintf(format, args...)})
	}
}

func count(number int64, one, many string) string {
	if number == 1 {
		return "1 " + one
	}
	return humanize.Comma(number) + " " + many
}

func (r *Report) adviseOnKeys() {
	for _, key := range r.Biggest {
		if key.Bytes >= bigKeyBytes {
			r.find(health.Notice, "big-key", "The %s %s takes %s. One key cannot be spread over shards, and reading it whole is slow; consider splitting it.",
				key.Type, key.Name, terminal.Bytes(key.Bytes))
		}
	}
	for _, t := range r.Thresholds {
		keys := count(t.Keys, t.Type+" key is", t.Type+" keys are")
		if t.Partial {
			keys = "At least " + keys
		}
		switch {
		case !t.Partial && float64(t.SavingBytes) < worthSaving*float64(r.Bytes):
		case t.Setting == "":
			r.find(health.Notice, "threshold", "%s small enough to be compact again, such as %s. A restart, or DUMP and RESTORE, would save about %s.",
				keys, t.Example, terminal.Bytes(t.SavingBytes))
		default:
			r.find(health.Notice, "threshold", "%s just past %s %d, such as %s. Raising it to %d would save about %s, as they are written anew or reloaded.",
				keys, t.Setting, t.Limit, t.Example, t.Needed, terminal.Bytes(t.SavingBytes))
		}
	}
	for _, p := range r.Mixed {
		severity, outlook := health.Notice, "A command meant for one type gets WRONGTYPE from the other."
		if r.Traffic.WrongType > 0 {
			severity, outlook = health.Warning, "Clients have had "+count(r.Traffic.WrongType, "WRONGTYPE error", "WRONGTYPE errors")+", perhaps from these."
		}
		odd := p.Types[len(p.Types)-1]
		r.find(severity, "mixed-types", "%s holds mixed types: %s, but %s such as %s. %s", p.Pattern,
			count(p.Types[0].Keys, p.Types[0].Type+" key", p.Types[0].Type+" keys"), count(odd.Keys, odd.Type+" key", odd.Type+" keys"), odd.Example, outlook)
	}
	for _, p := range r.Pending {
		const remedy = "Have its consumers XACK, and take over a dead one's entries with XAUTOCLAIM."
		if p.Growth > 0 {
			r.find(health.Warning, "pending-growing", "The pending list of group %s on %s has grown by %s to %s, and its oldest entry has stayed. %s",
				p.Group, p.Stream, humanize.Comma(p.Growth), humanize.Comma(p.Entries), remedy)
		} else if age := seconds(p.OldestSeconds); age >= stalePending {
			r.find(health.Warning, "pending-stale", "Group %s on %s has %s pending, the oldest for %v. %s", p.Group, p.Stream, count(p.Entries, "entry", "entries"), age, remedy)
		}
	}
}

func seconds(count int64) time.Duration { return time.Duration(count) * time.Second }
func micros(count int64) time.Duration  { return time.Duration(count) * time.Microsecond }

func (r *Report) adviseOnCommands() {
	for _, c := range r.Commands {
		remedy, each := remedies[strings.ToLower(c.Command)], micros(c.Micros/max(c.Calls, 1))
		var evidence []string
		if float64(c.Micros) >= heavyShare*float64(r.Traffic.CommandMicros) && micros(c.Micros) >= heavyTotal && each >= heavyCall {
			evidence = append(evidence, fmt.Sprintf("has taken %s of all commands' time, in %s of %v each",
				terminal.Percent(c.Micros, r.Traffic.CommandMicros), count(c.Calls, "call", "calls"), each))
		}
		if c.Slow > 0 {
			evidence = append(evidence, fmt.Sprintf("is in SLOWLOG %s, at worst for %v on %s", count(c.Slow, "time", "times"), micros(c.SlowestMicros), c.SlowestOn))
		}
		if remedy != "" && len(evidence) > 0 {
			r.find(health.Warning, "costly-command", "%s, whose time grows with the data, %s. %s", c.Command, strings.Join(evidence, ", and "), remedy)
		}
	}
}

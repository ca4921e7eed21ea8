package census

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shoal/shoal/internal/health"
	"github.com/shoal/shoal/internal/terminal"
)

// render shows the first rows of each list, and ends with the advice, which is then on the screen.
func (r *Report) render(page *terminal.Page, rows int) {
	page.Linef(terminal.Bold, "%s %s at %s: %s in %s on %s, counted in %.1f s", r.Product, r.Version, r.Address,
		count(r.Keys, "key", "keys"), terminal.Bytes(r.Bytes), count(int64(r.Shards), "shard", "shards"), r.Seconds)
	page.Linef(terminal.Plain, "Since the nodes started: %s", r.Traffic)
	r.renderMemory(page, rows)
	r.renderOddities(page, rows)
	if r.Changes != nil {
		r.Changes.render(page, rows)
	}
	if page.Gap(); len(r.Findings) == 0 {
		page.Linef(terminal.Green, "Nothing needs attention.")
		return
	}
	page.Linef(terminal.Bold, "Advice")
	health.Show(page, r.Findings)
}

func (t Traffic) String() string {
	lookups, hits := t.Hits+t.Misses, ""
	if lookups > 0 {
		hits = " (" + terminal.Percent(t.Hits, lookups) + " hits)"
	}
	return fmt.Sprintf("%s%s, %s, %s", count(lookups, "read", "reads"), hits, count(t.Evicted, "eviction", "evictions"), count(t.Expired, "expiry", "expiries"))
}

func (r *Report) renderMemory(page *terminal.Page, rows int) {
	figures := []string{">KEYS", ">MEMORY", ">SHARE", ">EACH", ">WITH TTL"}
	cells := func(t Tally, labels ...string) []string {
		return append(labels, humanize.Comma(t.Keys), terminal.Bytes(t.Bytes), terminal.Percent(t.Bytes, r.Bytes),
			terminal.Bytes(t.Bytes/max(t.Keys, 1)), terminal.Percent(t.Expiring, t.Keys))
	}
	types := terminal.NewTable(append([]string{"TYPE", "ENCODING"}, figures...)...)
	for _, group := range byType(r.Encodings) {
		if len(group) == 2 {
			group = group[1:]
		}
		for i, e := range group {
			if i > 0 {
				e.Type = ""
			}
			types.Add(terminal.Plain, cells(e.Tally, e.Type, e.Encoding)...)
		}
	}
	page.Table("By type and encoding", types)

	prefixes, rest := terminal.NewTable(append([]string{"PREFIX", "TYPES"}, figures...)...), r.Tally
	for _, p := range firstOf(r.Prefixes, rows) {
		var names []string
		for _, share := range p.Types {
			names = append(names, share.Type)
		}
		prefixes.Add(terminal.Plain, cells(p.Tally, p.Pattern, strings.Join(names, ", "))...)
		rest.add(Tally{-p.Keys, -p.Bytes, -p.Expiring, -p.ExpiringBytes})
	}
	if rest.Keys > 0 {
		prefixes.Add(terminal.Faint, cells(rest, "(all others)", "")...)
	}
	page.Table("By prefix", prefixes)

	keys := terminal.NewTable("KEY", "TYPE", ">MEMORY", ">ITEMS", "NODE")
	for _, k := range firstOf(r.Biggest, rows) {
		keys.Add(terminal.Plain, inDB(k.Name, k.DB), k.Type, terminal.Bytes(k.Bytes), unlessZero(k.Items), k.Node)
	}
	page.Table("Biggest keys", keys)
}

// byType starts each type's encodings with their sum.
func byType(encodings []Encoding) (groups [][]Encoding) {
	for _, e := range encodings {
		i := slices.IndexFunc(groups, func(group []Encoding) bool { return group[0].Type == e.Type })
		if i < 0 {
			i, groups = len(groups), append(groups, []Encoding{{Type: e.Type, Encoding: "(all)"}})
		}
		groups[i][0].add(e.Tally)
		groups[i] = append(groups[i], e)
	}
	slices.SortStableFunc(groups, func(a, b []Encoding) int { return cmp.Compare(b[0].Bytes, a[0].Bytes) })
	return groups
}

func unlessZero(number int64) string {
	if number == 0 {
		return ""
	}
	return humanize.Comma(number)
}

func (r *Report) renderOddities(page *terminal.Page, rows int) {
	thresholds := terminal.NewTable("SETTING", ">LIMIT", ">NEEDED", ">KEYS", ">MEMORY", ">SAVING", "EXAMPLE")
	for _, t := range firstOf(r.Thresholds, rows) {
		keys := humanize.Comma(t.Keys)
		if t.Partial {
			keys += "+"
		}
		thresholds.Add(terminal.Plain, cmp.Or(t.Setting, "(a "+t.Type+" that has shrunk)"), unlessZero(t.Limit), unlessZero(t.Needed), keys,
			terminal.Bytes(t.Bytes), terminal.Bytes(t.SavingBytes), t.Example)
	}
	page.Table("Just past a compact encoding", thresholds)

	mixed := terminal.NewTable("PREFIX", "TYPE", ">KEYS", "EXAMPLE")
	for _, p := range firstOf(r.Mixed, rows) {
		for _, share := range p.Types {
			mixed.Add(terminal.Plain, p.Pattern, share.Type, humanize.Comma(share.Keys), share.Example)
			p.Pattern = ""
		}
	}
	page.Table("Prefixes with mixed types", mixed)

	pending := terminal.NewTable("STREAM", "GROUP", ">PENDING", ">GROWTH", ">OLDEST", ">UNDELIVERED")
	for _, p := range firstOf(r.Pending, rows) {
		pending.Add(terminal.Plain, inDB(p.Stream, p.DB), p.Group, humanize.Comma(p.Entries), unlessZero(p.Growth), seconds(p.OldestSeconds).String(), humanize.Comma(p.Undelivered))
	}
	page.Table("Pending lists", pending)

	commands := terminal.NewTable("COMMAND", ">CALLS", ">EACH", ">OF ALL TIME", ">IN SLOWLOG", ">SLOWEST", "ON")
	for _, c := range firstOf(r.Commands, rows) {
		slowest := ""
		if c.Slow > 0 {
			slowest = micros(c.SlowestMicros).String()
		}
		commands.Add(terminal.Plain, c.Command, humanize.Comma(c.Calls), micros(c.Micros/max(c.Calls, 1)).String(),
			terminal.Percent(c.Micros, max(r.Traffic.CommandMicros, c.Micros)), unlessZero(c.Slow), slowest, c.SlowestOn)
	}
	page.Table("O(N) and slow commands", commands)
}

func (c *Changes) render(page *terminal.Page, rows int) {
	signed := func(change int64, show func(int64) string) string {
		switch {
		case change == 0:
			return ""
		case change > 0:
			return "+" + show(change)
		}
		return show(change)
	}
	table := terminal.NewTable("WHAT", "NAME", ">KEYS", ">CHANGE", ">MEMORY", ">CHANGE")
	for i, changes := range [][]Change{{c.Total}, c.Encodings, c.Prefixes, c.Keys} {
		kind := [...]string{"total", "encoding", "prefix", "key"}[i]
		for _, e := range firstOf(changes, rows) {
			table.Add(terminal.Plain, kind, e.Name, humanize.Comma(e.Keys), signed(e.Keys-e.KeysBefore, humanize.Comma), terminal.Bytes(e.Bytes), signed(e.Bytes-e.BytesBefore, terminal.Bytes))
			kind = ""
		}
	}
	if page.Table("Changes since "+c.Since.Format(time.DateTime+" MST"), table); c.Traffic != nil {
		page.Linef(terminal.Plain, "Meanwhile: %s", c.Traffic)
	}
}

package status

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/shoal/shoal/internal/health"
	"github.com/shoal/shoal/internal/terminal"
)

// render gives the hit ratios since the reading before, if there is one.
func render(out io.Writer, now reading, before *reading) string {
	page, earlier := terminal.NewPage(out), map[string]*health.Figures{}
	if before != nil {
		for node := range before.Nodes() {
			earlier[node.Addr] = node.Figures
		}
	}
	if verdict, style := verdictOn(now.State); now.Product == "" {
		page.Linef(style, "%s", verdict)
	} else {
		page.Linef(style, "%s: %s", verdict, summary(now.State))
	}
	if len(now.Findings) > 0 {
		page.Gap()
		health.Show(page, now.Findings)
	}
	nodes := terminal.NewTable("SLOTS", "NODE", "ROLE", "STATE", ">LAG", ">KEYS", ">MEMORY", ">OF LIMIT", ">HITS", ">OPS/S")
	for _, shard := range now.Shards {
		slots := cmp.Or(health.SlotsText(shard.Slots), "-")
		if len(shard.Slots) > 2 {
			slots = fmt.Sprintf("%d in %d ranges", countSlots(shard.Slots), len(shard.Slots))
		}
		for _, node := range shard.Nodes {
			state, style := stateOf(node)
			lag := ""
			if node.Role == health.Replica && node.Up && shard.Primary().Up {
				lag = terminal.Bytes(node.LagBytes)
			}
			nodes.Add(style, append([]string{slots, node.Addr, string(node.Role), state, lag}, figuresOf(node.Figures, earlier[node.Addr])...)...)
			slots = ""
		}
	}
	page.Table("", nodes)
	moves := terminal.NewTable("MOVING SLOTS", "FROM", "TO", "HOW")
	for _, m := range now.Migrations {
		how := "streamed"
		if m.KeyByKey {
			how = "key by key"
		}
		moves.Add(terminal.Plain, health.SlotsText(m.Slots), m.From, m.To, how)
	}
	page.Table("", moves)
	return page.String()
}

func countSlots(ranges [][2]int) (count int) {
	for _, r := range ranges {
		count += r[1] - r[0] + 1
	}
	return count
}

func verdictOn(state health.State) (string, terminal.Style) {
	switch {
	case state.Healthy:
		return "Healthy", terminal.Green
	case state.Findings[0].Severity == health.Warning:
		return "Degraded", terminal.Yellow
	}
	return "Failing", terminal.Red
}

func summary(state health.State) string {
	product := state.Product + " " + state.Version
	if !state.Clustered {
		return product + ", standalone"
	}
	var nodes, up, voters, votersUp int
	for node := range state.Nodes() {
		if nodes++; node.Up {
			up++
		}
		if node.Voter {
			if voters++; node.Up {
				votersUp++
			}
		}
	}
	parts := []string{product, english.Plural(len(state.Serving()), "shard", ""), fmt.Sprintf("%d of %d nodes up", up, nodes)}
	if voters > 0 {
		parts = append(parts, fmt.Sprintf("%d of %d voters up", votersUp, voters))
	}
	return strings.Join(parts, ", ")
}

func stateOf(node *health.Node) (string, terminal.Style) {
	switch own := cmp.Or(node.Figures, new(health.Figures)); {
	case !node.Up:
		return "down", terminal.Red
	case node.Failure != "":
		return "unknown", terminal.Yellow
	case own.Loading:
		return "loading", terminal.Yellow
	case own.Phase != "" && own.Phase != "serving" && own.Phase != "following":
		return own.Phase, terminal.Yellow
	case node.Role == health.Spare:
		return "idle", terminal.Plain
	case node.Role == health.Primary:
		return "serving", terminal.Plain
	case node.InSync:
		return "in sync", terminal.Plain
	}
	return "out of sync", terminal.Yellow
}

func figuresOf(now, before *health.Figures) []string {
	if now == nil {
		return nil
	}
	hits, misses, limit := now.Hits, now.Misses, "no limit"
	if before != nil && before.Hits <= hits && before.Misses <= misses {
		hits, misses = hits-before.Hits, misses-before.Misses
	}
	if now.LimitBytes > 0 {
		limit = terminal.Percent(now.CountedBytes, now.LimitBytes) + " of " + terminal.Bytes(now.LimitBytes)
	}
	return []string{humanize.Comma(now.Keys), terminal.Bytes(now.CountedBytes), limit, terminal.Percent(hits, hits+misses), humanize.Comma(now.OpsPerSecond)}
}

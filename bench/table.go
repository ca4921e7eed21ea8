package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
)

// samples are repeated measurements of one thing.
type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// over is the median of the rounds' own ratios. Each round ran both at about the same
// time, and the machine's speed drifts by more than some of the differences.
func (s samples) over(other samples) float64 {
	var rounds samples
	for round := range other {
		rounds = append(rounds, s[round]/other[round])
	}
	return rounds.median()
}

func (s samples) String() string {
	if len(s) == 1 {
		return fmt.Sprintf("%.1f", s[0])
	}
	return fmt.Sprintf("%.0f ±%2.0f%%", s.median(), 50*(slices.Max(s)-slices.Min(s))/s.median())
}

// table has a column for each contender, then one for each of Shoal's ratios to the better peer.
type table struct {
	title         string
	contenders    []contender
	lowerIsBetter bool
	rows          []row
}

type row struct {
	name  string
	cells []samples // By contender.
}

func (t *table) add(name string, cells []samples) { t.rows = append(t.rows, row{name, cells}) }

// ratio compares a contender with the better peer.
func (t *table) ratio(r row, contender int) float64 {
	var byPeer []float64
	for i, c := range t.contenders {
		if c.isPeer {
			byPeer = append(byPeer, r.cells[contender].over(r.cells[i]))
		}
	}
	if t.lowerIsBetter {
		return slices.Max(byPeer)
	}
	return slices.Min(byPeer)
}

func (t *table) String() string {
	if len(t.rows) == 0 {
		return ""
	}
	header, footer := []string{""}, []string{"geometric mean"}
	var compared []int
	hasPeer := slices.ContainsFunc(t.contenders, func(c contender) bool { return c.isPeer })
	for i, c := range t.contenders {
		header, footer = append(header, c.name), append(footer, "")
		if hasPeer && !c.isPeer {
			compared = append(compared, i)
		}
	}
	for _, i := range compared {
		logSum := 0.0
		for _, r := range t.rows {
			logSum += math.Log(t.ratio(r, i))
		}
		header = append(header, t.contenders[i].name+" / better peer")
		footer = append(footer, fmt.Sprintf("%.2f", math.Exp(logSum/float64(len(t.rows)))))
	}
	lines := [][]string{header}
	for _, r := range t.rows {
		line := []string{r.name}
		for _, cell := range r.cells {
			line = append(line, cell.String())
		}
		for _, i := range compared {
			line = append(line, fmt.Sprintf("%.2f", t.ratio(r, i)))
		}
		lines = append(lines, line)
	}
	if len(compared) > 0 && len(t.rows) > 1 {
		lines = append(lines, footer)
	}
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 3, ' ', tabwriter.AlignRight)
	for _, line := range lines {
		fmt.Fprintln(w, strings.Join(line, "\t")+"\t")
	}
	w.Flush()
	return "\n" + t.title + "\n" + text.String()
}

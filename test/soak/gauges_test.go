package soak

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/shoal/shoal/internal/drill"
	"github.com/shoal/shoal/internal/remote"
)

const (
	megabyte       = 1 << 20
	maxMemoryBytes = 32 * megabyte
	// A folder swings between rewrites of the log, so it has a ceiling rather than a level:
	// a log that is due for one, two spare segments, and an old and a new of both its snapshot and the dump.
	folderCeilingBytes = (256+2*32)*megabyte + 4*maxMemoryBytes
	// Fewer checkpoints than this leave a node no time to warm up, and show no trend.
	leastForTrend = 30
)

// gauges are what must stay flat. From the middle third of a soak to the last, each one's level may
// rise by its noise. A count swings with the node's role, so its level is its least.
var gauges = []struct {
	name, field string
	level       func(series, string) int64
	unit, noise int64
}{
	{"RSS, MB", "used_memory_rss", series.median, megabyte, 8 * megabyte},
	{"Go heap, MB", "go_heap_live", series.median, megabyte, 3 * megabyte},
	{"goroutines", "go_goroutines", series.least, 1, 3},
	{"descriptors", "descriptors", series.least, 1, 3},
}

// measure returns a node's INFO, with its descriptors and the size of its folder.
func measure(ctx context.Context, node drill.Node) (remote.Fields, error) {
	client := connect(node.Addr())
	defer client.Close()
	info, err := client.Info(ctx).Result()
	if err != nil {
		return nil, err
	}
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", node.PID()))
	if err != nil {
		return nil, err
	}
	var folderBytes int64
	err = filepath.WalkDir(node.Dir, func(_ string, entry fs.DirEntry, err error) error {
		var file fs.FileInfo
		if err == nil {
			file, err = entry.Info()
		}
		if err == nil && file.Name() != "server.log" {
			folderBytes += file.Size()
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	if folderBytes > folderCeilingBytes {
		err = fmt.Errorf("%s holds %d MB", node.Dir, folderBytes/megabyte)
	}
	return remote.ParseInfo(fmt.Sprintf("%s\ndescriptors:%d\nfolder:%d", info, len(descriptors), folderBytes)), err
}

// series is one process at each checkpoint.
type series []remote.Fields

func (s series) sorted(field string) []int64 {
	values := make([]int64, len(s))
	for i, fields := range s {
		values[i] = fields.Int(field)
	}
	slices.Sort(values)
	return values
}

func (s series) median(field string) int64 { return s.sorted(field)[len(s)/2] }

func (s series) least(field string) int64 { return s.sorted(field)[0] }

// part returns one of some equal parts.
func (s series) part(i, of int) series { return s[i*len(s)/of : (i+1)*len(s)/of] }

func (s series) growth() (problems []error) {
	for _, g := range gauges {
		if middle, last := g.level(s.part(1, 3), g.field), g.level(s.part(2, 3), g.field); last > middle+g.noise {
			problems = append(problems, fmt.Errorf("%s rose from %d to %d", g.name, middle/g.unit, last/g.unit))
		}
	}
	return problems
}

// String has a column for each sixth of the soak.
func (s series) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(name string, value func(series) int64) {
		fmt.Fprint(table, "\n", name)
		for columns, i := min(6, len(s)), 0; i < columns; i++ {
			fmt.Fprint(table, "\t", value(s.part(i, columns)))
		}
	}
	row("up to minute", func(p series) int64 { return p[len(p)-1].Int("uptime_in_seconds") / 60 })
	for _, g := range gauges {
		row(g.name, func(p series) int64 { return g.level(p, g.field) / g.unit })
	}
	row("largest folder, MB", func(p series) int64 { return slices.Max(p.sorted("folder")) / megabyte })
	_ = table.Flush() // A Builder cannot fail.
	return text.String()
}

func TestALeakIsToldFromWarmingUp(t *testing.T) {
	var leaking, warming series
	for i := range leastForTrend {
		leaking = append(leaking, remote.Fields{"go_goroutines": fmt.Sprint(50 + i)})
		warming = append(warming, remote.Fields{"go_goroutines": fmt.Sprint(50 + 10*min(i, 4) + i%2)})
	}
	if len(leaking.growth()) != 1 || len(warming.growth()) != 0 {
		t.Errorf("a leak gives %v, and warming up %v", leaking.growth(), warming.growth())
	}
}

package drill

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shoal/shoal/internal/drill/history"
	"github.com/shoal/shoal/internal/drill/traffic"
	"github.com/shoal/shoal/internal/health"
	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/server/observe"
	"github.com/shoal/shoal/server/page"
)

const (
	frameEvery = 80 * time.Millisecond
	// A long run keeps a frame that shows nothing new only once it is this much of the run later.
	thinning = 100
	// The traffic is summed in at most maxBuckets, of at least leastBucket.
	maxBuckets  = 600
	leastBucket = 25 * time.Millisecond
)

// film watches the nodes until stop is called, if a report is wanted.
func (r *run) film(ctx context.Context) (stop func()) {
	if r.reportPath == "" {
		return func() {}
	}
	var members []page.Member
	for _, addr := range r.addrs {
		members = append(members, page.Member{Addr: addr, Ask: func(ctx context.Context, _ time.Time) page.Sheet {
			report := health.Ask(ctx, r.access.At(addr))
			view, _ := remote.ParseView(report.ClusterNodes) // The frame tells of a bad one.
			report.ID = view.Self().ID
			return page.Sheet{Report: report, At: time.Now()}
		}})
	}
	watcher, began := page.Watcher{Members: func() []page.Member { return members }}, time.Now()
	frames := []page.Frame{*watcher.Frame(ctx, 0)}
	filming, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for more := true; more; {
			more = traffic.Sleep(filming, frameEvery)
			frame, last := *watcher.Frame(ctx, 0), frames[len(frames)-1]
			if !more || outline(frame) != outline(last) || frame.At.Sub(last.At) > frame.At.Sub(began)/thinning {
				frames = append(frames, frame)
			}
		}
	}()
	return func() {
		cancel()
		<-done
		r.result.frames = frames
	}
}

// outline is a frame without its figures.
func outline(frame page.Frame) string {
	var text strings.Builder
	fmt.Fprint(&text, frame.Migrations, frame.Healthy)
	for node := range frame.Nodes() {
		if fmt.Fprint(&text, node.Addr, node.Role, node.Up, node.InSync); node.Figures != nil {
			text.WriteString(node.Phase)
		}
	}
	return text.String()
}

// sumTraffic keeps what the report plots of the clients' record.
func (r *result) sumTraffic(record traffic.Record) {
	width := max(leastBucket, record.Ended/maxBuckets)
	r.traffic = make([]page.Traffic, record.Ended/width)
	trips := make([]observe.Histogram, len(r.traffic))
	for _, ops := range record.Ops {
		for _, op := range ops {
			if i := int(op.Return / width); op.Kind == history.Write && i < len(trips) {
				trips[i].Add(op.Return - op.Call)
			}
		}
	}
	for i := range r.traffic {
		from := time.Duration(i) * width
		bucket := page.Traffic{At: r.Began.Add(from + width/2), Median: trips[i].Percentile(50).Seconds(), Tail: trips[i].Percentile(99).Seconds()}
		for _, acks := range record.Acks {
			first, _ := slices.BinarySearch(acks, from)
			end, _ := slices.BinarySearch(acks, from+width)
			bucket.Writes = append(bucket.Writes, float64(end-first)/width.Seconds())
		}
		r.traffic[i] = bucket
	}
}

func (r report) recording() page.Recording {
	recording := page.Recording{Title: fmt.Sprintf("Drill %s on %s", r.Scenario, r.Server)}
	for _, run := range r.Runs {
		events := takeovers(run.frames)
		for _, e := range run.Timeline {
			events = append(events, page.Event{At: run.Began.Add(time.Duration(e.At)), Kind: e.kind, Text: e.What})
		}
		slices.SortStableFunc(events, func(a, b page.Event) int { return a.At.Compare(b.At) })
		recording.Runs = append(recording.Runs, page.Run{
			Passed: run.Passed, Began: run.Began, Frames: run.frames, Events: events, Traffic: run.traffic,
			Verdicts: append(run.verdicts(), [2]string{"Seed", fmt.Sprint(run.Seed)}),
		})
	}
	return recording
}

// takeovers finds them in the frames, so that those of Redis show too.
func takeovers(frames []page.Frame) (events []page.Event) {
	follows := map[string]string{}
	for _, frame := range frames {
		for _, shard := range frame.Serving() {
			primary := shard.Primary().Addr
			if former := follows[primary]; former != "" && former != primary {
				events = append(events, page.Event{At: frame.At, Kind: "failover", Text: primary + " has taken over from " + former})
			}
			for _, node := range shard.Nodes {
				follows[node.Addr] = primary
			}
		}
	}
	return events
}

package page

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/internal/health"
)

// fake is a primary that has run a thousand commands a second since it began.
type fake struct {
	id     string
	began  time.Time
	frozen atomic.Bool
	events []Event
}

func (f *fake) ask(ctx context.Context, _ time.Time) Sheet {
	if f.frozen.Load() {
		<-ctx.Done()
		return Sheet{Report: health.Report{Failure: "out of reach"}}
	}
	nodes := "a a:1@2 master - 0 0 1 connected 0-99\nb b:1@2 master - 0 0 2 connected 100-16383\n"
	calls := time.Since(f.began).Milliseconds()
	sheet := Sheet{At: time.Now(), Events: f.events, Report: health.Report{
		Info:         fmt.Sprintf("run_id:%d\ntotal_commands_processed:%d\n", f.began.UnixNano(), calls),
		ClusterNodes: strings.Replace(nodes, f.id+":1@2 ", f.id+":1@2 myself,", 1),
	}}
	sheet.Times[10] = calls
	return sheet
}

func watching(t *testing.T, test func(next func() *Frame, a, b *fake)) {
	synctest.Test(t, func(t *testing.T) {
		a, b := &fake{id: "a", began: time.Now()}, &fake{id: "b", began: time.Now()}
		w := Watcher{Members: func() []Member {
			return []Member{{ID: "a", Addr: "a:1", Ask: a.ask}, {ID: "b", Addr: "b:1", Ask: b.ask}}
		}}
		test(func() *Frame {
			time.Sleep(400 * time.Millisecond)
			return w.Frame(t.Context(), 0)
		}, a, b)
	})
}

func TestRatesStartAtOnceAndSkipARestart(t *testing.T) {
	watching(t, func(next func() *Frame, _, b *fake) {
		if frame := next(); frame.Rates["a:1"].Commands != 1000 || frame.Rates["b:1"].Commands != 1000 || frame.Tail != 11*64e-9 {
			t.Errorf("the first frame has %v and a tail of %v", frame.Rates, frame.Tail)
		}
		b.began = time.Now().Add(-time.Hour)
		if rate, known := next().Rates["b:1"]; known {
			t.Errorf("across a restart the rate is %v", rate)
		}
		if rate := next().Rates["b:1"]; rate.Commands != 1000 {
			t.Errorf("after it the rate is %v", rate)
		}
	})
}

func TestFrozenNodeDelaysNoFrame(t *testing.T) {
	watching(t, func(next func() *Frame, a, _ *fake) {
		next()
		a.frozen.Store(true)
		began := time.Now()
		if !next().Shards[0].Primary().Up {
			t.Error("one late answer marks the node as down")
		}
		frame := next()
		if took := time.Since(began); took > time.Second || frame.Shards[0].Primary().Up || !frame.Shards[1].Primary().Up || len(frame.Rates) != 1 {
			t.Errorf("after %v the frame is %+v", took, frame)
		}
		a.frozen.Store(false)
		for time.Since(began) < stale+time.Second {
			frame = next()
		}
		if !frame.Shards[0].Primary().Up {
			t.Error("the node never comes back")
		}
	})
}

func TestTimelineKeepsTheEarliestAccountOfTheLatestEvents(t *testing.T) {
	watching(t, func(next func() *Frame, a, b *fake) {
		for i := range keptEvents + 50 {
			at := a.began.Add(time.Duration(i) * time.Second)
			a.events = append(a.events, Event{At: at.Add(time.Hour), Key: fmt.Sprint(i), Text: "late"})
			b.events = append(b.events, Event{At: at, Key: fmt.Sprint(i), Text: "first"})
		}
		events := next().Events
		if len(events) != keptEvents || events[0] != b.events[50] || events[keptEvents-1] != b.events[keptEvents+49] {
			t.Errorf("%d events, from %v", len(events), events[0])
		}
	})
}

func TestErrorsThatQuoteAKeyStayOffThePage(t *testing.T) {
	const cause = `["set" "session:ann"]: refused`
	for code, report := range map[string]health.Report{
		"primary-down": {Info: fmt.Sprintf("role:slave\r\nmaster_link_error:%q\r\nmaster_link_status:down\r\n", cause)},
		"migration-retrying": {
			ClusterNodes: "a a:1@2 myself,master - 0 0 1 connected 0-16383\n",
			Migrations:   []health.Migration{{Slots: [][2]int{{0, 9}}, From: "a", To: "b", LastError: cause}},
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			ask := func(context.Context, time.Time) Sheet { return Sheet{Report: report, At: time.Now()} }
			w := Watcher{Members: func() []Member { return []Member{{ID: "a", Addr: "a:1", Ask: ask}} }}
			frame, err := json.Marshal(w.Frame(t.Context(), 0))
			if text := string(frame); err != nil || !strings.Contains(text, code) || !strings.Contains(text, "says why") || strings.Contains(text, "session:ann") {
				t.Errorf("the frame is %s, with %v", frame, err)
			}
		})
	}
}

package page

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shoal/shoal/internal/health"
	"github.com/shoal/shoal/server/observe"
)

const (
	// patience is how long a frame waits for a node. Until its question is silence old, its last answer stands.
	patience = 100 * time.Millisecond
	silence  = 500 * time.Millisecond
	// stale is the age of an answer that is of no more use, and of a question that is given up.
	stale = 5 * time.Second

	keptEvents = 200
	keptDoors  = 12
)

// Member is a node to watch.
type Member struct {
	// ID is empty where a node is known only by its address.
	ID, Addr string
	// Ask returns its sheet, with the events after a time on its clock.
	Ask func(ctx context.Context, after time.Time) Sheet
}

// Promptly wraps what makes a node's sheet. That waits for any long command, and
// meanwhile the node should be shown as busy rather than down.
func Promptly(tell func(after time.Time) Sheet) func(after time.Time) Sheet {
	const mostWaiting = 4
	waiting := make(chan struct{}, mostWaiting)
	return func(after time.Time) Sheet {
		told, late := make(chan Sheet, 1), time.After(silence/2)
		select {
		case waiting <- struct{}{}:
			go func() {
				told <- tell(after)
				<-waiting
			}()
			select {
			case sheet := <-told:
				return sheet
			case <-late:
			}
		case <-late:
		}
		return Sheet{Report: health.Report{Failure: "busy with a long command", Refused: true}}
	}
}

// Watcher makes frames. It asks only when a frame is wanted, and each node
// on its own, so that one that hangs delays no other.
type Watcher struct {
	// Members lists the nodes, starting with the one whose addresses are shown.
	Members func() []Member

	mu     sync.Mutex
	peers  map[string]*peer
	events map[string]Event
	latest *Frame
}

type peer struct {
	Member
	// answer is set while a question is open.
	answer  chan Sheet
	askedAt time.Time
	// sheet is the last that did not fail, and failure what has gone wrong since.
	sheet   Sheet
	failure *health.Report
	meter
}

// Frame returns one that is at most maxAge old. It must not be changed.
func (w *Watcher) Frame(ctx context.Context, maxAge time.Duration) *Frame {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.latest == nil || time.Since(w.latest.At) > stale {
		// Rates need two readings.
		w.latest = w.compose(w.ask(ctx, silence))
		time.Sleep(patience)
	} else if time.Since(w.latest.At) < maxAge {
		return w.latest
	}
	w.latest = w.compose(w.ask(ctx, patience))
	return w.latest
}

func (w *Watcher) ask(ctx context.Context, wait time.Duration) (peers []*peer) {
	known := w.peers
	w.peers = map[string]*peer{}
	for _, member := range w.Members() {
		key := cmp.Or(member.ID, member.Addr)
		p := cmp.Or(known[key], &peer{})
		p.Member, w.peers[key], peers = member, p, append(peers, p)
		select {
		case sheet := <-p.answer:
			w.take(p, sheet)
		default:
		}
		if p.answer == nil {
			answer, after := make(chan Sheet, 1), p.sheet.At
			p.answer, p.askedAt = answer, time.Now()
			go func() {
				ctx, cancel := context.WithTimeout(ctx, stale)
				defer cancel()
				answer <- member.Ask(ctx, after)
			}()
		}
	}
	for _, p := range peers {
		if sheet, answered := p.await(wait); answered {
			w.take(p, sheet)
		} else if p.sheet.At.IsZero() && p.failure == nil || time.Since(p.askedAt) >= silence {
			p.failure = &health.Report{Failure: "no answer"}
		}
	}
	return peers
}

func (p *peer) await(wait time.Duration) (Sheet, bool) {
	if len(p.answer) > 0 {
		return <-p.answer, true
	}
	select {
	case sheet := <-p.answer:
		return sheet, true
	case <-time.After(time.Until(p.askedAt.Add(wait))):
		return Sheet{}, false
	}
}

func (w *Watcher) take(p *peer, sheet Sheet) {
	if p.answer = nil; sheet.Failure != "" {
		p.failure = &sheet.Report
		return
	}
	sheet.withholdCauses()
	p.sheet, p.failure = sheet, nil
	if w.events == nil {
		w.events = map[string]Event{}
	}
	// A node that was away sees a change late, so the earliest account is the best.
	for _, event := range sheet.Events {
		if known, seen := w.events[event.Key]; !seen || event.At.Before(known.At) {
			w.events[event.Key] = event
		}
	}
}

func (w *Watcher) compose(peers []*peer) *Frame {
	frame := &Frame{At: time.Now(), Rates: map[string]Rate{}, Events: w.timeline()}
	var answered, failed []health.Report
	byID := map[string]*peer{}
	for _, p := range peers {
		report := p.sheet.Report
		if p.failure != nil {
			// Its last view still draws the cluster if every node is down.
			report = health.Report{ID: report.ID, Failure: p.failure.Failure, Refused: p.failure.Refused, ClusterNodes: report.ClusterNodes}
		}
		if report.ID, report.Addr = cmp.Or(p.ID, report.ID), p.Addr; p.failure != nil {
			failed = append(failed, report)
		} else {
			answered, byID[report.ID] = append(answered, report), p
		}
		if p.sheet.Door.Origin != "" && len(frame.Doors) < keptDoors {
			frame.Doors = append(frame.Doors, p.sheet.Door)
		}
	}
	frame.State = health.Assess(append(answered, failed...))

	var recent observe.Histogram
	for node := range frame.Nodes() {
		if p := byID[node.ID]; p != nil && node.Figures != nil {
			if p.read(&p.sheet, node.Figures, &recent); p.rate != nil {
				frame.Rates[node.Addr] = *p.rate
			}
		}
	}
	frame.Median, frame.Tail = recent.Percentile(50).Seconds(), recent.Percentile(99).Seconds()
	return frame
}

// timeline lists the latest events, oldest first, and forgets the others.
func (w *Watcher) timeline() []Event {
	events := slices.SortedFunc(maps.Values(w.events), func(a, b Event) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Key, b.Key)) })
	excess := max(0, len(events)-keptEvents)
	for _, event := range events[:excess] {
		delete(w.events, event.Key)
	}
	return events[excess:]
}

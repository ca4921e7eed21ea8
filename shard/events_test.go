package shard

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/notify"
)

// eventLog keeps each event as its name, its key and its subkeys.
type eventLog struct {
	mu    sync.Mutex
	lines []string
}

func (l *eventLog) Send() {}

func (l *eventLog) Add(events *engine.Events) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for e := range events.All() {
		line := e.Name + " " + string(e.Key)
		for _, subkey := range e.Subkeys {
			line += " " + string(subkey)
		}
		l.lines = append(l.lines, line)
	}
}

func (l *eventLog) take() (lines []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lines, l.lines = l.lines, nil
	return lines
}

func reportingKeyspace(t *testing.T, journal Journal) (*Keyspace, *eventLog) {
	log, limits := &eventLog{}, engine.DefaultLimits()
	k := newKeyspace(t, Options{Events: log})
	limits.Events, _ = notify.Parse("AKS")
	k.SetLimits(limits)
	k.SetRole(Role{Journal: journal})
	return k, log
}

// slowJournal commits nothing until it is told how that ends.
type slowJournal struct {
	memoryJournal
	decided chan struct{}
}

func (j *slowJournal) Await(offset int64) error {
	<-j.decided
	return j.memoryJournal.Await(offset)
}

func TestEventsWaitForTheCommit(t *testing.T) {
	for _, lost := range []error{nil, errors.New("the term ended")} {
		journal := &slowJournal{memoryJournal{lost: lost}, make(chan struct{})}
		k, log := reportingKeyspace(t, journal)
		u := newUser(k)
		u.do("HSETEX", "h", "PX", "1", "FIELDS", "1", "f", "v")
		for k.KeyCount() > 0 {
			time.Sleep(time.Millisecond)
		}
		if early := log.take(); early != nil {
			t.Errorf("%q left before the commit", early)
		}
		close(journal.decided)
		u.do("SET", "last", "1")
		want := []string{"hset h f", "hexpire h f", "hexpired h f", "del h", "set last"}
		if u.Settle() != nil {
			k.events.sendThrough(u.lastBatch)
			want = nil
		}
		if got := log.take(); !slices.Equal(got, want) {
			t.Errorf("after %v: got %q, want %q", lost, got, want)
		}
	}
}

func TestEventsOfAKeyAreInOrder(t *testing.T) {
	const writers, rounds = 4, 2000
	k, log := reportingKeyspace(t, &memoryJournal{})
	var running sync.WaitGroup
	for range writers {
		running.Go(func() {
			u := newUser(k)
			for range rounds {
				u.do("SETNX", "lock", "1")
				if u.do("DEL", "lock"); u.Settle() != nil {
					t.Error("a reply was withheld")
				}
			}
		})
	}
	running.Wait()
	events := log.take()
	for i, event := range events {
		if want := [...]string{"set lock", "del lock"}[i%2]; event != want {
			t.Fatalf("event %d is %q, want %q", i, event, want)
		}
	}
	if len(events) < 2*rounds || len(events)%2 != 0 {
		t.Errorf("there were %d events", len(events))
	}
}

func TestExpiringFieldsReachSnapshotsAndWatchers(t *testing.T) {
	var now atomic.Int64
	now.Store(1000)
	k := newKeyspace(t, Options{Clock: now.Load})
	k.SetActiveExpiry(false)
	reader, watcher := newUser(k), newUser(k)
	reader.do("HSET", "h", "stays", "1", "goes", "2")
	reader.do("HPEXPIREAT", "h", "2000", "FIELDS", "1", "goes")
	if err := watcher.Watch(watcher.request("EXISTS", "h"), &watcher.ahead); err != nil {
		t.Fatal(err)
	}
	snapshot := k.BeginSnapshot(func() {})
	defer snapshot.Close()
	now.Store(3000)
	if reader.do("HGET", "h", "goes"); !watcher.watch.broken.Load() {
		t.Error("the watch is unbroken")
	}
	var file bytes.Buffer
	if _, err := snapshot.WriteTo(&file); err != nil || !bytes.Contains(file.Bytes(), []byte("goes")) {
		t.Errorf("the snapshot lacks the field: %q, %v", &file, err)
	}
}

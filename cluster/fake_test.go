package cluster

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/shoal/shoal/internal/bootclock"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/replication"
	"github.com/shoal/shoal/shard"
)

// fakeData stands in for replication and the keyspace. Its log is only a
// position, which a primary sends over real links and a replica echoes.
type fakeData struct {
	// Keyspace is nil: migrations are tested on real nodes.
	Keyspace
	changed chan struct{}

	mu      sync.Mutex
	status  replication.Status
	rule    replication.Rule
	lease   time.Duration
	links   map[net.Conn]*replication.ReplicaStatus
	endRole context.CancelFunc
	slots   *hashslot.Set
	refusal error
	keys    int64
}

func newFakeData() *fakeData {
	return &fakeData{changed: make(chan struct{}, 1), links: map[net.Conn]*replication.ReplicaStatus{}, endRole: func() {}, slots: new(hashslot.Set)}
}

func (f *fakeData) with(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fakeData) announce(change func()) {
	f.with(change)
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

// serves reports whether a write to slot would be answered now.
func (f *fakeData) serves(slot int) (ok bool) {
	f.with(func() { ok = f.status.Leading && f.slots.Has(slot) && f.lease > bootclock.Now() && f.refusal == nil })
	return ok
}

func (f *fakeData) Status() (status replication.Status) {
	f.with(func() {
		status = f.status
		status.Committed = status.Position.Offset
		for _, link := range f.links {
			status.Replicas = append(status.Replicas, *link)
		}
	})
	return status
}

func (f *fakeData) Lead(epoch uint64, rule replication.Rule) (err error) {
	f.Idle()
	f.with(func() {
		if epoch <= f.status.Position.Epoch {
			err = errors.New("the epoch does not grow")
			return
		}
		f.status.Leading, f.status.Position.Epoch, f.rule = true, epoch, rule
	})
	return err
}

func (f *fakeData) ServeReplica(conn net.Conn, peer replication.Peer) {
	defer conn.Close()
	status := f.Status()
	var echoed replication.Position
	if !status.Leading || binary.Write(conn, binary.BigEndian, status.Position) != nil || binary.Read(conn, binary.BigEndian, &echoed) != nil {
		return
	}
	f.announce(func() {
		f.links[conn] = &replication.ReplicaStatus{Peer: peer, Streaming: true, Written: echoed.Offset}
	})
	_, _ = conn.Read(make([]byte, 1))
	f.announce(func() { delete(f.links, conn) })
}

func (f *fakeData) Follow(source replication.Source) {
	f.Idle()
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	f.with(func() { f.endRole = func() { cancel(); <-done } })
	go func() {
		defer close(done)
		for ctx.Err() == nil {
			if conn, err := source.Dial(ctx); err == nil {
				f.stream(ctx, conn, source.Epoch)
			}
			time.Sleep(5 * time.Millisecond)
		}
	}()
}

func (f *fakeData) stream(ctx context.Context, conn net.Conn, epoch uint64) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	var position replication.Position
	if binary.Read(conn, binary.BigEndian, &position) != nil || position.Epoch < epoch {
		return
	}
	f.announce(func() { f.status.Position, f.status.Streaming = position, true })
	_ = binary.Write(conn, binary.BigEndian, position)
	_, _ = conn.Read(make([]byte, 1))
	f.announce(func() { f.status.Streaming = false })
}

func (f *fakeData) Idle() {
	var endRole context.CancelFunc
	f.with(func() {
		endRole, f.status.Leading, f.lease = f.endRole, false, 0
		for conn := range f.links {
			conn.Close()
		}
		clear(f.links)
	})
	endRole()
}

func (f *fakeData) ClearShort() error {
	f.with(func() { f.status.Short = false })
	return nil
}

func (f *fakeData) KeyCount() (keys int64) {
	f.with(func() { keys = f.keys })
	return keys
}

func (f *fakeData) Changed() <-chan struct{}      { return f.changed }
func (f *fakeData) Require(rule replication.Rule) { f.with(func() { f.rule = rule }) }
func (f *fakeData) SetLease(until time.Duration)  { f.with(func() { f.lease = until }) }
func (f *fakeData) Disown() error                 { return nil }
func (f *fakeData) Sync() error                   { return nil }
func (f *fakeData) Pause(bool)                    {}
func (f *fakeData) SetWriteRefusal(err error)     { f.with(func() { f.refusal = err }) }

func (f *fakeData) SetSlots(slots *shard.Slots) {
	f.with(func() { f.slots = &cmp.Or(slots, new(shard.Slots)).Owned })
}

func (f *fakeData) Flush() error {
	f.with(func() { f.keys = 0 })
	return nil
}

// SlotKeys puts every key in every slot.
func (f *fakeData) SlotKeys(int, int) ([][]byte, error) { return make([][]byte, f.KeyCount()), nil }
func (f *fakeData) Discard(int, [][]byte) error         { return nil }
func (f *fakeData) Doubt(int) (uint64, bool)            { return 0, false }
func (f *fakeData) Resolve(int, uint64)                 {}

// Package consensus keeps the topology in an etcd Raft group. Every node is in
// the group: up to five as voters, the rest as learners.
//
// A topology is published only once the commit index that covers it is on
// disk, so a node's view never goes back across a restart. The failover rules
// rely on that.
package consensus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/shoal/shoal/cluster/topology"
)

const (
	// An election starts after 6 to 11 ticks of silence. With 13 ticks to the
	// failover timeout, Raft has a leader again by the time a takeover needs one.
	ticksPerTimeout = 13
	electionTicks   = 6
	heartbeatTicks  = 2
	// snapshotEvery is how many entries the file holds at most, roughly.
	snapshotEvery = 256
	// snapshotBytes is the same for their size, since definitions can be large.
	snapshotBytes = 8 << 20
	submitRetry   = 100 * time.Millisecond
)

// ErrNoQuorum is returned by Submit when it runs out of time. The command may
// still take effect.
var ErrNoQuorum = errors.New("a majority of the cluster's voters is out of reach")

// Options configure Start. The functions must not wait.
type Options struct {
	Store *Store
	// Timeout returns the failover timeout, which sets Raft's pace.
	Timeout func() time.Duration
	Send    func(to topology.NodeID, message []byte)
	// Changed is called with each new topology, and when Status changes. Its
	// first call is during Start.
	Changed func(*topology.Topology)
	Logger  *zap.Logger
}

// Status describes the group as one node sees it.
type Status struct {
	Leader topology.NodeID
	Voters []topology.NodeID
}

// Node is one member of the group.
type Node struct {
	opts   Options
	self   topology.NodeID
	events chan func()
	ctx    context.Context
	stop   context.CancelFunc
	done   chan struct{}

	status atomic.Pointer[Status]
	// touched is when the node last knew the group to have a leader.
	touched atomic.Pointer[time.Time]
	// unwritable is set while the store refuses a change.
	unwritable atomic.Pointer[error]
	started    time.Time
	// ownSilenceTicks is this node's silenceTicks.
	ownSilenceTicks atomic.Int32

	mu      sync.Mutex
	waiters map[uint64]chan error

	// The rest belongs to the run goroutine.
	raft    *raft.RawNode
	storage *raft.MemoryStorage
	members *pb.ConfState
	applied uint64
	// unfoldedBytes of commands have been applied since the last snapshot, and
	// memory may hold heldBytes of earlier ones.
	unfoldedBytes, heldBytes int
	// timer fires when Raft is owed ticksDue ticks.
	timer    *time.Timer
	ticksDue int
	// state is nil until a joiner has its first snapshot.
	state     *topology.Topology
	published *topology.Topology
	// names maps Raft ids to nodes, and heard holds when each last spoke.
	names map[uint64]topology.NodeID
	heard map[uint64]time.Time
	steward
	resting
}

// Start runs the group that the store has founded or joined.
func Start(opts Options) (*Node, error) {
	store := opts.Store
	n := &Node{
		opts: opts, started: time.Now(), self: store.ID(), events: make(chan func(), 1024), done: make(chan struct{}),
		waiters: map[uint64]chan error{}, storage: raft.NewMemoryStorage(),
		names: map[uint64]topology.NodeID{}, heard: map[uint64]time.Time{}, resting: resting{beaten: map[uint64]time.Time{}},
	}
	n.status.Store(&Status{})
	n.touched.Store(&time.Time{})
	if store.snapshot != nil {
		if err := n.restore(store.snapshot); err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", store.path, err)
		}
	}
	if store.hard != nil {
		must(n.storage.SetHardState(store.hard))
	}
	must(n.storage.Append(store.entries))
	var err error
	n.raft, err = raft.NewRawNode(&raft.Config{
		ID: n.self.RaftID(), ElectionTick: electionTicks, HeartbeatTick: heartbeatTicks,
		Storage: n.storage, Applied: n.applied,
		MaxSizePerMsg: 1 << 20, MaxCommittedSizePerReady: 1 << 40, MaxUncommittedEntriesSize: 16 << 20, MaxInflightMsgs: 64,
		CheckQuorum: true, PreVote: true, StepDownOnRemoval: true,
		Logger: raftLogger{opts.Logger.Sugar()},
	})
	if err != nil {
		return nil, err
	}
	n.timer, n.ticksDue = time.NewTimer(n.tick()), 1
	n.ctx, n.stop = context.WithCancel(context.Background())
	n.drain()
	n.publish()
	go n.run()
	return n, nil
}

// Close stops the node, and leaves the store to the caller.
func (n *Node) Close() {
	n.stop()
	<-n.done
}

// Rewrite writes the store's file anew.
func (n *Node) Rewrite() error {
	outcome := make(chan error, 1)
	select {
	case n.events <- func() { outcome <- n.opts.Store.rewrite(n.opts.Store.contents) }:
	case <-n.done:
	}
	select {
	case err := <-outcome:
		return err
	case <-n.done:
		return n.ctx.Err()
	}
}

// Status returns the leader and the voters.
func (n *Node) Status() Status { return *n.status.Load() }

// Quorum reports whether the node is in touch with a leader.
func (n *Node) Quorum() bool { return n.heardWithin(int(n.ownSilenceTicks.Load())) }

// Unwritable returns why the node cannot write its store, or nil. Meanwhile it has no Quorum.
func (n *Node) Unwritable() error {
	if err := n.unwritable.Load(); err != nil {
		return *err
	}
	return nil
}

func (n *Node) heardWithin(ticks int) bool {
	return time.Since(*n.touched.Load()) < n.tick()*time.Duration(ticks+1)
}

// Leaderless returns how long the running node has been out of touch with a leader.
func (n *Node) Leaderless() time.Duration {
	return min(time.Since(*n.touched.Load()), time.Since(n.started))
}

func (n *Node) tick() time.Duration { return max(n.opts.Timeout()/ticksPerTimeout, time.Millisecond) }

// post hands work to the run goroutine, or drops it if that is far behind.
func (n *Node) post(event func()) {
	select {
	case n.events <- event:
	default:
	}
}

// Receive takes a message from the bus.
func (n *Node) Receive(from topology.NodeID, payload []byte) {
	m := new(pb.Message)
	if proto.Unmarshal(payload, m) != nil || m.GetTo() != n.self.RaftID() || !plausible(m) {
		return
	}
	n.post(func() {
		n.names[from.RaftID()], n.heard[from.RaftID()] = from, time.Now()
		_ = n.raft.Step(m)
		if kind := m.GetType(); kind == pb.MsgHeartbeat || kind == pb.MsgApp || kind == pb.MsgSnap || kind == pb.MsgReadIndexResp {
			if n.raft.BasicStatus().Lead == from.RaftID() {
				n.heardLeader()
			}
		}
	})
}

// plausible refuses what could not be applied if it were accepted.
func plausible(m *pb.Message) bool {
	switch m.GetType() {
	case pb.MsgSnap:
		return json.Unmarshal(m.GetSnapshot().GetData(), new(topology.Topology)) == nil
	case pb.MsgProp:
		return len(m.Entries) > 0 && !slices.ContainsFunc(m.Entries, func(e *pb.Entry) bool { return e.GetType() != pb.EntryNormal })
	}
	return true
}

// Propose offers a command and never waits. A node that cannot hear the leader
// proposes nothing: it would change the cluster without ever learning so.
func (n *Node) Propose(command topology.Command) {
	data, err := json.Marshal(command)
	must(err)
	n.propose(data)
}

func (n *Node) propose(data []byte) {
	n.post(func() { n.offer(data) })
}

// Submit proposes a command until this node has applied and published it, and
// returns its outcome.
func (n *Node) Submit(ctx context.Context, command topology.Command) error {
	command.Request = rand.Uint64() | 1
	outcome := make(chan error, 1)
	n.mu.Lock()
	n.waiters[command.Request] = outcome
	n.mu.Unlock()
	defer func() {
		n.mu.Lock()
		delete(n.waiters, command.Request)
		n.mu.Unlock()
	}()
	data, err := json.Marshal(command)
	must(err)
	for {
		// A large command takes longer, and every copy of it goes to every node.
		retry := submitRetry + time.Duration(len(data))*time.Second/(2<<20)
		if !n.Quorum() {
			retry = submitRetry / 10
		}
		n.propose(data)
		select {
		case err := <-outcome:
			return err
		case <-time.After(retry):
		case <-ctx.Done():
			return ErrNoQuorum
		case <-n.ctx.Done():
			return ErrNoQuorum
		}
	}
}

func (n *Node) settle(request uint64, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if outcome := n.waiters[request]; outcome != nil {
		delete(n.waiters, request)
		outcome <- err
	}
}

func (n *Node) run() {
	defer close(n.done)
	defer n.timer.Stop()
	if slices.Equal(n.members.GetVoters(), []uint64{n.self.RaftID()}) {
		_ = n.raft.Campaign()
	}
	for n.ctx.Err() == nil {
		n.drain()
		if n.tend() {
			continue
		}
		select {
		case <-n.timer.C:
			for range n.ticksDue {
				n.raft.Tick()
			}
			if n.leads() {
				n.touched.Store(new(n.majorityHeard()))
				n.tickIn(heartbeatTicks)
			} else {
				n.tickIn(1)
			}
		case event := <-n.events:
			event()
			for range len(n.events) {
				(<-n.events)()
			}
		case <-n.ctx.Done():
		}
	}
}

// tickIn sleeps through ticks in which Raft would do nothing, and gives it them
// all at once. A follower that hears its leader is thus never woken by time.
func (n *Node) tickIn(ticks int) {
	n.ticksDue = ticks
	// Followers hear a heartbeat together, and must not stand together.
	n.timer.Reset(time.Duration(ticks)*n.tick() - rand.N(n.tick()/2) + n.tick()/4)
}

// majorityHeard returns the time since which a majority of the voters have
// spoken. Raft lets a leader that hears nothing go on for longer, and what it
// proposed meanwhile would be committed by the next.
func (n *Node) majorityHeard() time.Time {
	times := make([]time.Time, 0, maxVoters+1)
	for _, voter := range n.members.Voters {
		if voter == n.self.RaftID() {
			times = append(times, time.Now())
		} else {
			times = append(times, n.heard[voter])
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times[(len(times)-1)/2]
}

func (n *Node) leads() bool { return n.raft.BasicStatus().RaftState == raft.StateLeader }

// must is for errors that only a bug can cause.
func must(err error) {
	if err != nil {
		panic("consensus: " + err.Error())
	}
}

// raftLogger keeps Raft's running commentary for the debug level.
type raftLogger struct{ *zap.SugaredLogger }

func (l raftLogger) Info(v ...any)                    { l.Debug(v...) }
func (l raftLogger) Infof(format string, v ...any)    { l.Debugf(format, v...) }
func (l raftLogger) Warning(v ...any)                 { l.Debug(v...) }
func (l raftLogger) Warningf(format string, v ...any) { l.Debugf(format, v...) }

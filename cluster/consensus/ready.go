package consensus

import (
	"encoding/json"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/internal/sleep"
)

// outcome is what became of a submitted command.
type outcome struct {
	request uint64
	err     error
}

// drain saves, sends and applies whatever Raft has ready.
func (n *Node) drain() {
	for n.raft.HasReady() {
		ready := n.raft.Ready()
		hasSnapshot := !raft.IsEmptySnap(ready.Snapshot)
		// Only answers vouch for what is on disk. The rest can travel while
		// this node syncs, provided that its term and vote are safe already.
		stored := n.opts.Store.hard
		settled := ready.HardState == nil || ready.GetTerm() == stored.GetTerm() && ready.GetVote() == stored.GetVote()
		early := func(m *pb.Message) bool {
			return settled && (m.GetType() == pb.MsgApp || m.GetType() == pb.MsgHeartbeat || m.GetType() == pb.MsgProp)
		}
		n.send(ready.Messages, early)

		change := update(nil, nil, ready.Entries)
		if !raft.IsEmptyHardState(ready.HardState) {
			change = update(nil, ready.HardState, ready.Entries)
			must(n.storage.SetHardState(ready.HardState))
		}
		if hasSnapshot {
			change.Snapshot = ready.Snapshot
		}
		if (hasSnapshot || change.Term != nil || len(change.Entries) > 0) && !n.save(change) {
			return
		}
		var outcomes []outcome
		if hasSnapshot {
			must(n.restore(ready.Snapshot))
			for _, request := range n.state.Requests {
				outcomes = append(outcomes, outcome{request: request})
			}
		}
		must(n.storage.Append(ready.Entries))
		n.send(ready.Messages, func(m *pb.Message) bool { return !early(m) })

		members := n.members
		for _, entry := range ready.CommittedEntries {
			outcomes = append(outcomes, n.apply(entry))
		}
		n.raft.Advance(ready)
		for _, m := range ready.Messages {
			if m.GetType() == pb.MsgSnap {
				// If it is lost, the next probe is refused and brings another.
				n.raft.ReportSnapshot(m.GetTo(), raft.SnapshotFinish)
			}
		}
		if ready.SoftState != nil && n.leads() {
			n.steward = steward{since: time.Now(), retiring: n.retiring}
			n.touched.Store(new(time.Now()))
			n.tickIn(1)
		}
		if ready.SoftState != nil || hasSnapshot || len(outcomes) > 0 {
			n.publish()
			n.nextLook = time.Time{}
		}
		for _, o := range outcomes {
			n.settle(o.request, o.err)
		}
		// A learner ignores a snapshot that does not list it.
		if n.members != members || n.unfoldedBytes > snapshotBytes || n.applied >= n.opts.Store.snapshot.GetMetadata().GetIndex()+snapshotEvery {
			n.snapshot()
		}
	}
}

func (n *Node) send(messages []*pb.Message, now func(*pb.Message) bool) {
	for _, m := range messages {
		if to, known := n.names[m.GetTo()]; known && now(m) && !n.spares(m) {
			payload, err := proto.Marshal(m)
			must(err)
			n.opts.Send(to, payload)
		}
	}
}

// save holds Raft still until the disk takes the change. It returns false if
// the node is closed first.
func (n *Node) save(change *pb.Message) bool {
	defer n.unwritable.Store(nil)
	for {
		err := n.opts.Store.save(change)
		if err == nil {
			return true
		}
		if n.unwritable.Swap(new(err)) == nil {
			n.opts.Logger.Error("This node takes no part in cluster decisions until its folder is writable", zap.Error(err))
		}
		if sleep.For(n.ctx, 200*time.Millisecond) != nil {
			return false
		}
	}
}

func (n *Node) restore(snapshot *pb.Snapshot) error {
	state := new(topology.Topology)
	if err := json.Unmarshal(snapshot.Data, state); err != nil {
		return err
	}
	n.state, n.members, n.applied = state, snapshot.GetMetadata().GetConfState(), snapshot.GetMetadata().GetIndex()
	return n.storage.ApplySnapshot(snapshot)
}

func (n *Node) apply(entry *pb.Entry) (o outcome) {
	n.applied = entry.GetIndex()
	switch {
	case entry.GetType() == pb.EntryConfChange:
		change := new(pb.ConfChange)
		must(proto.Unmarshal(entry.Data, change))
		n.members, n.nextChange = n.raft.ApplyConfChange(change), time.Time{}
	case len(entry.Data) > 0:
		n.state, o = applyCommand(n.state, entry.Data)
		n.unfoldedBytes += len(entry.Data)
	}
	return o
}

func applyCommand(t *topology.Topology, data []byte) (_ *topology.Topology, o outcome) {
	var command topology.Command
	if o.err = json.Unmarshal(data, &command); o.err == nil {
		o.request = command.Request
		t, o.err = t.Apply(command)
	}
	return t, o
}

// snapshot folds the applied entries into the file's head. Memory keeps a few
// more, so that a follower a little behind needs no snapshot.
func (n *Node) snapshot() {
	data, err := json.Marshal(n.state)
	must(err)
	snapshot, err := n.storage.CreateSnapshot(n.applied, n.members, data)
	must(err)
	store := n.opts.Store
	unapplied := store.entries[n.applied-store.snapshot.GetMetadata().GetIndex():]
	if store.Joined != nil && n.state.Revision >= store.Joined.Revision {
		store.Joined = nil
	}
	kept := uint64(snapshotEvery)
	if n.heldBytes += n.unfoldedBytes; n.heldBytes > snapshotBytes {
		kept, n.heldBytes = 0, 0
	}
	if n.unfoldedBytes = 0; n.save(update(snapshot, nil, unapplied)) && n.applied > kept {
		_ = n.storage.Compact(n.applied - kept)
	}
}

func (n *Node) publish() {
	n.ownSilenceTicks.Store(int32(n.silenceTicks(n.self.RaftID())))
	latest := n.opts.Store.latest(n.state)
	changed := latest != n.published
	if changed {
		n.published = latest
		for id := range latest.Nodes {
			n.names[id.RaftID()] = id
		}
	}
	status := Status{Leader: n.names[n.raft.BasicStatus().Lead]}
	for _, voter := range n.members.GetVoters() {
		status.Voters = append(status.Voters, n.names[voter])
	}
	if old := n.status.Swap(&status); changed || old.Leader != status.Leader || !slices.Equal(old.Voters, status.Voters) {
		n.opts.Changed(latest)
	}
}

// Package failover decides when a node leads its shard, whom it waits for and
// when it may answer. docs/failover.md states the rules.
//
// Machine is pure: time, messages and the topology go in, and Actions come
// out. It compares what is with what should be on every Step, so a lost
// message or proposal is simply made again. Driver runs one against a real
// clock, disk and network.
//
// Invariants:
//   - A primary waits for at least every node that Raft lists or may yet list.
//   - No two nodes of a shard hold all their leases at once.
//   - A node takes over only if its log holds every committed entry.
package failover

import (
	"cmp"
	"slices"
	"time"

	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/replication"
)

const (
	// maxLease is fixed, so that a node that has just started knows the most
	// that it can have granted, whatever the settings were.
	maxLease = 300 * time.Millisecond
	// proposalRetry is how long a proposal has before it is made again.
	proposalRetry = 50 * time.Millisecond
	// hurriedStep is the pace of steps while clients wait for a log position.
	hurriedStep = 2 * time.Millisecond
	// forever is the lease of a primary that needs none.
	forever = time.Duration(1<<63 - 1)
)

// Settings may change between steps.
type Settings struct {
	Timeout     time.Duration
	ReplicaAck  bool
	MinReplicas int
}

func (s Settings) lease() time.Duration        { return min(s.Timeout*3/5, maxLease) }
func (s Settings) beatInterval() time.Duration { return s.lease() / 3 }

// View is the node's shard in the latest topology that it has applied. That
// topology must be on disk: after a restart the view may not go back.
type View struct {
	// Shard is zero if the node has none.
	Shard          topology.Shard
	Members        []topology.NodeID
	PrimaryAddress topology.Address
	// Slots are those to serve. A change needs a new pointer.
	Slots *topology.Duties
}

// Input is the world at one moment.
type Input struct {
	// Now comes from a clock that counts suspend, and is read after Log.
	Now time.Duration
	Log replication.Status
	// Quorum is set while the node is in touch with a Raft leader.
	Quorum bool
}

// peer is what a node knows of another in its shard.
type peer struct {
	// last is its latest message.
	last Header
	// heardAt is when it last showed that messages pass both ways.
	heardAt time.Duration
	// gone is set from a closed link and a refused connection until it speaks.
	gone bool
}

// Machine is one node's side of the rules. Events are noted by its methods and
// acted on by the Step that must follow. It is not safe for concurrent use.
type Machine struct {
	self     topology.NodeID
	boot     uint64
	out      Actions
	settings Settings
	omitted  clause

	Input
	view  View
	peers map[topology.NodeID]*peer
	inbox []envelope

	// task is the one under way, and the fields below it what tasks have done.
	task      Task
	retryAt   time.Duration
	leading   Term
	following Term
	gate      Gate
	paused    bool

	// primary is set while the node holds the last takeover of its shard.
	primary *primary
	replica replica
	// grantedUntil is when the last lease that the node granted is surely over.
	grantedUntil time.Duration
	// resigned is a term that the node won and then gave up.
	resigned Term
	leaving  bool
	// hollow stands in for the short mark on a member whose log is missing
	// altogether, as when its files were deleted but not its node id.
	hollow bool

	nextProposal time.Duration
	hurryUntil   time.Duration
	wakeAt       time.Duration
}

type envelope struct {
	from topology.NodeID
	Message
}

// NewMachine returns the machine of a process that started at now. boot must
// differ from zero and from that of any earlier process. fresh says that the
// node's id is new, so that it cannot have granted a lease.
func NewMachine(self topology.NodeID, boot uint64, fresh bool, now time.Duration, settings Settings, out Actions) *Machine {
	return newMachine(self, boot, fresh, now, settings, out, 0)
}

func newMachine(self topology.NodeID, boot uint64, fresh bool, now time.Duration, settings Settings, out Actions, omitted clause) *Machine {
	m := &Machine{self: self, boot: boot, out: out, settings: settings, omitted: omitted, wakeAt: now}
	m.Now = now
	if !fresh && m.keeps(leaseGrantedAtStart) {
		m.noteGrant(maxLease)
	}
	return m
}

// Configure changes the settings.
func (m *Machine) Configure(settings Settings) { m.settings = settings }

// Receive notes a message.
func (m *Machine) Receive(from topology.NodeID, message Message) {
	m.inbox = append(m.inbox, envelope{from, message})
}

// Gone notes that a node's link closed and a new one was refused.
func (m *Machine) Gone(id topology.NodeID) {
	if p := m.peers[id]; p != nil {
		p.gone = true
	}
}

// Leave starts to free the shard from this node, ahead of a shutdown.
func (m *Machine) Leave() {
	m.leaving = true
	m.replica.nextAsk, m.replica.announce = 0, true
}

// Step acts on the events noted since the last one. It returns the time by
// which it wants to run again.
func (m *Machine) Step(in Input, view View) time.Duration {
	overslept := in.Now - m.wakeAt
	m.Input = in
	m.hollow = m.hollow || m.Log.Position.Epoch == 0 && len(view.Shard.InSync) > 1 && view.Shard.Lists(m.self)
	m.Log.Short = m.Log.Short || m.hollow
	if overslept > m.settings.Timeout/4 {
		m.forgive()
	}
	m.wakeAt = m.Now + m.settings.beatInterval()
	m.adopt(view)
	for _, e := range m.inbox {
		m.handle(e.from, e.Message)
	}
	m.inbox = m.inbox[:0]

	if m.primary != nil {
		m.stepPrimary()
	}
	if m.primary == nil && m.view.Shard.ID != "" {
		m.stepReplica()
	}
	m.beginTask()
	if m.Now < m.hurryUntil {
		m.wakeBy(m.Now + hurriedStep)
	}
	return m.wakeAt
}

// forgive restarts every timeout: a node that was paused accuses nobody.
func (m *Machine) forgive() {
	m.replica.primaryHeardAt = m.Now
	for _, p := range m.peers {
		p.heardAt = m.Now
	}
	if m.primary != nil {
		for _, f := range m.primary.followers {
			f.grantedAt, f.progressAt = m.Now, m.Now
		}
	}
}

func (m *Machine) adopt(view View) {
	old := m.view.Shard
	m.view = view
	shard := view.Shard
	if shard.ID != old.ID {
		m.peers, m.replica = map[topology.NodeID]*peer{}, replica{}
	}
	for id := range m.peers {
		if !slices.Contains(view.Members, id) {
			delete(m.peers, id)
		}
	}
	for _, id := range view.Members {
		if id != m.self && m.peers[id] == nil {
			m.peers[id] = &peer{heardAt: m.Now}
		}
	}
	if shard.Version != old.Version {
		m.nextProposal = 0
	}
	if shard.ID != old.ID || shard.Epoch != old.Epoch || shard.Claim != old.Claim {
		m.endLead()
		m.replica = replica{primaryHeardAt: m.Now, announce: true, readable: m.replica.readable}
		if shard.Primary == m.self && (shard.Claim == m.boot || !m.keeps(restartNeedsTakeover) && !m.Log.Short) {
			m.primary = m.newPrimary(old.Primary)
		}
	}
}

// endLead stops replies at once. Ending the role itself is a task.
func (m *Machine) endLead() {
	if m.primary != nil {
		m.setLease(0)
		m.primary, m.replica.readable = nil, false
	}
}

// resign gives up a term, so that leading again takes another takeover.
func (m *Machine) resign() {
	m.resigned = m.term()
	m.endLead()
	m.replica.primaryHeardAt = m.Now
}

func (m *Machine) term() Term {
	shard := m.view.Shard
	term := Term{Shard: shard.ID, Epoch: shard.Epoch, Primary: shard.Primary}
	if shard.Primary != m.self {
		term.Address = m.view.PrimaryAddress
	}
	return term
}

func (m *Machine) handle(from topology.NodeID, message Message) {
	p := m.peers[from]
	if p == nil || message.Shard != m.view.Shard.ID || message.Boot == p.last.Boot && message.Sent < p.last.Sent {
		return
	}
	twoWay := message.EchoBoot == m.boot && (p.last.EchoBoot != m.boot || message.Echo > p.last.Echo)
	p.last, p.gone = message.Header, false
	if twoWay {
		p.heardAt = m.Now
	}
	switch {
	case message.Kind == Beat:
		m.handleBeat(from, message.Header, twoWay)
	case message.Kind == Grant && m.primary != nil:
		m.handleGrant(from, message.Header)
	case message.Kind == Ask && m.primary != nil && !m.primary.failed:
		m.sendBeat(from)
	case message.Kind == Ask:
		m.send(from, Header{Kind: Report})
	}
}

// send fills in everything but Kind, Lease, Handover and Counted.
func (m *Machine) send(to topology.NodeID, h Header) {
	last := m.peers[to].last
	h.Boot, h.Sent, h.EchoBoot, h.Echo = m.boot, m.Now, last.Boot, last.Sent
	h.Version, h.Epoch = m.view.Shard.Version, m.view.Shard.Epoch
	h.Position, h.Short, h.DiskFailed = m.Log.Position, m.Log.Short, m.Log.DiskErr != nil
	h.Quorum, h.Leaving, h.Serving = m.Quorum, m.leaving, m.primary != nil && m.primary.serving
	m.out.Send(to, Message{h, m.view.Shard.ID})
}

// proposalDue paces proposals, and books the next if it returns true.
func (m *Machine) proposalDue() bool {
	due := m.Now >= m.nextProposal
	if due {
		m.nextProposal = m.Now + proposalRetry
	}
	m.wakeBy(m.nextProposal)
	return due
}

func (m *Machine) wakeBy(t time.Duration) {
	if t > m.Now {
		m.wakeAt = min(m.wakeAt, t)
	}
}

// expired reports whether the timeout has passed since t, and otherwise asks
// to be woken when it does.
func (m *Machine) expired(t time.Duration) bool {
	m.wakeBy(t + m.settings.Timeout)
	return m.Now >= t+m.settings.Timeout
}

// hurry polls the log quickly for a while.
func (m *Machine) hurry() { m.hurryUntil = m.Now + m.settings.beatInterval() }

// State sums up the machine after a Step.
func (m *Machine) State() State {
	state := State{Gate: m.gate}
	if m.task.Kind == Admit {
		state.Gate = Gate{}
	}
	switch p := m.primary; {
	case m.view.Shard.ID == "":
		state.Left = m.leaving
	case p == nil:
		state.Phase = m.replica.phase
		state.InSync = state.Phase == Following && m.streaming() && m.view.Shard.Lists(m.self) && !m.Log.Short && m.Now < m.replica.countedUntil
		state.Left = m.leaving && m.replicaMayLeave()
		if state.Phase == Stuck {
			state.Heir = m.heir()
		}
	default:
		state.Phase, state.Leading = Changing, m.leads()
		if p.serving && p.handover == nil {
			state.Phase = Serving
			state.Left = m.leaving && m.successor() == ""
		}
	}
	return state
}

func compare(a, b replication.Position) int {
	return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.Offset, b.Offset))
}

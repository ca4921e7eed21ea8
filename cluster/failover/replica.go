package failover

import (
	"errors"
	"slices"
	"time"

	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/replication"
)

// orderLifetime is how long an operator's order stands, as in Redis.
const orderLifetime = 5 * time.Second

// Order is an operator's wish that a replica become primary.
type Order uint8

const (
	// Handover asks the primary to step aside.
	Handover Order = iota + 1
	// Force takes over without the primary's help, by the usual rules.
	Force
	// Takeover takes over whatever the node's log lacks.
	Takeover
)

// Reasons to refuse an Order.
var (
	ErrPrimary     = errors.New("the node is a primary")
	ErrPrimaryDown = errors.New("the primary is down")
	ErrNotInSync   = errors.New("the node may lack acknowledged writes")
)

// replica is the state, for one epoch, of a node that has not won it. That
// includes a listed primary that has restarted or resigned.
type replica struct {
	phase          Phase
	primaryHeardAt time.Duration
	// invitedAt is when the primary last yielded to this node, or zero.
	invitedAt time.Duration
	// countedUntil is how long the primary's word holds that the node is in sync.
	// The node's own view is no proof: after a restart or a pause it may be stale.
	countedUntil time.Duration
	nextAsk      time.Duration
	// announce is set when the others should hear from this node at once.
	announce bool
	// readable is set once the data is known to be the shard's.
	readable bool
	// target is where a serving primary's log ended after this process began.
	// Once the log is that long it is whole, and its short mark can go.
	target *replication.Position
	whole  bool

	order     Order
	orderedAt time.Duration
}

// Order asks the node to become primary.
func (m *Machine) Order(order Order) error {
	shard := m.view.Shard
	switch {
	case m.primary != nil || shard.ID == "" || shard.Primary == m.self && order != Takeover:
		return ErrPrimary
	case order == Handover && m.replica.phase != Following:
		return ErrPrimaryDown
	case order == Force && !m.mayTakeOver():
		return ErrNotInSync
	}
	m.replica.order, m.replica.orderedAt, m.replica.announce = order, m.Now, true
	return nil
}

func (m *Machine) handleBeat(from topology.NodeID, beat Header, twoWay bool) {
	r, shard := &m.replica, m.view.Shard
	current := from == shard.Primary && beat.Epoch == shard.Epoch
	if !current {
		if !m.keeps(stopGranting) {
			m.out.Send(from, Message{Header{Kind: Grant, Boot: m.boot, Sent: m.Now, EchoBoot: beat.Boot, Echo: beat.Sent, Lease: beat.Lease, Epoch: beat.Epoch}, shard.ID})
		}
		return
	}
	// A primary that cannot hear is no use, however loud it is.
	if twoWay {
		r.primaryHeardAt = m.Now
	} else if m.primaryQuiet() {
		beat.Lease = 0
	}
	sinceStart := beat.EchoBoot == m.boot
	if sinceStart && beat.Serving && r.target == nil {
		r.target = &beat.Position
	}
	r.invitedAt, r.countedUntil = 0, 0
	if sinceStart && beat.Counted {
		r.countedUntil = beat.Echo + m.settings.Timeout
	}
	if sinceStart && beat.Handover {
		r.invitedAt, m.grantedUntil = m.Now, m.Now
	}
	m.noteGrant(beat.Lease)
	m.send(from, Header{Kind: Grant, Lease: beat.Lease, Handover: r.order == Handover})
}

// noteGrant adds a tenth, for clocks that run at different rates.
func (m *Machine) noteGrant(lease time.Duration) {
	if m.keeps(leaseMargin) {
		lease += lease / 10
	}
	m.grantedUntil = max(m.grantedUntil, m.Now+lease)
}

func (m *Machine) stepReplica() {
	r, shard := &m.replica, m.view.Shard
	if m.Now > r.orderedAt+orderLifetime {
		r.order = 0
	}
	if m.streaming() {
		r.readable = true
		caughtUp := r.target != nil && compare(m.Log.Position, *r.target) >= 0
		r.whole = m.Log.Short && (caughtUp || !m.keeps(catchUpToClearShort))
	}
	if !m.keeps(vouchAtCurrentVersion) && m.Log.Short && shard.Lists(m.self) && m.vouchedFor() {
		r.whole = true
	}

	lost := m.primaryLost()
	invited := r.invitedAt != 0 && !m.expired(r.invitedAt)
	able := m.Log.DiskErr == nil && !m.leaving
	r.phase = Following
	switch {
	case able && (lost || invited || r.order > Handover) && m.mayTakeOver():
		r.phase = Changing
		m.proposeTakeover(!m.keeps(takeoverKeepsSet) || !shard.Lists(m.self))
	case r.order == Takeover:
		r.phase = Changing
		m.proposeTakeover(true)
	case lost && (m.nobodyCanTakeOver() || m.lostOnlyLog()):
		r.phase = Stuck
	case lost:
		r.phase = Orphaned
	}
	if m.resigned == m.term() && (!m.Quorum || m.superseded()) {
		r.phase = Isolated
	}

	if r.announce || (lost || m.primaryQuiet()) && m.Now >= r.nextAsk {
		r.announce, r.nextAsk = false, m.Now+m.settings.beatInterval()
		for _, id := range m.view.Members {
			if id != m.self {
				m.send(id, Header{Kind: Ask, Handover: r.order == Handover})
			}
		}
	}
}

// primaryQuiet reports whether a heartbeat is overdue.
func (m *Machine) primaryQuiet() bool {
	return m.Now > m.replica.primaryHeardAt+2*m.settings.beatInterval()
}

func (m *Machine) primaryLost() bool {
	shard := m.view.Shard
	primary := m.peers[shard.Primary]
	if primary == nil {
		return true
	}
	// A primary that is back with its whole log gets the chance to go on.
	backShort := primary.last.Boot != 0 && primary.last.Boot != shard.Claim && primary.last.Short && primary.last.Epoch == shard.Epoch
	return primary.gone || backShort || m.expired(m.replica.primaryHeardAt)
}

// mayTakeOver reports whether the log is sure to hold every committed entry,
// provided that the shard's version is still the one in view.
func (m *Machine) mayTakeOver() bool {
	if !m.view.Shard.Lists(m.self) && m.keeps(onlyMembersTakeOver) || m.lostOnlyLog() {
		return false
	}
	return !m.Log.Short || !m.keeps(shortCannotTakeOver) || m.vouchedFor()
}

// lostOnlyLog reports whether the node is the only one in sync but its log's
// files are gone, while a replica may still hold most of the data. Leading
// would empty that replica too.
func (m *Machine) lostOnlyLog() bool {
	shard := m.view.Shard
	sole := shard.Primary == m.self && len(shard.InSync) == 1
	return sole && m.Log.Logging && m.Log.Position.Epoch == 0 && shard.Replicated && len(m.peers) > 0
}

// vouchedFor reports whether no other member has a later log than this one.
// The short mark stays until the takeover is won, since only that shows the
// version, and so the list of members, to have been current.
func (m *Machine) vouchedFor() bool {
	shard := m.view.Shard
	return !slices.ContainsFunc(shard.InSync, func(id topology.NodeID) bool {
		if id == m.self {
			return false
		}
		p := m.peers[id]
		if p == nil || p.last.Boot == 0 || p.last.EchoBoot != m.boot && m.keeps(vouchSinceStart) {
			return m.keeps(everyMemberVouches)
		}
		return p.last.Version != shard.Version && m.keeps(vouchAtCurrentVersion) ||
			compare(p.last.Position, m.Log.Position) > 0 && m.keeps(vouchNoLater)
	})
}

// nobodyCanTakeOver reports whether some member is out of reach, and none in
// reach has a whole log.
func (m *Machine) nobodyCanTakeOver() bool {
	missing := false
	for _, id := range m.view.Shard.InSync {
		switch p := m.peers[id]; {
		case id == m.self:
			if !m.Log.Short {
				return false
			}
		case p == nil || p.gone || m.expired(p.heardAt):
			missing = true
		case !p.last.Short:
			return false
		}
	}
	return missing
}

// heir returns the node in reach with the latest log.
func (m *Machine) heir() (best topology.NodeID) {
	var latest replication.Position
	for _, id := range m.view.Members {
		position := m.Log.Position
		if p := m.peers[id]; p != nil {
			if p.gone || p.last.Boot == 0 || m.Now > p.heardAt+m.settings.Timeout {
				continue
			}
			position = p.last.Position
		}
		if position.Offset == 0 {
			position.Epoch = 0 // A former spare's epochs are not this shard's.
		}
		if order := compare(position, latest); best == "" || order > 0 || order == 0 && m.view.Shard.Lists(id) {
			best, latest = id, position
		}
	}
	return best
}

func (m *Machine) proposeTakeover(forced bool) {
	if shard := m.view.Shard; m.proposalDue() {
		m.out.Propose(topology.Command{Takeover: &topology.Takeover{
			Shard: shard.ID, Version: shard.Version, Node: m.self, Claim: m.boot, LogEpoch: m.Log.Position.Epoch, Forced: forced,
		}})
	}
}

// replicaMayLeave reports whether stopping now would stall no client.
func (m *Machine) replicaMayLeave() bool {
	shard := m.view.Shard
	primary := m.peers[shard.Primary]
	if primary == nil || m.replica.phase != Following || primary.last.Leaving || !m.Quorum {
		return true
	}
	return !shard.Lists(m.self)
}

package failover

// clause is one safety condition of the rules in docs/failover.md. The
// simulation leaves each out in turn, to show that it would notice the loss.
// A running node omits none.
type clause uint8

const (
	_ clause = iota

	// The in-sync set.
	waitBeforeAdding
	catchUpBeforeAdding
	waitUntilRemoved
	timedOutStaysPending
	syncBeforeAlone
	syncWhileProposingAlone
	syncUntilAnotherListed

	// Leases.
	leaseFromPending
	leaseFromSending
	leaseMargin
	leaseGrantedAtStart
	holdEveryLease
	dropLeasesToYield

	// Takeover.
	takeoverKeepsSet
	stopGranting
	waitOutLease
	commitInheritedTail
	onlyMembersTakeOver

	// Restart.
	restartNeedsTakeover
	shortCannotTakeOver
	catchUpToClearShort
	everyMemberVouches
	vouchNoLater
	vouchSinceStart
	vouchAtCurrentVersion

	machineClauses
)

func (m *Machine) keeps(c clause) bool { return m.omitted != c }

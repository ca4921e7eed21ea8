package engine

import "github.com/shoal/shoal/internal/table"

// Under most policies a stamp is the time of last use. It holds seconds, which wrap
// after six days, or with coarseBit units of 256 seconds, which last four
// years. Age moves a key from the one to the other before it can wrap.
const (
	coarseBit   header = 1 << 19
	clockMask          = int64(coarseBit - 1)
	coarseShift        = 8
	coarseAfter        = 24 * 60 * 60
)

// stampAt returns the stamp for a use idle seconds before now.
func stampAt(now, idle int64) header {
	if idle < coarseAfter {
		return header((now - idle) & clockMask)
	}
	return coarseBit | header((now-min(idle, clockMask<<coarseShift/2))>>coarseShift&clockMask)
}

func (h header) idleSeconds(now int64) int64 {
	stamp := int64(h) & clockMask
	if h&coarseBit != 0 {
		return (now>>coarseShift - stamp) & clockMask << coarseShift
	}
	// Another connection's clock may be a little ahead of ours.
	const skew = 60 * 60
	return max(0, (now+skew-stamp)&clockMask-skew)
}

// IdleSeconds returns how long ago an existing key was last used. The order
// must not be LeastFrequent.
func (k *Key) IdleSeconds() int64 {
	if l := k.store.policy.learner; l != nil {
		return l.idleSeconds(k.record.header, k.call.Now()/1000)
	}
	return k.record.header.idleSeconds(k.call.Now() / 1000)
}

// SetIdleSeconds backdates the last use of an existing key, if the policy keeps that time.
func (k *Key) SetIdleSeconds(idle int64) {
	if k.store.policy.Order < LeastFrequent {
		k.setStamp(stampAt(k.call.Now()/1000, idle))
	}
}

// Age looks over the next few hundred keys at most. Called ten times a second,
// it gets round the largest store in two days.
func (s *Store) Age(unixMillis int64) {
	now := unixMillis / 1000
	if s.roughSeconds = now; s.policy.learner != nil {
		s.shareKeyCount()
		s.policy.learner.keepTime(now)
	}
	for range s.dbs {
		db := s.dbs[s.aging.db]
		if db != nil && db.keys > 0 && s.step(db, &s.aging, func(cell table.Cell) {
			r := readRecord(s.arena, cell.Ref())
			if stamp := s.policy.agedStamp(r.header, now); stamp != r.header&stampMask {
				r.setHeader(s.arena, r.header&^stampMask|stamp)
			}
		}) {
			return
		}
		s.aging = walk{db: (s.aging.db + 1) % len(s.dbs)}
	}
}

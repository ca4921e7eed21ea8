package engine

import (
	"math"
	"math/rand/v2"
)

// Under LeastFrequent a stamp is a logarithmic counter (8 bits) above the
// period of decay in which it was last brought up to date (12 bits).
const (
	newKeyFrequency = 5
	periodBits      = 12
	periodMask      = 1<<periodBits - 1
)

func (p *Policy) period(now int64) int64 {
	if p.DecayMinutes <= 1 {
		return now / 60
	}
	return now / 60 / int64(p.DecayMinutes)
}

func (p *Policy) frequencyStamp(frequency int, now int64) header {
	return header(frequency<<periodBits) | header(p.period(now)&periodMask)
}

// frequency returns the counter, less one for each period that has begun since.
func (p *Policy) frequency(h header, now int64) int {
	counter := int(h & stampMask >> periodBits)
	if p.DecayMinutes == 0 {
		return counter
	}
	// Another connection's clock may already be in the next period.
	periods := max(0, int((p.period(now)+1-int64(h))&periodMask)-1)
	return max(0, counter-periods)
}

// raise counts a use, with a chance that falls as the counter grows.
func (p *Policy) raise(frequency int, random *rand.Rand) int {
	odds := uint64(max(0, frequency-newKeyFrequency))*uint64(p.LogFactor) + 1
	if frequency < math.MaxUint8 && (odds == 1 || random.Uint64N(odds) == 0) {
		frequency++
	}
	return frequency
}

// Frequency returns an existing key's counter. The order must be LeastFrequent.
func (k *Key) Frequency() int { return k.store.policy.frequency(k.record.header, k.call.roughSeconds) }

// SetFrequency sets an existing key's counter, if the policy keeps one.
func (k *Key) SetFrequency(frequency uint8) {
	if p := &k.store.policy; p.Order == LeastFrequent {
		k.setStamp(p.frequencyStamp(int(frequency), k.call.roughSeconds))
	}
}

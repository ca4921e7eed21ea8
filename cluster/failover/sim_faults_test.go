package failover

import (
	"slices"
	"time"

	"github.com/shoal/shoal/cluster/topology"
)

// weather is how badly one run goes. Each seed draws its own, with many faults
// absent, since a fault that is always there hides the others.
type weather struct {
	loss, lateMessage, lateData, lateRaft, lateTask float64
	// provoked is the chance of a fault just after a step of the protocol.
	provoked float64
	faults   []func(*node)

	raftStalledUntil, raftScatter time.Duration
}

func (w *world) drawWeather() {
	odds := func(choices ...float64) float64 { return choices[w.rng.IntN(len(choices))] }
	w.weather = weather{
		loss: odds(0, 0, 0.02, 0.2), lateMessage: odds(0, 0, 0.02, 0.3), lateData: odds(0, 0.02, 0.3),
		lateRaft: odds(0, 0.1, 0.5, 0.9), lateTask: odds(0, 0, 0.02, 0.2), provoked: odds(0.01, 0.05, 0.15),
	}
	all := []func(*node){
		(*node).crash, (*node).losePower, (*node).losePower, (*node).blackOut, (*node).wipe, (*node).pause,
		(*node).partition, (*node).partition, (*node).cutFromRaft, (*node).lagBehindRaft, (*node).stallRaft,
		(*node).stallData, (*node).breakLink, (*node).failDisk, (*node).refuse, (*node).order, (*node).shutDown,
	}
	for len(w.faults) == 0 {
		for _, fault := range all {
			if w.chance(0.35) {
				w.faults = append(w.faults, fault)
			}
		}
	}
}

// provoke may aim a fault at the moment after something happened at n.
func (w *world) provoke(n *node) {
	if !w.chance(w.provoked) {
		return
	}
	if w.chance(0.5) {
		n = nil
	}
	w.after(w.upTo(ms<<w.rng.IntN(7)), func() { w.injectFault(n) })
}

func (w *world) injectFault(n *node) {
	if n == nil {
		n = w.nodes[w.rng.IntN(len(w.nodes))]
	}
	if len(w.faults) > 0 && n.machine != nil {
		w.faults[w.rng.IntN(len(w.faults))](n)
	}
}

// spell is when a fault that starts now ends.
func (w *world) spell() time.Duration { return w.now + w.upTo(60*ms<<w.rng.IntN(6)) }

func (n *node) goDown(how string, fresh bool) {
	n.logf("%.2s %s", n.id, how)
	n.stop()
	n.world.after(n.spell()-n.now, func() { n.start(fresh) })
}

func (n *node) crash() {
	n.refuse()
	n.goDown("crashes", false)
}

// refuse makes the others find the port closed, which a firewall can fake.
func (n *node) refuse() {
	id := n.id
	for _, other := range n.nodes {
		if other != n {
			other.after(n.delay(ms, n.lateMessage), func() {
				other.machine.Gone(id)
				other.step()
			})
		}
	}
}

// losePower drops unsynced writes. The rules promise to survive the loss of
// one copy, and of more only while the in-sync set keeps one.
func (n *node) losePower() {
	kept := len(n.synced.writes)
	for i := kept; i < len(n.log.writes); i++ {
		if prefix := n.log.writes[:i+1]; prefix[i].lostOnce && holds(n.durable, prefix) && !n.safeElsewhere(prefix) {
			kept = i + 1
		}
	}
	for _, lost := range n.log.writes[kept:] {
		lost.lostOnce = true
	}
	if kept > len(n.synced.writes) {
		n.synced = n.log.cut(kept)
	}
	n.log, n.short = n.synced.cut(kept), n.keeps(powerLossMarksShort)
	if !n.keeps(viewNeverGoesBack) {
		n.applied = max(n.applied-2, 0)
	}
	n.goDown("loses power", false)
}

func (n *node) blackOut() {
	for _, other := range n.nodes {
		if other.machine != nil && (other == n || n.chance(0.6)) {
			other.losePower()
		}
	}
}

// safeElsewhere reports whether another node has prefix, and is in the in-sync
// set whatever Raft commits next.
func (n *node) safeElsewhere(prefix []*write) bool {
	shard := n.shard()
	return slices.ContainsFunc(n.nodes, func(other *node) bool {
		return other != n && holds(other.log.writes, prefix) && shard.Lists(other.id) &&
			!slices.ContainsFunc(n.inFlight, func(c *topology.Command) bool {
				return c.SetInSync != nil && c.SetInSync.Version == shard.Version && !slices.Contains(c.SetInSync.InSync, other.id)
			})
	})
}

func (n *node) wipe() {
	if !n.safeElsewhere(n.log.writes) || !n.safeElsewhere(n.durable) || n.ids > 6 {
		return
	}
	for _, lost := range n.log.writes {
		lost.lostOnce = true
	}
	n.refuse()
	n.goDown("is emptied", true)
	n.log, n.synced, n.short = history{}, history{}, false
	if n.keeps(emptyFolderIsANewNode) {
		n.id = n.enrol()
	} else {
		// The machine has a second guard, against a log that has seen no epoch.
		n.log.epoch, n.synced.epoch = 1, 1
	}
	n.applied = len(n.history) - 1
}

func (n *node) pause() {
	until := max(n.pausedUntil, n.spell())
	n.logf("%.2s pauses until %v", n.id, until)
	if !n.keeps(clockCountsSuspend) {
		n.skew -= until - max(n.pausedUntil, n.now)
	}
	n.pausedUntil = until
	// Clients are the first to run again.
	n.world.after(until-n.now, func() {})
}

func (n *node) partition() {
	until, inbound, outbound, all := n.spell(), n.chance(0.8), n.chance(0.8), n.chance(0.7)
	n.logf("%.2s is cut off until %v: inbound %v, outbound %v, from all %v", n.id, until, inbound, outbound, all)
	for _, other := range n.nodes {
		if all || n.chance(0.5) {
			if inbound {
				other.cutUntil[n.index] = until
			}
			if outbound {
				n.cutUntil[other.index] = until
			}
		}
	}
	switch n.rng.IntN(3) {
	case 0:
		n.raftCutUntil = until
	case 1:
		n.raftLagUntil = until
	}
	if n.chance(0.3) {
		n.refuse()
	}
}

func (n *node) cutFromRaft()   { n.raftCutUntil = n.spell() }
func (n *node) lagBehindRaft() { n.raftLagUntil = n.spell() }
func (n *node) stallData()     { n.dataStalledUntil = n.spell() }
func (n *node) failDisk()      { n.diskFailedUntil = n.spell() }

// stallRaft holds proposals back, then commits them in any order.
func (n *node) stallRaft() { n.raftStalledUntil, n.raftScatter = n.spell(), n.upTo(300*ms) }

func (n *node) breakLink() {
	if n.uplink != nil {
		n.uplink.close()
	}
}

// order is CLUSTER FAILOVER, with or without FORCE. Neither may lose a write.
func (n *node) order() {
	n.after(0, func() {
		order := Handover + Order(n.rng.IntN(2))
		n.logf("%.2s is given order %d: %v", n.id, order, n.machine.Order(order))
		n.step()
	})
}

func (n *node) shutDown() {
	n.after(0, func() {
		n.logf("%.2s is leaving", n.id)
		n.machine.Leave()
		n.step()
		n.after(n.upTo(300*ms), func() {
			n.synced = n.log
			n.crash()
		})
	})
}

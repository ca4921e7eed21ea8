package failover

import (
	"errors"
	"slices"
	"time"

	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/replication"
)

// This file has a simulated node: its process, its log and its links.

const maxNodes = 4

var (
	errDisk  = errors.New("the disk has failed")
	allSlots = new(topology.Duties)
)

// write is one log entry. A log is identified by its last one.
type write struct {
	epoch uint64
	// lostOnce is set once a failure has taken a copy.
	lostOnce bool
}

// history is a log. Its backing array is only ever appended to.
type history struct {
	writes []*write
	epoch  uint64
}

// cut returns the first n writes, in an array of their own from there on.
func (h history) cut(n int) history {
	if n == len(h.writes) {
		return history{h.writes[:n:n], h.epoch}
	}
	cut := history{writes: h.writes[:n:n]}
	if n > 0 {
		cut.epoch = h.writes[n-1].epoch
	}
	return cut
}

func holds(log, prefix []*write) bool {
	return len(prefix) == 0 || len(log) >= len(prefix) && log[len(prefix)-1] == prefix[len(prefix)-1]
}

type link struct {
	primary, replica *node
	// written is the replica's acknowledgement, or -1 before the first.
	written int
}

type node struct {
	*world
	index int
	id    topology.NodeID
	// rate and skew make its clock.
	rate float64
	skew time.Duration

	// What is on disk.
	log, synced history
	short       bool
	applied     int

	// Until when each fault lasts.
	pausedUntil, raftCutUntil, raftLagUntil, dataStalledUntil, diskFailedUntil time.Duration
	lanesHeldUntil                                                             time.Duration
	cutUntil                                                                   [maxNodes]time.Duration

	process
}

// process is what a crash loses.
type process struct {
	// machine is nil while the node is down.
	machine *Machine
	wakeSeq int

	leading, paused, refusing, syncing bool
	rule                               replication.Rule
	lease                              time.Duration
	inherited, committed               int
	links                              [maxNodes]*link

	source    Term
	uplink    *link
	streaming bool
}

func (n *node) clock() time.Duration { return time.Duration(float64(n.now)*n.rate) + n.skew }

// after runs something in the present process, once that is not paused.
func (n *node) after(d time.Duration, run func()) {
	machine := n.machine
	var attempt func()
	attempt = func() {
		switch {
		case machine == nil || n.machine != machine:
		case n.now < n.pausedUntil:
			n.world.after(n.pausedUntil-n.now+n.upTo(ms), attempt)
		default:
			run()
		}
	}
	if d == 0 {
		attempt()
	} else {
		n.world.after(d, attempt)
	}
}

func (n *node) start(fresh bool) {
	n.logf("%.2s starts with %d writes, short %v", n.id, len(n.log.writes), n.short)
	n.pausedUntil = 0
	n.process = process{machine: newMachine(n.id, n.rng.Uint64()|1, fresh, n.clock(), n.settings, n, n.omitted)}
	n.step()
	n.learnLater()
}

func (n *node) stop() {
	n.idle()
	n.process = process{}
}

func (n *node) step() {
	status := replication.Status{
		Leading: n.leading, Position: replication.Position{Epoch: n.log.epoch, Offset: int64(len(n.log.writes))},
		Committed: int64(n.committed), Logging: true, Short: n.short, Streaming: n.streaming, DiskErr: n.diskErr(),
	}
	for _, l := range n.links {
		if l != nil && l.written >= 0 {
			status.Replicas = append(status.Replicas, replication.ReplicaStatus{Peer: replication.Peer{ID: string(l.replica.id)}, Streaming: true, Written: int64(l.written)})
		}
	}
	t := n.history[n.applied]
	shard, _ := t.ShardOf(n.id)
	now := n.clock()
	wake := n.machine.Step(Input{Now: now, Log: status, Quorum: n.now >= n.raftCutUntil}, View{Shard: shard, Members: t.Members(shard.ID), Slots: allSlots})
	n.wakeSeq++
	seq := n.wakeSeq
	n.after(time.Duration(float64(wake-now)/n.rate)+time.Microsecond, func() {
		if n.wakeSeq == seq {
			n.step()
		}
	})
}

func (n *node) diskErr() error {
	if n.now < n.diskFailedUntil {
		return errDisk
	}
	return nil
}

// Require implements Actions.
func (n *node) Require(rule replication.Rule) {
	n.logf("%.2s requires %.2s, sync %v", n.id, rule.Replicas, rule.Sync)
	n.rule = rule
	n.advanceCommit()
	n.provoke(n)
}

// SetLease implements Actions.
func (n *node) SetLease(until time.Duration) {
	if n.lease == 0 {
		n.logf("%.2s holds its leases", n.id)
		n.after(1, n.write)
		n.provoke(n)
	}
	n.lease = until
}

// Begin implements Actions. A task takes effect some time before it is done.
func (n *node) Begin(task Task) {
	n.after(max(n.delay(2*ms, n.lateTask), n.lanesHeldUntil-n.now), func() {
		err := n.perform(task)
		n.after(n.delay(ms/2, n.lateTask), func() {
			n.machine.Done(err)
			n.step()
		})
	})
}

func (n *node) perform(task Task) error {
	if err := n.diskErr(); err != nil && (task.Kind == Lead || task.Kind == Sync || task.Kind == ClearShort) {
		if task.Kind == Lead {
			n.idle()
		}
		return err
	}
	switch task.Kind {
	case Lead:
		n.logf("%.2s leads epoch %d with %d writes", n.id, task.Term.Epoch, len(n.log.writes))
		if task.Term.Epoch <= n.log.epoch && n.omitted == 0 {
			n.fail("%.2s leads epoch %d with a log of epoch %d", n.id, task.Term.Epoch, n.log.epoch)
		}
		n.idle()
		n.log.epoch = task.Term.Epoch
		n.synced, n.leading, n.rule, n.inherited = n.log, true, task.Rule, len(n.log.writes)
		n.provoke(n)
	case Follow:
		n.idle()
		n.source = task.Term
		n.connect(task.Term)
	case Idle:
		n.idle()
	case Sync:
		n.synced = n.log
		n.advanceCommit()
	case Pause, Resume:
		n.paused = task.Kind == Pause
	case ClearShort:
		n.logf("%.2s is no longer short", n.id)
		n.short = false
		n.provoke(n)
	case Admit:
		n.refusing = task.Gate.TooFewReplicas
	}
	return nil
}

// idle ends any role. The far end of a link finds out later.
func (n *node) idle() {
	for _, l := range append(n.links[:], n.uplink) {
		if l != nil {
			l.close()
		}
	}
	n.leading, n.lease, n.committed, n.links = false, 0, 0, [maxNodes]*link{}
	n.source, n.uplink, n.streaming = Term{}, nil, false
}

func (l *link) close() {
	p, r := l.primary, l.replica
	p.after(p.delay(ms, p.lateMessage), func() {
		if p.links[r.index] == l {
			p.links[r.index] = nil
			p.step()
		}
	})
	r.after(p.delay(ms, p.lateMessage), func() {
		if r.uplink == l {
			r.uplink, r.streaming = nil, false
			r.connect(r.source)
		}
	})
}

// connect keeps trying to link up with the primary of term.
func (n *node) connect(term Term) {
	n.after(ms+n.upTo(40*ms), func() {
		if n.source != term || n.uplink != nil {
			return
		}
		p := n.find(term.Primary)
		if p == nil || p.machine == nil || n.now < max(p.pausedUntil, p.cutUntil[n.index], n.cutUntil[p.index], n.diskFailedUntil) ||
			(!p.leading || p.log.epoch < term.Epoch) && n.keeps(followOnlyALeader) {
			n.connect(term)
			return
		}
		shared := min(len(n.log.writes), len(p.log.writes))
		for !holds(p.log.writes, n.log.writes[:shared]) {
			shared--
		}
		if shared < len(n.log.writes) {
			n.logf("%.2s drops its tail from %d to %d", n.id, len(n.log.writes), shared)
			n.log = n.log.cut(shared)
			n.synced = n.log
		}
		l := &link{primary: p, replica: n, written: -1}
		n.uplink, p.links[n.index] = l, l
		if !p.leading {
			l.close()
			return
		}
		// The replica may stream for a while before it has caught up.
		l.send(p.log.cut(shared))
		l.send(p.log)
	})
}

// carry delivers over a link, which a partition holds up but does not drop.
func (l *link) carry(from, to *node, deliver func()) {
	var attempt func()
	attempt = func() {
		if wait := max(from.cutUntil[to.index], l.replica.dataStalledUntil, l.replica.diskFailedUntil) - to.now; wait > 0 {
			to.after(wait+to.upTo(5*ms), attempt)
		} else {
			deliver()
		}
	}
	to.after(to.delay(ms, to.lateData), attempt)
}

func (l *link) send(log history) {
	p, r := l.primary, l.replica
	l.carry(p, r, func() {
		if r.uplink != l || len(log.writes) < len(r.log.writes) {
			return
		}
		if len(log.writes) > len(r.log.writes) || log.epoch > r.log.epoch {
			r.log = log.cut(len(log.writes))
		}
		if !r.streaming {
			r.streaming = true
			r.step()
		}
		l.carry(r, p, func() {
			if p.links[r.index] != l {
				return
			}
			opened := l.written < 0
			l.written = max(l.written, len(log.writes))
			p.advanceCommit()
			if opened {
				p.step()
			}
		})
	})
}

// write is a client's. It ignores the gate's slots, as FLUSHALL does.
func (n *node) write() {
	if !n.leading || n.paused || n.refusing || n.diskErr() != nil {
		return
	}
	n.log.writes = append(n.log.writes, &write{epoch: n.log.epoch})
	for _, l := range n.links {
		if l != nil {
			l.send(n.log)
		}
	}
	n.advanceCommit()
}

func (n *node) advanceCommit() {
	if !n.leading {
		return
	}
	point := len(n.log.writes)
	if n.rule.Sync && len(n.synced.writes) < point {
		point = len(n.synced.writes)
		n.syncLater()
	}
	for _, id := range n.rule.Replicas {
		i := slices.IndexFunc(n.links[:], func(l *link) bool { return l != nil && string(l.replica.id) == id })
		if i < 0 {
			return
		}
		point = min(point, n.links[i].written)
	}
	if point > max(n.committed, n.inherited) && len(n.rule.Replicas) < n.settings.MinReplicas {
		n.fail("%.2s committed a write on too few nodes", n.id)
	}
	if point > n.committed {
		n.committed = point
		n.noteCommit(n, n.log.writes[:point])
	}
}

func (n *node) syncLater() {
	if n.syncing {
		return
	}
	n.syncing = true
	n.after(max(n.delay(2*ms, n.lateTask), n.diskFailedUntil-n.now), func() {
		n.syncing, n.synced = false, n.log
		n.advanceCommit()
	})
}

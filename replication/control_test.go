package replication

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/shoal/shoal/internal/bootclock"
	"github.com/shoal/shoal/replication/folder/foldertest"
	"github.com/shoal/shoal/replication/link"
	"github.com/shoal/shoal/shard"
)

var (
	alone       = Rule{Sync: true}
	withReplica = Rule{Replicas: []string{"replica"}}
)

func (n *testNode) serveIn(epoch uint64, rule Rule) {
	n.t.Helper()
	must(n.t, n.Lead(epoch, rule))
	n.SetLease(forever)
}

// pair returns a primary whose commits wait for its replica.
func pair(t *testing.T, options ...option) (primary, replica *testNode, w *wire) {
	options = append(options, inCluster)
	primary, replica = start(t, newMachine(), options...), start(t, newMachine(), options...)
	primary.serveIn(1, withReplica)
	w = replica.followOver(primary, "replica")
	primary.expect("SET first 1", "OK")
	replica.catchesUpWith(primary)
	return primary, replica, w
}

func bothWays(t *testing.T, test func(*testing.T, ...option)) {
	t.Run("on disk", func(t *testing.T) { test(t) })
	t.Run("in memory", func(t *testing.T) { test(t, withoutLog) })
}

func TestCommitWaitsForTheRule(t *testing.T) {
	bothWays(t, func(t *testing.T, options ...option) {
		primary, _, w := pair(t, options...)
		w.allow(0)
		write, read := primary.pending("SET k 1"), primary.pending("GET k")
		primary.expect("GET first", "1")
		w.allow(-1)
		primary.answers(write, "OK")
		primary.answers(read, "1")

		w.allow(0)
		write = primary.pending("SET k 2")
		w.cut()
		primary.stillPending(write)
		primary.Require(alone)
		primary.answers(write, "OK")

		primary.Require(withReplica)
		write = primary.pending("SET k 3")
		primary.Idle()
		primary.answers(write, closed)
		primary.expect("GET k", "MASTERDOWN")
	})
}

func TestRepliesWaitForALease(t *testing.T) {
	bothWays(t, func(t *testing.T, options ...option) {
		n := start(t, newMachine(), append(options, inCluster)...)
		must(t, n.Lead(1, withReplica))
		read := n.pending("EXISTS k")
		n.SetLease(bootclock.Now() - time.Second)
		n.stillPending(read)
		n.SetLease(bootclock.Now() + time.Minute)
		n.answers(read, "0")
		n.SetLease(0)
		read = n.pending("EXISTS k")
		n.Idle()
		n.answers(read, closed)
	})
}

func TestReplicaReadsWaitForTheCommitPoint(t *testing.T) {
	primary, replica, w := pair(t)
	primary.Require(Rule{Replicas: []string{"replica", "absent"}})
	write := primary.pending("SET k 1")
	replica.catchesUpWith(primary)
	read := replica.pending("GET k")
	primary.Require(withReplica)
	primary.answers(write, "OK")
	replica.answers(read, "1")

	primary.Require(Rule{Replicas: []string{"absent"}})
	primary.pending("SET k 2")
	replica.catchesUpWith(primary)
	read = replica.pending("GET k")
	w.cut()
	replica.answers(read, closed)
	primary.Idle()
}

func TestPauseHoldsTheLogStill(t *testing.T) {
	primary, _, _ := pair(t)
	primary.Pause(true)
	primary.expect("SET k v", shard.ErrPaused.Error())
	primary.Pause(false)
	primary.expect("SET k v", "OK")
}

func TestPartialResyncs(t *testing.T) {
	primary, replica, w := pair(t, func(o *Options) { o.Settings.BacklogBytes = 1 })
	w.cut()
	primary.expect("SELECT 5;SET after-cut 1", "OK")
	primary.hasSynced(1, 1)

	// What the replica misses is more than the backlog keeps.
	m := replica.kill()
	primary.Require(alone)
	for i := range 6 {
		primary.expect(fmt.Sprintf("SELECT 5;SET k%d %0500000d", i, i), "OK")
	}
	replica = start(t, m, inCluster)
	replica.followOver(primary, "replica")
	replica.catchesUpWith(primary)
	primary.hasSynced(1, 2)

	replica.serveIn(2, Rule{Replicas: []string{"old"}})
	primary.followOver(replica, "old")
	replica.expect("SELECT 5;SET after-takeover 1", "OK")
	primary.catchesUpWith(replica)
	replica.hasSynced(0, 1)

	replica = start(t, replica.kill(), inCluster)
	replica.serveIn(3, Rule{Replicas: []string{"old"}})
	primary.followOver(replica, "old")
	primary.catchesUpWith(replica)
	replica.hasSynced(0, 1)
	if ours, theirs := start(t, primary.kill(), inCluster).Status().Position, replica.Status().Position; ours != theirs || ours.Epoch != 3 {
		t.Fatalf("at %+v and %+v", ours, theirs)
	}
}

func TestCheckpointSparesWhatAReplicaIsCatchingUpOn(t *testing.T) {
	primary, replica, _ := pair(t, smallBacklog)
	replica.Idle()
	primary.Require(alone)
	for i := range 12 {
		primary.expect(fmt.Sprintf("SET k %0500000d", i), "OK")
	}
	replica.storing.Lock() // holds it just after the Welcome
	w := replica.followOver(primary, "replica")
	eventually(t, "the link", func() bool { return primary.neededFromDisk() != noLimit })
	w.allow(0)
	replica.storing.Unlock()
	primary.rewriteNow()
	w.allow(-1)
	replica.catchesUpWith(primary)
	primary.hasSynced(1, 1)
}

func TestSlowCommandDoesNotSilenceTheReplica(t *testing.T) {
	primary, replica, _ := pair(t, withoutLog)
	replica.keys.Freeze(func() {
		primary.expect("SET huge "+strings.Repeat("v", applyLagBytes+1<<20), "OK")
		primary.expect("SET small 1", "OK")
	})
	replica.catchesUpWith(primary)
}

func TestTailGoesOnlyForAServingPrimary(t *testing.T) {
	bothWays(t, func(t *testing.T, options ...option) {
		old, winner, w := pair(t, options...)
		w.allow(0)
		write := old.pending("SET tail 1")
		must(t, winner.Lead(2, alone))
		old.followOver(winner, "old")
		old.answers(write, closed)
		time.Sleep(50 * time.Millisecond)
		if old.contents()["0 tail"] != "1" {
			t.Fatal("the tail went before the winner served")
		}
		winner.SetLease(forever)
		old.catchesUpWith(winner)
		if again := start(t, old.afterPowerLoss(0, 0), inCluster); again.contents()["0 tail"] != "" {
			t.Fatal("the tail came back")
		}
	})
}

func TestStalePrimaryIsNotFollowed(t *testing.T) {
	old, winner, _ := pair(t)
	winner.serveIn(2, alone)
	winner.expect("SET k v", "OK")
	winner.followOver(old, "replica")
	eventually(t, "a refusal", func() bool { return winner.logged("this log has reached 2") })
	if winner.contents()["0 k"] != "v" {
		t.Fatal("a committed write is gone")
	}
}

func TestTakeoverInTheMiddleOfAnEntry(t *testing.T) {
	for _, restart := range []bool{false, true} {
		old, winner, w := pair(t)
		before := winner.Status().Position.Offset
		w.allow(2 * link.MaxData)
		old.pending("SET huge " + strings.Repeat("v", 4*link.MaxData))
		eventually(t, "a part of the entry", func() bool { return old.Status().Replicas[0].Written > before })
		if restart {
			winner = start(t, winner.kill(), inCluster)
		}
		winner.serveIn(2, alone)
		old.Idle()
		if at := winner.Status().Position; at != (Position{2, before}) {
			t.Fatalf("leads from %+v, not %d", at, before)
		}
		winner.expect("SET next 1", "OK")
		if got := start(t, winner.kill(), inCluster).contents(); len(got) != 2 || got["0 next"] != "1" {
			t.Fatal(got)
		}
	}
}

func TestInterruptedFullSyncKeepsTheOldData(t *testing.T) {
	_, replica, _ := pair(t, withoutLog)
	other := start(t, newMachine(), inCluster)
	other.serveIn(1, alone)
	other.expect("SET huge "+strings.Repeat("v", 1<<20), "OK")
	replica.Idle()
	must(t, other.beginSnapshots(t.Context()))
	w := replica.followOver(other, "replica")
	w.allow(600_000)
	other.endSnapshots()
	eventually(t, "a part of the snapshot", func() bool {
		links := other.Status().Replicas
		return len(links) > 0 && links[0].Received > 0
	})
	replica.serveIn(2, alone)
	replica.expect("GET first", "1")
}

func smallBacklog(o *Options) { o.Settings.BacklogLimitBytes, o.Settings.BacklogBytes = 1<<20, 1 }

func TestFullSyncOutlastsTheBacklog(t *testing.T) {
	primary := start(t, newMachine(), inCluster, withoutLog, smallBacklog)
	primary.serveIn(1, alone)
	primary.expect("SET before "+strings.Repeat("v", 1<<20), "OK")
	replica := start(t, newMachine(), inCluster)
	must(t, replica.beginSnapshots(t.Context())) // so that it is slow to load
	replica.followOver(primary, "replica")
	eventually(t, "the snapshot", func() bool {
		links := primary.Status().Replicas
		return len(links) > 0 && links[0].Received > 1<<20
	})
	for i := range 200 {
		if i == 100 {
			replica.endSnapshots()
		}
		primary.expect(fmt.Sprintf("SET k%d %0100000d", i%7, i), "OK")
		if primary.BacklogBytes() > 6<<20 {
			t.Fatalf("a backlog of %d bytes", primary.BacklogBytes())
		}
	}
	replica.catchesUpWith(primary)
	primary.hasSynced(1, 0)
}

func TestStalledReplicaHoldsWritersOnlyBriefly(t *testing.T) {
	t.Parallel()
	primary, replica, w := pair(t, withoutLog, smallBacklog)
	primary.Require(alone)
	huge := "SET huge " + strings.Repeat("v", 5<<20)
	primary.expect(huge, "OK")
	replica.catchesUpWith(primary)
	w.allow(0)
	write := primary.pending(huge)
	primary.expect("GET first", "1")
	primary.answers(write, "OK")
	eventually(t, "the reason", func() bool { return primary.logged(errStalled.Error()) })
	w.allow(-1)
	replica.catchesUpWith(primary)
}

func TestNoAcknowledgedWriteIsLostInTakeovers(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(7, 7))
	primary, replica, w := pair(t, func(o *Options) { o.Settings.AppendFsync = FsyncNo })
	var acknowledged [4]atomic.Int64
	for epoch := uint64(2); epoch < 25; epoch++ {
		var writers sync.WaitGroup
		for i := range acknowledged {
			writers.Go(func() {
				for {
					count, err := strconv.ParseInt(primary.do(fmt.Sprint("SELECT ", i), "INCR count"), 10, 64)
					if err != nil {
						return
					}
					if was := acknowledged[i].Swap(count); count <= was {
						t.Errorf("epoch %d: counted %d after %d", epoch, count, was)
					}
				}
			})
		}
		for range 3 {
			time.Sleep(time.Duration(random.IntN(5000)) * time.Microsecond)
			[]func(){w.cut, func() { _ = primary.Rewrite() }, func() { _ = replica.Rewrite() }}[random.IntN(3)]()
		}
		eventually(t, "a link", func() bool { return replica.Status().Streaming })
		if random.IntN(3) == 0 {
			replica.Idle()
			replica = start(t, replica.kill(), inCluster)
		}
		replica.serveIn(epoch, withReplica)
		image := primary.afterPowerLoss(epoch, 0.5)
		primary.Idle()
		writers.Wait()
		if random.IntN(2) == 0 {
			primary.halt()
			primary = start(t, image, inCluster)
		}
		primary, replica = replica, primary
		w = replica.followOver(primary, "replica")
		replica.catchesUpWith(primary)
	}
}

// hang makes the log's folder block on op until the test ends.
func (n *testNode) hang(op foldertest.Op) (reached <-chan struct{}) {
	hung, release := newSignal(), make(chan struct{})
	n.t.Cleanup(func() { close(release) })
	n.logDir.Before(func(next foldertest.Op, _ string) error {
		if next == op {
			hung.raise()
			<-release
		}
		return nil
	})
	return hung
}

func TestSlowChangeOfSegmentDoesNotHoldHeartbeatsUp(t *testing.T) {
	n := start(t, newMachine(), inCluster)
	n.serveIn(1, alone)
	log := n.currentDisk().log
	eventually(t, "a spare", func() bool { return !log.NeedsSpare() })
	renaming := n.hang(foldertest.Rename)
	n.pending("SET k " + strings.Repeat("v", 2<<20))
	<-renaming
	// The node asks these under the lock that Status needs.
	reply := make(chan string, 1)
	go func() { reply <- fmt.Sprint(log.NeedsSpare(), log.UnsyncedSegments()) }()
	n.answers(reply, "true 0")
}

func TestReplicaResumesAfterFailingToWriteHalfAnEntry(t *testing.T) {
	primary, replica, _ := pair(t)
	primary.Require(alone)
	must(t, replica.Sync())
	replica.logDir.Before(failing(syscall.ENOSPC, foldertest.Write))
	primary.expect("SET huge "+strings.Repeat("v", 4*link.MaxData), "OK")
	eventually(t, "the failure", func() bool { return replica.logged("no link to the primary") })
	replica.logDir.Before(nil)
	replica.catchesUpWith(primary)
}

func TestHungDiskIsReportedAsFailed(t *testing.T) {
	for _, op := range []foldertest.Op{foldertest.Write, foldertest.Sync} {
		n := start(t, newMachine(), inCluster)
		n.serveIn(1, alone)
		eventually(t, "a spare", func() bool { return !n.currentDisk().log.NeedsSpare() })
		after := func(d time.Duration) error {
			n.locked(func() {
				n.watchDisk(time.Now())
				n.watchDisk(time.Now().Add(d))
			})
			return n.Status().DiskErr
		}
		must(t, after(hangLimit))
		hung := n.hang(op)
		n.pending("SET k v")
		<-hung
		eventually(t, "a hung "+string(op), func() bool { return errors.Is(after(hangLimit), errDiskHung) })
	}
}

func TestDroppedLinkIsResumed(t *testing.T) {
	primary, replica, _ := pair(t)
	for i, drop := range []func() int{primary.DropReplicas, replica.DropPrimary} {
		if count := drop(); count != 1 {
			t.Fatalf("dropped %d links", count)
		}
		eventually(t, "a partial resync", func() bool { return primary.Replication().PartialSyncs == int64(i+1) })
		primary.expect("INCR count", strconv.Itoa(i+1))
	}
	primary.hasSynced(1, 2)
}

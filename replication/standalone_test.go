package replication

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/shoal/shoal/replication/folder/foldertest"
	"github.com/shoal/shoal/shard"
)

func (n *testNode) replicaOf(p Address) {
	n.t.Helper()
	_, err := n.ReplicaOf(p)
	must(n.t, err)
}

func standalonePair(t *testing.T, options ...option) (primary, replica *testNode, at *port) {
	primary, replica = start(t, newMachine(), options...), start(t, newMachine(), options...)
	at = listen(t, primary)
	listen(t, replica)
	primary.expect("SET first 1", "OK")
	replica.expect("SET own 1", "OK")
	replica.replicaOf(at.Address)
	replica.catchesUpWith(primary)
	eventually(t, "an online replica", func() bool { return primary.Replication().GoodReplicas == 1 })
	return primary, replica, at
}

func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func TestWait(t *testing.T) {
	bothWays(t, func(t *testing.T, options ...option) {
		primary, replica, _ := standalonePair(t, options...)
		for range 50 {
			want := primary.do("INCR count")
			if count, err := primary.Wait(t.Context(), noLimit, 1); count != 1 || err != nil {
				t.Fatal(count, err)
			}
			replica.expect("GET count", want)
		}
		if count, err := primary.Wait(briefly(t), noLimit, 2); count != 1 || err != nil {
			t.Fatal(count, err)
		}
		if _, err := replica.Wait(t.Context(), 0, 1); !errors.Is(err, errWaitOnReplica) {
			t.Fatal(err)
		}
		replica.expect("SET k v", "READONLY")
		replica.replicaOf(Address{})
		replica.expect("INCR count", "51")
	})
}

func TestWaitAOF(t *testing.T) {
	primary, replica, _ := standalonePair(t, func(o *Options) { o.Settings.AppendFsync = FsyncNo })
	primary.expect("SET k v", "OK")
	if local, count, err := primary.WaitAOF(t.Context(), noLimit, true, 1); !local || count != 1 || err != nil {
		t.Fatal(local, count, err)
	}
	start(t, replica.afterPowerLoss(0, 0)).expect("GET k", "v")
	replica.change(func(s *Settings) { s.AppendOnly = false })
	primary.change(func(s *Settings) { s.AppendOnly = false })
	primary.expect("SET k w", "OK")
	if local, count, err := primary.WaitAOF(briefly(t), noLimit, false, 1); local || count != 0 || err != nil {
		t.Fatal(local, count, err)
	}
	if _, _, err := primary.WaitAOF(t.Context(), noLimit, true, 0); !errors.Is(err, errWaitAOFNoLog) {
		t.Fatal(err)
	}
	replica.change(func(s *Settings) { s.AppendOnly = true })
	primary.expect("APPEND k x", "2")
	replica.catchesUpWith(primary)
	start(t, replica.kill()).expect("GET k", "wx")
}

func TestStandaloneReplicaSeesOnlyWhatHasCommitted(t *testing.T) {
	primary, replica, _ := standalonePair(t)
	release := make(chan struct{})
	primary.logDir.Before(func(op foldertest.Op, _ string) error {
		if op == foldertest.Sync {
			<-release
		}
		return nil
	})
	write := primary.pending("SET k v")
	replica.expect("EXISTS k", "0")
	close(release)
	primary.answers(write, "OK")
	replica.catchesUpWith(primary)
}

func TestEmptiedPrimaryDoesNotWipeItsReplica(t *testing.T) {
	t.Parallel()
	primary, replica, at := standalonePair(t)
	emptied := start(t, newMachine())
	at.serve(emptied, "")
	primary.halt()
	eventually(t, "a refusal", func() bool { return replica.logged("keeping its own") })
	replica = start(t, replica.kill(), func(o *Options) { o.ReplicaOf = at.Address })
	eventually(t, "a refusal after a restart", func() bool { return replica.logged("keeping its own") })
	replica.expect("GET first", "1")
	replica.replicaOf(at.Address)
	replica.catchesUpWith(emptied)
	if already, _ := replica.ReplicaOf(at.Address); !already {
		t.Fatal("it started over")
	}
}

func TestPrimaryFromABackupDoesNotSetItsReplicaBack(t *testing.T) {
	t.Parallel()
	primary, replica, at := standalonePair(t)
	backup := primary.afterKill()
	primary.expect("SET second 2", "OK")
	replica.catchesUpWith(primary)
	restored := start(t, backup)
	at.serve(restored, "")
	primary.halt()
	eventually(t, "a refusal", func() bool { return replica.logged("keeping its own") })
	replica.expect("GET second", "2")
	replica.replicaOf(at.Address)
	replica.catchesUpWith(restored)
}

func TestChainFollowsAPromotedReplicaThatIsBehind(t *testing.T) {
	t.Parallel()
	primary, lagging, at := standalonePair(t)
	last := start(t, newMachine())
	last.replicaOf(at.Address)
	lagging.replicaOf(Address{})
	primary.expect("SET second 2", "OK")
	last.catchesUpWith(primary)
	primary.replicaOf(Address{"127.0.0.1", lagging.Settings().Port})
	lagging.expect("SET third 3", "OK")
	eventually(t, "the new primary's write", func() bool { return last.do("GET third") == "3" })
	last.expect("EXISTS second", "0")
}

func TestRestartedPrimaryIsContinued(t *testing.T) {
	primary, replica, at := standalonePair(t)
	again := start(t, primary.afterPowerLoss(0, 0))
	at.serve(again, "secret")
	primary.halt()
	again.expect("SET k v", "OK")
	eventually(t, "a refusal", func() bool { return replica.logged("NOAUTH") })
	replica.change(func(s *Settings) { s.MasterAuth = "secret" })
	replica.catchesUpWith(again)
	again.hasSynced(0, 1)
}

func TestChainOfReplicas(t *testing.T) {
	bothWays(t, func(t *testing.T, options ...option) {
		primary, middle, _ := standalonePair(t, options...)
		last := start(t, newMachine(), options...)
		primary.expect("SELECT 4;SET a 1", "OK")
		last.replicaOf(Address{"127.0.0.1", middle.Settings().Port})
		last.catchesUpWith(middle)
		primary.expect("SELECT 4;SET b 2", "OK")
		middle.catchesUpWith(primary)
		last.catchesUpWith(primary)
	})
}

func TestMinReplicasToWrite(t *testing.T) {
	primary, replica, _ := standalonePair(t, withoutLog)
	primary.change(func(s *Settings) { s.MinReplicasToWrite = 1 })
	primary.expect("SET k v", "OK")
	replica.halt()
	eventually(t, "a refusal", func() bool { return primary.do("SET k v") == errNoReplicas.Error() })
}

func TestFailover(t *testing.T) {
	bothWays(t, func(t *testing.T, options ...option) {
		primary, replica, _ := standalonePair(t, options...)
		primary.expect("SET k v", "OK")
		must(t, primary.Failover(FailoverOptions{}))
		eventually(t, "the promotion", func() bool { return replica.do("APPEND k w") == "2" })
		primary.catchesUpWith(replica)
		replica.hasSynced(0, 1)
		eventually(t, "the end", func() bool { return primary.Replication().FailoverState == "no-failover" })
	})
}

func TestFailoverThatCannotFinish(t *testing.T) {
	primary, replica, _ := standalonePair(t)
	release := make(chan struct{})
	defer close(release)
	replica.logDir.Before(func(foldertest.Op, string) error { <-release; return nil })
	primary.expect("SET k v", "OK")

	must(t, primary.Failover(FailoverOptions{}))
	primary.expect("SET k w", shard.ErrPaused.Error())
	must(t, primary.AbortFailover())
	primary.expect("SET k w", "OK")

	must(t, primary.Failover(FailoverOptions{Timeout: time.Millisecond}))
	eventually(t, "the timeout", func() bool { return primary.do("SET k x") == "OK" })
}

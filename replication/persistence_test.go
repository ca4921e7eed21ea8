package replication

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/shoal/shoal/replication/folder/foldertest"
	"github.com/shoal/shoal/shard"
)

func failing(err error, ops ...foldertest.Op) func(foldertest.Op, string) error {
	return func(op foldertest.Op, _ string) error {
		if slices.Contains(ops, op) {
			return err
		}
		return nil
	}
}

func (n *testNode) rewriteNow() {
	n.t.Helper()
	must(n.t, n.Rewrite())
	eventually(n.t, "the rewrite", func() bool { return n.Persistence().Rewrites.Running.IsZero() })
	must(n.t, n.Persistence().Rewrites.LastErr)
}

func (m machine) fileNamed(part string) string {
	names, _ := m.logDir.List()
	return names[slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, part) })]
}

func TestAcknowledgedWritesSurviveACrashAtEveryChangeToTheDisk(t *testing.T) {
	type crash struct {
		machine
		acknowledged int64
	}
	var mu sync.Mutex
	var crashes []crash
	var acknowledged atomic.Int64
	m := newMachine()
	hook := func(op foldertest.Op, name string) error {
		mu.Lock()
		defer mu.Unlock()
		if seed, count := uint64(len(crashes)), acknowledged.Load(); op != foldertest.Write || !strings.HasPrefix(name, "spare") {
			crashes = append(crashes, crash{m.afterKill(), count}, crash{m.afterPowerLoss(seed, float64(seed%4)/4), count})
		}
		return nil
	}
	m.dataDir.Before(hook)
	m.logDir.Before(hook)
	n := start(t, m)
	for _, between := range []func(){n.rewriteNow, func() { must(t, n.Save(t.Context())) }, n.halt} {
		for range 2 {
			n.expect("SELECT 3;INCR count", strconv.FormatInt(acknowledged.Load()+1, 10))
			acknowledged.Add(1)
		}
		between()
	}
	for i, c := range crashes {
		again := start(t, c.machine)
		if count, _ := strconv.ParseInt(again.do("SELECT 3", "GET count"), 10, 64); count < c.acknowledged || count > c.acknowledged+1 {
			t.Fatalf("crash %d: the count is %d, and %d was acknowledged", i, count, c.acknowledged)
		}
		again.halt()
	}
}

func TestRepliesWaitForTheSync(t *testing.T) {
	n := start(t, newMachine())
	n.expect("SET other 1", "OK")
	release := make(chan struct{})
	n.logDir.Before(func(op foldertest.Op, _ string) error {
		if op == foldertest.Sync {
			<-release
		}
		return nil
	})
	write, read := n.pending("SET k v"), n.pending("GET k")
	n.expect("GET other", "1")
	close(release)
	n.answers(write, "OK")
	n.answers(read, "v")
}

func TestEverySecSyncsLaterAndWaitAOFSooner(t *testing.T) {
	n := start(t, newMachine(), func(o *Options) { o.Settings.AppendFsync = FsyncEverySec })
	n.expect("SET a 1", "OK")
	start(t, n.afterKill()).expect("GET a", "1")
	if local, _, err := n.WaitAOF(t.Context(), noLimit, true, 0); !local || err != nil {
		t.Fatal(local, err)
	}
	start(t, n.afterPowerLoss(0, 0)).expect("GET a", "1")
	n.expect("SET b 2", "OK")
	eventually(t, "a sync", func() bool { return n.Persistence().UnsyncedBytes == 0 })
	start(t, n.afterPowerLoss(0, 0)).expect("GET b", "2")
}

func TestLogIsCutBackUnderWrites(t *testing.T) {
	t.Parallel()
	n := start(t, newMachine(), func(o *Options) { o.Settings.RewriteMinBytes, o.Settings.AppendFsync = 1<<20, FsyncNo })
	for i := 0; n.Persistence().Rewrites.Count < 2; i++ {
		n.do(fmt.Sprint("SELECT ", i%3), fmt.Sprintf("SET k%d %02000d", i%50, i), "INCR count")
		time.Sleep(100 * time.Microsecond)
	}
	if info := n.Persistence(); info.CurrentBytes > n.Replication().Offset*2/3 {
		t.Fatalf("%+v", info)
	}
	if want := n.contents(); !maps.Equal(start(t, n.kill()).contents(), want) {
		t.Fatal("the data changed")
	}
}

func TestDiskFailuresRefuseWritesUntilTheyClear(t *testing.T) {
	for _, op := range []foldertest.Op{foldertest.Write, foldertest.Sync} {
		t.Run(string(op), func(t *testing.T) {
			t.Parallel()
			n := start(t, newMachine())
			n.expect("SET a 1", "OK")
			eventually(t, "a spare", func() bool { return !n.currentDisk().log.NeedsSpare() })
			n.logDir.Before(failing(syscall.EIO, op))
			n.expect("SET b 2", closed)
			n.expect("SET c 3", "MISCONF Errors writing to the AOF file: input/output error")
			n.expect("GET a", "1")
			n.expect("GET b", closed)
			n.logDir.Before(nil)
			eventually(t, "recovery", func() bool { return n.do("SET c 3") == "OK" })
			start(t, n.afterPowerLoss(0, 0)).expect("EXISTS a b c", "3")
		})
	}
}

func TestFullDiskRefusesWritesBeforeOneFails(t *testing.T) {
	n := start(t, newMachine())
	eventually(t, "a spare", func() bool { return !n.currentDisk().log.NeedsSpare() })
	n.logDir.Before(failing(syscall.ENOSPC, foldertest.Create))
	set := "SET k " + strings.Repeat("v", 10_000)
	reply := "OK"
	for i := 0; reply == "OK" && i < 1000; i++ {
		reply = n.do(set)
	}
	if !strings.HasSuffix(reply, "no space left on device") {
		t.Fatal(reply)
	}
	n.expect("DBSIZE", "1")
	n.logDir.Before(nil)
	eventually(t, "recovery", func() bool { return n.do(set) == "OK" })
}

func TestLogThatFilledTheDiskIsCutBack(t *testing.T) {
	n := start(t, newMachine())
	eventually(t, "a spare", func() bool { return !n.currentDisk().log.NeedsSpare() })
	n.logDir.Before(failing(syscall.ENOSPC, foldertest.Reserve))
	for range 300 {
		eventually(t, "a write", func() bool { return n.do("SET k "+strings.Repeat("v", 10_000)) == "OK" })
	}
	if n.Persistence().Rewrites.Count == 0 {
		t.Fatal("the disk never filled")
	}
}

func TestStartsOnAFullDisk(t *testing.T) {
	t.Parallel()
	n := start(t, newMachine())
	n.expect("SET a 1", "OK")
	m := n.kill()
	m.logDir.Before(failing(syscall.ENOSPC, foldertest.Create))
	n = start(t, m)
	n.expect("GET a", "1")
	n.expect("SET b 2", "MISCONF")
	m.logDir.Before(nil)
	eventually(t, "recovery", func() bool { return n.do("SET b 2") == "OK" })
	start(t, n.kill()).expect("DBSIZE", "2")
}

func TestDamageStopsStartUpUntilSalvaged(t *testing.T) {
	n := start(t, newMachine())
	for _, command := range []string{"SET a 1", "SET damaged 2", "SET c 3"} {
		n.expect(command, "OK")
	}
	m := n.kill()
	name := m.fileNamed(".log")
	segment := m.logDir.Bytes(name)
	segment[strings.Index(string(segment), "damaged")]++
	m.logDir.Before(func(op foldertest.Op, name string) error { panic(fmt.Sprint(op, name)) })
	if n, err := tryStart(t, m); err == nil || !strings.Contains(err.Error(), name+" is damaged at offset 82") || n.Save(t.Context()) == nil {
		t.Fatal(err)
	}
	n = start(t, m.afterKill(), func(o *Options) { o.Salvage = true })
	n.expect("DBSIZE", "1")
	start(t, n.kill()).expect("GET a", "1")
}

func TestSwitchingAppendOnlyNeitherLosesNorRevives(t *testing.T) {
	n := start(t, newMachine())
	n.expect("SET k old", "OK")
	must(t, n.Save(t.Context()))
	n.expect("SET k logged", "OK")

	n = start(t, n.kill(), withoutLog)
	n.expect("GET k", "logged")
	start(t, n.afterKill()).expect("GET k", "logged")
	eventually(t, "dropping the log", func() bool { return n.store.Manifest().Generation == 0 && n.Persistence().Saves.Count > 0 })
	n.expect("SET k saved", "OK")
	must(t, n.SaveForShutdown(t.Context()))

	n = start(t, n.kill())
	n.expect("GET k", "saved")
	n.expect("SET k last", "OK")
	n.change(func(s *Settings) { s.AppendOnly = false })
	start(t, n.afterKill(), withoutLog).expect("GET k", "last")
	n.expect("SELECT 2;SET k unlogged", "OK")
	n.change(func(s *Settings) { s.AppendOnly = true })
	n.expect("SELECT 2;APPEND k !", "9")
	start(t, n.afterPowerLoss(0, 0)).expect("SELECT 2;GET k", "unlogged!")
}

func TestDumpFileFromElsewhere(t *testing.T) {
	source := start(t, newMachine(), withoutLog)
	source.expect("SET k dumped", "OK")
	must(t, source.Save(t.Context()))
	given := func(m machine) machine { return machine{source.dataDir.AfterKill(), m.logDir.AfterKill(), m.boot} }

	unused := start(t, newMachine()).kill()
	start(t, start(t, given(unused)).kill()).expect("GET k", "dumped")

	used := start(t, newMachine())
	used.expect("SET k logged", "OK")
	n := start(t, given(used.machine))
	if n.expect("GET k", "logged"); !n.logged("not the dump file") {
		t.Error("the dump file was ignored in silence")
	}
	if _, err := tryStart(t, given(used.machine), withoutLog); err == nil {
		t.Error("the dump file would have been overwritten")
	}

	must(t, used.Save(t.Context()))
	backup := used.dataDir.AfterKill()
	used.expect("SET k later", "OK")
	must(t, used.Save(t.Context()))
	if _, err := tryStart(t, machine{backup, used.logDir.AfterKill(), used.boot}, withoutLog); err == nil {
		t.Error("a restored backup would have been overwritten")
	}
}

func TestSaveSchedule(t *testing.T) {
	t.Parallel()
	n := start(t, newMachine(), withoutLog, func(o *Options) { o.Settings.Save = []SavePoint{{time.Millisecond, 2}} })
	n.dataDir.Before(failing(syscall.ENOSPC, foldertest.Write))
	n.expect("SET a 1;SET b 2", "OK")
	eventually(t, "a failed save", func() bool { return strings.HasPrefix(n.do("DEL c"), "MISCONF") })
	n.dataDir.Before(nil)
	must(t, n.Save(t.Context()))
	if info := n.Persistence(); info.ChangesSinceSave != 0 {
		t.Fatalf("%+v", info)
	}
	n.expect("SET c 3", "OK")
	start(t, n.kill(), withoutLog).expect("DBSIZE", "2")
}

func TestNothingIsLoggedForNobody(t *testing.T) {
	n := start(t, newMachine(), withoutLog)
	n.expect("SET k v", "OK")
	if names, _ := n.logDir.List(); n.BacklogBytes() != 0 || n.role != (shard.Role{}) || len(names) > 0 {
		t.Fatalf("%d bytes, %+v, %v", n.BacklogBytes(), n.role, names)
	}
}

func TestOneProcessToAFolder(t *testing.T) {
	dir := t.TempDir()
	open := func() (*Node, error) {
		keys, _ := shard.New(shard.Options{})
		t.Cleanup(keys.Close)
		return Open(Options{Dir: dir, Keyspace: keys, Settings: safeSettings()})
	}
	first, err := open()
	must(t, err)
	must(t, first.Load(context.Background()))
	(&testNode{Node: first, t: t}).expect("SET k v", "OK")
	if _, err := open(); err == nil || !strings.Contains(err.Error(), dir) {
		t.Fatal(err)
	}
	must(t, first.Close())
	second, err := open()
	must(t, err)
	defer second.Close()
	(&testNode{Node: second, t: t}).expect("GET k", "LOADING")
	must(t, second.Load(context.Background()))
	(&testNode{Node: second, t: t}).expect("GET k", "v")
}

func TestShortMark(t *testing.T) {
	for _, c := range []struct {
		name    string
		options []option
		restart func(*testNode) machine
		short   bool
	}{
		{"killed", nil, (*testNode).kill, false},
		{"power lost", nil, func(n *testNode) machine { return n.afterPowerLoss(0, 1) }, true},
		{"shut down and rebooted", nil, func(n *testNode) machine { n.halt(); return n.afterPowerLoss(0, 0) }, false},
		{"no log", []option{withoutLog}, func(n *testNode) machine { n.halt(); return n.machine }, true},
	} {
		options := append(c.options, inCluster)
		n := start(t, newMachine(), options...)
		fresh := n.Status().Short
		n = start(t, c.restart(n), options...)
		n = start(t, n.kill(), options...)
		if fresh || n.Status().Short != c.short {
			t.Errorf("%s: short is %v when new and %v after", c.name, fresh, n.Status().Short)
		}
		must(t, n.ClearShort())
		if n.Status().Short || c.options == nil && start(t, n.kill(), options...).Status().Short {
			t.Errorf("%s: the mark stayed", c.name)
		}
	}
}

func TestStartingPrimaryIsNeverTakenForAReplica(t *testing.T) {
	n := start(t, newMachine())
	n.expect("SET k v", "OK")
	m := n.kill()
	var node testNode
	var replies sync.Map
	m.logDir.Before(func(op foldertest.Op, name string) error {
		if op == foldertest.Rename && name == "manifest" {
			replies.Store(node.do("SET k w"), true)
		}
		return nil
	})
	start(t, m, func(o *Options) { node.Node = &Node{keys: o.Keyspace} })
	m.logDir.Before(nil)
	if _, asked := replies.LoadAndDelete(errLoading.Error()); !asked {
		t.Error("no write met the load")
	}
	for reply := range replies.Range {
		t.Errorf("a write got %q", reply)
	}
}

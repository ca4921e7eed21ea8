package test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shoal/shoal/engine/enginetest"
)

// startImport returns the migration's id.
func (m member) startImport(first, last int) string {
	m.t.Helper()
	reply := m.do("CLUSTER", "MIGRATION", "IMPORT", strconv.Itoa(first), strconv.Itoa(last))
	if reply.String()[0] == '-' {
		m.t.Fatal(reply)
	}
	return reply.Text
}

func (m member) awaitMigration(id, state string) {
	m.t.Helper()
	m.await(fmt.Sprintf(`"state" %q`, state), "CLUSTER", "MIGRATION", "STATUS", "ID", id)
}

func TestStreamingSlots(t *testing.T) {
	t.Parallel()
	members, addresses := twoShards(t)
	source, target := members[0], members[1]
	with := func(t *testing.T) { source.t, target.t = t, t }
	swept := func(m member) { m.await("cluster_slot_migration_active_trim_running:0", "CLUSTER", "INFO") }

	t.Run("clients see only MOVED", func(t *testing.T) {
		with(t)
		source.say("MSET {b}1 1 {b}2 2 -> OK\nSET c 3 -> OK\nEXPIRE {b}1 1000 -> 1")
		popper, cacher := enginetest.Dial(t, source.Addr()), enginetest.Dial(t, source.Addr())
		enginetest.Converse(t, cacher.Do, "WATCH {b}1 -> OK\nMULTI -> OK\nGET c -> QUEUED")
		fmt.Fprint(popper, "BLPOP {b}list 0\r\n")
		source.await("blocked_clients:1", "INFO")
		target.say(`
			CLUSTER MIGRATION IMPORT 5 4     -> -ERR start slot number 5 is greater than end slot number 4
			CLUSTER MIGRATION IMPORT 1 2 3   -> -ERR wrong number of arguments for 'cluster|migration' command
			CLUSTER MIGRATION IMPORT 1 5 5 6 -> -ERR Slot 5 specified multiple times
			CLUSTER MIGRATION STATUS x       -> -ERR unknown argument
			CLUSTER MIGRATION STATUS ID x    -> []
			CLUSTER MIGRATION CANCEL ALL     -> 0`)
		id := target.startImport(3000, 4000)
		target.awaitMigration(id, "completed")
		target.await(`"slots" "3000-4000" "source" "`+source.id()+`" "dest" "`+target.id()+`" "operation" "import"`, "CLUSTER", "MIGRATION", "STATUS", "ALL")
		source.await(`"operation" "migrate" "state" "completed" "last_error" "" "retries" 0`, "CLUSTER", "MIGRATION", "STATUS", "ALL")
		wantReply(t, popper.Next(), "-MOVED 3300 %s", target.Addr())
		wantReply(t, cacher.Do("EXEC"), "nil[]")
		source.say("GET {b}1 -> -MOVED 3300 %s\nKEYS * -> [\"c\"]\nTRIMSLOTS RANGES 1 2999 3000 -> -ERR the slot 2999 is served by this node", target.Addr())
		target.say(`
			MGET {b}1 {b}2 -> ["1" "2"]
			PERSIST {b}1   -> 1
			CLUSTER MIGRATION IMPORT 3000 3001 -> -ERR this node is already the owner of the slot range
			CLUSTER MIGRATION IMPORT 2999 3001 -> -ERR slots belong to different source nodes`)
		members[2].await("db0:keys=1,", "INFO", "KEYSPACE")
		eventually(t, func() error {
			reader := enginetest.Dial(t, members[3].Addr())
			defer reader.Close()
			if reader.Do("READONLY"); reader.Do("GET", "{b}2").Text != "2" {
				return fmt.Errorf("the target's replica gives %s", reader.Do("GET", "{b}2"))
			}
			return nil
		})
		source.awaitMigration(source.startImport(3000, 4000), "completed")
		source.say("DEL {b}1 {b}2 -> 2\nDEL c -> 1")
	})

	t.Run("a target without room refuses", func(t *testing.T) {
		with(t)
		source.say("SETRANGE b 3000000 x -> 3000001")
		target.say("CONFIG SET maxmemory 2mb -> OK")
		if got := target.do("CLUSTER", "MIGRATION", "IMPORT", "3300", "3300").String(); !strings.HasPrefix(got, "-OOM the slots hold about 3") {
			t.Error(got)
		}
		target.say("CONFIG SET maxmemory 0 -> OK")
		source.say("DEL b -> 1")
	})

	t.Run("a full cache evicts to make room", func(t *testing.T) {
		with(t)
		swept(target)
		source.say("SETRANGE b 2000000 x -> 2000001")
		target.awaitMigration(target.startImport(3168, 3168), "completed")
		target.say("SETRANGE f 3000000 x -> 3000001\nCONFIG SET maxmemory 4mb maxmemory-policy allkeys-lru -> OK")
		target.awaitMigration(target.startImport(3300, 3300), "completed")
		target.await("0", "EXISTS", "f")
		target.say("GETRANGE b -1 -1 -> \"x\"\nDEL b -> 1\nCONFIG SET maxmemory 0 maxmemory-policy noeviction -> OK")
		for _, slot := range []int{3168, 3300} {
			source.awaitMigration(source.startImport(slot, slot), "completed")
		}
		swept(target)
	})

	t.Run("cancelling leaves the source as it was", func(t *testing.T) {
		with(t)
		source.say("SET b 1 -> OK")
		target.say("CLIENT PAUSE 20000 WRITE -> OK")
		id := target.startImport(3300, 3300)
		target.say(`CLUSTER MIGRATION IMPORT 3299 3301 -> -ERR overlapping import exists for slot range: 3299-3301`)
		if got := target.do("CLUSTER", "SETSLOT", "3300", "IMPORTING", source.id()).String(); !strings.Contains(got, "active atomic slot migration") {
			t.Error(got)
		}
		source.await("in_progress", "CLUSTER", "MIGRATION", "STATUS", "ID", id)
		source.say("CLUSTER MIGRATION CANCEL ID %s -> 1\nGETDEL b -> \"1\"", id)
		target.awaitMigration(id, "canceled")
		target.say("CLIENT UNPAUSE -> OK")
		swept(target)
	})

	t.Run("under traffic and faults", func(t *testing.T) {
		const slots = 20
		with(t)
		load := startTraffic(t, addresses, slots, 2000)
		for range 4 {
			target.awaitMigration(target.startImport(0, slots-1), "completed")
			source, target = target, source
		}
		if failed := load.failed.Load(); failed > 0 {
			t.Errorf("%d commands failed with no fault", failed)
		}
		for kill := range *kills {
			id := target.startImport(0, slots-1)
			time.Sleep(rand.N(60 * time.Millisecond))
			victim := []member{source, target, raftLeader(members)}[kill%3]
			if kill%6 < 3 {
				victim.Kill()
				if err := victim.Restart(); err != nil {
					t.Fatal(err)
				}
			} else {
				_ = victim.Signal(syscall.SIGSTOP)
				time.Sleep(time.Second)
				_ = victim.Signal(syscall.SIGCONT)
			}
			target.awaitMigration(id, "completed")
			awaitReady(members)
			source, target = primaryOf(target, members), primaryOf(source, members)
			with(t)
		}
		load.finish()
	})
}

func raftLeader(members []member) member {
	info := members[0].do("CLUSTER", "INFO").Text
	for _, m := range members {
		if strings.Contains(info, "cluster_raft_leader:"+m.id()) {
			return m
		}
	}
	return members[0]
}

// primaryOf returns the one that a node's shard has now.
func primaryOf(of member, members []member) (primary member) {
	shard := of.do("CLUSTER", "MYSHARDID").Text
	eventually(of.t, func() error {
		for _, primary = range members {
			if primary.do("CLUSTER", "MYSHARDID").Text == shard && strings.Contains(primary.do("CLUSTER", "INFO").Text, "cluster_my_phase:serving") {
				return nil
			}
		}
		return fmt.Errorf("shard %s has no primary", shard)
	})
	return primary
}

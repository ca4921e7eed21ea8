package test

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
)

func TestTimeSeriesAcrossShards(t *testing.T) {
	t.Parallel()
	const slots, each = 20, 10
	members, addresses := twoShards(t)
	first, second := members[0], members[1]
	second.awaitMigration(second.startImport(10, 8000), "completed")
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: addresses})
	defer client.Close()
	for _, tag := range tagsIn(slots) {
		for i := range each {
			if err := client.Do(t.Context(), "TS.ADD", tag+strconv.Itoa(i), 1, 1, "LABELS", "kind", "k").Err(); err != nil {
				t.Fatal(err)
			}
		}
	}
	const total = `TS.MRANGE - + FILTER kind=k GROUPBY kind REDUCE sum`
	whole := fmt.Sprintf(`[["kind=k" [] [[1 %d]]]]`, slots*each)
	for _, m := range members {
		m.say("%s -> %s", total, whole)
	}
	first.say("MULTI -> OK\n%s -> QUEUED\nEXEC -> [-ERR 'ts.mrange' asks every shard, so it cannot run in a transaction or a script]", total)
	first.say(`
		ACL SETUSER few on nopass +@timeseries ~%[1]s1 -> OK
		AUTH few x            -> OK
		TS.QUERYINDEX kind=k  -> ["%[1]s1"]
		TS.MGET FILTER kind=k -> -ERR TSDB: current user doesn't have read permission to one or more keys that match the specified filter`, tagsIn(slots)[15])

	var moved atomic.Bool
	asked := make(chan int)
	go func() {
		count := 0
		for ; !moved.Load() && !t.Failed(); count++ {
			members[count%len(members)].say("%s -> %s", total, whole)
		}
		asked <- count
	}()
	for range 3 {
		second.awaitMigration(second.startImport(0, 4), "completed")
		first.awaitMigration(first.startImport(0, 4), "completed")
	}
	for slot := 5; slot < 10; slot++ {
		moveSlot(slot, first, second)
	}
	if moved.Store(true); <-asked == 0 {
		t.Error("nothing was asked while the slots moved")
	}

	// A rule's keys can be apart in a slot that is open.
	first.say("TS.CREATE {d}s -> OK\nTS.CREATE {d}d -> OK\nTS.CREATERULE {d}s {d}d AGGREGATION sum 10 -> OK\nTS.ADD {d}s 1 5 -> 1")
	openSlot(11298, first, second)
	first.say(`
		MIGRATE 127.0.0.1 %d {d}d 0 20000 -> OK
		TS.ADD {d}s 2 1  -> 2
		TS.ADD {d}s 11 1 -> -TRYAGAIN Multiple keys request during rehashing of slot`, second.Port)
	moveSlot(11298, first, second)
	second.say("TS.ADD {d}s 11 1 -> 11\nTS.RANGE {d}d - + -> [[0 6]]")

	second.Kill()
	first.await(whole, strings.Fields(total)...)
	members[3].Kill()
	first.say("%s -> -CLUSTERDOWN Some shard does not answer, and the reply would lack its keys", total)
}

func TestRulesReachOtherLanesAndSurviveARestart(t *testing.T) {
	t.Parallel()
	node := startStandalone(t)
	node.say(`
		TS.CREATE a -> OK
		TS.CREATE b -> OK
		TS.CREATERULE a b AGGREGATION sum 10 -> OK
		TS.ADD a 1 1    -> 1
		TS.ADD a 2 2    -> 2
		TS.ADD a 11 5   -> 11
		MULTI           -> OK
		TS.ADD a 21 7   -> QUEUED
		TS.QUERYINDEX x=y -> QUEUED
		EXEC            -> [21 []]
		TS.ALTER b LABELS x y -> OK`)
	if node.Kill(); node.Restart() != nil {
		t.Fatal(node.LogTail())
	}
	node.await("[[0 3] [10 5] [20 7]]", "TS.RANGE", "b", "-", "+", "LATEST")
	node.say(`TS.MGET LATEST FILTER x=y -> [["b" [] [20 7]]]`)
}

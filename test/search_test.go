package test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/engine/modules/search/searchtest"
	"github.com/shoal/shoal/internal/hashslot"
)

var searchSeeds = flag.Uint64("search-seeds", 2, "how many random indexes to compare with a scan")

// routed sends each command to the next of some nodes, and follows MOVED.
func routed(t *testing.T, members ...member) func(...string) enginetest.Reply {
	clients, turn := map[string]*enginetest.Client{}, 0
	for _, m := range members {
		clients[m.Addr()] = enginetest.Dial(t, m.Addr())
	}
	return func(args ...string) enginetest.Reply {
		turn++
		reply := clients[members[turn%len(members)].Addr()].Do(args...)
		if reply.Kind == '-' && strings.HasPrefix(reply.Text, "MOVED") {
			return clients[strings.Fields(reply.Text)[2]].Do(args...)
		}
		return reply
	}
}

func startUnsynced(t *testing.T) member {
	node := startStandalone(t)
	node.say("CONFIG SET appendfsync no search-timeout 0 -> OK")
	return node
}

// threeShards returns the primaries, and then as many replicas of the first ones.
func threeShards(t *testing.T, replicas int) []member {
	members, _ := startMembers(t, 3+replicas)
	for i, m := range members {
		if m.say("CONFIG SET appendfsync no search-timeout 0 -> OK"); i < 3 {
			m.say("CLUSTER ADDSLOTSRANGE %d %d -> OK", i*hashslot.Count/3, (i+1)*hashslot.Count/3-1)
		}
		if i > 0 {
			m.await("OK", "CLUSTER", "MEET", "127.0.0.1", strconv.Itoa(members[0].Port))
			m.await(members[0].id(), "CLUSTER", "NODES")
		}
		if i >= 3 {
			m.await("OK", "CLUSTER", "REPLICATE", members[i-3].id())
		}
	}
	awaitReady(members)
	return members
}

func scanned(t *testing.T, members ...member) (last *searchtest.World) {
	for seed := range *searchSeeds {
		last = searchtest.New(t, searchtest.Server{Do: routed(t, members...), Wait: time.Sleep}, seed, 400)
		last.Run(3, 30)
	}
	return last
}

func TestSearchOnOneNodeAgreesWithAScan(t *testing.T) {
	t.Parallel()
	scanned(t, startUnsynced(t))
}

func TestSearchOnThreeShardsAgreesWithAScan(t *testing.T) {
	t.Parallel()
	members := threeShards(t, 0)
	world := scanned(t, members...)
	members[2].awaitMigration(members[2].startImport(0, 5000), "completed")
	world.Run(1, 30)
}

// fill writes hashes d0, d1 and so on.
func (m member) fill(count int, text string) {
	m.say(`EVAL "for i = 0, %d do redis.call('hset', 'd' .. i, 'n', i, 't', '%s w' .. i) end" 0 -> nil`, count-1, text)
}

func (m member) infoNumber(section, name string) int {
	_, rest, _ := strings.Cut(m.do("INFO", section).Text, "\n"+name+":")
	n, err := strconv.Atoi(strings.Fields(rest)[0])
	if err != nil {
		m.t.Fatal(err)
	}
	return n
}

func (m member) indexInfo(name string) string {
	info := m.do("FT.INFO", "x").Texts()
	return info[slices.Index(info, name)+1]
}

func TestSearchMemoryCountsAndEvictionRemovesDocuments(t *testing.T) {
	t.Parallel()
	node := startUnsynced(t)
	indexBytes := func() int { return node.infoNumber("search", "search_used_memory_indexes") }
	counted := func() int {
		return node.infoNumber("memory", "used_memory") - node.infoNumber("memory", "mem_not_counted_for_evict")
	}
	node.fill(4000, "some words to index")
	plain := counted()
	node.say("FT.CREATE x SCHEMA t TEXT n NUMERIC -> OK\nFT.SEARCH x * LIMIT 0 0 -> [4000]")
	whole := indexBytes()
	if grown := counted() - plain; whole < 200_000 || grown < whole*9/10 {
		t.Errorf("an index of %d bytes added %d to used_memory", whole, grown)
	}

	node.say("CONFIG SET maxmemory-policy allkeys-random maxmemory %d -> OK", plain+whole/2)
	eventually(t, func() error {
		if node.do("SET", "other", "1"); counted() > plain+whole*6/10 {
			return errors.New("eviction is not done")
		}
		return nil
	})
	node.say("CONFIG SET maxmemory 0 -> OK\nSET other 1 -> OK\nDEL other -> 1")
	kept, _ := strconv.Atoi(node.do("DBSIZE").Text)
	if kept < 1000 || kept > 3500 || indexBytes() >= whole {
		t.Errorf("%d keys and %d of %d bytes are left", kept, indexBytes(), whole)
	}
	node.say("FT.SEARCH x words LIMIT 0 0 -> [%d]\n%s", kept, `EVAL "for i = 0, 3999 do redis.call('del', 'd' .. i) end" 0 -> nil`)
	if left := indexBytes(); left != 0 {
		t.Errorf("an empty index takes %d bytes", left)
	}
	node.fill(4000, "some words to index")
	node.say("FT.DROPINDEX x -> OK")
	if left, used := indexBytes(), counted(); left != 0 || used > plain+whole/4 {
		t.Errorf("after the drop, indexes take %d bytes of %d; there were %d without one", left, used, plain)
	}
}

const searchDefinitions = `
	FT.CREATE x PREFIX 1 d SCHEMA t TEXT -> OK
	FT.ALTER x SCHEMA ADD n NUMERIC      -> OK
	FT.ALIASADD alias x                  -> OK
	FT.SYNUPDATE x 1 red crimson         -> OK
	FT.DICTADD dictionary word           -> 1`

func (m member) awaitDefinitions(documents int) {
	m.t.Helper()
	m.await(`"word"`, "FT.DICTDUMP", "dictionary")
	m.await(fmt.Sprintf("[%d]", documents), "FT.SEARCH", "alias", "crimson @n:[0 inf]", "LIMIT", "0", "0")
}

func TestSearchSurvivesRestartsAndReachesReplicas(t *testing.T) {
	t.Parallel()
	node, early, late := startStandalone(t), startStandalone(t), startStandalone(t)
	early.say("REPLICAOF 127.0.0.1 %d -> OK", node.Port)
	early.await("master_link_status:up", "INFO")
	node.fill(200, "red")
	node.say(searchDefinitions)
	late.say("FT.CREATE own SCHEMA t TEXT -> OK\nREPLICAOF 127.0.0.1 %d -> OK", node.Port)
	early.awaitDefinitions(200)
	late.awaitDefinitions(200)
	late.say(`FT._LIST -> ["x"]` + "\nFT.DROPINDEX x DD -> -READONLY You can't write against a read only replica.")

	node.restart()
	node.awaitDefinitions(200)
	node.say("DEL d0 -> 1\nBGREWRITEAOF -> Background append only file rewriting started")
	node.await("aof_rewrite_in_progress:0", "INFO")
	node.restart()
	node.awaitDefinitions(199)
	late.awaitDefinitions(199)
	node.say("FT.DROPINDEX x DD -> OK")
	early.await("[]", "FT._LIST")
	early.say("DBSIZE -> 0")
}

func TestSearchThroughMigrationsAndFailures(t *testing.T) {
	t.Parallel()
	const slots, each = 10, 12
	members := threeShards(t, 1)
	first, second, third, replica := members[0], members[1], members[2], members[3]
	do, total := routed(t, members[:3]...), 0
	second.say(searchDefinitions)
	do("HSET", "brief:1", "t", "gone")
	replica.say("FT.CREATE brief PREFIX 1 brief: SCHEMA t TEXT -> OK\nFT.DROPINDEX brief DD -> OK")
	if left := do("EXISTS", "brief:1").Text; left != "0" {
		t.Errorf("a drop through a replica left %s keys", left)
	}
	for _, tag := range append(tagsIn(slots), "", "-") {
		for i := range each {
			total++
			do("HSET", "d"+tag+strconv.Itoa(i), "t", "red", "n", strconv.Itoa(total))
		}
	}
	exact := fmt.Sprintf(`
		FT.SEARCH x crimson LIMIT 0 0 -> [%[1]d]
		FT.SEARCH x re* SORTBY n LIMIT 62 2 RETURN 1 n -> [%[1]d "d%[3]s2" ["n" "63"] "d%[3]s3" ["n" "64"]]
		FT.AGGREGATE x * GROUPBY 0 REDUCE COUNT 0 AS c REDUCE SUM 1 n AS s -> [1 ["c" "%[1]d" "s" "%[2]d"]]
		FT.SPELLCHECK x rad -> [["TERM" "rad" [["1" "red"]]]]`, total, total*(total+1)/2, tagsIn(slots)[5])

	var moved atomic.Bool
	var asking sync.WaitGroup
	asking.Go(func() {
		for i := 0; i < len(members) || !moved.Load() && !t.Failed(); i++ {
			members[i%len(members)].say("%s", exact)
		}
	})
	second.awaitMigration(second.startImport(0, 6), "completed")
	first.awaitMigration(first.startImport(0, 6), "completed")
	for slot := 4; slot < slots; slot++ {
		moveSlot(slot, first, third)
	}
	moved.Store(true)
	asking.Wait()

	// A key that both ends of an open slot hold counts once.
	openSlot(0, first, second)
	first.say("MIGRATE 127.0.0.1 %d d%s0 0 20000 COPY -> OK", second.Port, tagsIn(slots)[0])
	third.say("%s", exact)

	first.Kill()
	replica.await("master", "ROLE")
	replica.awaitDefinitions(total)
	second.Kill()
	third.say("FT.SEARCH x red -> -CLUSTERDOWN Some shard does not answer, and the reply would lack its keys")
	first.restart()
	second.restart()
	second.awaitDefinitions(total)
}

func TestAJoiningNodeDoesNotDenyAnIndex(t *testing.T) {
	t.Parallel()
	members, addresses := startMembers(t, 2)
	joiner := members[0]
	members[1].Kill()
	joiner.Args = append(joiner.Args, "--cluster-seeds", strings.Join(addresses, ","), "--cluster-replicas", "0")
	if err := errors.Join(joiner.Wipe(), joiner.Restart()); err != nil {
		t.Fatal(err)
	}
	joiner.await("cluster_state:fail", "CLUSTER", "INFO")
	joiner.say("FT.SEARCH books * -> -CLUSTERDOWN The node is not in a cluster yet")
}

func TestSearchShowsOnlyWhatAUserMayRead(t *testing.T) {
	t.Parallel()
	for _, members := range [][]member{{startStandalone(t)}, threeShards(t, 0)} {
		node, do := members[0], routed(t, members...)
		enginetest.Converse(t, do, `
			FT.CREATE x SCHEMA t TEXT g TAG n NUMERIC v VECTOR FLAT 6 TYPE INT8 DIM 1 DISTANCE_METRIC L2 -> OK
			HSET own t "red rose" g mine n 1 v z         -> 4
			HSET seen t "red robe" g shared n 2 v y      -> 4
			HSET hidden t "red rope" g secret n 4 v a    -> 4
			HSET hidden2 n confidential                  -> 1`)
		node.say("ACL SETUSER few on nopass +@all ~own %%R~seen -> OK")
		cursor := node.do("FT.AGGREGATE", "x", "*", "LOAD", "*", "WITHCURSOR", "COUNT", "1").Items[1].Text
		few := enginetest.Dial(t, node.Addr())
		enginetest.Converse(t, few.Do, `
			AUTH few x -> OK
			FT.SEARCH x ro* NOCONTENT SORTBY n              -> [2 "own" "seen"]
			FT.SEARCH x -rose NOCONTENT                     -> [1 "seen"]
			FT.SEARCH x * INKEYS 1 hidden                   -> [0]
			FT.SEARCH x "*=>[KNN 1 @v $v]" NOCONTENT PARAMS 2 v a DIALECT 2 -> [1 "seen"]
			FT.AGGREGATE x * GROUPBY 0 REDUCE SUM 1 n AS s  -> [1 ["s" "3"]]
			FT.TAGVALS x g                                  -> ["mine" "shared"]
			FT.SPELLCHECK x rope -> [["TERM" "rope" [["0.5" "robe"] ["0.5" "rose"]]]]
			FT.GET x hidden      -> -NOPERM No permissions to access a key`)
		for _, request := range []string{"FT.INFO x", "FT.CURSOR READ x " + cursor, "FT.PROFILE x SEARCH QUERY ro*", "FT.HYBRID x SEARCH red VSIM @v $v PARAMS 2 v a"} {
			if got := few.Do(strings.Fields(request)...).String(); strings.Contains(got, "hidden") || strings.Contains(got, "rope") || strings.Contains(got, "confidential") || (got[0] == '-') != strings.Contains(request, "CURSOR") {
				t.Errorf("%s: %s", request, got)
			}
		}
		node.await(`"red ro`, "FT.CURSOR", "READ", "x", cursor)
		enginetest.Converse(t, few.Do, "FT.DROPINDEX x DD -> OK")
		enginetest.Converse(t, do, "EXISTS own -> 0\nEXISTS seen -> 1\nEXISTS hidden -> 1")
	}
}

func TestSearchInTransactionsAndScripts(t *testing.T) {
	t.Parallel()
	node := startStandalone(t)
	node.say(`
		HSET a t red              -> 1
		MULTI                     -> OK
		FT.CREATE x SCHEMA t TEXT -> QUEUED
		HSET b t red              -> QUEUED
		FT.SEARCH x red LIMIT 0 0 -> QUEUED
		DEL a                     -> QUEUED
		FT.SEARCH x red           -> QUEUED
		EXEC                      -> [OK 1 [2] 1 [1 "b" ["t" "red"]]]
		EVAL "redis.call('hset', 'b', 't', 'blue') return redis.call('ft.search', 'x', 'blue')" 0 -> [1 "b" ["t" "blue"]]
		EVAL "redis.call('ft.dropindex', 'x', 'dd') return redis.call('exists', 'b')" 0 -> 0
		FT.CREATE brief TEMPORARY 1 SCHEMA t TEXT -> OK
		HSET c t red              -> 1`)
	node.await("[]", "FT._LIST")
	node.restart()
	node.say("DBSIZE -> 0\nFT._LIST -> []")
}

func TestSlowSearchLetsOthersIn(t *testing.T) {
	t.Parallel()
	node := startUnsynced(t)
	node.fill(40_000, "red")
	node.say("FT.CREATE x SCHEMA t TEXT -> OK")
	node.await(`percent_indexed "1"`, "FT.INFO", "x")
	if indexing, documents := node.indexInfo("indexing"), node.indexInfo("num_docs"); indexing != "0" || documents != "40000" {
		t.Errorf("indexing is %s with %s documents", indexing, documents)
	}

	// It would go through every word 50,000 times.
	slow := strings.Repeat("*zz*|", 50_000) + "red"
	node.say("FT.SEARCH x %s TIMEOUT 20 DIALECT 2 -> -SEARCH_TIMEOUT Timeout limit was reached", slow)
	asker := enginetest.Dial(t, node.Addr())
	fmt.Fprintf(asker, "*5\r\n$9\r\nFT.SEARCH\r\n$1\r\nx\r\n$%d\r\n%s\r\n$7\r\nDIALECT\r\n$1\r\n2\r\n", len(slow), slow)
	time.Sleep(200 * time.Millisecond)
	for i := range 32 { // These fall in every lane.
		node.say("HSET d%[1]d t blue -> 0\nGET missing%[1]d -> nil", i)
	}
	node.say("FT.DROPINDEX x -> OK")
	if got := asker.Next().String(); !strings.HasPrefix(got, "-SEARCH_INDEX_DROPPED_BG") {
		t.Errorf("the query did not last through those commands: %.100s", got)
	}
}

// TestSearchAmidChanges is most telling with GOFLAGS=-race GORACE=halt_on_error=1, which reach the node too.
func TestSearchAmidChanges(t *testing.T) {
	t.Parallel()
	node := startUnsynced(t)
	var ended atomic.Bool
	var clients sync.WaitGroup
	repeat := func(requests ...string) {
		c := enginetest.Dial(t, node.Addr())
		clients.Go(func() {
			for i := 0; !ended.Load(); i++ {
				request := strings.ReplaceAll(requests[i%len(requests)], "#", strconv.Itoa(i%997))
				if got := c.Do(strings.Split(request, ",")...); got.Kind == 0 || got.Kind == '-' && !strings.HasPrefix(got.Text, "SEARCH_INDEX_") {
					t.Errorf("%s: %v", request, got)
					return
				}
			}
		})
	}
	repeat("HSET,d#,t,red w# house,n,#,v,ab", "HSET,d1#,t,blue houses w#,v,cd", "DEL,d#", "HPEXPIRE,d1#,1,FIELDS,1,t", "PEXPIRE,d#,2")
	repeat("FT.SEARCH,x,w* (red|house),HIGHLIGHT,LIMIT,0,500", "FT.AGGREGATE,x,*,LOAD,*,GROUPBY,1,@t,REDUCE,SUM,1,n", "FT.INFO,x", "INFO,search")
	repeat("FT.SEARCH,x,(-blue)=>[KNN 50 @v $v],PARAMS,2,v,aa,DIALECT,2", "FT.SEARCH,x,@n:[5 900],SORTBY,t", "FT.SPELLCHECK,x,w1234")
	for i, ending := range []string{"FT.DROPINDEX x", "FLUSHALL", "FT.DROPINDEX x DD"} {
		node.say("FT.CREATE x SCHEMA t TEXT n NUMERIC v VECTOR HNSW 6 TYPE INT8 DIM 2 DISTANCE_METRIC L2 -> OK")
		for range 3 {
			node.fill(3000, "green"+strconv.Itoa(i))
			node.say("SWAPDB 0 1 -> OK")
		}
		node.say("FT.ALTER x SCHEMA ADD g TAG -> OK\nFT.SYNUPDATE x 1 red blue -> OK")
		node.fill(3000, "red")
		node.await("[", "FT.SEARCH", "x", "red")
		node.say("%s -> OK", ending)
	}
	ended.Store(true)
	clients.Wait()
	if node.say("PING -> PONG"); t.Failed() {
		t.Log(node.LogTail())
	}
}

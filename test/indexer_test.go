package test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/internal/launch"
)

func TestIndexer(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(t.TempDir(), "mirror")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", binary, "./testdata/mirror").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for name, test := range map[string]func(*testing.T, string){
		"random commands": mirrorRandomCommands, "commands": mirrorCommands, "eviction": mirrorEviction,
		"settings": mirrorSettings, "cluster": mirrorCluster,
	} {
		t.Run(name, func(t *testing.T) { test(t, binary) })
	}
}

func (m member) mirrors(prefixes string) {
	m.t.Helper()
	m.await(strconv.Quote(prefixes), "MIRROR", "PREFIXES")
	m.await("OK", "MIRROR", "CHECK")
}

func (m member) restart() {
	if m.Kill(); m.Restart() != nil {
		m.t.Fatal(m.LogTail())
	}
}

func randomChange(random *rand.Rand, c *enginetest.Client) {
	key := func() string { return fmt.Sprintf("%c%d", "abc"[random.IntN(3)], random.IntN(40)) }
	changes := []string{
		"HSET K F N", "HSET K F N F N", "HSET K F N F N F N", "HINCRBY K F N", "HDEL K F", "HGETDEL K FIELDS 1 F", "HGETALL K", "HGET K F",
		"DEL K K", "UNLINK K", "SET K N", "PEXPIRE K N", "PERSIST K", "HPEXPIRE K N FIELDS 1 F", "HSETEX K PX N FIELDS 1 F N", "HPERSIST K FIELDS 1 F",
		"RENAME K K", "COPY K K REPLACE", "COPY K K DB 1 REPLACE", "MOVE K 1", "SELECT 1;MOVE K 0;HSET K F N;SELECT 0",
		"MULTI;HSET K F N;MIRROR COUNT;DEL K;HSET K F N;EXEC",
		"EVAL redis.call('hset',KEYS[1],'f',1)redis.call('rename',KEYS[1],KEYS[2]) 2 K K",
	}
	change := changes[random.IntN(len(changes))]
	switch random.IntN(300) {
	case 0:
		change = "SWAPDB 0 1"
	case 1:
		change = "SELECT 1;FLUSHDB;SELECT 0"
	case 2:
		change = "MIRROR PURGE"
	case 3, 4, 5, 6, 7, 8:
		c.Do("RESTORE", key(), "0", c.Do("DUMP", key()).Text, "REPLACE")
	}
	for command := range strings.SplitSeq(change, ";") {
		words := strings.Fields(command)
		for i, word := range words {
			if fill := map[string]string{"K": key(), "F": "f" + strconv.Itoa(random.IntN(3)), "N": strconv.Itoa(1 + random.IntN(50))}[word]; fill != "" {
				words[i] = fill
			}
		}
		c.Do(words...)
	}
}

func mirrorRandomCommands(t *testing.T, binary string) {
	node, replica, late := startBinary(t, binary), startBinary(t, binary), startBinary(t, binary)
	node.say("CONFIG SET appendfsync everysec -> OK")
	replica.say("REPLICAOF 127.0.0.1 %d -> OK", node.Port)
	random, c := rand.New(rand.NewPCG(1, 2)), enginetest.Dial(t, node.Addr())
	for step := range 3000 {
		switch step {
		case 200:
			node.say("MIRROR DEFINE first a -> OK")
		case 900:
			node.say("MIRROR DEFINE second b -> OK\nMIRROR DEFINE third c -> OK\nBGREWRITEAOF -> Background append only file rewriting started")
		case 2000:
			node.say("MIRROR DEFINE third -> OK")
		}
		randomChange(random, c)
		if got := c.Do("MIRROR", "CHECK").String(); got != "OK" && got != "SCANNING" {
			t.Fatalf("step %d: %s", step, got)
		}
	}
	node.say("HSET a:last f 1 -> 1")
	late.say("MIRROR DEFINE own z -> OK\nREPLICAOF 127.0.0.1 %d -> OK", node.Port)
	for _, m := range []member{node, replica, late} {
		m.await("1", "EXISTS", "a:last")
		m.mirrors("a b")
	}
	late.say("MIRROR DEFINE x y -> -READONLY You can't write against a read only replica.\nMIRROR PURGE -> -READONLY You can't write against a read only replica.")
	node.restart()
	node.mirrors("a b")
	node.say("FLUSHDB -> OK\nHSET a1 f 1 -> 1\nMIRROR COUNT -> 0")
	late.mirrors("")
	node.restart()
	node.mirrors("")
}

func mirrorCommands(t *testing.T, binary string) {
	node := startBinary(t, binary)
	node.say(`
		MULTI                 -> OK
		MIRROR DEFINE one a   -> QUEUED
		MIRROR DEFINE one b   -> QUEUED
		HSET a1 f 1           -> QUEUED
		MIRROR COUNT          -> QUEUED
		EXEC                  -> [OK -ERR these exist: [one] 1 1]
		EVAL "redis.call('hset', 'a2', 'f', 1) return redis.call('mirror', 'count')" 0 -> 2
		INFO mirror           -> "# Mirror\r\nmirror_copies:2\r\n"
		CONFIG SET maxmemory 1 -> OK
		MIRROR DEFINE two b   -> -OOM command not allowed when used memory > 'maxmemory'.
		CONFIG SET maxmemory 0 -> OK
		SAVE                  -> OK
		ACL SETUSER few on nopass +@all ~a1 -> OK
		AUTH few x            -> OK
		MIRROR COUNT          -> 1`)

	const pause = 200 * time.Millisecond
	began := time.Now()
	node.say("CLIENT PAUSE %d WRITE -> OK\nMIRROR COUNT -> 2\nMIRROR PURGE -> OK\nDBSIZE -> 0", pause.Milliseconds())
	if took := time.Since(began); took < pause {
		t.Errorf("a write ended %v into a pause", took)
	}

	spun := make(chan string)
	go func() { spun <- node.do("MIRROR", "SPIN", "k").String() }()
	time.Sleep(50 * time.Millisecond)
	if node.say("SET k 1 -> OK"); <-spun != "OK" {
		t.Error("a long query did not see a write")
	}

	if _, err := exec.LookPath("redis-check-rdb"); err == nil {
		tool(t, "redis-check-rdb", filepath.Join(node.do("CONFIG", "GET", "dir").Items[1].Text, "dump.rdb"))
	}
}

func mirrorEviction(t *testing.T, binary string) {
	node := startBinary(t, binary)
	node.say("CONFIG SET appendonly no mirror-weight 10000 maxmemory 2mb maxmemory-policy allkeys-lru -> OK\nMIRROR DEFINE all a -> OK")
	c := enginetest.Dial(t, node.Addr())
	for i := range 1000 {
		c.Do("HSET", "a"+strconv.Itoa(i), "f", "1")
	}
	node.mirrors("a")
	if keys, _ := strconv.Atoi(c.Do("DBSIZE").String()); keys < 150 || keys > 210 {
		t.Errorf("2 MB hold %d copies of 10 KB", keys)
	}
}

func mirrorSettings(t *testing.T, binary string) {
	file := filepath.Join(t.TempDir(), "shoal.conf")
	if err := errors.Join(os.WriteFile(file, []byte("mirror-shape ROUND\n"), 0o600),
		os.WriteFile(file+".sh", fmt.Appendf(nil, "#!/bin/sh\nexec %q %q \"$@\"\n", binary, file), 0o700)); err != nil {
		t.Fatal(err)
	}
	server, err := launch.Start(launch.Options{Binary: file + ".sh", Args: []string{"--mirror-shiny", "no"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	member{server, t}.say(`
		CONFIG GET mirror-*          -> ["mirror-weight" "100" "mirror-shiny" "no" "mirror-shape" "round"]
		CONFIG SET mirror-shape flat -> -ERR CONFIG SET failed (possibly related to argument 'mirror-shape') - argument(s) must be one of the following: round, oval
		MIRROR WEIGH -1              -> -ERR argument must be between 0 and 1048576 inclusive
		EVAL "return redis.call('mirror', 'weigh', 7)" 0 -> "7"
		CONFIG SET mirror-shiny yes  -> OK
		CONFIG GET mirror-weight     -> ["mirror-weight" "7"]
		MIRROR WEIGH 8               -> "8"
		CONFIG REWRITE               -> OK`)
	if text, _ := os.ReadFile(file); !strings.Contains(string(text), "mirror-weight 8") {
		t.Errorf("the file has %q", text)
	}
}

func mirrorCluster(t *testing.T, binary string) {
	const slots, each = 20, 10
	all, addresses := startMembersOf(t, binary, 5)
	members, joiner := formTwoShards(all[:4]), all[4]
	first, second := members[0], members[1]
	second.awaitMigration(second.startImport(10, 8000), "completed")
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: addresses[:4]})
	defer client.Close()
	for _, tag := range tagsIn(slots) {
		for i := range each {
			if err := client.HSet(t.Context(), "a"+tag+strconv.Itoa(i), "f", i).Err(); err != nil {
				t.Fatal(err)
			}
		}
	}
	first.say("MIRROR DEFINE one a -> OK\nMIRROR DEFINE one a -> -ERR these exist: [one]")
	second.say("MIRROR DEFINE one a -> OK\nCONFIG CLUSTER-SET mirror-weight 5 -> OK")
	for _, m := range members {
		m.say(`MIRROR PREFIXES -> "a"` + "\n" + `CONFIG GET mirror-weight -> ["mirror-weight" "5"]`)
		m.mirrors("a")
	}
	first.say(`
		MULTI               -> OK
		MIRROR WEIGH 5      -> QUEUED
		MIRROR DEFINE two b -> QUEUED
		EXEC                -> ["5" -ERR 'mirror|define' changes every shard, so it cannot run in a transaction or a script]`)

	var moved atomic.Bool
	asked := make(chan int)
	go func() {
		count := 0
		for ; !moved.Load() && !t.Failed(); count++ {
			members[count%len(members)].say("MIRROR COUNT -> %d", slots*each)
		}
		asked <- count
	}()
	for range 2 {
		second.awaitMigration(second.startImport(0, 4), "completed")
		first.awaitMigration(first.startImport(0, 4), "completed")
	}
	for slot := 5; slot < 10; slot++ {
		moveSlot(slot, first, second)
	}
	if moved.Store(true); <-asked == 0 {
		t.Error("nothing was asked while the slots moved")
	}

	joiner.say("CLUSTER MEET 127.0.0.1 %d -> OK", first.Port)
	joiner.await("OK", "CLUSTER", "REPLICATE", first.id())
	awaitReady(all)
	second.Kill()
	first.await(strconv.Itoa(slots*each), "MIRROR", "COUNT")
	second.restart()
	awaitReady(all)
	for _, m := range all {
		m.mirrors("a")
	}
	first.say("MIRROR PURGE -> OK\nMIRROR COUNT -> 0\nDBSIZE -> 0")
	second.await("0", "DBSIZE")

	for _, flush := range []string{"FLUSHALL -> OK", "MULTI -> OK\nFLUSHDB -> QUEUED\nEXEC -> [OK]", `EVAL "return redis.call('flushall')" 0 -> OK`} {
		first.say("MIRROR DEFINE two b -> OK\n%s", flush)
		for _, m := range all {
			m.say(`MIRROR PREFIXES -> ""`)
		}
	}
}

package differential

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/internal/launch"
	"github.com/shoal/shoal/internal/testcert"
)

func (c *client) follow(primary *launch.Server) {
	c.t.Helper()
	c.must("REPLICAOF", "127.0.0.1", strconv.Itoa(primary.Port))
	c.awaitInfo("replication", "master_link_status:up")
}

// awaitReplica relies on the replica's acknowledgements.
func (c *client) awaitReplica(replica *client) {
	c.t.Helper()
	c.must("INCR", "mark")
	if c.must("WAIT", "1", "10000").number() != 1 {
		c.t.Fatalf("seed %d: the replica has not acknowledged; its log ends:\n%s", *seed, replica.server.LogTail())
	}
}

func TestShoalFollowsAndHandsBack(t *testing.T) {
	eachPeer(t, func(t *testing.T, name, peer string) {
		for i, diskless := range []string{"yes", "no"} {
			primary := start(t, peer, "--repl-diskless-sync", diskless, "--repl-diskless-sync-delay", "0", "--appendonly", "yes", "--appendfsync", "no")
			writer, old, shoal := connect(t, primary), connect(t, primary), connect(t, start(t, *binary))
			random := traffic{generator: newGenerator(everyCommand, uint64(i))}
			random.send(writer, *steps/4)
			shoal.must("SET", "replaced", "by the full sync")
			shoal.follow(primary)
			chained := connect(t, start(t, *binary))
			chained.follow(shoal.server)
			for round := range 6 {
				if round == 3 {
					old.must("CLIENT", "KILL", "TYPE", "replica")
				}
				random.send(writer, *steps/6)
				old.awaitReplica(shoal)
				expectSame(t, "following", shoal.portable(databases), old.portable(databases), random.sent)
			}
			old.awaitInfo("stats", "sync_full:1\r\nsync_partial_ok:1\r")
			await(t, chained.server, "the replica's replica", func() bool { return chained.do("GET", "mark").text == old.do("GET", "mark").text })
			expectSame(t, "a replica's replica", chained.portable(databases), old.portable(databases), random.sent)

			folder := t.TempDir()
			noError(t, os.CopyFS(folder, os.DirFS(primary.Dir)))
			heir, err := startInFolder(t, folder, "--appendonly", "yes")
			noError(t, err)
			expectSame(t, "from the append-only files", heir.portable(databases), old.portable(databases), random.sent)

			shoal.must("REPLICAOF", "NO", "ONE")
			shoal.script("SELECT 2; SET new v EX 100; SELECT 0; XADD log MAXLEN 1 * a 1; XADD log MAXLEN 1 * a 2; DEL mark")
			old.follow(shoal.server)
			shoal.awaitInfo("replication", fmt.Sprintf("port=%d,state=online,offset=%s,", primary.Port, shoal.info("master_repl_offset")))
			expectSame(t, "handed back", old.portable(databases), shoal.portable(databases), random.sent)

			if !strings.HasPrefix(name, "valkey") { // It lacks Redis's format for fields' deadlines.
				shoal.script("XGROUP CREATE log readers 0; XREADGROUP GROUP readers ann STREAMS log >; SET late 1")
				old.script("REPLICAOF NO ONE; FLUSHALL")
				noError(t, shoal.server.Restart())
				shoal = connect(t, shoal.server)
				old.follow(shoal.server)
				expectSame(t, "handed back in a snapshot", old.portable(databases), shoal.portable(databases), random.sent)
			}

			noError(t, shoal.server.Restart())
			expectSame(t, "after a restart", connect(t, shoal.server).portable(databases), old.portable(databases), random.sent)
		}
	})
}

func (c *client) info(field string) string {
	_, rest, _ := strings.Cut(c.must("INFO").text, "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

func TestFollowingAsAUserOverTLS(t *testing.T) {
	needRedis(t)
	port, err := launch.FreePort()
	noError(t, err)
	files, err := testcert.Write(t.TempDir(), "node")
	noError(t, err)
	secured := slices.Clip(files.Flags())
	old := connect(t, start(t, "redis-server", append(secured, "--tls-port", fmt.Sprint(port), "--repl-diskless-sync-delay", "0", "--appendonly", "yes")...))
	old.script("ACL SETUSER copier on >secret +psync +replconf; SET k v; CONFIG SET requirepass other")
	shoal := connect(t, start(t, *binary, append(secured, "--tls-replication", "yes", "--masteruser", "copier", "--masterauth", "wrong", "--replicaof", "127.0.0.1", fmt.Sprint(port))...))
	shoal.awaitInfo("replication", "WRONGPASS")
	shoal.must("CONFIG", "SET", "masterauth", "secret")
	shoal.awaitInfo("replication", "master_link_status:up")

	listener := connect(t, shoal.server)
	listener.must("SUBSCRIBE", "news")
	old.script("MULTI; PUBLISH news hello; EXEC")
	if message, err := listener.read(); err != nil || message.items[2].text != "hello" {
		t.Errorf("got %v, %v", message, err)
	}
	old.must("SET", "k", "w")
	if synced := old.must("WAITAOF", "0", "1", "10000"); synced.items[1].number() != 1 || shoal.do("GET", "k").text != "w" {
		t.Errorf("WAITAOF gives %s", synced)
	}
	if got, want := shoal.info("master_replid"), old.info("master_replid"); got != want {
		t.Errorf("master_replid is %s, want %s", got, want)
	}

	t.Setenv("SHOAL_SOURCE_PASSWORD", "other")
	target := connect(t, start(t, *binary))
	out, err := runImport(t, fmt.Sprint("rediss://127.0.0.1:", port), "--to", target.server.Addr(), "--source-cacert", files.Cert, "--source-cert", files.Cert, "--source-key", files.Key)
	if err != nil || target.do("GET", "k").text != "w" {
		t.Errorf("import: %v: %s", err, out)
	}
}

func TestLinkStopsAtWhatShoalLacks(t *testing.T) {
	needRedis(t)
	old := connect(t, start(t, "redis-server", "--repl-diskless-sync-delay", "0"))
	shoal := connect(t, start(t, *binary, "--databases", "2"))
	shoal.follow(old.server)
	old.script("SET before 1; MULTI; SET during 1; SELECT 5; SET lacked 1; EXEC; SELECT 0; SET after 1")
	for _, cause := range []string{"DB index is out of range", "it is in database 5"} {
		shoal.awaitInfo("replication", cause)
		if got := shoal.must("MGET", "before", "after").String(); got != `*2["1" $-1]` || !strings.Contains(shoal.info("master_link_error"), "stopped following") {
			t.Errorf("the replica has %s, and says %s", got, shoal.info("master_link_error"))
		}
		if strings.Contains(cause, "range") {
			shoal.must("REPLICAOF", "127.0.0.1", strconv.Itoa(old.server.Port))
		}
	}
	old.awaitInfo("stats", "sync_full:2\r")
}

func TestReplicaOutlivesAnEmptiedPrimary(t *testing.T) {
	needRedis(t)
	old := connect(t, start(t, "redis-server", "--repl-diskless-sync-delay", "0"))
	shoal := connect(t, start(t, *binary))
	shoal.follow(old.server)
	old.awaitReplica(shoal)
	noError(t, old.server.Restart())
	shoal.awaitInfo("replication", "this replica is keeping its own")
	if shoal.must("DBSIZE").number() != 1 {
		t.Error("the data is gone")
	}
	shoal.follow(old.server)
	if shoal.must("DBSIZE").number() != 0 {
		t.Error("a second REPLICAOF did not give the data up")
	}
}

package differential

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shoal/shoal/internal/health"
	"github.com/shoal/shoal/internal/launch"
)

var record = flag.Bool("record", false, "have redis-server and those in SHOAL_PEERS write testdata/ anew")

const library = "#!lua name=mine\nredis.register_function('answer', function() return 42 end)"

// early goes into an append-only log's base, and late into its increment. A
// server passes over the lines that it lacks. # stands for each of 0 to 19.
const early = `
	SET plain text; SET number -12345; SET dated v PXAT 4102444800000; SET packed LONG; PFADD sketch a b c
	RPUSH list:small a 1 -70000; RPUSH list:long item# #; RPUSH list:long LONG
	SADD set:integers # -70000; SADD set:small a b 3; SADD set:large m# LONG
	HSET hash:small a 1 b two; HSET hash:large f# v# long LONG
	ZADD zset:small 1.5 a -inf b 3 7; ZADD zset:large # m# 0.1 LONG
	HSET hash:timed a 1 b 2; HPEXPIREAT hash:timed 4102444800000 FIELDS 1 a
	HSET hash:timed:large a LONG b 2; HPEXPIREAT hash:timed:large 4102444800001 FIELDS 1 b
	XADD stream 1#-1 f # g v; XDEL stream 13-1; XGROUP CREATE stream group 0; XGROUP CREATE empty group $ MKSTREAM
	XREADGROUP GROUP group ann COUNT 3 STREAMS stream >; XNACK stream group FAIL IDS 1 11-1
	XADD once IDMP producer token * f v; ARSET array 5 a 1 2.5; ARSET array 1000000 far
	FUNCTION LOAD LIBRARY; SELECT 3; SET other 3; SELECT 0`

const late = `
	MULTI; INCR number; RENAME plain renamed; EXEC; EXPIRE list:small 2000000000; SPOP set:large 2; LMOVE list:long list:small LEFT RIGHT
	XREADGROUP GROUP group bob COUNT 2 STREAMS stream >; XADD stream MAXLEN ~ 12 LIMIT 100 999-1 f late; XADD once IDMP producer second * f w
	HSETEX hash:timed PXAT 4102444800002 FIELDS 1 c 3; SELECT 3; APPEND other 4; SELECT 0`

func (c *client) script(lines string) {
	for line := range strings.FieldsFuncSeq(lines, func(r rune) bool { return r == ';' || r == '\n' }) {
		for i := 0; i == 0 || i < 20 && strings.Contains(line, "#"); i++ {
			words := strings.Fields(strings.ReplaceAll(line, "#", fmt.Sprint(i)))
			for at, word := range words {
				words[at] = strings.NewReplacer("LONG", strings.Repeat("long", 40), "LIBRARY", library).Replace(word)
			}
			c.do(words...)
		}
	}
}

// recorded is a key as the server that wrote a fixture showed it.
type recorded struct {
	DB       int `json:",omitempty"`
	Key      string
	Content  string
	Deadline int64 `json:",omitempty"`
}

// abridged adds the functions, and hashes the values.
func (c *client) abridged(databases int) map[place]entry {
	entries := c.portable(databases)
	for p, e := range entries {
		entries[p] = entry{fmt.Sprintf("%.6x", sha256.Sum256([]byte(e.content))), e.deadlineMillis}
	}
	if r := c.do("FCALL", "answer", "0"); !r.isError() {
		entries[place{key: "(functions)"}] = entry{content: r.text}
	}
	return entries
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRecordFixtures(t *testing.T) {
	if !*record {
		t.Skip("needs -record")
	}
	eachPeer(t, func(t *testing.T, name, peer string) {
		for variant, flags := range map[string]string{
			"snapshot-base": "--list-compress-depth 1 --maxmemory-policy allkeys-lfu",
			"plain-base":    "--aof-use-rdb-preamble no --maxmemory-policy allkeys-lru --cluster-enabled yes",
		} {
			server := start(t, peer, strings.Fields(flags+" --appendonly yes --appendfsync always --list-max-ziplist-size 8 --stream-node-max-entries 4")...)
			c, databases := connect(t, server), databases
			if strings.Contains(flags, "cluster") { // Its dump file has slot info.
				databases = 1
				add := command{"CLUSTER", "ADDSLOTS"}
				for slot := range 16384 {
					add = append(add, fmt.Sprint(slot))
				}
				c.must(add...)
				await(t, server, "the cluster", func() bool { return !c.do("GET", "k").isError() })
			}
			c.do("CONFIG", "SET", "aof-timestamp-enabled", "yes")
			c.script(early)
			c.must("BGREWRITEAOF")
			c.awaitInfo("persistence", "aof_rewrite_in_progress:0")
			c.script(late)
			c.must("SAVE")
			var want []string
			for p, e := range c.abridged(databases) {
				line, _ := json.Marshal(recorded{p.db, p.key, e.content, e.deadlineMillis})
				want = append(want, string(line))
			}
			slices.Sort(want)
			noError(t, server.Stop())
			dir := filepath.Join("testdata", name, variant)
			noError(t, os.RemoveAll(dir))
			noError(t, os.CopyFS(dir, os.DirFS(server.Dir)))
			noError(t, os.Remove(dir+"/server.log"))
			noError(t, os.RemoveAll(dir+"/nodes.conf"))
			noError(t, os.WriteFile(dir+"/want.json", []byte("[\n"+strings.Join(want, ",\n")+"\n]\n"), 0o644))
		}
	})
}

// startInFolder starts Shoal, or returns why it did not start.
func startInFolder(t *testing.T, dir string, args ...string) (*client, error) {
	binary, err := launch.Shoal()
	noError(t, err)
	server, err := launch.Start(launch.Options{Binary: binary, Dir: dir, Args: args})
	if err != nil {
		return nil, err
	}
	t.Cleanup(server.Close)
	if err := health.Check(t.Context(), health.ConnectWith(server.Addr(), "")); err != nil { // It answered on its way out.
		<-server.Exited()
		return nil, errors.New(server.LogTail())
	}
	return connect(t, server), nil
}

func copyFixture(t *testing.T, fixture string) (dir string, want map[place]entry) {
	dir, want = t.TempDir(), map[place]entry{}
	noError(t, os.CopyFS(dir, os.DirFS(fixture)))
	text, err := os.ReadFile(fixture + "/want.json")
	noError(t, err)
	var keys []recorded
	noError(t, json.Unmarshal(text, &keys))
	for _, k := range keys {
		want[place{k.DB, k.Key}] = entry{k.Content, k.Deadline}
	}
	return dir, want
}

func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	noError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && (strings.HasPrefix(path, "append") || path == "dump.rdb") {
			var content []byte
			content, err = os.ReadFile(filepath.Join(dir, path))
			files[path] = string(content)
		}
		return err
	}))
	return files
}

func TestNodeTakesOverAFolder(t *testing.T) {
	fixtures, _ := filepath.Glob("testdata/*/*-base")
	if len(fixtures) < 14 {
		t.Fatalf("found only %v", fixtures)
	}
	for _, fixture := range fixtures {
		for appendOnly, loads := range map[string]string{"yes": "loaded Redis's append-only files", "no": "not loading Redis's append-only files"} {
			t.Run(fixture+"/appendonly-"+appendOnly, func(t *testing.T) {
				dir, want := copyFixture(t, fixture)
				c, err := startInFolder(t, dir, "--appendonly", appendOnly)
				noError(t, err)
				if log := c.server.LogTail(); !strings.Contains(log, loads) {
					t.Errorf("the log lacks %q:\n%s", loads, log)
				}
				expectSame(t, "at first", c.abridged(databases), want, nil)

				c.must("DEL", "packed")
				c.must("SAVE")
				delete(want, place{key: "packed"})
				c.server.Args = []string{"--appendonly", "yes"}
				noError(t, c.server.Restart())
				expectSame(t, "after a restart", connect(t, c.server).abridged(databases), want, nil)
				noError(t, os.Rename(dir+"/dump.rdb.before-shoal", dir+"/dump.rdb"))
				if !maps.Equal(filesIn(t, dir), filesIn(t, fixture)) {
					t.Error("Redis's files have changed")
				}
			})
		}
	}
}

func TestDamagedFolderIsRefused(t *testing.T) {
	const increment, base = "appendonlydir/appendonly.aof.2.incr.aof", "appendonlydir/appendonly.aof.2.base.rdb"
	for _, damage := range []struct{ file, tail, want string }{
		{increment, "*3\r\n$3\r\nSET\r\n$1\r\nk", "its last write is unfinished"},
		{increment, "*1\r\n$5\r\nMULTI\r\n*2\r\n$3\r\nDEL\r\n$5\r\nother\r\n", "its last write is unfinished"},
		{increment, "\x00\x00\x00", `cannot start with '\x00'`},
		{increment, "*2\r\n$10\r\nCUSTOM.ADD\r\n$1\r\nk\r\n", "unknown command 'CUSTOM.ADD'"},
		{increment, "*2\r\n$4\r\nLPOP\r\n$5\r\nother\r\n", `["LPOP" "other"]: WRONGTYPE`},
		{base, "*2\r\n$3\r\nDEL", "ends inside a command"},
		{"appendonlydir/appendonly.aof.manifest", "file lost.aof seq 3 type i\n", "lost.aof: no such file"},
	} {
		dir, want := copyFixture(t, "testdata/redis-8.8/snapshot-base")
		sound := filesIn(t, dir)[damage.file]
		noError(t, os.WriteFile(filepath.Join(dir, damage.file), []byte(sound+damage.tail), 0o600))
		before := filesIn(t, dir)
		_, err := startInFolder(t, dir, "--appendonly", "yes")
		offset := fmt.Sprint("at offset ", len(sound), ":")
		if err == nil || !strings.Contains(err.Error(), damage.want) || damage.tail[0] != 'f' && !strings.Contains(err.Error(), offset) {
			t.Errorf("%q: got %v, want %s %s", damage.tail, err, offset, damage.want)
		}
		if !maps.Equal(filesIn(t, dir), before) {
			t.Errorf("%q: files have changed", damage.tail)
		}
		c, err := startInFolder(t, dir, "--appendonly", "yes", "--aof-load-truncated", "yes")
		if torn := strings.Contains(damage.want, "unfinished"); torn != (err == nil) {
			t.Errorf("%q: under aof-load-truncated, got %v", damage.tail, err)
		} else if torn {
			expectSame(t, "without the tail", c.abridged(databases), want, nil)
		}
	}
}

func TestImportTakesEveryFile(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*/*-base/[ad]*")
	c := connect(t, start(t, *binary))
	for _, path := range paths {
		_, want := copyFixture(t, filepath.Dir(path))
		c.must("FLUSHALL")
		c.must("FUNCTION", "FLUSH")
		if out, err := runImport(t, path, "--to", c.server.Addr()); err != nil || !strings.Contains(out, "imported and verified") {
			t.Fatalf("%s: %v: %s", path, err, out)
		}
		expectSame(t, path, c.abridged(databases), want, nil)
	}
	if len(paths) < 28 {
		t.Errorf("found only %v", paths)
	}
}

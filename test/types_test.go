package test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

// specialised has commands without their key. In write, # stands for a number.
type specialised struct{ name, typeName, category, create, write, read string }

var specialisedTypes = []specialised{
	{"json", "ReJSON-RL", "json", "JSON.SET $ []", `JSON.ARRAPPEND $ {"n":#}`, "JSON.GET $"},
	{"bloom", "MBbloom--", "bloom", "BF.RESERVE 0.001 10", "BF.ADD #", "BF.MEXISTS 1 299 x"},
	{"cuckoo", "MBbloomCF", "cuckoo", "CF.RESERVE 64 EXPANSION 2", "CF.ADD #", "CF.MEXISTS 1 299 x"},
	{"count-min", "CMSk-TYPE", "cms", "CMS.INITBYDIM 100 4", "CMS.INCRBY # #", "CMS.QUERY 1 299"},
	{"top-k", "TopK-TYPE", "topk", "TOPK.RESERVE 5 20 4 0.9", "TOPK.INCRBY # #", "TOPK.LIST WITHCOUNT"},
	{"t-digest", "TDIS-TYPE", "tdigest", "TDIGEST.CREATE COMPRESSION 20", "TDIGEST.ADD #", "TDIGEST.QUANTILE 0.1 0.5"},
	{"series", "TSDB-TYPE", "timeseries", "TS.CREATE DUPLICATE_POLICY SUM LABELS a b", "TS.ADD * #", "TS.RANGE - +"},
	{"suggestions", "trietype0", "search", "FT.SUGADD first 1", "FT.SUGADD s# # PAYLOAD p#", "FT.SUGGET s1 WITHSCORES WITHPAYLOADS"},
	{"vectors", "vectorset", "vectorset", "VADD VALUES 3 1 2 3 first", "VADD VALUES 3 # 50 -7 e#", "VSIM ELE first WITHSCORES"},
}

func onKey(command, key string, n int) []string {
	words := strings.Fields(strings.ReplaceAll(command, "#", strconv.Itoa(n)))
	return append([]string{words[0], key}, words[1:]...)
}

func (s specialised) key() string { return "{b}" + s.name }

// succeeding fails the test on an error reply, also one within an array.
func succeeding(t *testing.T, address string) func(...string) enginetest.Reply {
	client := enginetest.Dial(t, address)
	return func(args ...string) enginetest.Reply {
		t.Helper()
		reply := client.Do(args...)
		if text := reply.String(); text[0] == '-' || args[0] == "EXEC" && strings.Contains(text, "-") {
			t.Fatalf("%q gives %s", args, text)
		}
		return reply
	}
}

// fill writes directly, from a transaction and from a script.
func (s specialised) fill(do func(...string) enginetest.Reply, key string, from, to int) {
	for n := from; n < to; n += 3 {
		do(onKey(s.write, key, n)...)
		do("MULTI")
		do(onKey(s.write, key, n+1)...)
		do("EXEC")
		do(append([]string{"EVAL", "return redis.call(unpack(ARGV))", "1", key}, onKey(s.write, key, n+2)...)...)
	}
}

func TestSpecialisedTypesAreOrdinaryKeys(t *testing.T) {
	t.Parallel()
	node := startCache(t, "--notify-keyspace-events", "KA")
	for _, s := range specialisedTypes {
		t.Run(s.name, func(t *testing.T) {
			m, do, key := member{node.Server, t}, succeeding(t, node.Addr()), s.key()
			usage := func() int {
				bytes, _ := strconv.Atoi(do("MEMORY", "USAGE", key).Text)
				return bytes
			}
			do(onKey(s.create, key, 0)...)
			small, before := usage(), node.number("used_memory_dataset")
			s.fill(do, key, 1, 300)
			if grown := node.number("used_memory_dataset") - before; before < small/2 || usage() < 400 || usage() <= small && s.name != "count-min" || grown < (usage()-small)/2 {
				t.Errorf("the key went from %d to %d bytes, and the dataset from %d by %d", small, usage(), before, grown)
			}

			listener := enginetest.Dial(t, node.Addr())
			listener.Do("SUBSCRIBE", "__keyspace@0__:"+key)
			write := onKey(s.write, key, 1000)
			do(write...)
			wantReply(t, listener.Next(), `["message" "__keyspace@0__:%s" %q]`, key, strings.ToLower(write[0]))

			m.say(`
				ACL SETUSER in reset on nopass ~* +@%[1]s        -> OK
				ACL SETUSER out reset on nopass ~* +@all -@%[1]s -> OK`, s.category)
			wantReply(t, do(append([]string{"ACL", "DRYRUN", "in"}, write...)...), "OK")
			m.await("no permissions", append([]string{"ACL", "DRYRUN", "out"}, write...)...)

			want := do(onKey(s.read, key, 0)...).String()
			do("RESTORE", "restored", "0", do("DUMP", key).Text)
			m.say("COPY %[1]s copy -> 1\nRENAME %[1]s renamed -> OK\nTYPE renamed -> %s", key, s.typeName)
			for _, other := range []string{"renamed", "copy", "restored"} {
				wantReply(t, do(onKey(s.read, other, 0)...), "%s", want)
				s.fill(do, other, 2000, 2003) // It must not show in the next.
			}

			m.say("PEXPIRE copy 1 -> 1\nUNLINK restored -> 1")
			m.await("db0:keys=1,", "INFO", "KEYSPACE")
			do("CONFIG", "SET", "maxmemory", "1")
			m.await("0", "DBSIZE")
			do("CONFIG", "SET", "maxmemory", "0")
			m.await(`used_memory_dataset:0\r`, "INFO", "MEMORY")
		})
	}
}

func TestSpecialisedTypesSurvive(t *testing.T) {
	t.Parallel()
	members, _ := twoShards(t)
	source, target, alone := members[0], members[1], startStandalone(t)
	want, written := map[string]string{}, 1
	// state is a value's dump, and what a read makes of it.
	state := func(do func(...string) enginetest.Reply, s specialised) string {
		return fmt.Sprint(do("DUMP", s.key()), do(onKey(s.read, s.key(), 0)...))
	}
	write := func(m member) {
		do := succeeding(t, m.Addr())
		for _, s := range specialisedTypes {
			if written == 1 {
				do(onKey(s.create, s.key(), 0)...)
			}
			s.fill(do, s.key(), written, written+90)
			want[s.name] = state(do, s)
		}
		written += 90
	}
	check := func(after string, nodes ...member) {
		for _, m := range nodes {
			eventually(t, func() error {
				client := enginetest.Dial(t, m.Addr())
				defer client.Close()
				client.Do("READONLY")
				for _, s := range specialisedTypes {
					if got := state(client.Do, s); got != want[s.name] {
						return fmt.Errorf("after %s, %s on %s is %.200s, want %.200s", after, s.name, m.Addr(), got, want[s.name])
					}
				}
				return nil
			})
		}
	}
	restart := func(after string) {
		if err := alone.Restart(); err != nil {
			t.Fatal(err, alone.LogTail())
		}
		check(after, alone)
	}

	write(alone)
	restart("a kill")
	write(alone)
	alone.do("BGREWRITEAOF")
	write(alone)
	alone.await("aof_rewrite_in_progress:0", "INFO", "PERSISTENCE")
	restart("a rewrite of the log")

	alone.say("SAVE -> OK")
	if output, err := exec.Command(alone.Binary, "import", filepath.Join(alone.Dir, "dump.rdb"), "--to", source.Addr()).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	check("an import", source, members[2])
	write(source)
	check("writes", members[2])
	target.awaitMigration(target.startImport(3300, 3300), "completed")
	check("a migration", target, members[3])
	write(target)
	check("writes that follow a migration", members[3])
}

func TestCommandWhoseKeyIsOptional(t *testing.T) {
	t.Parallel()
	node := startStandalone(t)
	node.await("this message", "JSON.DEBUG", "HELP")
	node.say(`
		ACL SETUSER few on nopass +@all ~a -> OK
		AUTH few x          -> OK
		JSON.DEBUG MEMORY   -> -ERR wrong number of arguments for 'json.debug' command
		JSON.DEBUG MEMORY a -> 0
		JSON.DEBUG MEMORY b -> -NOPERM No permissions to access a key`)
}

package server

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/enginetest"
)

const (
	scriptBusy   = "-BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE."
	functionBusy = "-BUSY Redis is busy running a script. You can only call FUNCTION KILL or SHUTDOWN NOSAVE."
	counter      = `"#!lua name=lib\nredis.register_function('bump', function(keys) return redis.call('incr', keys[1]) end)"`
)

func (n *testNode) awaitBusy(c *enginetest.Client) {
	n.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !strings.HasPrefix(c.Do("PING").Text, "BUSY"); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			n.t.Fatal("no script became busy")
		}
	}
}

func (n *testNode) expectPrefix(c *enginetest.Client, want string) {
	n.t.Helper()
	if got := c.Next().String(); !strings.HasPrefix(got, want) {
		n.t.Fatalf("got %.200q, want %q...", got, want)
	}
}

func TestScriptsInsideATransaction(t *testing.T) {
	n := start(t)
	n.converse(n.dial(), `
		MULTI                                                               -> OK
		FUNCTION LOAD `+counter+`                                           -> QUEUED
		FCALL bump 1 k                                                      -> QUEUED
		EVAL "redis.call('select', 1) return redis.call('incr', 'k')" 0     -> QUEUED
		EVAL "return #redis.call('info') > 0" 0                             -> QUEUED
		EVALSHA nosuch 0                                                    -> QUEUED
		INCR k                                                              -> QUEUED
		EXEC                                                                -> ["lib" 1 1 1 -NOSCRIPT No matching script. Please use EVAL. 2]
		CONFIG SET maxmemory 1                                              -> OK
		MULTI                                                               -> OK
		EVAL "return 1" 0                                                   -> QUEUED
		FCALL bump 1 k                                                      -> -OOM command not allowed when used memory > 'maxmemory'.
		EXEC                                                                -> -EXECABORT Transaction discarded because of previous errors.
	`)
}

func TestOthersSeeAScriptsWrites(t *testing.T) {
	n := start(t)
	c, waiter, watcher, cache, listener := n.dial(), n.dial(), n.dial(), n.dial(), n.dial()
	n.send(waiter, "BRPOP list 0\r\n")
	n.awaitInfo(c, "blocked_clients", "1")
	n.converse(watcher, "WATCH k -> OK\nMULTI -> OK")
	cache.Do("HELLO", "3")
	n.converse(cache, `CLIENT TRACKING ON -> OK`+"\n"+`EVAL "return redis.call('exists', 'k')" 0 -> 0`)
	listener.Do("SUBSCRIBE", "news")
	n.converse(c, `
		EVAL "redis.call('rpush', 'list', 'a', 'b') redis.call('set', 'k', 1) return {redis.call('llen', 'list'), redis.call('publish', 'news', 'hi')}" 0 -> [2 1]
		LLEN list -> 1
	`)
	n.expect(waiter, `["list" "b"]`)
	n.converse(watcher, "EXEC -> nil[]")
	n.expect(cache, `>["invalidate" ["k"]]`)
	n.expect(listener, `["message" "news" "hi"]`)
}

// A script holds every lane, so a command that waited for one would wait for ever.
func TestAScriptMayCallEveryCommandThatAllowsIt(t *testing.T) {
	for _, flags := range [][]string{nil, {"--cluster-enabled", "yes"}} {
		n := start(t, flags...)
		c, called := n.dial(), 0
		for _, command := range n.commands.All() {
			if command.Run != nil || command.Flags&engine.NoScript != 0 {
				continue
			}
			args := strings.Split(command.Name, "|")
			args = append(args, slices.Repeat([]string{"0"}, max(command.Arity, -command.Arity)-len(args))...)
			if got := c.Do(append([]string{"EVAL", "redis.pcall(unpack(ARGV)) return 1", "0"}, args...)...); got.String() != "1" {
				t.Errorf("%v: %s", args, got)
			}
			called++
		}
		if n.converse(c, `EVAL "return #redis.call('info', 'everything') > 0" 0 -> 1`); called < 20 {
			t.Errorf("only %d commands were called", called)
		}
	}
}

func TestClientsBehindAScriptGetBusy(t *testing.T) {
	n := start(t, "--busy-reply-threshold", "100")
	runner, c := n.dial(), n.dial()
	n.send(runner, "EVAL \"while true do pcall(redis.call, 'info', 'keyspace') end\" 0\r\nPING\r\n")
	// Once one of these is refused, it has waited since before the threshold.
	var waiting sync.WaitGroup
	for _, request := range [][]string{{"GET", "k"}, {"MGET", "a", "b"}, {"INFO"}, {"EVAL", "return 1", "0"}, {"FUNCTION", "LIST"}} {
		other := n.dial()
		waiting.Go(func() {
			for other.Do(request...).String() != scriptBusy {
			}
		})
	}
	waiting.Wait()
	n.converse(c, `
		PING           -> `+scriptBusy+`
		SHUTDOWN       -> `+scriptBusy+`
		FUNCTION KILL  -> `+scriptBusy+`
		MULTI          -> OK
		EXEC           -> -EXECABORT Transaction discarded because of: `+scriptBusy[1:]+`
		SCRIPT KILL    -> OK
	`)
	n.expectPrefix(runner, "-ERR Script killed by user with SCRIPT KILL... script: ")
	n.expect(runner, "PONG")
	n.converse(c, `
		SCRIPT KILL -> -NOTBUSY No scripts in execution right now.
		GET k       -> nil
		FUNCTION LOAD "#!lua name=lib\nredis.register_function('spin', function() while true do end end)" -> "lib"
	`)
	n.send(runner, "FCALL spin 1 k\r\n")
	n.awaitBusy(c)
	if stats := c.Do("FUNCTION", "STATS").String(); !strings.HasPrefix(stats, `["running_script" ["name" "spin" "command" ["FCALL" "spin" "1" "k"] "duration_ms" `) {
		t.Error(stats)
	}
	n.converse(c, "SCRIPT KILL -> "+functionBusy+"\nFUNCTION KILL -> OK")
	n.expectPrefix(runner, "-ERR Script killed")
}

func TestAScriptCannotFillTheNode(t *testing.T) {
	n := start(t, "--lua-memory-limit", "16mb")
	c := n.dial()
	n.send(c, "EVAL \"for i = 1, 1000 do redis.pcall('setrange', i, 1000000, 'x') end\" 0\r\n")
	n.expectPrefix(c, "-ERR not enough memory: the script is past lua-memory-limit")
	n.converse(c, "EXISTS 1 1000 -> 1")
}

func TestACommandsReplyCountsAsTheScriptsMemory(t *testing.T) {
	n := start(t, "--lua-memory-limit", "16mb")
	c := n.dial()
	n.converse(c, "SETRANGE big 999999 x -> 1000000")
	// The script ignores the reply, so only the command itself can be stopped.
	n.send(c, "EVAL \"local t = {} for i = 1, 17 do t[i] = 'big' end redis.pcall('mget', unpack(t))\" 0\r\n")
	n.expectPrefix(c, "-ERR not enough memory: the script is past lua-memory-limit")
	n.converse(c, `EVAL "return #redis.call('get', 'big')" 0 -> 1000000`)
}

// A pipeline of scripts keeps the lanes, which must not show.
func TestAWaiterIsServedBetweenPipelinedScripts(t *testing.T) {
	n := start(t)
	c, waiter := n.dial(), n.dial()
	const push = "EVAL \"return redis.call('rpush', 'list', 'a')\" 0\r\n"
	n.send(c, push+"DEL list\r\n") // Compiles it, so that the others are quick.
	n.expect(c, "1", "1")
	n.send(waiter, "BLPOP list 0\r\n")
	n.awaitInfo(c, "blocked_clients", "1")
	n.send(c, push+push+"EVAL x 5\r\n"+push+"LLEN list\r\n")
	n.expect(c, "1", "1", "-ERR Number of keys can't be greater than number of args", "2", "2")
	n.expect(waiter, `["list" "a"]`)
}

func TestShutdownDropsABusyScriptsWrites(t *testing.T) {
	flags := []string{"--dir", t.TempDir(), "--appendonly", "yes", "--busy-reply-threshold", "10"}
	t.Run("stop", func(t *testing.T) {
		n := start(t, flags...)
		runner, c := n.dial(), n.dial()
		n.send(runner, "SET k before\r\n")
		n.expect(runner, "OK")
		n.send(runner, "MULTI\r\nSET k during\r\nEVAL \"redis.call('set', 'half', 1) while true do end\" 0\r\nSET after 1\r\n")
		n.expect(runner, "OK", "QUEUED", "QUEUED", "QUEUED")
		n.send(runner, "EXEC\r\n")
		n.awaitBusy(c)
		if got := c.Do("SCRIPT", "KILL").String(); !strings.HasPrefix(got, "-UNKILLABLE") {
			t.Error(got)
		}
		n.send(c, "SHUTDOWN NOSAVE\r\n")
		n.expect(runner, "")
		n.expect(c, "")
	})
	n := start(t, flags...)
	n.converse(n.dial(), `MGET k half after -> ["before" nil nil]`)
}

func TestFunctionsReplicateAndPersist(t *testing.T) {
	logged := []string{"--dir", t.TempDir(), "--appendonly", "yes", "--repl-diskless-sync-delay", "0"}
	const both = `FUNCTION STATS -> ["running_script" nil "engines" ["LUA" ["libraries_count" 2 "functions_count" 2]]]`
	library := func(name string) string {
		return fmt.Sprintf(`"#!lua name=%s\nredis.register_function{function_name='%[1]s', flags={'no-writes'}, callback=function() return redis.call('get', 'k') end}"`, name)
	}
	t.Run("replicate", func(t *testing.T) {
		n, replica := start(t, logged...), start(t)
		c, r := n.dial(), replica.dial()
		n.converse(c, "FUNCTION LOAD "+counter+` -> "lib"`+"\nFUNCTION LOAD "+library("gone")+` -> "gone"`)
		n.converse(r, "FUNCTION LOAD "+library("stale")+` -> "stale"`+"\nREPLICAOF "+strings.Replace(n.address, ":", " ", 1)+" -> OK")
		replica.awaitInfo(r, "master_link_status", "up")
		n.converse(c, `
			FUNCTION LOAD `+library("read")+` -> "read"
			FUNCTION DELETE gone              -> OK
			FUNCTION DELETE gone              -> -ERR Library not found
		`)
		if got := c.Do("FUNCTION", "RESTORE", c.Do("FUNCTION", "DUMP").Text, "FLUSH"); got.String() != "OK" {
			t.Error(got)
		}
		n.converse(c, "FCALL bump 1 k -> 1\nWAIT 1 0 -> 1")
		n.converse(r, both+`
			FCALL read 0                             -> "1"
			FCALL bump 1 k                           -> -READONLY You can't write against a read only replica.
			EVAL "return redis.pcall('del', 'k')" 0  -> -READONLY You can't write against a read only replica.
			FUNCTION FLUSH                           -> -READONLY You can't write against a read only replica.
			REPLICAOF NO ONE                         -> OK
			FCALL bump 1 k                           -> 2
		`)
	})
	dumped := t.TempDir()
	t.Run("log", func(t *testing.T) {
		n := start(t, logged...)
		n.converse(n.dial(), both+"\nFCALL bump 1 k -> 2\nSAVE -> OK")
		if err := os.Link(filepath.Join(logged[1], "dump.rdb"), filepath.Join(dumped, "dump.rdb")); err != nil {
			t.Fatal(err)
		}
	})
	n := start(t, "--dir", dumped)
	n.converse(n.dial(), both+"\nFCALL bump 1 k -> 3")
}

func TestScriptsOnACluster(t *testing.T) {
	n := start(t, "--cluster-enabled", "yes", "--cluster-require-full-coverage", "no")
	c := n.dial()
	n.converse(c, "CLUSTER ADDSLOTSRANGE 0 9999 -> OK") // Has b and c, and not a.
	for deadline := time.Now().Add(20 * time.Second); c.Do("SET", "b", "1").String() != "OK" && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	n.converse(c, `
		EVAL "return 1" 2 b c                                                   -> -CROSSSLOT Keys in request don't hash to the same slot
		EVALSHA nosuch 1 a                                                      -> -CLUSTERDOWN Hash slot not served
		EVAL "return {redis.call('get', 'b'), redis.call('incr', 'c')}" 1 b     -> ["1" 1]
		EVAL "return redis.pcall('get', 'a')" 0                                 -> -ERR Script attempted to access a non local key in a cluster node
		EVAL "return redis.pcall('mget', 'b', 'c')" 0                           -> -ERR Command 'mget' in script attempted to access keys that don't hash to the same slot
		EVAL "#!lua\nreturn redis.pcall('get', 'c')" 1 b                        -> -ERR Script attempted to access keys that do not hash to the same slot
		EVAL "#!lua\nredis.call('get', 'b') return redis.pcall('get', 'c')" 0   -> -ERR Script attempted to access keys that do not hash to the same slot
		EVAL "#!lua flags=allow-cross-slot-keys\nreturn redis.call('get', 'c')" 1 b -> "1"
		EVAL "#!lua flags=no-cluster\nreturn 1" 0                               -> -ERR Can not run script on cluster, 'no-cluster' flag is set.
	`)
}

func TestAPauseHoldsOnlyScriptsThatMayWrite(t *testing.T) {
	n := start(t)
	c, writer := n.dial(), n.dial()
	n.converse(c, "CLIENT PAUSE 60000 WRITE -> OK")
	n.send(writer, "EVAL \"return redis.call('incr', 'k')\" 0\r\n")
	n.awaitInfo(c, "blocked_clients", "1")
	n.converse(c, `
		EVAL_RO "return redis.call('exists', 'k')" 0  -> 0
		EVAL "#!lua flags=no-writes\nreturn 2" 0      -> 2
		CLIENT UNPAUSE                                -> OK
	`)
	n.expect(writer, "1")
}

func TestScriptsAreAtomic(t *testing.T) {
	const workers, rounds = 4, 300
	n := start(t)
	var working sync.WaitGroup
	for worker := range workers {
		c := n.dial()
		working.Go(func() {
			for round := range rounds {
				// INFO lends the lanes, and a new text has each call compile.
				source := fmt.Sprintf("local n = redis.call('get', 'a') or ARGV.n or 0 redis.call('set', 'a', n + 1) redis.call('info', 'keyspace') redis.call('incr', 'b') --%d %d", worker, round)
				c.Do("EVALSHA", c.Do("SCRIPT", "LOAD", source).Text, "0")
				if pair := c.Do("MGET", "a", "b").Texts(); pair[0] != pair[1] {
					t.Errorf("saw %v", pair)
				}
			}
		})
	}
	working.Wait()
	n.converse(n.dial(), fmt.Sprintf(`GET a -> "%d"`, workers*rounds))
}

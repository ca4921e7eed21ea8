package test

import (
	"context"
	"crypto/sha1"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/cluster/consensus"
)

func TestUsersAreTheClusters(t *testing.T) {
	f := startFleet(t, 4, 1, "--user", "filed", "on", ">from-the-file", "+@all")
	first, second := f.Nodes[:1], f.Nodes[1:2]
	f.expect(first, "OK", "acl", "setuser", "app\xff", "on", ">plain-secret", ">old", "~app:*", "+@read", "+ping")
	f.expect(f.Nodes, "OK", "auth", "app\xff", "plain-secret")

	// Each node takes the same request once, as Redis's would.
	f.expect(f.Nodes, "OK", "acl", "setuser", "app\xff", "<old", "(+set ~cache:*)")
	f.expect(first, "does not exist", "acl", "setuser", "app\xff", "<old", "(+set ~cache:*)")
	if list := f.ask(f.Nodes[3], "acl", "list"); strings.Count(list, "~cache:*") != 1 {
		t.Fatal(list)
	}

	// Changes made at once through different nodes all count.
	var changing sync.WaitGroup
	for i, node := range f.Nodes {
		changing.Go(func() { f.ask(node, "acl", "setuser", "busy", fmt.Sprintf("~key%d", i)) })
	}
	changing.Wait()
	for i := range f.Nodes {
		f.expect(f.Nodes, fmt.Sprintf("~key%d", i), "acl", "getuser", "busy")
	}

	elsewhere, own := f.connect(f.Nodes[2]), f.connect(f.Nodes[0])
	if got := f.on(elsewhere, "auth", "filed", "from-the-file") + f.on(own, "auth", "filed", "from-the-file") + f.on(own, "acl", "deluser", "filed"); got != "OKOK1" {
		t.Fatal(got)
	}
	if f.on(elsewhere, "ping") == "PONG" || f.on(own, "ping") == "PONG" {
		t.Fatal("a removed user's connection is still open")
	}
	f.expect(f.Nodes[1:], "1", "acl", "deluser", "filed")
	f.expect(f.Nodes, "0", "acl", "deluser", "filed")

	conn := f.connect(f.Nodes[1])
	for _, request := range []string{"multi", "acl setuser queued on", "acl users"} {
		f.on(conn, strings.Fields(request)...)
	}
	if got := f.on(conn, "exec"); !strings.Contains(got, "queued") {
		t.Fatal(got)
	}

	// A rule for the default user leaves its password to each node, until one sets it.
	f.expect(first, "OK", "acl", "setuser", "default", "-keys")
	f.expect(second, "OK", "config", "set", "requirepass", "local")
	f.expect(second, "NOAUTH", "ping")
	f.expect(first, "NOPERM", "keys", "*")
	f.expect(first, "OK", "acl", "setuser", "default", "resetpass", ">everywhere")
	f.restart(f.Nodes[3])
	f.expect(f.Nodes, "NOAUTH", "ping")
	f.expect(f.Nodes, "OK", "auth", "default", "everywhere")
	conn = f.connect(f.Nodes[0])
	if got := f.on(conn, "auth", "everywhere") + f.on(conn, "config", "set", "requirepass", "x"); !strings.Contains(got, "the cluster sets") {
		t.Fatal(got)
	}
	f.run(true, "its own requirepass", "config", "unset", "redis://:everywhere@"+f.Nodes[0].Addr(), "requirepass")

	// The first node up has no majority, and knows the users all the same.
	for _, node := range f.Nodes {
		node.Kill()
	}
	f.restart(first...)
	f.expect(first, "WRONGPASS", "auth", "filed", "from-the-file")
	stored, err := consensus.Peek(first[0].Dir)
	if users := fmt.Sprint(stored.Definitions["user"].Values()); err != nil || !strings.Contains(users, "~app:*") || strings.Contains(users, "plain-secret") {
		t.Fatal(users, err)
	}
	f.expect(first, "nothing was changed", "acl", "setuser", "late", "on")
	f.restart(f.Nodes[1:]...)
	f.grow()
	f.expect(f.Nodes, "OK", "auth", "app\xff", "plain-secret")
	f.expect(f.Nodes, "WRONGPASS", "auth", "filed", "from-the-file")
	f.expect(f.Nodes, "redis: nil", "acl", "getuser", "late")
}

func TestACLLoadReplacesTheClustersUsers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "users.acl")
	write := func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("user old on >a +@all\n")
	f := startFleet(t, 3, 0, "--aclfile", path)
	f.expect(f.Nodes[:1], "OK", "acl", "setuser", "typed", "on")
	write("user new on >b +@all\nuser broken +nosuch\n")
	f.expect(f.Nodes[1:2], "users.acl:2", "acl", "load")
	f.expect(f.Nodes, "[default old typed]", "acl", "users")
	write("user new on >b +@all\n")
	f.expect(f.Nodes[1:2], "OK", "acl", "load")
	f.expect(f.Nodes, "[default new]", "acl", "users")
}

func library(name, function, result string) string {
	return fmt.Sprintf("#!lua name=%s\nredis.register_function{function_name='%s', flags={'no-writes'}, callback=function() return '%s' end}", name, function, result)
}

func TestLibrariesAreTheClusters(t *testing.T) {
	f := startFleet(t, 6, 1)
	primaries := f.primaries()
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{f.Nodes[0].Addr()}, ReadTimeout: 20 * time.Second})
	defer client.Close()
	atOnce := func(args ...any) {
		t.Helper()
		if err := client.ForEachMaster(t.Context(), func(ctx context.Context, node *redis.Client) error { return node.Do(ctx, args...).Err() }); err != nil {
			t.Fatalf("%.60q: %v", args, err)
		}
	}
	for i := range 5 {
		atOnce("function", "load", library("lib", "f", strconv.Itoa(i)))
		f.expect(f.Nodes, strconv.Itoa(i), "fcall_ro", "f", "0")
		atOnce("function", "delete", "lib")
		f.expect(f.Nodes, "Function not found", "fcall_ro", "f", "0")
	}
	f.expect(primaries, "Library not found", "function", "delete", "lib")

	f.expect(primaries[:1], "lib", "function", "load", library("lib", "f", "one"))
	f.expect(primaries[1:], "'lib' already exists", "function", "load", library("lib", "f", "another"))
	f.expect(primaries[1:], "Function f already exists", "function", "load", library("rival", "f", "one"))
	for _, node := range primaries[1:] {
		if got := f.ask(node, "FUNCTION", "LOAD", library("lib", "f", "one")); got != "lib" {
			t.Fatal(got)
		}
	}
	f.expect(primaries, "'lib' already exists", "function", "load", library("lib", "f", "one"))
	f.expect(f.Nodes[5:], "READONLY", "function", "flush")
	f.expect(primaries[:1], "the limit is", "function", "load", library("huge", "h", strings.Repeat("x", 5<<20)))
	f.expect(primaries[:1], "large", "function", "load", library("large", "l", strings.Repeat("x", 1<<20)))

	dump := f.ask(f.Nodes[0], "function", "dump")
	atOnce("function", "flush")
	atOnce("function", "restore", dump)
	f.expect(primaries, "already exists", "function", "restore", dump)

	conn := f.connect(primaries[0])
	for _, step := range [][]string{
		{"OK", "multi"}, {"QUEUED", "function", "delete", "large"}, {"cannot call a function", "fcall", "f", "0"}, {"EXECABORT", "exec"},
		{"OK", "multi"}, {"QUEUED", "fcall", "f", "0"}, {"QUEUED", "function", "load", "replace", library("lib", "f", "two")}, {"[one lib]", "exec"},
	} {
		if got := f.on(conn, step[1:]...); !strings.Contains(got, step[0]) {
			t.Fatalf("%q gave %q", step, got)
		}
	}

	// A joiner adds what the cluster lacks, and changes nothing that it has.
	joiner := f.launch("--cluster-enabled", "yes")
	f.expect(only(joiner), "lib", "function", "load", library("lib", "f", "stale"))
	f.expect(only(joiner), "clash", "function", "load", library("clash", "l", "stale"))
	f.expect(only(joiner), "gift", "function", "load", library("gift", "g", "brought"))
	f.expect(only(joiner), "OK", "acl", "setuser", "guest", "on", ">pw")
	f.expect(only(joiner), "OK", "acl", "setuser", "default", "-keys")
	f.meet(joiner)
	f.Nodes = append(f.Nodes, joiner)
	f.expect(f.Nodes, "OK", "auth", "guest", "pw")
	f.expect(f.Nodes, "[]", "keys", "*")

	// A snapshot from before a change does not undo it.
	f.expect(f.Nodes, "started", "bgrewriteaof")
	f.expect(primaries[:1], "OK", "function", "delete", "large")
	f.restart(f.Nodes...)
	f.grow()
	f.expect(f.Nodes, "two", "fcall_ro", "f", "0")
	f.expect(f.Nodes, "brought", "fcall_ro", "g", "0")
	f.expect(f.Nodes, "Function not found", "fcall_ro", "l", "0")

	f.expect(only(joiner), "OK", "cluster", "reset")
	f.await(joiner, "[]", "function", "list")
	f.expect(only(joiner), "OK", "auth", "guest", "pw")
}

func TestLibrariesInANodesDataBecomeTheClusters(t *testing.T) {
	f := startFleet(t, 3, 0)
	node := f.launch()
	f.expect(only(node), "lib", "function", "load", library("lib", "f", "kept"))
	node.Args = f.Nodes[0].Args
	f.restart(node)
	f.Nodes = append(f.Nodes, node)
	f.ready()
	f.expect(f.Nodes, "kept", "fcall_ro", "f", "0")
}

func TestSettingsAreTheClusters(t *testing.T) {
	f := startFleet(t, 3, 0, "--maxmemory", "100mb")
	address := f.Nodes[0].Addr()
	f.run(false, "maxmemory", "config", "set", address, "maxmemory", "lots")
	f.run(false, "belongs to one node", "config", "set", address, "bind", "127.0.0.2")
	f.run(false, "fixed when a node starts", "config", "set", address, "cluster-zone", "a")
	f.run(false, "ACL SETUSER", "config", "set", address, "requirepass", "secret")
	f.run(false, "no such setting", "config", "set", address, "maxmemroy", "1gb")
	f.expect(f.Nodes[:1], "OK", "acl", "setuser", "limited", "on", ">pw", "+@all", "-config|set")
	f.run(false, "NOPERM", "config", "set", "redis://limited:pw@"+address, "maxmemory", "1")
	f.run(true, `"-1"`, "config", "set", address, "slowlog-log-slower-than", "-1")
	f.run(true, `maxmemory "1073741824"`, "config", "set", address, "MAXMEMORY", "1gb")
	f.expect(f.Nodes, "maxmemory:1073741824", "info", "memory")

	f.expect(f.Nodes[1:2], "OK", "config", "set", "maxmemory", "200mb")
	f.run(true, "busy-reply-threshold", "config", "set", address, "lua-time-limit", "1234")
	f.run(true, "but "+f.Nodes[1].Addr()+` has "209715200"`, "config", "list", address)
	f.run(true, "maxmemory", "config", "set", address, "maxmemory", "1gb")
	f.restart(f.Nodes[2])
	f.grow()
	f.expect(f.Nodes, "[maxmemory 1073741824]", "config", "get", "maxmemory")

	f.run(true, "its own", "config", "unset", address, "maxmemory")
	f.run(true, "was not set", "config", "unset", address, "maxmemory")
	f.expect(f.Nodes[2:], "[maxmemory 104857600]", "config", "get", "maxmemory")
	f.expect(f.Nodes[1:2], "[maxmemory 209715200]", "config", "get", "maxmemory")
	f.expect(f.Nodes, "1234", "config", "get", "busy-reply-threshold")
}

func TestScriptsOutliveATakeover(t *testing.T) {
	f := startFleet(t, 3, 2)
	sha := func(script string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(script))) }
	const loaded, hot, flushed = "return 'loaded'", "return 'hot'", "return 'flushed'"
	conn := f.connect(f.primaries()[0])
	f.on(conn, "script", "load", flushed)
	f.on(conn, "script", "flush")
	f.on(conn, "script", "load", loaded)
	f.on(conn, "eval", hot, "0")
	for i := range 1200 {
		if got := f.on(conn, "eval", fmt.Sprint("return ", i), "0"); got != strconv.Itoa(i) {
			t.Fatal(got)
		}
		if i%100 == 0 {
			f.on(conn, "evalsha", sha(hot), "0")
		}
	}
	// This replica comes later, and the log that had the scripts is gone by then.
	f.on(conn, "bgrewriteaof")
	f.await(f.Nodes[0], "aof_rewrite_in_progress:0", "info", "persistence")
	late := f.launch("--cluster-enabled", "yes")
	f.meet(late)
	f.expect(only(late), "OK", "cluster", "replicate", f.ask(f.Nodes[0], "cluster", "myid"))
	f.Nodes = append(f.Nodes, late)
	f.ready()
	check := func() {
		t.Helper()
		heir := f.primaries()
		f.expect(heir, "number_of_cached_scripts:501\r", "info", "memory")
		f.expect(heir, "loaded", "evalsha", sha(loaded), "0")
		f.expect(heir, "hot", "evalsha", sha(hot), "0")
		f.expect(heir, "1199", "evalsha", sha("return 1199"), "0")
		f.expect(heir, "NOSCRIPT", "evalsha", sha(flushed), "0")
	}
	f.Nodes[0].Kill()
	f.Nodes = f.Nodes[1:]
	f.ready()
	check()
	if f.primaries()[0] != late {
		f.expect(only(late), "OK", "cluster", "failover")
		f.await(late, "[master", "role")
		check()
	}
}

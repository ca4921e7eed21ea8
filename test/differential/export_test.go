package differential

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/internal/launch"
)

func TestRedisTakesABackupAndFollows(t *testing.T) {
	needRedis(t)
	server := start(t, *binary)
	shoal, port, dir := connect(t, server), strconv.Itoa(server.Port), t.TempDir()
	shoal.must("SELECT", "3")
	shoal.must("RPUSH", "list", "before")

	if out, err := exec.Command("redis-cli", "-p", port, "--rdb", dir+"/dump.rdb").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	restored, err := launch.Start(launch.Options{Binary: "redis-server", Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(restored.Close)
	await := func(c *client, want string, request ...string) {
		t.Helper()
		for deadline := time.Now().Add(10 * time.Second); !strings.Contains(c.do(request...).String(), want); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s gives %s, want %s\n%s", command(request), c.do(request...), want, c.server.LogTail())
			}
		}
	}
	redis := connect(t, restored)
	redis.must("SELECT", "3")
	await(redis, `["before"]`, "LRANGE", "list", "0", "-1")

	redis.must("REPLICAOF", "127.0.0.1", port)
	await(redis, "master_link_status:up", "INFO", "replication")
	shoal.must("RPUSH", "list", "after")
	await(redis, `["before" "after"]`, "LRANGE", "list", "0", "-1")
}

func TestRedisTakesEveryWriteThatItFollows(t *testing.T) {
	needRedis(t)
	primary := start(t, *binary)
	writer, auditor, redis := connect(t, primary), connect(t, primary), connect(t, start(t, "redis-server"))
	redis.must("REPLICAOF", "127.0.0.1", strconv.Itoa(primary.Port))
	await(t, primary, "Redis to attach", func() bool {
		return strings.Contains(redis.do("INFO", "replication").text, "master_link_status:up")
	})
	g := newGenerator(everyCommand, 0)
	for range *steps {
		c := g.next()
		if r := writer.do(c...); c.name() == "DUMP" && r.isString() {
			g.payload = r.text
		}
	}
	auditor.must("SET", "mark", "end")
	await(t, primary, "Redis to catch up", func() bool { return redis.do("GET", "mark").text == "end" })
	if stats := redis.do("INFO", "errorstats").text; strings.Contains(stats, "errorstat_") {
		t.Errorf("seed %d: Redis refused writes: %s\n%s", *seed, stats, redis.server.LogTail())
	}
}

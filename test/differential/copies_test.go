package differential

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/internal/launch"
)

// One replica follows the log from the start; the other joins halfway, from a
// snapshot. A restart then has both a snapshot and a log to load.
func TestCopiesEqualThePrimary(t *testing.T) {
	primary := start(t, *binary, "--appendonly", "yes", "--repl-diskless-sync-delay", "0")
	writer, auditor := connect(t, primary), connect(t, primary)
	auditor.must("SELECT", strconv.Itoa(databases-1))
	g := newGenerator(everyCommand, 0)
	var sent history
	var replicas []*client

	expectEqual := func(name string, got, want map[place]entry) {
		if key, difference := firstDifference(got, want, func(got, want int64) bool { return got == want }); difference != "" {
			t.Fatalf("seed %d, after %d commands, on %s, %s\n%s", *seed, len(sent), name, difference, sent.about(key))
		}
	}
	for range 2 {
		replicas = append(replicas, follow(t, primary))
		for step := 1; step <= *steps; step++ {
			c := g.next()
			sent = append(sent, c)
			if r := writer.do(c...); c.name() == "DUMP" && r.isString() {
				g.payload = r.text
			}
			if step%stepsBetweenAudits != 0 && step != *steps {
				continue
			}
			mark := strconv.Itoa(len(sent))
			auditor.must("SET", "mark", mark)
			for i, replica := range replicas {
				await(t, primary, "a replica to catch up", func() bool { return replica.do("GET", "mark").text == mark })
				expectEqual("replica "+strconv.Itoa(i+1), replica.keyspace(), auditor.keyspace())
			}
		}
		if len(replicas) == 1 {
			auditor.must("BGREWRITEAOF")
		}
	}

	want := auditor.keyspace()
	restart := func(name string) {
		if err := primary.Restart(); err != nil {
			t.Fatal(err)
		}
		expectEqual(name, connect(t, primary).keyspace(), want)
	}
	restart("the primary after SIGKILL")
	if err := primary.Stop(); err != nil {
		t.Fatal(err)
	}
	restart("the primary after SIGTERM")
}

// follow starts a replica, and returns a connection to the database in which keyspace leaves the auditor.
func follow(t *testing.T, primary *launch.Server) *client {
	replica := connect(t, start(t, *binary))
	replica.must("REPLICAOF", "127.0.0.1", strconv.Itoa(primary.Port))
	await(t, primary, "a replica to attach", func() bool {
		return strings.Contains(replica.do("INFO", "replication").text, "master_link_status:up")
	})
	replica.must("SELECT", strconv.Itoa(databases-1))
	return replica
}

func await(t *testing.T, primary *launch.Server, what string, done func() bool) {
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("seed %d: gave up waiting for %s; the primary's log ends:\n%s", *seed, what, primary.LogTail())
		}
	}
}

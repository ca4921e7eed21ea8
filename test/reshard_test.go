package test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/internal/launch"
)

var kills = flag.Int("kills", 2, "nodes to kill or freeze in the middle of a redis-cli reshard")

// member is a node that was started with only --cluster-enabled yes.
type member struct {
	*launch.Server
	t *testing.T
}

func startMembers(t *testing.T, count int) (members []member, addresses []string) {
	binary, err := launch.Shoal()
	if err != nil {
		t.Fatal(err)
	}
	return startMembersOf(t, binary, count)
}

func startMembersOf(t *testing.T, binary string, count int) (members []member, addresses []string) {
	for range count {
		server, err := launch.Start(launch.Options{Binary: binary, Args: []string{"--cluster-enabled", "yes"}})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if server.Kill(); t.Failed() {
				t.Log(server.Addr(), server.LogTail())
			}
			server.Close()
		})
		members, addresses = append(members, member{server, t}), append(addresses, server.Addr())
	}
	return members, addresses
}

func (m member) do(args ...string) enginetest.Reply {
	c := enginetest.Dial(m.t, m.Addr())
	defer c.Close()
	return c.Do(args...)
}

// say holds a conversation on a new connection.
func (m member) say(script string, args ...any) {
	m.t.Helper()
	enginetest.Converse(m.t, enginetest.Dial(m.t, m.Addr()).Do, fmt.Sprintf(script, args...))
}

func (m member) id() string { return m.do("CLUSTER", "MYID").Text }

// await repeats a command until its reply is no error, and has some text.
func (m member) await(want string, args ...string) {
	m.t.Helper()
	eventually(m.t, func() error {
		if got := m.do(args...).String(); !strings.Contains(got, want) || got[0] == '-' {
			return fmt.Errorf("%s on %s gives %s, want %s", args, m.Addr(), got, want)
		}
		return nil
	})
}

func awaitReady(members []member) {
	for _, m := range members {
		m.await("cluster_ready:yes", "CLUSTER", "INFO")
	}
}

// twoShards gives every slot to the first. The last two nodes are the replicas.
func twoShards(t *testing.T) ([]member, []string) {
	members, addresses := startMembers(t, 4)
	return formTwoShards(members), addresses
}

func formTwoShards(members []member) []member {
	members[0].say("CLUSTER ADDSLOTSRANGE 0 16383 -> OK")
	for _, m := range members[1:] {
		m.say("CLUSTER MEET 127.0.0.1 %d -> OK", members[0].Port)
	}
	for i, m := range members[2:] {
		m.await("OK", "CLUSTER", "REPLICATE", members[i].id())
	}
	awaitReady(members)
	return members
}

func openSlot(slot int, source, target member) {
	source.t.Helper()
	target.say("CLUSTER SETSLOT %d IMPORTING %s -> OK", slot, source.id())
	source.say("CLUSTER SETSLOT %d MIGRATING %s -> OK", slot, target.id())
}

func moveSlot(slot int, source, target member) {
	source.t.Helper()
	openSlot(slot, source, target)
	for {
		migrate := []string{"MIGRATE", "127.0.0.1", strconv.Itoa(target.Port), "", "0", "20000", "KEYS"}
		keys := source.do("CLUSTER", "GETKEYSINSLOT", strconv.Itoa(slot), "5").Items
		if len(keys) == 0 {
			break
		}
		for _, key := range keys {
			migrate = append(migrate, key.Text)
		}
		if got := source.do(migrate...).String(); got != "OK" && got != "NOKEY" {
			source.t.Fatal(got)
		}
	}
	for _, m := range []member{target, source} {
		m.say("CLUSTER SETSLOT %d NODE %s -> OK", slot, target.id())
	}
}

func TestMovingSlots(t *testing.T) {
	members, addresses := twoShards(t)
	source, target := members[0], members[1]
	with := func(t *testing.T) { source.t, target.t = t, t }
	const split = "-TRYAGAIN Multiple keys request during rehashing of slot"

	t.Run("redirects", func(t *testing.T) {
		with(t)
		ask, moved := "-ASK 3300 "+target.Addr(), "-MOVED 3300 "+source.Addr()
		source.say("MSET {b}1 1 {b}2 2 -> OK\nXADD {b}s 1 f v -> \"1-0\"")
		popper, reader, subscriber := enginetest.Dial(t, source.Addr()), enginetest.Dial(t, source.Addr()), enginetest.Dial(t, source.Addr())
		watcher := enginetest.Dial(t, source.Addr())
		watcher.Do("WATCH", "{b}new")
		subscriber.Do("SSUBSCRIBE", "b")
		fmt.Fprint(popper, "BLPOP {b}list 0\r\n")
		fmt.Fprint(reader, "XREAD BLOCK 0 STREAMS {b}s $\r\n")
		source.await("blocked_clients:2", "INFO")
		openSlot(3300, source, target)
		wantReply(t, popper.Next(), "%s", ask)
		source.await("[3300->-"+target.id()+"]", "CLUSTER", "NODES")
		target.await("[3300-<-"+source.id()+"]", "CLUSTER", "NODES")
		source.say(`
			MIGRATE 127.0.0.1 %d "" 0 20000 KEYS {b}1 {b}s -> OK
			GET {b}2                  -> "2"
			GET {b}1                  -> %[2]s
			SET {b}new 1              -> %[2]s
			MGET {b}1 {b}new          -> %[2]s
			MGET {b}1 {b}2            -> %[3]s
			EVAL "return 1" 1 {b}1    -> %[2]s
			EVAL "return 1" 2 {b}1 {b}2 -> %[3]s
			EVAL "return redis.pcall('set','{b}new',1)" 1 {b}2 -> -ERR Script attempted to access a non local key in a cluster node
			SPUBLISH b m              -> 1
			CLUSTER SETSLOT 3300 NODE %[4]s -> -ERR Can't assign hashslot 3300 to a different node while I still hold keys for this hash slot.
		`, target.Port, ask, split, target.id())
		wantReply(t, reader.Next(), "%s", ask)
		wantReply(t, subscriber.Next(), `["smessage" "b" "m"]`)
		target.say(`
			GET {b}1       -> %[1]s
			ASKING         -> OK
			GET {b}1       -> "1"
			GET {b}1       -> %[1]s
			ASKING         -> OK
			MGET {b}1 {b}2 -> %[2]s
			ASKING         -> OK
			MULTI          -> OK
			SET {b}new 1   -> QUEUED
			INCR {b}new    -> QUEUED
			EXEC           -> [OK 2]
			GET {b}1       -> %[1]s
			ASKING         -> OK
			BLPOP {b}list 0.01 -> nil[]
			GET {b}1       -> %[1]s
			CLUSTER SETSLOT 3300 NODE %[3]s -> -ERR Can't assign hashslot 3300 to a different node while its owner still holds keys for this hash slot.
		`, moved, split, target.id())
		enginetest.Converse(t, watcher.Do, "MULTI -> OK\nGET {b}2 -> QUEUED\nEXEC -> nil[]\nMULTI -> OK\nGET {b}2 -> QUEUED")
		moveSlot(3300, source, target)
		wantReply(t, watcher.Do("EXEC"), "-MOVED 3300 %s", target.Addr())
		wantReply(t, subscriber.Next(), `["sunsubscribe" "b" 0]`)
		target.say("DEL {b}1 {b}2 {b}s {b}new -> 4")
		target.say("CLUSTER SETSLOT 3300 NODE %s -> OK", source.id())
		source.await("nil", "GET", "b")
	})

	t.Run("a move that is called off hides no key", func(t *testing.T) {
		with(t)
		source.say("MSET {b}1 1 {b}2 2 -> OK")
		openSlot(3300, source, target)
		source.say(`
			MIGRATE 127.0.0.1 %d {b}1 0 20000 -> OK
			CLUSTER SETSLOT 3300 STABLE       -> OK
			GET {b}1 -> -TRYAGAIN The slot's move was called off halfway. Finish it, or run redis-cli --cluster fix
		`, target.Port)
		target.say("MIGRATE 127.0.0.1 %d {b}1 0 20000 -> OK\nCLUSTER SETSLOT 3300 STABLE -> OK", source.Port)
		source.await("2", "DEL", "{b}1", "{b}2")
		source.say("DBSIZE -> 0")
	})

	t.Run("a MIGRATE that timed out revives nothing", func(t *testing.T) {
		with(t)
		source.say("SET b 1 -> OK")
		openSlot(3300, source, target)
		// The target takes the key, and cannot commit it in time.
		_ = members[3].Signal(syscall.SIGSTOP)
		source.say("MIGRATE 127.0.0.1 %d b 0 100 -> -IOERR error or timeout reading to target instance", target.Port)
		_ = members[3].Signal(syscall.SIGCONT)
		source.await("1", "DEL", "b")
		target.say("ASKING -> OK\nGET b -> nil")
		moveSlot(3300, source, target)
	})

	t.Run("under traffic", func(t *testing.T) {
		const slots = 20
		with(t)
		load := startTraffic(t, addresses, slots, 40)
		for range 2 {
			for slot := range slots {
				moveSlot(slot, source, target)
			}
			source, target = target, source
		}
		load.finish()
	})

	t.Run("a takeover on each side keeps the move", func(t *testing.T) {
		with(t)
		awaitReady(members)
		source.say("MSET {c}1 1 {c}2 2 -> OK")
		openSlot(7365, source, target)
		source.say("MIGRATE 127.0.0.1 %d {c}1 0 20000 -> OK", target.Port)
		// This is what a crash before the deletion leaves.
		source.say("MIGRATE 127.0.0.1 %d {c}2 0 20000 COPY -> OK", target.Port)
		for i := range 2 {
			members[i].Kill()
			members[i+2].await("cluster_my_phase:serving", "CLUSTER", "INFO")
			if err := members[i].Restart(); err != nil {
				t.Fatal(err)
			}
			awaitReady(members)
		}
		source, target = members[2], members[3]
		with(t)
		source.await("1", "DEL", "{c}2")
		source.say("GET {c}1 -> -ASK 7365 %s", target.Addr())
		target.say("CLUSTER SETSLOT 7365 NODE %s -> OK\nMGET {c}1 {c}2 -> [\"1\" nil]", target.id())
	})

	t.Run("reset", func(t *testing.T) {
		with(t)
		replica := member{members[0].Server, t}
		source.say("CLUSTER RESET -> -ERR CLUSTER RESET can't be called with master nodes containing keys\nSET d 1 -> OK")
		before := replica.id()
		replica.say("CONFIG SET min-replicas-to-write 1 -> OK\nCLUSTER RESET -> OK\nDBSIZE -> 0\nCLUSTER SLOTS -> []")
		after := replica.id()
		if replica.Kill(); replica.Restart() != nil || after == before || replica.id() != after {
			t.Fatalf("the id went from %s to %s", before, after)
		}
		replica.say("DBSIZE -> 0\nCLUSTER RESET SOFT -> OK\nCLUSTER MYID -> %q", after)
		source.await("cluster_known_nodes:3", "CLUSTER", "INFO")
		replica.say("CLUSTER MEET 127.0.0.1 %d -> OK", source.Port)
		replica.await("OK", "CLUSTER", "REPLICATE", source.id())
		awaitReady([]member{replica})
		replica.say("READONLY -> OK\nGET d -> \"1\"")
	})
}

func TestRedisCliManagesTheCluster(t *testing.T) {
	if _, err := exec.LookPath("redis-cli"); err != nil {
		t.Skip("redis-cli is not on PATH")
	}
	t.Parallel()
	command := func(args ...string) *exec.Cmd {
		return exec.CommandContext(t.Context(), "redis-cli", append(append([]string{"--cluster"}, args...), "--cluster-yes")...)
	}
	cli := func(args ...string) string {
		t.Helper()
		began := time.Now()
		output, err := command(args...).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", args, err, output[max(0, len(output)-700):])
		}
		t.Logf("%s took %v", args[0], time.Since(began))
		return string(output)
	}
	const slots = 40
	members, addresses := startMembers(t, 8)
	seed, added := addresses[1], members[6]
	cli(append(append([]string{"create"}, addresses[:6]...), "--cluster-replicas", "1")...)
	load := startTraffic(t, addresses[:6], slots, 60)
	cli("add-node", addresses[6], seed)
	awaitReady(members[:7])
	cli("add-node", addresses[7], seed, "--cluster-slave", "--cluster-master-id", added.id())
	awaitReady(members)

	primary := func(of member) member { return primaryOf(of, members) }
	reshard := func(from, to member, count int) []string {
		return []string{"reshard", seed, "--cluster-from", from.id(), "--cluster-to", to.id(), "--cluster-slots", strconv.Itoa(count), "--cluster-pipeline", "3"}
	}
	// gained counts the added shard's slots, which are always the lowest.
	gained := func() int {
		return len(added.do("CLUSTER", "SLOT-STATS", "SLOTSRANGE", "0", "16383").Items)
	}
	for kill := range *kills {
		sides := []member{primary(members[0]), primary(added)}
		count := slots - gained()
		if count < slots/2 {
			sides[0], sides[1], count = sides[1], sides[0], slots-count
		}
		moving := command(reshard(sides[0], sides[1], count)...)
		if err := moving.Start(); err != nil {
			t.Fatal(err)
		}
		sides[0].await("->-", "CLUSTER", "NODES")
		time.Sleep(rand.N(100 * time.Millisecond))
		victim := sides[kill%2]
		if kill%4 < 2 {
			victim.Kill()
			time.Sleep(rand.N(time.Second))
			if err := victim.Restart(); err != nil {
				t.Fatal(err)
			}
		} else {
			_ = victim.Signal(syscall.SIGSTOP)
			time.Sleep(time.Second + rand.N(time.Second))
			_ = victim.Signal(syscall.SIGCONT)
		}
		_ = moving.Wait()
		awaitReady(members)
		cli("fix", seed)
		cli("check", seed)
	}
	cli(reshard(primary(members[0]), primary(added), slots/2)...)
	drained := primary(added)
	cli("rebalance", seed, "--cluster-weight", drained.id()+"=0")
	if gained() != 0 {
		t.Error("the node of weight 0 still has slots")
	}
	cli("del-node", seed, drained.id())
	drained.await("cluster_known_nodes:1", "CLUSTER", "INFO")
	cli("add-node", drained.Addr(), seed)
	awaitReady(members)
	cli("check", seed)
	if output := cli("info", seed) + cli("call", seed, "ping"); !strings.Contains(output, "in 4 masters") || strings.Count(output, "PONG") != 8 {
		t.Error(output)
	}
	load.finish()
}

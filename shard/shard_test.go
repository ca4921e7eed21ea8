package shard

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/internal/resp"
)

// memoryJournal commits everything at once, and notes what was waited for.
type memoryJournal struct {
	mu      sync.Mutex
	log     []byte
	db      int
	awaited int64
	lost    error
}

func (j *memoryJournal) Append(db int, entry []byte) int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	if db != j.db {
		j.log, j.db = resp.AppendCommand(j.log, "SELECT", []byte(strconv.Itoa(db))), db
	}
	j.log = append(j.log, entry...)
	return int64(len(j.log))
}

func (j *memoryJournal) End() int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return int64(len(j.log))
}

func (j *memoryJournal) Flush() {}

func (j *memoryJournal) Await(offset int64) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.awaited = offset
	return j.lost
}

func newKeyspace(t testing.TB, options Options) *Keyspace {
	k, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(k.Close)
	return k
}

type user struct {
	*Session
	reply resp.Writer
	ahead Lookahead
}

func newUser(k *Keyspace) *user {
	u := &user{}
	u.Session = k.NewSession(&u.reply)
	return u
}

func (u *user) request(words ...string) Request {
	var args [][]byte
	for _, word := range words {
		args = append(args, []byte(word))
	}
	command, err := u.keyspace.commands.Resolve(args)
	if err != nil {
		panic(err)
	}
	return Request{Command: command, Args: args}
}

func (u *user) take(refusal error) enginetest.Reply {
	if refusal != nil {
		u.reply.Error(refusal.Error())
	}
	reply, _ := enginetest.ParseReply(u.reply.Buf)
	u.reply.Buf = u.reply.Buf[:0]
	return reply
}

func (u *user) do(words ...string) enginetest.Reply {
	_, err := u.Run([]Request{u.request(words...)}, &u.ahead)
	return u.take(err)
}

// contents reads every key, whether or not it has expired.
func contents(k *Keyspace) map[string]string {
	s := k.NewApplier(0).session
	s.lock(k.allLanes())
	defer k.unlock(k.allLanes())
	all := map[string]string{}
	for s.call.DB = range k.stores[0].Databases() {
		for slot := 0; slot < hashslot.Count && s.call.KeyCount() > 0; slot++ {
			for name, value := range s.call.SlotKeys(slot) {
				s.call.CloseAll()
				all[fmt.Sprintf("%d %s", s.call.DB, name)] = fmt.Sprint(s.call.Peek(name).Deadline(), enginetest.Contents(value))
			}
		}
	}
	return all
}

func randomWrite(random *rand.Rand) []string {
	n := strconv.Itoa(random.IntN(300))
	key := func(kind string) string { return kind + strconv.Itoa(random.IntN(400)>>random.IntN(9)) }
	if random.IntN(3000) == 0 {
		return [][]string{{"FLUSHDB"}, {"FLUSHDB", "ASYNC"}, {"FLUSHALL"}, {"SWAPDB", "0", "1"}}[random.IntN(4)]
	}
	writes := [][]string{
		{"SET", key("s"), n}, {"SET", key("s"), n, "PX", "1"}, {"INCR", key("s")}, {"APPEND", key("s"), n},
		{"MSET", key("s"), n, key("s"), n}, {"DEL", key("s"), key("z")}, {"RENAME", key("h"), key("h")},
		{"HSET", key("h"), n, n}, {"SADD", key("t"), n, "m" + n}, {"SPOP", key("t")}, {"ZINCRBY", key("z"), "1.5", n},
		{"LPUSH", key("l"), n}, {"RPOPLPUSH", key("l"), key("l")}, {"PEXPIRE", key("l"), n}, {"MOVE", key("h"), "1"},
		{"SUNIONSTORE", key("t"), key("t"), key("t")}, {"SELECT", strconv.Itoa(random.IntN(2))}, {"GET", key("s")},
	}
	return writes[random.IntN(len(writes))]
}

func TestSnapshotPlusLogGivesThePrimary(t *testing.T) {
	primary, journal := newKeyspace(t, Options{Lanes: 4}), &memoryJournal{}
	primary.SetRole(Role{Journal: journal})
	var writers sync.WaitGroup
	var stop atomic.Bool
	for seed := range uint64(3) {
		writers.Go(func() {
			u, random := newUser(primary), rand.New(rand.NewPCG(seed, 0))
			for i := 0; !stop.Load() && i < 400_000; i++ {
				if i%10 == 0 {
					_, err := u.Transact([]Request{u.request(randomWrite(random)...), u.request(randomWrite(random)...)}, &u.ahead, nil)
					u.take(err)
				} else {
					u.do(randomWrite(random)...)
				}
			}
		})
	}
	type saved struct {
		file       bytes.Buffer
		offset, db int
	}
	snapshots := make([]saved, 6)
	for i := range snapshots {
		time.Sleep(10 * time.Millisecond)
		primary.BeginSnapshot(func() {}).Close() // An abandoned one must do no harm.
		s := &snapshots[i]
		snapshot := primary.BeginSnapshot(func() { s.offset, s.db = len(journal.log), journal.db })
		time.Sleep(time.Duration(i) * time.Millisecond)
		if err := rdb.WriteFile(&s.file, snapshot); err != nil {
			t.Fatal(err)
		}
		snapshot.Close()
	}
	stop.Store(true)
	writers.Wait()
	primary.SetRole(Role{Follower: true})
	want := contents(primary)

	for i := range snapshots {
		s, replica := &snapshots[i], newKeyspace(t, Options{Lanes: 1 << i})
		replica.SetRole(Role{Follower: true})
		reader, err := rdb.NewReader(&s.file)
		if err == nil {
			err = replica.Load(reader)
		}
		// The log arrives in pieces that end anywhere.
		applier := replica.NewApplier(s.db)
		for at, end := s.offset, s.offset; err == nil && end < len(journal.log); {
			var used int
			end = min(len(journal.log), end+1+i*i*i*40+end%97)
			used, err = applier.Apply(journal.log[at:end], int64(at))
			at += used
		}
		if got := contents(replica); err != nil || !maps.Equal(got, want) {
			t.Fatalf("snapshot %d: %d keys, want %d; error %v", i, len(got), len(want), err)
		}
	}
}

func TestConcurrentIncrementsAllCount(t *testing.T) {
	k := newKeyspace(t, Options{})
	var users sync.WaitGroup
	for range 4 {
		users.Go(func() {
			u := newUser(k)
			batch := make([]Request, BatchSize)
			for i := range batch {
				batch[i] = u.request("INCR", strconv.Itoa(i%16))
			}
			for range 500 {
				_, err := u.Run(batch, &u.ahead)
				u.take(err)
			}
		})
	}
	users.Wait()
	enginetest.Converse(t, newUser(k).do, `MGET 0 7 15 -> ["8000" "8000" "8000"]`)
}

func TestPlainCommandsDoNotAllocate(t *testing.T) {
	u := newUser(newKeyspace(t, Options{}))
	var batch []Request
	for line := range strings.Lines("SET s 1\nSET t v EX 100\nGET s\nINCR s\nMGET s t\nHSET h f v\nHGETALL h\nSADD e m\n" +
		"ZINCRBY z 1.5 m\nSETBIT b 7 1\nPFADD p a\nZRANK z m\nZRANGE z 0 -1\nLPUSH l v\nLRANGE l 0 -1\nRPOP l\nEXPIRE h 100\nDEL s t") {
		batch = append(batch, u.request(strings.Fields(line)...))
	}
	for i := range batch {
		if allocations := testing.AllocsPerRun(50, func() {
			u.reply.Buf = u.reply.Buf[:0]
			_, _ = u.Run(batch[i:i+1], &u.ahead)
		}); allocations > 0 {
			t.Errorf("%q allocates %v times", batch[i].Args, allocations)
		}
	}
}

func TestRepliesWaitForWhatTheyRead(t *testing.T) {
	k, journal := newKeyspace(t, Options{}), &memoryJournal{}
	k.SetRole(Role{Journal: journal})
	writer := newUser(k)
	writer.do("SET", "k", "v")
	written := journal.End()
	for _, read := range []string{"GET k", "SETNX k w", "LPUSH k x", "MGET other k", "DBSIZE"} {
		u := newUser(k)
		u.do(strings.Fields(read)...)
		if journal.awaited = -1; u.Settle() != nil || journal.awaited != written || journal.End() != written {
			t.Errorf("%s waited for %d, want %d", read, journal.awaited, written)
		}
	}
	// A reply from a term that was lost is not saved by the next term.
	journal.lost = errors.New("deposed")
	k.SetRole(Role{Journal: &memoryJournal{}})
	if writer.do("GET", "k"); writer.Settle() == nil {
		t.Error("a write of a lost term was acknowledged")
	}
}

func TestRolesAndSlots(t *testing.T) {
	var now atomic.Int64
	now.Store(enginetest.Start)
	k := newKeyspace(t, Options{Clustered: true, Clock: now.Load})
	u, slots := newUser(k), new(hashslot.Set)
	slots.Add(hashslot.Of([]byte("a")))
	k.SetSlots(&Slots{Owned: *slots})
	enginetest.Converse(t, u.do, `
		SET a 1 PX 10      -> OK
		MSET {a}1 1 {a}2 2 -> OK
		GET b              -> -the slot is served elsewhere
		MGET a b           -> -CROSSSLOT Keys in request don't hash to the same slot
		SORT a BY w_*      -> -ERR BY option of SORT denied in Cluster mode when keys formed by the pattern may be in different slots.
		SELECT 1           -> -ERR SELECT is not allowed in cluster mode
	`)
	k.SetRole(Role{Follower: true})
	now.Add(1000)
	enginetest.Converse(t, u.do, "GET {a}1 -> -the slot is served elsewhere")
	u.ReadOnly = true
	enginetest.Converse(t, u.do, `
		MGET a {a}1 -> [nil "1"]
		DBSIZE      -> 3
		DEL a       -> -the slot is served elsewhere
		FLUSHALL    -> -READONLY You can't write against a read only replica.
	`)
}

func TestMaxMemoryIsExact(t *testing.T) {
	const limit = 2 << 20
	k := newKeyspace(t, Options{})
	k.SetMemoryLimit(MemoryLimit{Bytes: limit})
	u := newUser(k)
	for i, before := 0, int64(0); ; i, before = i+1, k.Stats().UsedBytes {
		if refused := u.do("SET", strconv.Itoa(i), strings.Repeat("v", 200)).Text == string(ErrOOM); refused != (before > limit) {
			t.Fatalf("refused is %v with %d bytes used", refused, before)
		} else if refused {
			break
		}
	}
	enginetest.Converse(t, u.do, "STRLEN 1 -> 200\nDEL 1 2 3 -> 3\nSET 1 v -> OK\nFLUSHALL -> OK")
	if used := k.Stats().UsedBytes; used != EmptyBytes {
		t.Errorf("%d bytes are used after FLUSHALL", used)
	}
}

func TestKeysExpireUnread(t *testing.T) {
	var now atomic.Int64
	now.Store(enginetest.Start)
	k := newKeyspace(t, Options{Clock: now.Load})
	u := newUser(k)
	for i := range 30000 {
		u.do("SET", []string{"", "{hot}"}[i%2]+strconv.Itoa(i), "v", "EX", strconv.Itoa(10+i%3*100))
	}
	for left := int64(20000); left >= 0; left -= 10000 {
		now.Add(100_000)
		for deadline := time.Now().Add(20 * time.Second); k.KeyCount() != left; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%d keys are left, want %d", k.KeyCount(), left)
			}
		}
	}
}

package keys_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/internal/rdb"
)

func TestExpiry(t *testing.T) {
	enginetest.Script(t, `
		SET k v                       -> OK
		EXPIRE k 100 XX               -> 0
		EXPIRE k 100 GT               -> 0
		EXPIRE k 100 LT               -> 1
		EXPIRE k 1 NX GT              -> -ERR NX and XX, GT or LT options at the same time are not compatible
		EXPIRE k 9223372036854775807  -> -ERR invalid expire time in 'expire' command
		PEXPIREAT k 9000000000499     -> 1
		EXPIRETIME k                  -> 9000000000
		PERSIST k                     -> 1
		PERSIST k                     -> 0
		EXPIRE k -1                   -> 1
		TTL k                         -> -2
		SET lease held PX 100         -> OK
		@advance 100ms
		STRLEN lease                  -> 4
		@advance 1ms
		KEYS *                        -> []
		APPEND lease new              -> 3
		TTL lease                     -> -1
		@advance 50s
		OBJECT IDLETIME lease         -> 50
		TOUCH lease none              -> 1
		OBJECT IDLETIME lease         -> 0
	`)
}

func TestMoving(t *testing.T) {
	enginetest.Script(t, `
		RPUSH l a b        -> 2
		EXPIRE l 100       -> 1
		RENAME none x      -> -ERR no such key
		RENAME l l         -> OK
		RENAME l m         -> OK
		COPY m n           -> 1
		RENAMENX m n       -> 0
		COPY m m DB 2      -> 1
		MOVE m 2           -> 0
		MOVE n 2           -> 1
		SWAPDB 0 2         -> OK
		KEYS *             ~> ["m" "n"]
		TTL n              -> 100
		TYPE n             -> list
		SCAN 0 TYPE hash   -> ["0" []]
		FLUSHDB            -> OK
		RANDOMKEY          -> nil
		SELECT 2           -> OK
		RANDOMKEY          -> "m"
		SELECT 16          -> -ERR DB index is out of range
		EXISTS m m none    -> 2
		DEL m m            -> 1
	`)
}

func TestLargeValuesMoveWithinAndAcrossLanes(t *testing.T) {
	n := enginetest.New(t)
	for i := range 2000 {
		n.Do("HSET", "k0", strconv.Itoa(i), "v")
	}
	for i := range 20 {
		n.Do("RENAME", "k"+strconv.Itoa(i), "k"+strconv.Itoa(i+1))
	}
	enginetest.Converse(t, n.Do, "HLEN k20 -> 2000\nDBSIZE -> 1")
}

func TestFailedRestoreKeepsTheOldValue(t *testing.T) {
	n := enginetest.New(t)
	n.Do("SADD", "old", strings.Repeat("m", 100))
	n.Do("EXPIRE", "old", "100")
	twice := string(rdb.AppendDumpFooter([]byte("\x02\x02\x01a\x01a"), 0)) // A set with one member twice.
	if reply := n.Do("RESTORE", "old", "0", twice, "REPLACE"); reply.String() != "-ERR Bad data format" {
		t.Errorf("got %v", reply)
	}
	n.Do("RESTORE", "new", "5000", n.Do("DUMP", "old").Text, "IDLETIME", "10000000")
	enginetest.Converse(t, n.Do, `
		SCARD old           -> 1
		TTL old             -> 100
		OBJECT IDLETIME new -> 10000128
		SINTERCARD 2 old new -> 1
		TTL new             -> 5
	`)
}

func TestScanVisitsEachKeyOnce(t *testing.T) {
	n := enginetest.New(t)
	for i := range 3000 {
		n.Do("MSET", "key"+strconv.Itoa(i), "v", "{hot}"+strconv.Itoa(i), "v")
	}
	seen := map[string]int{}
	for cursor, step := "", 0; cursor != "0"; step++ {
		reply := n.Do("SCAN", "0"+cursor, "MATCH", "[k{]*[0-9]")
		cursor = reply.Items[0].Text
		for _, name := range reply.Items[1].Texts() {
			seen[name]++
		}
		for i := range 20 {
			n.Do([]string{"INCR", "DEL"}[step/150%2], "{hot}"+strconv.Itoa(step%150*20+i)+"churn")
		}
	}
	for name, count := range seen {
		if count != 1 {
			t.Fatalf("%s came %d times", name, count)
		}
	}
	if len(seen) != 6000 {
		t.Errorf("saw %d keys of 6000", len(seen))
	}
}

package stream_test

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/internal/rdb"
)

const plainHistory = `
	XADD s 1-1 a b                       -> "1-1"
	XADD s 2-0 a 70000                   -> "2-0"
	XADD s 3-1 x y z -5                  -> "3-1"
	XADD s 4-1 a c                       -> "4-1"
	XGROUP CREATE s g 0                  -> OK
	XCLAIM s g ann 0 1-1 2 FORCE JUSTID  -> ["1-1" "2-0"]
	XCLAIM s g bob 0 3-1 FORCE JUSTID    -> ["3-1"]
	XDEL s 4-1                           -> 1`

const extendedHistory = `
	XNACK s g FAIL IDS 1 2               -> 1
	XIDMPRECORD s p one 1-1              -> OK
	XIDMPRECORD s p two 2-0              -> OK`

// dumps returns a plain and an extended value, without their footers.
func dumps(t testing.TB) (values [][]byte) {
	n := enginetest.New(t)
	for _, history := range []string{plainHistory, extendedHistory} {
		enginetest.Converse(t, n.Do, history)
		dump := n.Do("DUMP", "s").Text
		values = append(values, []byte(dump[:len(dump)-10]))
	}
	return values
}

func TestOnlyNewStateNeedsTheNewEncoding(t *testing.T) {
	if values := dumps(t); rdb.Kind(values[0][0]) != rdb.Stream || rdb.Kind(values[1][0]) != rdb.ExtendedStream {
		t.Errorf("the type bytes are %d and %d", values[0][0], values[1][0])
	}
}

// restoreAndUse leaves the Node to check that what loaded is sound.
func restoreAndUse(n *enginetest.Node, key string, value []byte) bool {
	if n.Do("RESTORE", key, "0", string(rdb.AppendDumpFooter(slices.Clone(value), 0))).Kind == '-' {
		return false
	}
	for line := range strings.Lines(`XINFO STREAM ? FULL
		XREVRANGE ? + -
		XADD ? IDMP p three * a b
		XREADGROUP GROUP g cy CLAIM 0 COUNT 2 STREAMS ? >
		XREADGROUP GROUP g bob STREAMS ? 0
		XAUTOCLAIM ? g ann 0 0 COUNT 1
		XGROUP DELCONSUMER ? g cy
		XTRIM ? MAXLEN 2 DELREF`) {
		n.Do(strings.Fields(strings.ReplaceAll(line, "?", key))...)
	}
	return true
}

func TestDamagedPayloadsAreRefusedOrSound(t *testing.T) {
	n, key := enginetest.New(t), 0
	for _, value := range dumps(t) {
		for i := range value {
			if restoreAndUse(n, "cut", value[:i]) {
				t.Fatalf("the first %d bytes were accepted", i)
			}
			for bit := range 8 {
				key++
				value[i] ^= 1 << bit
				restoreAndUse(n, string(n.Call.Digits(int64(key))), value)
				value[i] ^= 1 << bit
			}
		}
	}
}

func FuzzRestore(f *testing.F) {
	for _, value := range dumps(f) {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value []byte) { restoreAndUse(enginetest.New(t), "s", value) })
}

func TestRestoresOlderEncodings(t *testing.T) {
	for server, recorded := range map[string]string{
		"Redis 6.2":  "0f011000000000000000010000000000000001404c4c0000001d000301010101018161020001020100010001816202040102010101dfff02f27011010404010001020100010201817802817902817a02dffb0208010301030100018163020401ff03040101016702000200000000000000010000000000000001bfc09fd7a20100000100000000000000020000000000000000bfc09fd7a2010000010103616e6ebfc09fd7a2010000020000000000000001000000000000000100000000000000020000000000000000090091dfa04a4611bb82",
		"Valkey 9.1": "15011000000000000000010000000000000001404c4c0000001d000301010101018161020001020100010001816202040102010101dfff02f27011010404010001020100010201817802817902817a02dffb0208010301030100018163020401ff0304010101040104010167020002020000000000000001000000000000000109ca9fd7a2010000010000000000000002000000000000000009ca9fd7a2010000010103616e6e09ca9fd7a201000009ca9fd7a20100000200000000000000010000000000000001000000000000000200000000000000005000408fede426c0c6a5",
	} {
		t.Run(server, func(t *testing.T) {
			payload, _ := hex.DecodeString(recorded)
			n := enginetest.New(t)
			n.Do("RESTORE", "s", "0", string(payload))
			enginetest.Converse(t, n.Do, `
				XRANGE s - +                       -> [["1-1" ["a" "b"]] ["2-0" ["a" "70000"]] ["3-1" ["x" "y" "z" "-5"]]]
				XPENDING s g                       -> [2 "1-1" "2-0" [["ann" "2"]]]
				XREADGROUP GROUP g bob STREAMS s > -> [["s" [["3-1" ["x" "y" "z" "-5"]]]]]
				XADD s 4-* a b                     -> "4-2"`)
		})
	}
}

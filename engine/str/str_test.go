package str_test

import (
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shoal/shoal/engine/enginetest"
)

func TestSet(t *testing.T) {
	enginetest.Script(t, `
		GET k                           -> nil
		SET k a XX                      -> nil
		SET k a NX GET                  -> nil
		SET k b NX GET                  -> "a"
		SET k b IFEQ z                  -> nil
		SET k b IFEQ a EX 100           -> OK
		SET k "Hello world" KEEPTTL     -> OK
		TTL k                           -> 100
		DIGEST k                        -> "b6acb9d84a38ff74"
		SET k c IFDEQ B6ACB9D84A38FF74  -> OK
		TTL k                           -> -1
		SET k c IFDNE 12                -> -ERR must be exactly 16 hexadecimal characters
		SET k c NX XX                   -> -ERR syntax error
		SET k c EX 1 KEEPTTL            -> -ERR syntax error
		SET k c EX 0                    -> -ERR invalid expire time in 'set' command
		SETEX k 9223372036854775807 v   -> -ERR invalid expire time in 'setex' command
		GETSET k d                      -> "c"
		DELEX k IFNE d                  -> 0
		DELEX k IFEQ d                  -> 1
		MSET a 1 b 2 a 3                -> OK
		MSETNX b 1 c 1                  -> 0
		MSETEX 2 a x b y XX EX 50       -> 1
		MGET a b c a                    -> ["x" "y" nil "x"]
		GETEX a PERSIST                 -> "x"
		TTL a                           -> -1
		GETEX b PXAT 1                  -> "y"
		SET a z PXAT 1                  -> OK
		DBSIZE                          -> 0
	`)
}

func TestEdits(t *testing.T) {
	enginetest.Script(t, `
		APPEND k 12              -> 2
		OBJECT ENCODING k        -> "int"
		APPEND k 3               -> 3
		OBJECT ENCODING k        -> "raw"
		SETRANGE k 5 xy          -> 7
		GET k                    -> "123\x00\x00xy"
		GETRANGE k -2 100        -> "xy"
		GETRANGE k 0 -100        -> "1"
		GETRANGE k -50 -100      -> ""
		SETRANGE k 536870912 x   -> -ERR string exceeds maximum allowed size (proto-max-bulk-len)
		SETRANGE none 9 ""       -> 0
		SETRANGE k 2000000 end   -> 2000003
		GETRANGE k 1999999 -1    -> "\x00end"
		GETDEL none              -> nil
	`)
}

func TestCounters(t *testing.T) {
	enginetest.Script(t, `
		INCRBY n 9223372036854775806         -> 9223372036854775806
		EXPIRE n 100                         -> 1
		INCR n                               -> 9223372036854775807
		INCR n                               -> -ERR increment or decrement would overflow
		DECRBY n -9223372036854775808        -> -ERR decrement would overflow
		INCREX n                             -> [9223372036854775807 0]
		INCREX n UBOUND 5 SATURATE EX 9 ENX  -> [5 -9223372036854775802]
		TTL n                                -> 100
		INCRBYFLOAT n 0.1                    -> "5.1"
		INCR n                               -> -ERR value is not an integer or out of range
		INCRBYFLOAT n inf                    -> -ERR increment would produce NaN or Infinity
		INCREX fresh LBOUND 5                -> [0 0]
		EXISTS fresh                         -> 0
		@resp3
		INCREX fresh BYFLOAT 1.5 EX 10       -> [,1.5 ,1.5]
	`)
}

func TestLCS(t *testing.T) {
	enginetest.Script(t, `
		MSET a ohmytext b mynewtext             -> OK
		LCS a b                                 -> "mytext"
		LCS a b IDX                             -> ["matches" [[[4 7] [5 8]] [[2 3] [0 1]]] "len" 6]
		LCS a b IDX MINMATCHLEN 4 WITHMATCHLEN  -> ["matches" [[[4 7] [5 8] 4]] "len" 6]
		LCS a none LEN                          -> 0
	`)
}

func TestLCSLengthMatchesPlainTable(t *testing.T) {
	n := enginetest.New(t)
	text := rapid.Map(rapid.SliceOfN(rapid.StringMatching("[abc]{8}"), 0, 25), func(s []string) string { return strings.Join(s, "") })
	rapid.Check(t, func(t *rapid.T) {
		a, b := text.Draw(t, "a"), text.Draw(t, "b")
		row := make([]int, len(b)+1)
		for i := range a {
			next := make([]int, len(b)+1)
			for j := range b {
				if next[j+1] = max(next[j], row[j+1]); a[i] == b[j] {
					next[j+1] = row[j] + 1
				}
			}
			row = next
		}
		n.Do("MSET", "a", a, "b", b)
		if got := n.Do("LCS", "a", "b", "LEN").Text; got != strconv.Itoa(row[len(b)]) {
			t.Fatalf("got %s, want %d", got, row[len(b)])
		}
	})
}

func TestIntegersReadAsTheirDigits(t *testing.T) {
	enginetest.Script(t, `
		MSET a 1234567 b -98765432101 c 0012345 -> OK
		MGET a b c                              -> ["1234567" "-98765432101" "0012345"]
		OBJECT ENCODING b                       -> "int"
		STRLEN b                                -> 12
		BITOP OR d a b                          -> 12
		GET d                                   -> "=;;777732101"
		INCRBY a 2146249080                     -> 2147483647
		INCR a                                  -> 2147483648
		DECRBY a 2147483641                     -> 7
		INCRBY a 99993                          -> 100000
		EXPIRE a 100                            -> 1
		INCR a                                  -> 100001
		TTL a                                   -> 100
		PERSIST a                               -> 1
		COPY a e                                -> 1
		APPEND a 5                              -> 7
		INCR a                                  -> 1000016
		SETRANGE a 0 2                          -> 7
		SETBIT e 7 0                            -> 1
		MGET a e                                -> ["2000016" "000001"]
		INCRBYFLOAT b 1                         -> "-98765432100"
		INCR b                                  -> -98765432099
		SET b 9223372036854775807               -> OK
		INCR b                                  -> -ERR increment or decrement would overflow
		RENAME b c                              -> OK
		GETDEL c                                -> "9223372036854775807"
	`)
}

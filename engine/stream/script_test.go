package stream_test

import (
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

func TestEntries(t *testing.T) {
	enginetest.Script(t, `
		XADD s NOMKSTREAM 1 a b          -> nil
		XADD s 0-0 a b                   -> -ERR The ID specified in XADD must be greater than 0-0
		XADD s 0-* a 007                 -> "0-1"
		XADD s 5 a 7                     -> "5-0"
		XADD s 5-* 1 "" y -2             -> "5-1"
		XADD s 5-1 a b                   -> -ERR The ID specified in XADD is equal or smaller than the target stream top item
		XADD s NOW 1 * a b               -> -ERR Invalid stream ID specified as stream command argument
		XRANGE s - +                     -> [["0-1" ["a" "007"]] ["5-0" ["a" "7"]] ["5-1" ["1" "" "y" "-2"]]]
		XREVRANGE s (5-1 - COUNT 1       -> [["5-0" ["a" "7"]]]
		XRANGE s - + COUNT 0             -> nil[]
		XREAD STREAMS none s 0 +         -> [["s" [["5-1" ["1" "" "y" "-2"]]]]]
		XREAD STREAMS s $                -> nil[]
		XDEL s 5-1 9                     -> 1
		XSETID s 5-0                     -> -ERR The ID specified in XSETID is smaller than current max_deleted_entry_id
		XTRIM s MAXLEN ~ 1               -> 0
		XTRIM s MINID 1                  -> 1
		XTRIM s MAXLEN ~ 0               -> 1
		EXISTS s                         -> 1
		XADD s 18446744073709551615-18446744073709551615 a b -> "18446744073709551615-18446744073709551615"
		XADD s * a b                     -> -ERR The stream has exhausted the last possible ID, unable to add more items
		@resp3
		XREAD STREAMS s 0                -> %["s" [["18446744073709551615-18446744073709551615" ["a" "b"]]]]
	`)
}

func TestGroups(t *testing.T) {
	enginetest.Script(t, `
		XGROUP CREATE s g $ MKSTREAM                      -> OK
		XADD s 1 n 1                                      -> "1-0"
		XADD s 2 n 2                                      -> "2-0"
		XADD s 3 n 3                                      -> "3-0"
		XREADGROUP GROUP g ann COUNT 2 STREAMS s >        -> [["s" [["1-0" ["n" "1"]] ["2-0" ["n" "2"]]]]]
		XINFO GROUPS s -> [["name" "g" "consumers" 1 "pending" 2 "last-delivered-id" "2-0" "entries-read" 2 "lag" 1]]
		XDELEX s ACKED IDS 2 1 3                          -> [2 2]
		XNACK s g SILENT IDS 2 2 1                        -> 2
		XPENDING s g - + 9                                -> [["1-0" "" -1 0] ["2-0" "" -1 0]]
		XPENDING s g                                      -> [2 "1-0" "2-0" []]
		COPY s t                                          -> 1
		XAUTOCLAIM s g bob 9999 0 COUNT 1 JUSTID          -> ["2-0" ["1-0"] []]
		XDEL s 1                                          -> 1
		XREADGROUP GROUP g bob STREAMS s 0                -> [["s" [["1-0" nil[]]]]]
		XAUTOCLAIM s g bob 0 0                            -> ["0-0" [["2-0" ["n" "2"]]] ["1-0"]]
		XACKDEL s g IDS 2 2 3                             -> [1 -1]
		XREADGROUP GROUP g ann CLAIM 5000 STREAMS s >     -> [["s" [["3-0" ["n" "3"] 0 0]]]]
		@advance 4999ms
		XREADGROUP GROUP g bob CLAIM 5000 STREAMS s >     -> nil[]
		XCLAIM s g bob 5000 3                             -> []
		@advance 1ms
		XREADGROUP GROUP g bob CLAIM 5000 STREAMS s >     -> [["s" [["3-0" ["n" "3"] 5000 1]]]]
		XCLAIM s g ann 0 3 IDLE 70 JUSTID                 -> ["3-0"]
		XPENDING s g IDLE 70 - + 9 ann                    -> [["3-0" "ann" 70 2]]
		XREADGROUP GROUP g bob CLAIM 1 COUNT 1 STREAMS t > -> [["t" [["2-0" ["n" "2"] 1800000005000 0]]]]
	`)
}

func TestIdempotentAdditions(t *testing.T) {
	enginetest.Script(t, `
		XADD s 9000000000000 a b                -> "9000000000000-0"
		XCFGSET s IDMP-MAXSIZE 2                -> OK
		XADD s IDMP p one * a b                 -> "9000000000000-1"
		XADD s IDMP p one * a c                 -> "9000000000000-1"
		XADD s IDMP q one * a c                 -> "9000000000000-2"
		XADD s IDMPAUTO p * a b c d             -> "9000000000000-3"
		XADD s IDMPAUTO p * c d a b             -> "9000000000000-3"
		XADD s IDMPAUTO p MAXLEN 0 * a d c b    -> "9000000000000-4"
		XADD s IDMP p one * a b                 -> "9000000000000-5"
		XIDMPRECORD s q one 9000000000000-5     -> -ERR IID already exists for this producer with a different stream ID
		XIDMPRECORD s q two 9000000000000-5     -> OK
		XADD s IDMP q two * a b                 -> "9000000000000-5"
		XADD s IDMP q two 1-1 a b               -> -ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs
		@advance 0s
		XADD t IDMP p one * a b                 -> "1800000000000-0"
		@advance 99999ms
		XADD t IDMP p one * a b                 -> "1800000000000-0"
		@advance 1ms
		XADD t IDMP p one * a b                 -> "1800000100000-0"
	`)
}

// The Node's replica takes the window from the log alone.
func TestConfiguredWindowIsLogged(t *testing.T) {
	n := enginetest.New(t)
	n.Limits.StreamIdmpEntries = 1
	enginetest.Converse(t, n.Do, `
		XGROUP CREATE t g $ MKSTREAM -> OK
		XADD s IDMP p one * a b      -> "1800000000000-0"
		XADD s IDMP p two * a b      -> "1800000000000-1"
		XADD s IDMP p one * a b      -> "1800000000000-2"`)
}

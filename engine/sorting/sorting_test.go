package sorting_test

import (
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

func TestCommands(t *testing.T) {
	enginetest.Script(t, `
		RPUSH l 10 9 2.5                        -> 3
		SORT l                                  -> ["2.5" "9" "10"]
		SORT_RO l ALPHA DESC LIMIT 1 -1         -> ["2.5" "10"]
		SORT l BY nosort DESC                   -> ["2.5" "9" "10"]
		MSET w_10 1 w_9 2                       -> OK
		HSET h_9 name nine                      -> 1
		SORT l BY w_* GET # GET h_*->name       -> ["2.5" nil "10" nil "9" "nine"]
		SADD s b a                              -> 2
		SORT s                                  -> -ERR One or more scores can't be converted into double
		SORT s BY nosort GET w_* GET # STORE s  -> 4
		LRANGE s 0 -1                           -> ["" "a" "" "b"]
		SORT none STORE s                       -> 0
		EXISTS s                                -> 0
		SORT w_9                                -> -WRONGTYPE Operation against a key holding the wrong kind of value
	`)
}

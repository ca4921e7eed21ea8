package hash_test

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

func TestCommands(t *testing.T) {
	enginetest.Script(t, `
		HSET h a 1 b 2 a 3              -> 2
		HSET h a 1 b                    -> -ERR wrong number of arguments for 'hset' command
		HSETNX h a 9                    -> 0
		HINCRBY h a 4                   -> 7
		HINCRBYFLOAT h b 0.5            -> "2.5"
		HINCRBY h b 1                   -> -ERR hash value is not an integer
		HMGET h a none                  -> ["7" nil]
		HSTRLEN h b                     -> 3
		HSCAN h 0 MATCH a* NOVALUES     -> ["0" ["a"]]
		HRANDFIELD h 5                  ~> ["a" "b"]
		HRANDFIELD none -5              -> []
		OBJECT ENCODING h               -> "listpack"
		@resp3
		HGETALL h                       -> %["a" "7" "b" "2.5"]
		HGETDEL h FIELDS 2 a a          -> ["7" nil]
		HRANDFIELD h -2 WITHVALUES      -> [["b" "2.5"] ["b" "2.5"]]
		HDEL h b c                      -> 1
		EXISTS h                        -> 0
	`)
}

func TestEndlessReplyIsRefused(t *testing.T) {
	n := enginetest.New(t)
	n.Do("HSET", "h", "a", "1")
	if reply := n.Do("HRANDFIELD", "h", "-9000000000000"); !strings.Contains(reply.Text, "proto-max-bulk-len") {
		t.Errorf("got %v", reply)
	}
}

func TestMatchesMap(t *testing.T) {
	for _, fields := range []int{3, 100, 3000} {
		n, random, model := enginetest.New(t), rand.New(rand.NewPCG(uint64(fields), 1)), map[string]string{}
		for step := range 12000 {
			field := strconv.Itoa(random.IntN(fields))
			old, had := model[field]
			if got := n.Do("HGET", "h", field); got.Null == had || got.Text != old {
				t.Fatalf("step %d: HGET gave %v, want %q", step, got, old)
			}
			if random.IntN(10) < 2+step/4000%2*7 {
				n.Do("HDEL", "h", field)
				delete(model, field)
			} else {
				model[field] = strings.Repeat("v", random.IntN(20+step/60))
				n.Do("HSET", "h", field, model[field])
			}
		}
		scanned := map[string]string{}
		for cursor := ""; cursor != "0"; {
			reply := n.Do("HSCAN", "h", "0"+cursor)
			cursor = reply.Items[0].Text
			for pairs := reply.Items[1].Texts(); len(pairs) > 0; pairs = pairs[2:] {
				scanned[pairs[0]] = pairs[1]
			}
		}
		if !maps.Equal(scanned, model) {
			t.Errorf("HSCAN gave %d fields, want %d", len(scanned), len(model))
		}
	}
}

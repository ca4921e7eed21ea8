package zset_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

func TestCommands(t *testing.T) {
	enginetest.Script(t, `
		ZADD z 1 a 2 b 3 c inf d                     -> 4
		ZADD z GT CH 0 a 5 b 7 e                     -> 2
		ZADD z NX INCR 1 a                           -> nil
		ZADD z 1 a x b                               -> -ERR value is not a valid float
		ZINCRBY z -inf d                             -> -ERR resulting score is not a number (NaN)
		ZREVRANK z b WITHSCORE                       -> [2 "5"]
		ZRANK z none WITHSCORE                       -> nil[]
		ZRANGE z +inf (1 BYSCORE REV LIMIT 1 2       -> ["e" "b"]
		ZRANGEBYSCORE z 1 5 LIMIT -1 1               -> []
		ZCOUNT z 5 1                                 -> 0
		ZRANGESTORE z z 0 3                          -> 4
		SADD s a x                                   -> 2
		ZUNION 2 z s WEIGHTS 2 3 WITHSCORES          -> ["x" "3" "a" "5" "c" "6" "b" "10" "e" "14"]
		ZINTER 2 z s AGGREGATE COUNT WITHSCORES      -> ["a" "2"]
		ZDIFFSTORE d 2 z s                           -> 3
		ZINTERCARD 2 z d LIMIT 2                     -> 2
		ZADD lex 0 a 0 b 0 c                         -> 3
		ZREVRANGEBYLEX lex + (a                      -> ["c" "b"]
		ZREMRANGEBYLEX lex - [b                      -> 2
		ZLEXCOUNT lex a b                            -> -ERR min or max not valid string range item
		ZMPOP 2 none lex MAX                         -> ["lex" [["c" "0"]]]
		@resp3
		ZPOPMIN z                                    -> ["a" ,1]
		ZPOPMAX z 1                                  -> [["e" ,7]]
		ZSCAN z 0                                    -> ["0" ["c" "3" "b" "5"]]
	`)
}

type item struct {
	member string
	score  int
}

func compare(a, b item) int {
	return cmp.Or(cmp.Compare(a.score, b.score), strings.Compare(a.member, b.member))
}

func TestMatchesSortedSlice(t *testing.T) {
	for _, shape := range []struct{ members, scores int }{{20, 5}, {300, 1}, {300, 1000}, {9000, 30}, {9000, 1000000}} {
		n, random := enginetest.New(t), rand.New(rand.NewPCG(uint64(shape.members), uint64(shape.scores)))
		var model []item
		scores := map[string]int{}
		drop := func(from, to int) {
			for _, gone := range model[from:to] {
				delete(scores, gone.member)
			}
			model = slices.Delete(model, from, to)
		}
		itoa := strconv.Itoa
		for step := range 40000 {
			member := itoa(random.IntN(shape.members))
			score, had := scores[member]
			rank, _ := slices.BinarySearchFunc(model, item{member, score}, compare)
			if got := n.Do("ZRANK", "z", member); got.Null == had || had && got.Text != itoa(rank) {
				t.Fatalf("%v, step %d: ZRANK gave %v, want %d", shape, step, got, rank)
			}
			if had {
				drop(rank, rank+1)
			}
			shrinking := step/10000%2 == 1
			if random.IntN(10) == 0 || shrinking && random.IntN(10) > 0 {
				n.Do("ZREM", "z", member)
			} else {
				by := (random.IntN(2*shape.scores-1) - shape.scores + 1) >> random.IntN(12)
				n.Do("ZINCRBY", "z", itoa(by), member)
				scores[member] = score + by
				at, _ := slices.BinarySearchFunc(model, item{member, score + by}, compare)
				model = slices.Insert(model, at, item{member, score + by})
			}
			if step%100 != 0 || len(model) == 0 {
				continue
			}
			from := random.IntN(len(model))
			to := min(len(model), from+1+random.IntN(150))
			var want []string
			for _, it := range slices.Backward(model) {
				if it.score >= model[from].score && it.score <= model[to-1].score {
					want = append(want, it.member, itoa(it.score))
				}
			}
			if got := n.Do("ZREVRANGEBYSCORE", "z", itoa(model[to-1].score), itoa(model[from].score), "WITHSCORES").Texts(); !slices.Equal(got, want) {
				t.Fatalf("%v, step %d: got %v, want %v", shape, step, got, want)
			}
			if shrinking {
				n.Do("ZREMRANGEBYRANK", "z", itoa(from), itoa(to-1))
				drop(from, to)
			}
		}
	}
}

func TestQueueOfRisingScores(t *testing.T) {
	n := enginetest.New(t)
	const length = 200000
	for i := range length {
		n.Do("ZADD", "z", strconv.Itoa(i), strconv.Itoa(i))
	}
	for i := range length - 5 {
		if got := n.Do("ZPOPMIN", "z").Texts(); got[0] != strconv.Itoa(i) {
			t.Fatalf("pop %d gave %v", i, got)
		}
	}
}

func TestEffectsDoNotDependOnTheForm(t *testing.T) {
	n := enginetest.New(t)
	long := strings.Repeat("x", 100)
	n.Do("ZADD", "z", "1", "z", "2", "a", "3", "b", "4", "c", "5", "y", "inf", "i", "9", long)
	n.Do("ZREM", "z", long)
	n.ReloadReplica("z") // Now packed, where these ranges are empty.
	enginetest.Converse(t, n.Do, `
		ZRANGESTORE copy z - [m BYLEX  -> 6
		ZRANGESTORE none z + - BYLEX   -> 0
		ZREMRANGEBYLEX z - [m          -> 6
		ZADD small inf a               -> 1
	`)
	n.Limits.SortedSetEntries = 0
	enginetest.Converse(t, n.Do, "ZINCRBY small -inf a -> -ERR resulting score is not a number (NaN)")
}

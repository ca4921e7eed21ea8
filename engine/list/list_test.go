package list_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

func TestCommands(t *testing.T) {
	enginetest.Script(t, `
		LPUSHX l a                   -> 0
		RPUSH l a b c b a            -> 5
		LPOS l b RANK -1             -> 3
		LPOS l a COUNT 0             -> [0 4]
		LPOS l a COUNT 0 MAXLEN 2    -> [0]
		LINSERT l AFTER c d          -> 6
		LINSERT l BEFORE z d         -> -1
		LREM l -1 a                  -> 1
		LSET l -1 z                  -> OK
		LSET l 9 z                   -> -ERR index out of range
		LSET none 0 z                -> -ERR no such key
		LRANGE l -100 100            -> ["a" "b" "c" "d" "z"]
		LMOVE l l LEFT RIGHT         -> "a"
		RPOPLPUSH l other            -> "a"
		EXPIRE other 100             -> 1
		RPOPLPUSH other other        -> "a"
		TTL other                    -> 100
		LMPOP 2 none l RIGHT COUNT 2 -> ["l" ["z" "d"]]
		LPOP l 0                     -> []
		LPOP none 2                  -> nil[]
		LPOP none                    -> nil
		SET s x                      -> OK
		LMOVE l s LEFT LEFT          -> -WRONGTYPE Operation against a key holding the wrong kind of value
		LTRIM l 1 0                  -> OK
		EXISTS l                     -> 0
	`)
}

func TestMatchesSlice(t *testing.T) {
	for seed, size := range []int{1, 4, 128, -1, -2, 128} {
		n, random := enginetest.New(t), rand.New(rand.NewPCG(uint64(seed), 1))
		n.Limits.ListSize = size
		var model []string
		element := func() string {
			kind := random.IntN(12)
			return strings.Repeat(strconv.Itoa(kind), []int{0, 1, 3, 9, 20, 20, 127, 128, 300, 3000, 10, 20000}[kind%(3+2*seed)%12])
		}
		for step := range 6000 {
			e, at := element(), random.IntN(len(model)+1)
			switch op := random.IntN(10) - step/1000%2*3; {
			case op >= 7:
				n.Do("LPUSH", "l", e, e)
				model = slices.Insert(model, 0, e, e)
			case op >= 5 || len(model) == 0:
				n.Do("RPUSH", "l", e)
				model = append(model, e)
			case op == 4 && at < len(model):
				n.Do("LSET", "l", strconv.Itoa(at), e)
				model[at] = e
			case op == 3 && at < len(model):
				unique := "p" + strconv.Itoa(step)
				n.Do("LSET", "l", strconv.Itoa(at), unique)
				n.Do("LINSERT", "l", "BEFORE", unique, e)
				model = slices.Replace(model, at, at+1, e, unique)
			case op == 2:
				count := random.IntN(9) - 4
				if step%97 == 0 {
					count *= 100
				} else if count == 0 {
					count = 1
				}
				n.Do("LREM", "l", strconv.Itoa(count), e)
				model = removeCopies(model, e, count)
			case op == 1:
				if got := n.Do("RPOP", "l").Text; got != model[len(model)-1] {
					t.Fatalf("seed %d, step %d: RPOP gave the wrong element", seed, step)
				}
				model = model[:len(model)-1]
			case op == 0:
				n.Do("LPOP", "l")
				model = model[1:]
			default:
				front, back := min(len(model), random.IntN(4)), random.IntN(4)
				n.Do("LTRIM", "l", strconv.Itoa(front), strconv.Itoa(-1-back))
				model = model[front:max(front, len(model)-back)]
			}
			from, to := min(at, len(model)), min(at+5, len(model))
			if step%50 == 0 {
				from, to = 0, len(model)
			}
			got := n.Do("LRANGE", "l", strconv.Itoa(from), strconv.Itoa(to-1)).Texts()
			if n.Do("LLEN", "l").Text != strconv.Itoa(len(model)) || !slices.Equal(got, model[from:to]) {
				t.Fatalf("seed %d, step %d: the list differs from %d to %d", seed, step, from, to)
			}
		}
	}
}

func removeCopies(model []string, element string, count int) []string {
	if count < 0 {
		slices.Reverse(model)
		model = removeCopies(model, element, -count)
		slices.Reverse(model)
		return model
	}
	all := count == 0
	return slices.DeleteFunc(model, func(candidate string) bool {
		if candidate != element {
			return false
		}
		count--
		return all || count >= 0
	})
}

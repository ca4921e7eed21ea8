package set_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

func TestCommands(t *testing.T) {
	enginetest.Script(t, `
		SADD a 3 1 70000 -5000000000 1  -> 4
		OBJECT ENCODING a               -> "intset"
		SMEMBERS a                      -> ["-5000000000" "1" "3" "70000"]
		SMISMEMBER a 1 01 x             -> [1 0 0]
		SADD b 3 x                      -> 2
		OBJECT ENCODING b               -> "listpack"
		SINTER a b                      -> ["3"]
		SINTERCARD 2 a a LIMIT 2        -> 2
		SDIFF b a none                  -> ["x"]
		SUNIONSTORE a a b               -> 5
		SMOVE b c x                     -> 1
		SMOVE b b 3                     -> 1
		SRANDMEMBER b -2                -> ["3" "3"]
		SPOP b -1                       -> -ERR value is out of range, must be positive
		SPOP b                          -> "3"
		SINTERSTORE a a b               -> 0
		KEYS *                          -> ["c"]
		@resp3
		SPOP c 5                        -> ~["x"]
	`)
}

func TestMatchesMaps(t *testing.T) {
	for _, span := range []int{6, 100, 900} {
		n, random := enginetest.New(t), rand.New(rand.NewPCG(uint64(span), 1))
		names, models := []string{"a", "b", "c", "d", "e"}, map[string]map[string]bool{}
		for _, name := range names {
			models[name] = map[string]bool{}
		}
		expect := func(want map[string]bool, request ...string) {
			t.Helper()
			if got := slices.Sorted(slices.Values(n.Do(request...).Texts())); !slices.Equal(got, slices.Sorted(maps.Keys(want))) {
				t.Fatalf("%v gave %d members, want %d", request, len(got), len(want))
			}
		}
		for step := range 15000 {
			i := random.IntN(1 + random.IntN(len(names)))
			name, model, member := names[i], models[names[i]], strconv.Itoa((random.IntN(span)-3)<<(i*12))
			if i%2 == 1 && random.IntN(50) == 0 {
				member += "x"
			}
			switch op := random.IntN(40); {
			case op < 30:
				n.Do("SADD", name, member)
				model[member] = true
			case op < 39:
				n.Do("SREM", name, member)
				delete(model, member)
			default:
				want := min(len(model), random.IntN(9))
				for _, popped := range n.Do("SPOP", name, strconv.Itoa(want)).Texts() {
					if model[popped] {
						want--
					}
					delete(model, popped)
				}
				if want != 0 {
					t.Fatalf("step %d: SPOP is off by %d", step, want)
				}
			}
			if step%100 != 0 {
				continue
			}
			some := names[:2+step/100%4]
			union, common, only := maps.Clone(models["a"]), maps.Clone(models["a"]), maps.Clone(models["a"])
			for _, other := range some[1:] {
				maps.Copy(union, models[other])
				maps.DeleteFunc(common, func(member string, _ bool) bool { return !models[other][member] })
				maps.DeleteFunc(only, func(member string, _ bool) bool { return models[other][member] })
			}
			expect(model, "SMEMBERS", name)
			expect(union, append([]string{"SUNION"}, some...)...)
			expect(common, append([]string{"SINTER"}, some...)...)
			expect(only, append([]string{"SDIFF"}, some...)...)
		}
	}
}

func TestLargeSetOfIntegers(t *testing.T) {
	n, random, model := enginetest.New(t), rand.New(rand.NewPCG(1, 1)), map[string]bool{}
	expect := func(what string, got []string) {
		t.Helper()
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(maps.Keys(model))) {
			t.Fatalf("%s gave %d members, want %d", what, len(got), len(model))
		}
	}
	for step := range 30000 {
		member := strconv.Itoa([]int{0, 1 << 31, 1 << 32, -1 << 32}[random.IntN(4)] + random.IntN(1000) - 500)
		if step > 5000 && random.IntN(10) == 0 {
			member = []string{"0", "+", "-0", "x"}[random.IntN(4)] + member
		}
		command, had := []string{"SADD", "SADD", "SREM", "SISMEMBER"}[random.IntN(4)], model[member]
		if got := n.Do(command, "s", member).Text == "1"; got != (had != (command == "SADD")) {
			t.Fatalf("step %d: %s %s gave %v", step, command, member, got)
		}
		switch command {
		case "SADD":
			model[member] = true
		case "SREM":
			delete(model, member)
		}
	}
	expect("SMEMBERS", n.Do("SMEMBERS", "s").Texts())
	var found []string
	for cursor := ""; cursor != "0"; {
		reply := n.Do("SSCAN", "s", "0"+cursor)
		cursor, found = reply.Items[0].Text, append(found, reply.Items[1].Texts()...)
	}
	expect("SSCAN", found)
	expect("SRANDMEMBER", slices.Compact(slices.Sorted(slices.Values(n.Do("SRANDMEMBER", "s", "-100000").Texts()))))
	n.Do("COPY", "s", "copy")
	found = slices.Concat(n.Do("SPOP", "s", "100").Texts(), n.Do("SPOP", "s", "2000").Texts())
	for reply := n.Do("SPOP", "s"); !reply.Null; reply = n.Do("SPOP", "s") {
		found = append(found, reply.Text)
	}
	expect("SPOP", found)
	expect("COPY", n.Do("SMEMBERS", "copy").Texts())
}

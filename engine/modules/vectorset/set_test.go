package vectorset_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/internal/rdb"
)

func TestConversation(t *testing.T) {
	enginetest.Script(t, `
		VADD v VALUES 2 3 4 a NOQUANT SETATTR '{"n":1}' -> 1
		VADD v VALUES 2 -3 -4 b NOQUANT                -> 1
		VADD v VALUES 2 0 2 a NOQUANT                  -> 0
		VGETATTR v a                                   -> "{\"n\":1}"
		VEMB v b                                       -> ["-3" "-4"]
		VADD v VALUES 2 2 0 b NOQUANT                  -> 0
		VSIM v VALUES 2 0 5 WITHSCORES                 -> ["a" "1" "b" "0.5"]
		VSIM v ELE b FILTER .n==1                      -> ["a"]
		VADD r REDUCE 2 VALUES 4 1 2 3 4 a NOQUANT     -> 1
		VEMB r a                                       -> ["5" "-1"]
		@resp3
		VSIM v ELE b WITHSCORES WITHATTRIBS COUNT 1    -> %["b" [,1 nil]]
		@advance 1ms
		COPY v w                                       -> 1
		VRANGE w - +                                   -> ["a" "b"]
		VADD huge VALUES 2 3e30 4e30 a NOQUANT         -> #t
		VSIM huge VALUES 2 3e-30 4e-30 EPSILON 0.0001  -> ["a"]
		VADD same REDUCE 2 VALUES 2 1 0 a              -> #t
		VSIM same VALUES 2 1 0 EPSILON 0.0001          -> ["a"]
	`)
}

func TestLimits(t *testing.T) {
	n := enginetest.New(t)
	n.Do("VADD", "v", "VALUES", "1", "1", "a")
	for want, words := range map[string][]string{
		"invalid vector specification": {"VADD", "x", "FP32", strings.Repeat("abcd", 65537), "a"},
		"projection is too large":      {"VADD", "x", "REDUCE", "60000", "FP32", strings.Repeat("abcd", 65536), "a"},
		"must be finite":               {"VADD", "x", "VALUES", "2", "3e38", "3e38", "a"},
		"proto-max-bulk-len":           {"VRANDMEMBER", "v", "-9223372036854775807"},
		`["a"]`:                        {"VSIM", "v", "ELE", "a", "COUNT", "9223372036854775807", "EF", "1000000"},
		"[]":                           {"VSIM", "v", "ELE", "a", "COUNT", "9223372036854775807", "FILTER", "1"},
	} {
		if got := n.Do(words...).String(); !strings.Contains(got, want) || n.Do("DBSIZE").Text != "1" {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func add(n *enginetest.Node, random *rand.Rand, key, name string, options ...string) {
	words := []string{"VADD", key, "REDUCE", "6", "VALUES", "8"}
	for range 8 {
		words = append(words, strconv.Itoa(random.IntN(2000)-1000))
	}
	n.Do(slices.Concat(words, []string{name, "EF", "20"}, options)...)
}

func compact(n *enginetest.Node) {
	n.Call.CloseAll()
	for _, store := range n.Call.Stores {
		for steps := 0; steps < 10_000 && store.Compact(1, 50); steps++ {
		}
	}
}

// The Node also checks that the replica, which starts anew from a copy now and then, ends with the same graph.
func TestAgainstAMap(t *testing.T) {
	n, random := enginetest.New(t), rand.New(rand.NewPCG(1, 0))
	attributes, vectors := map[string]string{}, map[string]string{}
	for step := range 9000 {
		name := strconv.Itoa(random.IntN(2500))
		_, exists := attributes[name]
		switch text := strings.Repeat("x", random.IntN(3)*20); {
		case random.IntN(9000) < step:
			n.Do("VREM", "v", name)
			delete(attributes, name)
		case exists && step%2 == 0:
			n.Do("VSETATTR", "v", name, text)
			attributes[name] = text
		default:
			add(n, random, "v", name, "SETATTR", text)
			attributes[name], vectors[name] = text, n.Do("VEMB", "v", name, "RAW").String()
		}
		if step%500 != 499 {
			continue
		}
		n.ReloadReplica("v")
		compact(n)
		names := slices.Sorted(maps.Keys(attributes))
		from, _ := slices.BinarySearch(names, name+"\x00")
		if got := n.Do("VRANGE", "v", "("+name, "+").Texts(); !slices.Equal(got, names[from:]) {
			t.Fatalf("step %d: the names after %s are %v", step, name, got)
		}
		for _, all := range [][]string{{"VRANDMEMBER", "v", "9999"}, {"VSIM", "v", "ELE", names[0], "COUNT", "9999"}} {
			if got := slices.Sorted(slices.Values(n.Do(all...).Texts())); !slices.Equal(got, names) {
				t.Fatalf("step %d: %v gives %v", step, all, got)
			}
		}
		attributed := 0
		for name, text := range attributes {
			if attributed += min(1, len(text)); n.Do("VGETATTR", "v", name).Text != text || n.Do("VEMB", "v", name, "RAW").String() != vectors[name] {
				t.Fatalf("step %d: %s has changed", step, name)
			}
		}
		if info := n.Do("VINFO", "v").String(); !strings.Contains(info, fmt.Sprint("attributes-count ", attributed, " ")) {
			t.Fatalf("step %d: %d have attributes, but VINFO gives %s", step, attributed, info)
		}
	}
}

func sizes(n *enginetest.Node) (used, active int64) {
	for _, store := range n.Call.Stores {
		for store.FreeRetired() {
		}
		used, active = used+store.Arena().Used(), active+store.Arena().Sizes().Active
	}
	return used, active
}

func TestMemoryIsCountedAndCompacted(t *testing.T) {
	n, random := enginetest.New(t), rand.New(rand.NewPCG(1, 0))
	const keys, elements = 200, 40
	key := func(i int) string { return "{v}" + strconv.Itoa(i) }
	for i := range keys * elements {
		add(n, random, key(i%keys), strconv.Itoa(i), "SETATTR", strings.Repeat("x", 100))
	}
	var kept []string
	for i := range keys {
		if i%5 == 0 {
			kept = append(kept, n.Do("DUMP", key(i)).Text)
		} else {
			n.Do("DEL", key(i))
		}
	}
	_, before := sizes(n)
	compact(n)
	if _, after := sizes(n); after > before/2 {
		t.Errorf("compaction left %d bytes of %d", after, before)
	}
	for i, dump := range kept[1:] {
		name := key(5 + 5*i)
		if n.Do("DUMP", name).Text != dump {
			t.Fatalf("%s has changed", name)
		}
		usage, _ := strconv.ParseInt(n.Do("MEMORY", "USAGE", name).Text, 10, 64)
		before, _ := sizes(n)
		n.Do("SET", name, "") // The slot's table keeps its size.
		left, _ := strconv.ParseInt(n.Do("MEMORY", "USAGE", name).Text, 10, 64)
		if after, _ := sizes(n); before-after != usage-left {
			t.Fatalf("replacing %s freed %d bytes, but MEMORY USAGE fell by %d", name, before-after, usage-left)
		}
	}
}

// A count that a payload claims must cost nothing until the elements arrive.
func TestClaimsAllocateNothing(t *testing.T) {
	n := enginetest.New(t)
	n.Do("VADD", "v", "VALUES", "1", "1", "a")
	body := strings.Replace(dumpBody(n, "v"), "\x02\x01\x02\x01", "\x02\x01\x02\x80\x7f\xff\xff\xff", 1)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	reply := n.Do("RESTORE", "w", "0", string(rdb.AppendDumpFooter([]byte(body), 0)))
	if runtime.ReadMemStats(&after); reply.Kind != '-' || after.TotalAlloc-before.TotalAlloc > 1<<20 {
		t.Errorf("got %s after allocating %d bytes", reply, after.TotalAlloc-before.TotalAlloc)
	}
}

func dumpBody(n *enginetest.Node, key string) string {
	const footerBytes = 10
	dump := n.Do("DUMP", key).Text
	return dump[:len(dump)-footerBytes]
}

func FuzzLoad(f *testing.F) {
	n, random := enginetest.New(f), rand.New(rand.NewPCG(1, 0))
	for key, options := range [][]string{{"M", "4"}, {"NOQUANT", "SETATTR", "{}"}, {"BIN", "M", "40"}} {
		for i := range 12 {
			add(n, random, strconv.Itoa(key), strconv.Itoa(i), options...)
		}
		f.Add([]byte(dumpBody(n, strconv.Itoa(key))))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		n := enginetest.New(t)
		if n.Do("RESTORE", "v", "0", string(rdb.AppendDumpFooter(slices.Clone(body), 0))).Kind == '-' || n.Do("TYPE", "v").Text != "vectorset" {
			return
		}
		info := n.Do("VINFO", "v").Texts()
		quant, m, dim := map[string]string{"f32": "NOQUANT", "int8": "Q8", "bin": "BIN"}[info[1]], info[3], info[5]
		for i, name := range n.Do("VRANGE", "v", "-", "+").Texts() {
			n.Do("VSIM", "v", "ELE", name, "EF", "2", "COUNT", "2")
			n.Do("VLINKS", "v", name, "WITHSCORES")
			if i%3 == 2 {
				n.Do("VREM", "v", name)
			} else if dim == "6" {
				add(n, rand.New(rand.NewPCG(uint64(i), 0)), "v", name+"+"[:i%3], quant, "M", m)
			}
		}
	})
}

package array_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/internal/rdb"
)

func TestCommands(t *testing.T) {
	enginetest.Script(t, `
		ARSET a 2 x 12 -0                        -> 3
		ARMSET a 2 y 1000000 z                   -> 1
		ARMGET a 2 3 4 5                         -> ["y" "12" "-0" nil]
		ARLEN a                                  -> 1000001
		ARCOUNT a                                -> 4
		ARGETRANGE a 3 1                         -> ["12" "y" nil]
		ARGETRANGE none 0 1                      -> [nil nil]
		ARGETRANGE a 0 1000000                   -> -ERR range exceeds maximum of 1000000 items
		ARSET a 18446744073709551614 end         -> 1
		ARSET a 18446744073709551614 x y         -> -ERR array index overflow
		ARGET a 18446744073709551615             -> -ERR invalid array index
		ARMSET a 7 x -1 y                        -> -ERR invalid array index
		ARLEN a                                  -> "18446744073709551615"
		ARSCAN a 18446744073709551614 0 LIMIT 2  -> [["18446744073709551614" "end"] [1000000 "z"]]
		ARSCAN a 0 9 LIMIT 0                     -> -ERR LIMIT must be positive
		TYPE a                                   -> array
		OBJECT ENCODING a                        -> "sliced-array"
		EXPIRE a 100                             -> 1
		COPY a b                                 -> 1
		RENAME b c                               -> OK
		ARGET c 1000000                          -> "z"
		ARDEL c 2 2 9                            -> 1
		TTL c                                    -> 100
		ARDELRANGE c 18446744073709551614 4 0 3  -> 4
		EXISTS c                                 -> 0
		SCAN 0 TYPE array COUNT 100000           -> ["0" ["a"]]
		GET a                                    -> -WRONGTYPE Operation against a key holding the wrong kind of value
		ARINFO none                              -> -ERR no such key
		ARINSERT i a b                           -> 1
		ARINFO i                                 -> ["count" 2 "len" 2 "next-insert-index" 2 "slices" 1 "directory-size" 1 "super-dir-entries" 0 "slice-size" 4096]
	`)
}

func TestCursor(t *testing.T) {
	enginetest.Script(t, `
		ARSEEK r 3                    -> 0
		ARRING r 3 a b c d            -> 0
		ARLASTITEMS r 9               -> ["b" "c" "d"]
		ARRING r 5 e                  -> 3
		ARGETRANGE r 0 4              -> ["b" "c" "d" "e" nil]
		ARRING r 2 f                  -> 0
		ARLASTITEMS r 2 REV           -> ["f" "e"]
		ARRING r 0 f                  -> -ERR size must be positive
		ARSEEK r 10                   -> 1
		ARINSERT r g                  -> 10
		ARNEXT r                      -> 11
		ARLASTITEMS r 2               -> [nil "g"]
		ARSEEK r 18446744073709551615 -> 1
		ARNEXT r                      -> nil
		ARINSERT r h                  -> -ERR insert index overflow
	`)
}

func TestAggregates(t *testing.T) {
	enginetest.Script(t, `
		ARSET n 0 6 -3.9 word 0.1 0.2 inf -inf 1e30 6 0.7 -> 10
		AROP n 3 4 SUM      -> "0.3"
		AROP n 9 9 SUM      -> "0.7"
		AROP n 0 5 SUM      -> "inf"
		AROP n 0 9 SUM      -> "nan"
		AROP n 2 2 SUM      -> nil
		AROP n 4 0 MIN      -> "-3.9"
		AROP n 6 9 MAX      -> "1e+30"
		AROP n 0 2 AND      -> 4
		AROP n 0 9 OR       -> -1
		AROP n 5 8 XOR      -> 6
		AROP n 0 99 MATCH 6 -> 2
		AROP n 8 99 USED    -> 2
		AROP n 0 9 MEAN     -> -ERR unknown operation
	`)
}

func TestGrep(t *testing.T) {
	enginetest.Script(t, `
		ARSET l 0 "boot: ok" "warn: disk" "ERROR: cpu" 404 "error: net" -> 5
		ARGREP l - + MATCH error NOCASE              -> [2 4]
		ARGREP l + - GLOB warn* EXACT 404 WITHVALUES -> [[3 "404"] [1 "warn: disk"]]
		ARGREP l 9 + RE ^e.*t$                       -> [4]
		ARGREP l - + MATCH o AND RE \<(cpu|net)\>    -> [4]
		ARGREP l - + RE [[:alpha:]]{4}: LIMIT 1      -> [0]
		ARGREP l - + RE (a)\1                        -> -ERR regular expression backreferences are not supported
		ARGREP l - + RE a{2,1}                       -> -ERR invalid regular expression: Invalid contents of {}
		ARGREP l - + NOCASE AND                      -> -ERR syntax error
	`)
}

func text(n uint64) string { return strconv.FormatUint(n, 10) }

func TestMatchesMap(t *testing.T) {
	for seed, width := range []uint64{3, 70, 300, 9000, 1 << 20, 1 << 62} {
		n, random, model := enginetest.New(t), rand.New(rand.NewPCG(uint64(seed), 1)), map[uint64]string{}
		index := func() uint64 {
			base := []uint64{0, 0, 4000, 1 << 63, math.MaxUint64 - 1 - width}[random.IntN(min(seed+1, 5))]
			return base + random.Uint64N(width)>>(random.IntN(2)*random.IntN(64))
		}
		value := func() string {
			if random.IntN(3) == 0 {
				return strconv.FormatInt(int64(random.Uint64())>>random.IntN(64), 10)
			}
			return strings.Repeat(string(rune('a'+random.IntN(26))), []int{0, 1, 9, 9, 20, 127, 128, 700}[random.IntN(8)])
		}
		for step := range 2500 {
			var args []string
			at, want := index(), 0
			switch op := random.IntN(20); {
			case op < 12:
				args = []string{"ARSET", "a", text(at)}
				for i := range min(1+random.Uint64N(1+uint64(op/11*90)), math.MaxUint64-at) {
					if _, had := model[at+i]; !had {
						want++
					}
					model[at+i] = value()
					args = append(args, model[at+i])
				}
			default:
				end := at
				if args = []string{"ARDEL", "a", text(at)}; op == 19 {
					end = index()
					args = []string{"ARDELRANGE", "a", text(at), text(end)}
				}
				want = len(model)
				maps.DeleteFunc(model, func(i uint64, _ string) bool { return min(at, end) <= i && i <= max(at, end) })
				want -= len(model)
			}
			if got := n.Do(args...).Text; got != strconv.Itoa(want) {
				t.Fatalf("seed %d, step %d: %.40q gave %s, not %d", seed, step, args, got, want)
			}
			at = index()
			if got := n.Do("ARGET", "a", text(at)).Text; got != model[at] {
				t.Fatalf("seed %d, step %d: index %d holds %q, not %q", seed, step, at, got, model[at])
			}
			if step%10 == 0 && len(model) > 0 {
				compareWithModel(t, n, model, index(), index())
			}
		}
	}
}

func compareWithModel(t *testing.T, n *enginetest.Node, model map[uint64]string, start, end uint64) {
	indexes, windows := slices.Sorted(maps.Keys(model)), map[uint64]bool{}
	var got, want []string
	for _, i := range indexes {
		if windows[i/4096] = true; min(start, end) <= i && i <= max(start, end) {
			want = append(want, text(i)+" "+model[i])
		}
	}
	if start > end {
		slices.Reverse(want)
	}
	for _, pair := range n.Do("ARSCAN", "a", text(start), text(end)).Items {
		got = append(got, strings.Join(pair.Texts(), " "))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the elements from %d to %d differ", start, end)
	}
	info := n.Do("ARINFO", "a").Texts()
	if got, want := fmt.Sprintf("%s %s %s", info[1], info[3], info[7]), fmt.Sprint(len(model), indexes[len(indexes)-1]+1, len(windows)); got != want {
		t.Fatalf("count, length and slices are %s, not %s", got, want)
	}
}

func TestRingKeepsTheLatest(t *testing.T) {
	n, random := enginetest.New(t), rand.New(rand.NewPCG(1, 1))
	var model []string
	for step, size := 0, 5; step < 3000; step++ {
		if random.IntN(100) == 0 {
			size = 1 + random.IntN(200)
		}
		model = append(model, strings.Repeat(strconv.Itoa(step), random.IntN(50)))
		n.Do("ARRING", "r", strconv.Itoa(size), model[len(model)-1])
		model = model[max(0, len(model)-size):]
		count := 1 + random.IntN(size)
		if got := n.Do("ARLASTITEMS", "r", strconv.Itoa(count)).Texts(); !slices.Equal(got, model[max(0, len(model)-count):]) {
			t.Fatalf("step %d: the last %d of %d differ", step, count, size)
		}
	}
}

func TestMemoryFollowsTheElements(t *testing.T) {
	n := enginetest.New(t)
	usage := func(key string) int {
		bytes, _ := strconv.Atoi(n.Do("MEMORY", "USAGE", key, "SAMPLES", "0").Text)
		return bytes
	}
	n.Do("ARMSET", "sparse", "0", "a", "1000000", "b", text(1<<63), "c")
	for range 6400 {
		n.Do("ARINSERT", "dense", "twenty bytes of text")
	}
	sparse, dense := usage("sparse"), usage("dense")
	for i := 0; i < 6400; i += 64 {
		n.Do("ARDELRANGE", "dense", strconv.Itoa(i+1), strconv.Itoa(i+63))
	}
	if thinned := usage("dense"); sparse > 200 || dense < 6400*21 || dense > 6400*23 || thinned > 100*50 {
		t.Errorf("the arrays take %d, %d and %d bytes", sparse, dense, thinned)
	}
}

// stored has an element in each of Redis's four encodings, and a cursor.
const stored = "\x1c\x04\x01\x01" + "\x00\x03\x01x" + "\x01\x01\xfb\xff\xff\xff\xff\xff\xff\xff" +
	"\x02\x02\x00\x00\x00\x00\x00\x00\xf0\x3f" + "\x40\x46\x00\x08abcdefgh"

func payload(body string) string { return string(rdb.AppendDumpFooter([]byte(body), 0)) }

func TestRestore(t *testing.T) {
	n := enginetest.New(t)
	n.Do("RESTORE", "a", "0", payload(stored))
	corrupt := []string{
		"\x1c\x00\x00", "\x1c\x01\x02\x00\x00\x00", "\x1c\x01\x00\x00\x04\x00", "\x1c\x01\x00\x00\x03\x08abcdefgh",
		"\x1c\x01\x00\x81\xff\xff\xff\xff\xff\xff\xff\xff\x00\x00", "\x1c\x01\x01\x81\xff\xff\xff\xff\xff\xff\xff\xff\x00\x00\x00",
		"\x1c\x81\x7f\xff\xff\xff\xff\xff\xff\xff\x00\x00\x00\x00",
	}
	for end := 1; end < len(stored); end++ {
		corrupt = append(corrupt, stored[:end])
	}
	for _, body := range corrupt {
		if got := n.Do("RESTORE", "a", "0", payload(body), "REPLACE").Text; got != "ERR Bad data format" {
			t.Errorf("%q: %s", body, got)
		}
	}
	enginetest.Converse(t, n.Do, `
		ARSCAN a 0 99 -> [[0 "x"] [1 "-5"] [2 "1.0"] [70 "abcdefgh"]]
		ARNEXT a      -> 2
	`)
}

// The node checks that what it restored can be saved again, and leaks nothing.
func FuzzRestore(f *testing.F) {
	f.Add(stored[1:])
	f.Fuzz(func(t *testing.T, body string) { enginetest.New(t).Do("RESTORE", "a", "0", payload("\x1c"+body)) })
}

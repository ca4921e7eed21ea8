package sketch_test

import (
	"encoding/binary"
	"fmt"
	"hash/crc64"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/engine/modules/sketch"
)

func do(n *enginetest.Node, format string, args ...any) enginetest.Reply {
	return n.Do(strings.Fields(fmt.Sprintf(format, args...))...)
}

func items(prefix string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprint(&text, " ", prefix, i)
	}
	return text.String()
}

func number(r enginetest.Reply) float64 {
	x, _ := strconv.ParseFloat(r.Items[0].Text, 64)
	return x
}

func ones(r enginetest.Reply) int { return strings.Count(r.String(), "1") }

func TestLog(t *testing.T) {
	for x := 1e-300; x < 1e300; x *= 1.37 {
		if got, want := sketch.Log(x), math.Log(x); math.Abs(got-want) > 1e-15*math.Abs(want) {
			t.Fatalf("Log(%v) = %v, want %v", x, got, want)
		}
	}
}

func TestBloomKeepsItsErrorRate(t *testing.T) {
	const added, tried = 20_000, 100_000
	for _, shape := range []string{"20000", "20000 NONSCALING", "2000", "500 EXPANSION 4"} {
		n := enginetest.New(t)
		do(n, "BF.RESERVE f 0.01 %s", shape)
		do(n, "BF.MADD f %s", items("in", added))
		if found := ones(do(n, "BF.MEXISTS f %s", items("in", added))); found != added {
			t.Errorf("%s: found %d", shape, found)
		}
		// The margin is three standard deviations of the sample.
		if wrong := ones(do(n, "BF.MEXISTS f %s", items("out", tried))); wrong > tried/100+95 {
			t.Errorf("%s: %d false positives", shape, wrong)
		}
	}
}

func TestCuckooLosesNothing(t *testing.T) {
	for _, shape := range []string{"256 EXPANSION 0", "128 EXPANSION 1", "16 EXPANSION 2 BUCKETSIZE 3", "64 BUCKETSIZE 1 EXPANSION 4"} {
		n, random := enginetest.New(t), rand.New(rand.NewPCG(1, 2))
		do(n, "CF.RESERVE f %s", shape)
		var held []string
		for step := range 4000 {
			if len(held) > 0 && random.IntN(10) < 3+step/2000*5 {
				at := random.IntN(len(held))
				if do(n, "CF.DEL f %s", held[at]).Text != "1" {
					t.Fatalf("%s: lost %s", shape, held[at])
				}
				held = slices.Delete(held, at, at+1)
			} else if item := strconv.Itoa(random.IntN(5000)); do(n, "CF.ADD f %s", item).Text == "1" {
				held = append(held, item)
			}
			if step%100 == 99 && len(held) > 0 {
				n.ReloadReplica("f")
				if ones(do(n, "CF.MEXISTS f %s", strings.Join(held, " "))) != len(held) {
					t.Fatalf("%s: an item is missing at step %d", shape, step)
				}
			}
		}
	}
}

func TestCountsKeepTheirBounds(t *testing.T) {
	n, zipf := enginetest.New(t), rand.NewZipf(rand.New(rand.NewPCG(3, 4)), 1.2, 1, 5000)
	do(n, "CMS.INITBYPROB c 0.002 0.01")
	do(n, "TOPK.RESERVE k 20 200 5 0.9")
	exact, total := map[uint64]float64{}, 0.0
	for step := range 20_000 {
		item, by := zipf.Uint64(), 1+step%3*2
		exact[item], total = exact[item]+float64(by), total+float64(by)
		do(n, "CMS.INCRBY c %d %d", item, by)
		if do(n, "TOPK.INCRBY k %d %d", item, by); step%5000 == 0 {
			n.ReloadReplica("k")
		}
	}
	over := 0
	for item, want := range exact {
		got := number(do(n, "CMS.QUERY c %d", item))
		if got > want+0.002*total {
			over++
		}
		top := number(do(n, "TOPK.COUNT k %d", item))
		if got < want || top > want || item < 10 && (top < 0.95*want || number(do(n, "TOPK.QUERY k %d", item)) != 1) {
			t.Errorf("item %d came %v times, and counts %v and %v", item, want, got, top)
		}
	}
	if over > len(exact)/100 {
		t.Errorf("%d of %d counts are too high", over, len(exact))
	}
}

// Only the primary is read, and the replica must still come out equal.
func TestQuantilesAreClose(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, draw := range []func() float64{random.Float64, random.NormFloat64, random.ExpFloat64} {
		n := enginetest.New(t)
		do(n, "TDIGEST.CREATE 0")
		do(n, "TDIGEST.CREATE 1")
		var all []float64
		for step := range 20_000 {
			all = append(all, draw())
			if do(n, "TDIGEST.ADD %d %v", step%2, all[step]); step%998 == 0 {
				do(n, "TDIGEST.CDF 0 0")
				n.ReloadReplica("0")
			}
		}
		do(n, "TDIGEST.MERGE d 2 0 1")
		slices.Sort(all)
		for _, q := range []float64{0.001, 0.01, 0.25, 0.5, 0.9, 0.99, 0.999} {
			rank, _ := slices.BinarySearch(all, number(do(n, "TDIGEST.QUANTILE d %v", q)))
			share := number(do(n, "TDIGEST.CDF d %v", all[int(q*20_000)]))
			// A digest cannot see within a node, so its error is a part of the heaviest that may lie there.
			heaviest := q * (1 - q) * 2 * math.Pi * math.Log(20_000) / 100
			if bound := heaviest / 2; math.Abs(float64(rank)/20_000-q) > bound || math.Abs(share-q) > bound {
				t.Errorf("quantile %v has rank %d and share %v", q, rank, share)
			}
		}
	}
}

type fullNode struct{ engine.Host }

func (fullNode) Room() int64 { return 0 }

func TestRefusedGrowthIsNotReplicated(t *testing.T) {
	n := enginetest.New(t)
	n.Call.Host = fullNode{}
	do(n, "BF.RESERVE b 0.001 100 EXPANSION 32768")
	do(n, "CF.RESERVE c 64 EXPANSION 32768")
	for command, want := range map[string]string{
		"BF.MADD b" + items("", 200): "problem inserting", "CF.INSERT c ITEMS" + items("", 200): "-1",
		"BF.RESERVE x 0.01 100000000": "Insufficient", "CF.RESERVE x 100000000": "Insufficient", "TOPK.RESERVE x 1000000": "Insufficient",
		"CMS.INITBYDIM x 1000000 5": "Insufficient", "TDIGEST.CREATE x COMPRESSION 1000000": "allocation failed",
	} {
		if got := do(n, "%s", command).String(); !strings.Contains(got, want) {
			t.Errorf("%.20s gave %s", command, got)
		}
	}
}

// FuzzSavedValues changes some bytes of a value's dump, or of its first chunk, and uses whatever loads.
func FuzzSavedValues(f *testing.F) {
	kinds := [][]string{
		{"BF.RESERVE k 0.1 2", "BF.MADD k a b c d e f", "BF.INFO k"},
		{"CF.RESERVE k 4 EXPANSION 2", "CF.INSERT k ITEMS a a a a a b c", "CF.DEL k a"},
		{"CMS.INITBYDIM k 3 2", "CMS.INCRBY k a 1", "CMS.MERGE k 1 k"},
		{"TOPK.RESERVE k 3 2 2 0.9", "TOPK.INCRBY k a 1 b 100000 c 3", "TOPK.LIST k"},
		{"TDIGEST.CREATE k COMPRESSION 1", "TDIGEST.ADD k" + items("", 20), "TDIGEST.RANK k 0 3.5", "TDIGEST.QUANTILE k 0.1 0.9"},
	}
	for kind := range kinds {
		f.Add(uint8(kind), uint8(0), []byte{0})
		f.Add(uint8(kind), uint8(12), []byte{3})
	}
	f.Fuzz(func(t *testing.T, kind, at uint8, flips []byte) {
		n, commands := enginetest.New(t), kinds[int(kind)%len(kinds)]
		n.Call.Host = fullNode{}
		use := func() {
			for _, command := range commands {
				do(n, "%s", command)
			}
		}
		spoil := func(text string) string {
			b := []byte(text)
			for i, flip := range flips {
				b[(int(at)+i)%len(b)] ^= flip
			}
			return string(b)
		}
		use()
		dump := n.Do("DUMP", "k").Text
		if family, _, _ := strings.Cut(commands[0], "."); len(family) == 2 {
			head := n.Do(family+".SCANDUMP", "k", "0").Items[1].Text
			n.Do("DEL", "k")
			n.Do(family+".LOADCHUNK", "k", "1", spoil(head))
			n.Do(family+".LOADCHUNK", "k", strconv.Itoa(int(at)), string(flips))
			use()
		}
		body := dump[:1] + spoil(dump[1:len(dump)-10]) + dump[len(dump)-10:len(dump)-8]
		n.Do("RESTORE", "k", "0", sealed(body), "REPLACE")
		use()
	})
}

// sealed appends the checksum of a dump.
func sealed(body string) string {
	sum := ^crc64.Update(^uint64(0), crc64.MakeTable(0x95ac9329ac4bc9b5), []byte(body))
	return string(binary.LittleEndian.AppendUint64([]byte(body), sum))
}

func TestSealedMatchesDump(t *testing.T) {
	n := enginetest.New(t)
	do(n, "BF.ADD k a")
	if dump := n.Do("DUMP", "k").Text; sealed(dump[:len(dump)-8]) != dump {
		t.Error("the fuzzer's dumps would all be refused")
	}
}

func TestChunksCopyAFilter(t *testing.T) {
	for _, family := range []string{"BF", "CF"} {
		n := enginetest.New(t)
		do(n, "%s.INSERT from ITEMS %s", family, items("", 3000))
		for r := do(n, "%s.SCANDUMP from 0", family); r.Items[0].Text != "0"; r = do(n, "%s.SCANDUMP from %s", family, r.Items[0].Text) {
			n.Do(family+".LOADCHUNK", "to", r.Items[0].Text, r.Items[1].Text)
		}
		if n.Do("DUMP", "from").Text != n.Do("DUMP", "to").Text {
			t.Errorf("%s: the copy differs", family)
		}
	}
}

func TestCompactionMovesEveryBlock(t *testing.T) {
	n := enginetest.New(t)
	for i := range 1500 {
		for _, command := range []string{"BF.ADD {k}b%d a", "CF.ADD {k}c%d a", "CMS.INITBYDIM {k}m%d 20 3", "TDIGEST.CREATE {k}t%d",
			"TDIGEST.ADD {k}t%d 1", "TOPK.RESERVE {k}k%d 3", "TOPK.ADD {k}k%d a b c"} {
			do(n, command, i)
		}
	}
	for i := range 1500 {
		if i%10 != 0 {
			do(n, "DEL {k}b%d {k}c%[1]d {k}m%[1]d {k}t%[1]d {k}k%[1]d", i)
		}
	}
	n.Call.CloseAll()
	worked := false
	for _, store := range n.Call.Stores {
		for store.Compact(1, 2) {
			worked = true
		}
		if missed := store.Arena().MissedSpans(); missed != 0 {
			t.Errorf("%d spans were not emptied", missed)
		}
	}
	if !worked {
		t.Error("nothing was compacted")
	}
}

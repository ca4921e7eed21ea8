package table

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/shoal/shoal/internal/arena"
)

// fixture is a table of 4-byte keys beside a plain map of their marks.
type fixture struct {
	*testing.T
	a      *arena.Arena
	table  Table
	model  map[uint32]bool
	random *rand.Rand
}

func newFixture(t *testing.T) *fixture {
	a, err := arena.New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(a.Close)
	return &fixture{T: t, a: a, model: map[uint32]bool{}, random: rand.New(rand.NewPCG(3, 4))}
}

func keyOf(a *arena.Arena, ref arena.Ref) []byte { return a.Bytes(ref, 0, 4) }

func (f *fixture) number(cell Cell) uint32 { return binary.LittleEndian.Uint32(keyOf(f.a, cell.Ref())) }

// put makes a key present or absent, and checks what it was.
func (f *fixture) put(n uint32, present bool) {
	key := binary.LittleEndian.AppendUint32(nil, n)
	hash := Hash(key)
	cell := f.table.Find(f.a, hash, key, keyOf)
	marked, had := f.model[n]
	if cell.Found() != had || had && cell.Marked() != marked {
		f.Fatalf("key %d: found %v, want %v with mark %v", n, cell.Found(), had, marked)
	}
	switch {
	case present && !had:
		ref := f.a.Alloc(4)
		copy(keyOf(f.a, ref), key)
		f.model[n] = n%3 == 0
		f.table.Insert(f.a, hash, ref, keyOf).Mark(f.model[n])
	case !present && had:
		ref := cell.Ref()
		f.table.Delete(f.a, hash, cell, keyOf)
		f.a.Free(ref)
		delete(f.model, n)
	}
	if f.table.Len() != len(f.model) {
		f.Fatalf("Len = %d, want %d", f.table.Len(), len(f.model))
	}
}

func (f *fixture) keys() (keys []uint32) {
	for cell := range f.table.All(f.a) {
		keys = append(keys, f.number(cell))
	}
	return keys
}

func TestMatchesMap(t *testing.T) {
	for _, span := range []uint32{5, 40, 900, 30000} {
		f := newFixture(t)
		for _, percent := range []int{90, 50, 3, 99, 0} {
			for range span*4 + 100 {
				f.put(f.random.Uint32N(span), f.random.IntN(100) < percent)
			}
			f.table.Reserve(f.a, 2*len(f.model), keyOf)
			if got := len(f.keys()); got != len(f.model) {
				t.Fatalf("All gave %d keys, want %d", got, len(f.model))
			}
			if got, want := int64(f.table.MemoryUsage(f.a)), f.a.Used()-4*int64(len(f.model)); got != want || got > 64+24*int64(len(f.model)) {
				t.Fatalf("MemoryUsage = %d for %d keys; the arena says %d", got, len(f.model), want)
			}
		}
	}
}

func TestKeysInScanOrder(t *testing.T) {
	from, to := newFixture(t), newFixture(t)
	for n := range uint32(50000) {
		from.put(n, true)
	}
	for _, n := range from.keys() {
		to.put(n, true)
		from.put(n, false)
	}
	for _, n := range to.keys() {
		to.put(n, false)
	}
	if from.a.Used() != 0 || to.a.Used() != 0 {
		t.Errorf("empty tables hold %d and %d bytes", from.a.Used(), to.a.Used())
	}
}

func TestBytesPerKey(t *testing.T) {
	f := newFixture(t)
	for n := range uint32(100000) {
		f.put(n, true)
		if n > 100 && n%97 == 0 {
			if perKey := float64(f.table.MemoryUsage(f.a)) / float64(n+1); perKey > 8 {
				t.Fatalf("%.1f bytes a key at %d keys", perKey, n+1)
			}
		}
	}
}

func TestScansSurviveResizing(t *testing.T) {
	const stable, churn = 500, 20000
	for _, sweep := range []bool{false, true} {
		f := newFixture(t)
		for n := range uint32(stable) {
			f.put(n, true)
		}
		seen := map[uint32]int{}
		visit := func(cell Cell) { seen[f.number(cell)]++ }
		for step, cursor := 0, uint32(0); step == 0 || cursor != 0; step++ {
			if step < 40 || step%50 == 0 {
				size := f.random.Uint32N(churn) >> f.random.IntN(8)
				for n := range uint32(churn) {
					f.put(stable+n, n < size)
				}
			}
			if sweep {
				cursor = f.table.Sweep(f.a, cursor, false, visit)
			} else {
				cursor = f.table.Scan(f.a, cursor, keyOf, visit)
			}
		}
		for n := range uint32(stable) {
			if seen[n] == 0 || seen[n] > 1 && !sweep {
				t.Fatalf("sweep %v: key %d was visited %d times", sweep, n, seen[n])
			}
		}
	}
}

func TestRandomIsFair(t *testing.T) {
	const keys, draws = 1400, 200
	f := newFixture(t)
	for n := range uint32(keys) {
		f.put(n, true)
	}
	var counts [keys]float64
	for range keys * draws {
		counts[f.number(f.table.Random(f.a, f.random))]++
	}
	var chiSquare float64
	for _, count := range counts {
		chiSquare += (count - draws) * (count - draws) / draws
	}
	if chiSquare > keys*1.25 { // Over six standard deviations.
		t.Errorf("chi-square is %.0f for %d keys", chiSquare, keys)
	}
}

func TestProbeFindsMostKeysAndSurvivesGarbage(t *testing.T) {
	f := newFixture(t)
	for n := range uint32(5000) {
		f.put(n, true)
	}
	var probe Probe
	hits := 0
	for cell := range f.table.All(f.a) {
		probe.Start(f.a, &f.table, Hash(keyOf(f.a, cell.Ref())))
		if probe.Candidate(f.a) == cell.Ref() {
			hits++
		}
		r := f.random.Uint64()
		probe.Start(f.a, &Table{root: segment{arena.Ref(r), 0, uint8(r>>32) & uint8(r>>40), uint8(r >> 48)}}, r)
		probe.Candidate(f.a)
	}
	if hits < 4500 {
		t.Errorf("the probe found %d of 5000 keys", hits)
	}
}

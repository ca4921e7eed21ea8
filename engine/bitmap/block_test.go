package bitmap

import (
	"bytes"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestKernelsAgreeWithSingleBytes(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	for set, k := range usable {
		for round := range 20 {
			a, b := uniform[round%2], uniform[1]
			if _, _ = source.Read(b[:]); round > 1 {
				_, _ = source.Read(a[:])
			}
			var both, either, first block
			k.and(&both, &a, &b)
			k.or(&either, &a, &b)
			k.andNot(&first, &a, &b)
			ones := 0
			for i := range a {
				if ones += bits.OnesCount8(a[i]); both[i] != a[i]&b[i] || either[i] != a[i]|b[i] || first[i] != a[i]&^b[i] {
					t.Fatalf("set %d combines byte %d wrongly", set, i)
				}
			}
			blocks := slices.Concat(uniform[1][:], bytes.Repeat(a[:], round))
			if got, want := k.count(blocks), 8*blockBytes+round*ones; got != want {
				t.Fatalf("set %d counts %d, not %d", set, got, want)
			}
		}
	}
}

func TestLongStringsAgreeWithSingleBits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 300 {
		most := 5 * blockBytes
		if round < 30 {
			most = 5 * runBytes
		}
		wanted, data := byte(round%2), make([]byte, 1+random.IntN(most))
		for i := range data {
			data[i] = uniform[wanted^1][0]
		}
		for range round % 3 {
			data[random.IntN(len(data))] ^= 1 << random.IntN(8)
		}
		to := 1 + random.Int64N(8*int64(len(data)))
		from, first, ones := random.Int64N(to), to, 0
		for at := to - 1; at >= from; at-- {
			if ones += int(bitAt(data, at)); bitAt(data, at) == wanted {
				first = at
			}
		}
		if found, counted := find(data, wanted, from, to), count(data, from, to); found != first || counted != ones {
			t.Fatalf("round %d found %d and counted %d, not %d and %d", round, found, counted, first, ones)
		}
	}
}

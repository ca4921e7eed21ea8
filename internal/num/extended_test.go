package num

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestExtendedMatchesBigFloat(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() Extended {
		// Mantissas with few bits set, or few clear, make ties and carries.
		sparse := uint64(1)<<random.IntN(64) | uint64(random.IntN(2))
		mantissa := []uint64{random.Uint64(), sparse, ^sparse, 0, ^uint64(0)}[random.IntN(5)] | topBit
		if random.IntN(30) == 0 {
			mantissa = 0
		}
		return Extended{mantissa, random.Int32N(80) - 5, random.IntN(2) == 0}
	}
	same := func(x Extended, want *big.Float) bool {
		return x.finite().Cmp(want) == 0 && x.negative == want.Signbit() && (x.mantissa == 0 || x.mantissa >= topBit)
	}
	for range 200_000 {
		x, y := draw(), draw()
		if sum, _ := x.Add(y); !same(sum, new(big.Float).Add(x.finite(), y.finite())) {
			t.Fatalf("%v + %v = %v", x, y, sum)
		}
		if x.Cmp(y) != x.finite().Cmp(y.finite()) {
			t.Fatalf("%v and %v are out of order", x, y)
		}
		want, _ := x.finite().Int64()
		if got, ok := x.Truncate(); ok && got != want || !ok && x.exponent < 63 {
			t.Fatalf("%v truncates to %d, %t", x, got, ok)
		}
		if x.IsFloat() && string(x.AppendSignificant(nil)) != x.finite().Text('g', 17) {
			t.Fatalf("%v prints as %s", x, x.AppendSignificant(nil))
		}
		digits := fmt.Sprintf("%0*d", random.IntN(20), random.Uint64()>>random.IntN(64))
		point := random.IntN(len(digits) + 1)
		text := "-"[:random.IntN(2)] + digits[:point] + "." + digits[point:]
		parsed, _, _ := big.ParseFloat(text, 10, extendedPrecision, big.ToNearestEven)
		if got, ok := ParseExtended([]byte(text)); !ok || !same(got, parsed) {
			t.Fatalf("%s reads as %v", text, got)
		}
	}
}

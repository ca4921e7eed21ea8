package geo

import "math"

// STOREDIST shows every digit of a distance. The C library that Redis uses rounds
// its sines almost always correctly and Go's does not, so for that option they
// are computed in twice the precision and rounded once.

// trigonometry is what a distance is computed with.
type trigonometry struct{ sin, cos, asin func(float64) float64 }

var exact = trigonometry{
	sin: func(x float64) float64 { return series(x, 1).high },
	cos: func(x float64) float64 { return series(x, 0).high },
	asin: func(x float64) float64 {
		guess := math.Asin(x)
		if x > 0.999999 { // The slope vanishes there.
			return guess
		}
		return guess - series(guess, 1).plus(wide{-x, 0}).high/math.Cos(guess)
	},
}

// wide is the sum of two numbers, of which low is too small to change high.
type wide struct{ high, low float64 }

func normal(high, low float64) wide {
	sum := high + low
	return wide{sum, low - (sum - high)}
}

func (a wide) plus(b wide) wide {
	sum := a.high + b.high
	part := sum - a.high
	return normal(sum, a.high-(sum-part)+(b.high-part)+a.low+b.low)
}

func (a wide) times(x float64) wide {
	product := float64(a.high * x)
	return normal(product, math.FMA(a.high, x, -product)+a.low*x)
}

func (a wide) over(x float64) wide {
	quotient := a.high / x
	return normal(quotient, (math.FMA(-quotient, x, a.high)+a.low)/x)
}

// series sums Taylor's for the cosine, from power 0, or the sine, from power 1.
// x is within pi of zero.
func series(x, power float64) wide {
	term := wide{math.Pow(x, power), 0}
	sum := term
	for ; math.Abs(term.high) > 0x1p-90*math.Abs(sum.high); power += 2 {
		term = term.times(x).times(-x).over((power + 1) * (power + 2))
		sum = sum.plus(term)
	}
	return sum
}

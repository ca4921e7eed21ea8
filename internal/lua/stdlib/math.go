package stdlib

import (
	"math"
	"math/rand/v2"

	"github.com/shoal/shoal/internal/lua"
)

func (l *Libraries) math() lua.Library {
	const radiansPerDegree = math.Pi / 180
	library := lua.Library{
		"random": l.random.draw, "randomseed": l.random.seed, "modf": modf,
		"max": extreme(func(a, b float64) bool { return a > b }),
		"min": extreme(func(a, b float64) bool { return a < b }),
		"frexp": func(c lua.Call) int {
			fraction, exponent := math.Frexp(c.Number(1))
			return c.Results(lua.Number(fraction), lua.Int(exponent))
		},
		"ldexp": func(c lua.Call) int { return c.Return(lua.Number(math.Ldexp(c.Number(1), int(int32(c.Int(2)))))) },
	}
	for name, apply := range map[string]func(float64) float64{
		"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor, "sqrt": math.Sqrt, "exp": math.Exp, "log": math.Log, "log10": log10,
		"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
		"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh,
		"deg": func(n float64) float64 { return n / radiansPerDegree },
		"rad": func(n float64) float64 { return n * radiansPerDegree },
	} {
		library[name] = func(c lua.Call) int { return c.Return(lua.Number(apply(c.Number(1)))) }
	}
	for name, apply := range map[string]func(a, b float64) float64{"atan2": math.Atan2, "pow": math.Pow, "fmod": math.Mod, "mod": math.Mod} {
		library[name] = func(c lua.Call) int { return c.Return(lua.Number(apply(c.Number(1), c.Number(2)))) }
	}
	return library
}

// log10 is exact for powers of ten, which programs count digits with. Go's is
// just short for some.
func log10(n float64) float64 {
	log := math.Log10(n)
	if whole := math.Round(log); math.Abs(whole) < 309 && math.Pow10(int(whole)) == n {
		return whole
	}
	return log
}

func modf(c lua.Call) int {
	whole, fraction := math.Modf(c.Number(1))
	if math.IsInf(whole, 0) {
		fraction = math.Copysign(0, whole)
	}
	return c.Results(lua.Number(whole), lua.Number(fraction))
}

func extreme(beats func(a, b float64) bool) lua.Native {
	return func(c lua.Call) int {
		best := c.Number(1)
		for i := 2; i <= c.Count(); i++ {
			if n := c.Number(i); beats(n, best) {
				best = n
			}
		}
		return c.Return(lua.Number(best))
	}
}

// generator is POSIX's lrand48, so a seed gives the numbers that it does on Redis.
type generator struct {
	state  uint64
	seeded bool
}

func (g *generator) shuffle() { *g = generator{state: rand.Uint64()} }

func (g *generator) seed(c lua.Call) int {
	*g = generator{state: uint64(uint32(c.Int(1)))<<16 | 0x330e, seeded: true}
	return 0
}

func (g *generator) draw(c lua.Call) int {
	g.state = (g.state*0x5deece66d + 0xb) & (1<<48 - 1)
	fraction, low := float64(g.state>>17%math.MaxInt32)/math.MaxInt32, 1
	switch c.Count() {
	case 0:
		return c.Return(lua.Number(fraction))
	case 1:
	case 2:
		low = c.Int(1)
	default:
		c.Errorf("wrong number of arguments")
	}
	high := c.Int(c.Count())
	c.Require(low <= high, c.Count(), "interval is empty")
	return c.Return(lua.Number(math.Floor(fraction*(float64(high)-float64(low)+1)) + float64(low)))
}

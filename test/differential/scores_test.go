package differential

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestScoresPrintAsInRedis(t *testing.T) {
	needRedis(t)
	p := pair{subject: connect(t, start(t, *binary, "--appendonly", "no")), redis: connect(t, start(t, "redis-server"))}
	random := rand.New(rand.NewPCG(*seed, 0))
	for range *steps / 100 {
		add := command{"ZADD", "z"}
		for i := range 2000 {
			score := []float64{
				math.Float64frombits(random.Uint64N(math.Float64bits(math.Inf(1)))), random.NormFloat64() * 100,
				float64(random.IntN(1e6)) * math.Pow10(random.IntN(50)-25), math.Ldexp(1, random.IntN(2098)-1074),
			}[i%4]
			add = append(add, strconv.FormatFloat(score, 'g', -1, 64), strconv.Itoa(i))
		}
		p.both(add...)
		if difference := p.exact(command{"ZRANGE", "z", "0", "-1", "WITHSCORES"}); difference != "" {
			t.Fatal(difference)
		}
	}
}

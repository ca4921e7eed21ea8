package timeseries_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

var aggregators = strings.Fields("avg sum min max range count countnan countall std.p std.s var.p var.s first last twa")

// model is a series with no retention.
type model map[int64]float64

func (m model) times(from, to int64, numbers bool) []int64 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m)), func(t int64) bool { return t < from || t > to || numbers && math.IsNaN(m[t]) })
}

// weighted integrates the line through all the numbers, a millisecond at a time.
func (m model) weighted(all []int64, from, to int64) float64 {
	height := func(t int64) float64 {
		i, found := slices.BinarySearch(all, t)
		if found {
			return m[t]
		}
		a, b := all[i-1], all[i]
		return m[a] + (m[b]-m[a])*float64(t-a)/float64(b-a)
	}
	if len(all) == 0 || from > all[len(all)-1] || to < all[0] {
		return math.NaN()
	}
	from, to = max(from, all[0]), min(to, all[len(all)-1])
	area := 0.0
	for t := from; t < to; t++ {
		area += (height(t) + height(t+1)) / 2
	}
	if from == to {
		return height(from)
	}
	return area / float64(to-from)
}

// aggregate returns lines of a time and a value.
func (m model) aggregate(name string, from, to, duration, align int64, empty bool) (rows [][2]float64) {
	all, numbers := m.times(0, math.MaxInt64, false), m.times(0, math.MaxInt64, true)
	for start := align%duration - duration; len(all) > 0 && start <= min(to, all[len(all)-1]); start += duration {
		var values []float64
		var nans, sum, squares float64
		first, last := max(start, from), min(start+duration-1, to)
		for t := first; t <= last; t++ {
			if value, exists := m[t]; math.IsNaN(value) {
				nans++
			} else if exists {
				values, sum = append(values, value), sum+value
			}
		}
		n := float64(len(values))
		fed := n > 0 && name != "countnan" || nans > 0 && strings.HasPrefix(name, "count") && name != "count"
		if first > last || start+duration <= all[0] || !fed && !empty {
			continue
		}
		for _, value := range values {
			squares += (value - sum/n) * (value - sum/n)
		}
		results := map[string]float64{"sum": sum, "count": n, "countnan": nans, "countall": n + nans}
		if i, _ := slices.BinarySearch(numbers, last+1); i > 0 {
			results["last"] = m[numbers[i-1]]
			if n > 0 || i < len(numbers) {
				results["twa"] = m.weighted(numbers, first, min(start+duration, to))
			}
		}
		if n > 0 {
			maps.Copy(results, map[string]float64{
				"avg": sum / n, "min": slices.Min(values), "max": slices.Max(values), "range": slices.Max(values) - slices.Min(values), "first": values[0],
				"var.p": squares / n, "var.s": squares / max(n-1, 1), "std.p": math.Sqrt(squares / n), "std.s": math.Sqrt(squares / max(n-1, 1)),
			})
		}
		value, known := results[name]
		if !known {
			value = math.NaN()
		}
		rows = append(rows, [2]float64{float64(max(start, 0)), value})
	}
	return rows
}

func compare(t *testing.T, n *enginetest.Node, want [][2]float64, command string) {
	t.Helper()
	got := n.Do(strings.Fields(command)...)
	if !slices.EqualFunc(got.Items, want, func(row enginetest.Reply, want [2]float64) bool {
		time, _ := strconv.ParseFloat(row.Items[0].Text, 64)
		value, _ := strconv.ParseFloat(row.Items[1].Text, 64)
		return time == want[0] && (cmp.Compare(value, want[1]) == 0 || math.Abs(value-want[1]) < 1e-6*(1+math.Abs(want[1])))
	}) {
		t.Fatalf("%s:\n got %.600s\nwant %.600s", command, got, fmt.Sprint(want))
	}
}

func randomValue(random *rand.Rand) float64 {
	return []float64{float64(random.IntN(50)), float64(random.IntN(9000)-4000) / 100, random.NormFloat64(), 7, math.NaN()}[random.IntN(41)/10]
}

func TestAgainstAPlainModel(t *testing.T) {
	for seed := range uint64(30) {
		n, m, random := enginetest.New(t), model{}, rand.New(rand.NewPCG(seed, 0))
		do := func(format string, args ...any) enginetest.Reply {
			return n.Do(strings.Fields(fmt.Sprintf(format, args...))...)
		}
		ruled, ruleDuration, ruleAlign := aggregators[seed%uint64(len(aggregators))], 1+random.Int64N(40), random.Int64N(9)
		do("TS.CREATE s DUPLICATE_POLICY LAST %s", []string{"", "CHUNK_SIZE 48", "CHUNK_SIZE 128 UNCOMPRESSED"}[random.IntN(3)])
		do("TS.CREATE d")
		do("TS.CREATERULE s d AGGREGATION %s %d %d", ruled, ruleDuration, ruleAlign)
		end := int64(50)
		for step := range 900 {
			time, value := 50+random.Int64N(end-49), randomValue(random)
			if ruled == "twa" && math.IsNaN(value) {
				value = 1 // A bucket that a NaN closes cannot wait for the next number.
			}
			switch draw := random.IntN(100); {
			case draw < 2:
				gone := m.times(time, time+random.Int64N(60), false)
				for _, t := range gone {
					delete(m, t)
				}
				if len(gone) > 0 && do("TS.DEL s %d %d", time, gone[len(gone)-1]).Text != strconv.Itoa(len(gone)) {
					t.Fatalf("seed %d: TS.DEL miscounts", seed)
				}
				continue
			case draw < 80:
				end += random.Int64N(4) << (random.IntN(20) / 19 * 5)
				time = end
			}
			m[time] = value
			if do("TS.ADD s %d %v", time, value); step%60 > 0 {
				continue
			}
			if step%180 == 0 {
				n.ReloadReplica("s")
			}
			from, name, duration, align, empty := random.Int64N(end), aggregators[random.IntN(len(aggregators))], 1+random.Int64N(30), random.Int64N(99), random.IntN(2)
			to, count := from+random.Int64N(end), 1+random.IntN(30)
			var raw [][2]float64
			for _, t := range m.times(from, to, false) {
				raw = append(raw, [2]float64{float64(t), m[t]})
			}
			options := fmt.Sprintf("ALIGN %d AGGREGATION %s %d %s", align, name, duration, []string{"", "EMPTY"}[empty])
			for options, want := range map[string][][2]float64{"": raw, options: m.aggregate(name, from, to, duration, align, empty == 1)} {
				compare(t, n, want, fmt.Sprintf("TS.RANGE s %d %d %s", from, to, options))
				compare(t, n, want[:min(count, len(want))], fmt.Sprintf("TS.RANGE s %d %d COUNT %d %s", from, to, count, options))
				slices.Reverse(want)
				compare(t, n, want[:min(count, len(want))], fmt.Sprintf("TS.REVRANGE s %d %d COUNT %d %s", from, to, count, options))
			}
			compare(t, n, m.aggregate(ruled, 0, math.MaxInt32, ruleDuration, ruleAlign, false), "TS.RANGE d - + LATEST")
		}
	}
}

func TestEverySampleComesBackExactly(t *testing.T) {
	n, random := enginetest.New(t), rand.New(rand.NewPCG(1, 2))
	var want []string
	for time := int64(0); time >= 0 && len(want) < 6000; time += 1 + random.Int64N(1<<random.IntN(54))>>random.IntN(60) {
		value := []float64{math.Float64frombits(random.Uint64()), math.Copysign(0, -1), float64(random.Int64()>>random.IntN(63)) / math.Pow10(random.IntN(12)), 0}[random.IntN(4)]
		if !math.IsNaN(value) && !math.IsInf(value, 0) {
			n.Do("TS.ADD", "s", fmt.Sprint(time), fmt.Sprint(value))
			want = append(want, fmt.Sprint(time, value))
		}
	}
	var got []string
	for _, row := range n.Do("TS.RANGE", "s", "-", "+").Items {
		value, _ := strconv.ParseFloat(row.Items[1].Text, 64)
		got = append(got, fmt.Sprint(row.Items[0].Text, " ", value))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%d samples went in, and %d others came out", len(want), len(got))
	}
}

func TestARegularSeriesTakesTwoBytesASample(t *testing.T) {
	const samples = 20_000
	for _, places := range []int{0, 1, 2} {
		n, random, digits := enginetest.New(t), rand.New(rand.NewPCG(1, 3)), 2000
		for i := range samples {
			digits += random.IntN(21) - 10
			n.Do("TS.ADD", "s", fmt.Sprint(enginetest.Start+1000*i), fmt.Sprint(float64(digits)/math.Pow10(places)))
		}
		bytes, _ := strconv.ParseFloat(n.Do("MEMORY", "USAGE", "s").Text, 64)
		if t.Logf("%.2f bytes a sample", bytes/samples); bytes == 0 || bytes > 2*samples {
			t.Fail()
		}
	}
}

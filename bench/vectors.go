package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	vectorQueries = 500
	vectorDepth   = 16
)

// embeddings draws vectors as a model makes them: topics of uneven size and spread in a space of 48
// dimensions of falling weight, mapped into the full one, with a common offset and a little noise.
func embeddings(dim, count int) [][]byte {
	const latent, topics = 48, 300
	random := rand.New(rand.NewPCG(uint64(dim), 0))
	normals := func(rows, columns int) [][]float32 {
		matrix := make([][]float32, rows)
		for i := range matrix {
			for range columns {
				matrix[i] = append(matrix[i], float32(random.NormFloat64()))
			}
		}
		return matrix
	}
	axes, centres, offset := normals(latent, dim), normals(topics, latent), normals(1, dim)[0]
	blobs, values := make([][]byte, count), make([]float32, dim)
	for i := range blobs {
		for j := range values {
			values[j] = offset[j] + float32(random.NormFloat64())
		}
		topic := int(topics * math.Pow(random.Float64(), 2))
		spread := 0.6 + 0.1*float64(topic%7)
		for k, axis := range axes {
			weight := float32((float64(centres[topic][k]) + spread*random.NormFloat64()) / math.Sqrt(1+float64(k)/16))
			for j, a := range axis {
				values[j] += weight * a
			}
		}
		blobs[i], _ = binary.Append(nil, binary.LittleEndian, values) // Floats have a fixed size.
	}
	return blobs
}

// vectorSuite takes a tenth of -keys as the number of vectors. It leaves out Valkey, which has no vector sets.
func vectorSuite(products []product) error {
	products = slices.DeleteFunc(slices.Clone(products), func(p product) bool { return strings.HasPrefix(p.name, "valkey") })
	if len(products) == 0 {
		return nil
	}
	contenders, count := configure(products, noPersistence, noPersistence), max(100, *itemCount/10)
	v := vectorRun{
		speed:  table{title: fmt.Sprintf("Vector sets of %d: commands per server CPU-second", count), contenders: contenders},
		recall: table{title: "Vector sets: percent of the nearest 10 that were found", contenders: contenders},
		memory: table{title: "Vector sets: growth in resident bytes per element", contenders: contenders, lowerIsBetter: true},
	}
	for _, dim := range vectorDims {
		if chosen(vectorWorkload(dim)) {
			if err := v.compare(contenders, dim, count); err != nil {
				return err
			}
		}
	}
	fmt.Print(&v.speed, &v.recall, &v.memory)
	return nil
}

var vectorDims = []int{128, 768}

func vectorWorkload(dim int) string { return "vectors-" + strconv.Itoa(dim) }

type vectorRun struct {
	speed, recall, memory table

	targets []*target
	queries [][]byte
	truth   [][]string
}

func (v *vectorRun) compare(contenders []contender, dim, count int) (err error) {
	if v.targets, err = startAll(contenders); err != nil {
		return err
	}
	defer closeAll(v.targets)
	blobs := embeddings(dim, vectorQueries+count)
	v.queries = blobs[:vectorQueries]
	if err := v.fill(strconv.Itoa(dim), blobs[vectorQueries:]); err != nil {
		return err
	}
	if v.truth, _, err = v.search(v.targets[0], "TRUTH"); err != nil {
		return err
	}
	for _, goal := range []float64{0, 95, 99} {
		if err := v.timeSearches(dim, goal); err != nil {
			return err
		}
	}
	return nil
}

// fill gives each server a twentieth in turn, since the machine's speed drifts.
func (v *vectorRun) fill(dim string, blobs [][]byte) error {
	spent, grown := make([]time.Duration, len(v.targets)), make([]int64, len(v.targets))
	for first, step := 0, len(blobs)/20; first < len(blobs); first += step {
		for i, t := range v.targets {
			before, beforeErr := residentBytes(t.primary().PID())
			_, cpu, err := t.timeCommands(min(step, len(blobs)-first), vectorDepth, func(n int) []any {
				return []any{"VADD", "vectors", "FP32", blobs[first+n], "item:" + strconv.Itoa(first+n)}
			})
			after, afterErr := residentBytes(t.primary().PID())
			if err := errors.Join(beforeErr, err, afterErr); err != nil {
				return t.blame(err)
			}
			spent[i] += cpu
			grown[i] += after - before
		}
	}
	var rates, sizes []samples
	for i := range v.targets {
		rates = append(rates, samples{float64(len(blobs)) / spent[i].Seconds()})
		sizes = append(sizes, samples{float64(grown[i]) / float64(len(blobs))})
	}
	v.speed.add("vadd-"+dim, rates)
	v.memory.add("vectors-"+dim, sizes)
	return nil
}

// timeSearches gives each server the least EF that reaches a recall or, with no goal, the default.
func (v *vectorRun) timeSearches(dim int, goal float64) error {
	name := fmt.Sprintf("vsim-%d, default EF", dim)
	if goal > 0 {
		name = fmt.Sprintf("vsim-%d, %v%% recall", dim, goal)
	}
	efs, recalls, rates := make([]int, len(v.targets)), make([]samples, len(v.targets)), make([]samples, len(v.targets))
	for i, t := range v.targets {
		if efs[i] = 10; goal == 0 {
			efs[i] = 100
		}
		for ; ; efs[i] += efs[i] / 8 {
			found, _, err := v.search(t, "EF", efs[i])
			if err != nil {
				return err
			}
			if recalls[i] = (samples{v.recallOf(found)}); recalls[i][0] >= goal || efs[i] > 1000 {
				break
			}
		}
	}
	for range *runCount {
		for i, t := range v.targets {
			_, cpu, err := v.search(t, "EF", efs[i])
			if err != nil {
				return err
			}
			rates[i] = append(rates[i], vectorQueries/cpu.Seconds())
		}
	}
	v.speed.add(name, rates)
	v.recall.add(fmt.Sprintf("%s, EF %v", name, efs), recalls)
	return nil
}

func (v *vectorRun) recallOf(found [][]string) (percent float64) {
	hits := 0
	for i, names := range found {
		for _, name := range names {
			if slices.Contains(v.truth[i], name) {
				hits++
			}
		}
	}
	return 100 * float64(hits) / (10 * vectorQueries)
}

// search says NOTHREAD, which spares Redis a new thread for each query.
func (v *vectorRun) search(t *target, options ...any) (found [][]string, cpu time.Duration, err error) {
	replies, cpu, err := t.timeCommands(vectorQueries, vectorDepth, func(n int) []any {
		return append([]any{"VSIM", "vectors", "FP32", v.queries[n], "NOTHREAD"}, options...)
	})
	for _, reply := range replies {
		names, namesErr := reply.(*redis.Cmd).StringSlice()
		found, err = append(found, names), errors.Join(err, namesErr)
	}
	return found, cpu, t.blame(err)
}

func (t *target) timeCommands(count, depth int, command func(n int) []any) (replies []redis.Cmder, cpu time.Duration, err error) {
	ctx, pipe := context.Background(), t.primary().control.Pipeline()
	before, beforeErr := cpuTime(t.primary().PID())
	for n := 0; n < count && err == nil; n++ {
		if pipe.Do(ctx, command(n)...); pipe.Len() == depth || n == count-1 {
			var batch []redis.Cmder
			batch, err = pipe.Exec(ctx)
			replies = append(replies, batch...)
		}
	}
	after, afterErr := cpuTime(t.primary().PID())
	return replies, after - before, errors.Join(beforeErr, err, afterErr)
}

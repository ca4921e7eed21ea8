package shard

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/arena"
)

func sizesOf(k *Keyspace) (all arena.Sizes) {
	for _, sizes := range k.LaneSizes() {
		all.Add(sizes)
	}
	return all
}

func TestLimitHoldsWhileValuesChangeSize(t *testing.T) {
	const limit = 32 << 20
	k := newKeyspace(t, Options{})
	k.SetMemoryLimit(MemoryLimit{Bytes: limit, Policy: engine.Policy{Order: engine.Random, Samples: 5}, Tenacity: 10})
	u := newUser(k)
	for _, size := range []int{200, 900, 400, 3000} {
		value := strings.Repeat("v", size)
		for i := range limit / size {
			u.do("SET", strconv.Itoa(i*4096+size), value)
			if held := k.compaction.held.Load(); held > limit*115/100+8<<20 {
				t.Fatalf("%d bytes are held with values of %d", held, size)
			}
		}
	}
}

func TestLimitHoldsWithManyLanes(t *testing.T) {
	const limit = 24 << 20
	k := newKeyspace(t, Options{Lanes: 64})
	k.SetMemoryLimit(MemoryLimit{Bytes: limit, Policy: engine.Policy{Order: engine.Random, Samples: 5}, Tenacity: 10})
	u, text, random := newUser(k), strings.Repeat("v", 30_000), rand.New(rand.NewPCG(1, 2))
	for _, sizes := range [][2]float64{{100, 1000}, {500, 30_000}, {40, 4000}} {
		for written := 0; written < limit*3/2; {
			size := int(sizes[0] * math.Pow(sizes[1]/sizes[0], random.Float64()))
			u.do("SET", strconv.Itoa(random.Int()), text[:size])
			if written += size; k.compaction.held.Load() > limit*115/100+8<<20 {
				t.Fatalf("%+v with values of %v bytes", sizesOf(k), sizes)
			}
		}
	}
}

func TestMemoryGoesBack(t *testing.T) {
	const keys = 100_000
	k := newKeyspace(t, Options{})
	u, value := newUser(k), strings.Repeat("v", 300)
	for i := range keys {
		u.do("SET", strconv.Itoa(i), value)
	}
	full := sizesOf(k).Held
	for i := range keys {
		if i%10 != 0 {
			u.do("DEL", strconv.Itoa(i))
		}
	}
	for deadline := time.Now().Add(20 * time.Second); sizesOf(k).Held > full/4; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%+v are left of %d bytes", sizesOf(k), full)
		}
	}
}

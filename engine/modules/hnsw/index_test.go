package hnsw

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
)

func newArena(t testing.TB) *extension.Arena {
	store, err := engine.NewStore(1, 1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(store.Close)
	return store.Arena()
}

// model is an index beside the values that it was given.
type model struct {
	*Index
	random  *rand.Rand
	centres [][]float32
	spread  float32
	values  [][]float32
}

func newModel(t testing.TB, o Options, clusters int, spread float32) *model {
	m := &model{Index: New(newArena(t), o), random: rand.New(rand.NewPCG(1, 2)), centres: [][]float32{make([]float32, o.Dim)}, spread: 1}
	centres := make([][]float32, clusters)
	for i := range centres {
		centres[i] = m.draw()
	}
	m.centres, m.spread = centres, spread
	return m
}

// draw uses only arithmetic that every processor rounds alike.
func (m *model) draw() []float32 {
	values := slices.Clone(m.centres[m.random.IntN(len(m.centres))])
	for i := range values {
		values[i] += float32(m.spread * float32(float32(m.random.IntN(2001)-1000)/1000))
	}
	return values
}

func (m *model) encode(values []float32) Vector {
	v, _ := m.Encode(values, nil)
	return v
}

// churn adds, updates and removes nodes, adding with the given odds in 10.
func (m *model) churn(steps, adding int) {
	for range steps {
		values := m.draw()
		switch id := ID(m.random.IntN(max(1, m.Len()))); {
		case m.Len() == 0 || m.random.IntN(10) < adding:
			m.Add(m.encode(values), m.random.Uint64(), 60)
			m.values = append(m.values, values)
		case m.random.IntN(3) == 0:
			if m.random.IntN(20) == 0 {
				id = m.entry
			}
			m.Update(id, m.encode(values), 60)
			m.values[id] = values
		default:
			m.Remove(id)
			m.values = Vacate(m.values, id)
		}
	}
}

func (m *model) distance(a, b []float32) float64 {
	var aa, ab, bb float64
	for i := range a {
		aa, ab, bb = aa+float64(a[i]*a[i]), ab+float64(a[i]*b[i]), bb+float64(b[i]*b[i])
	}
	return [...]float64{Cosine: 1 - ab/math.Sqrt(aa*bb), InnerProduct: 1 - ab, SquaredL2: aa + bb - 2*ab}[m.Metric]
}

func (x *Index) lists() (lists [][]ID) {
	for id := range ID(x.Len()) {
		for layer := range x.Level(id) + 1 {
			lists = append(lists, append([]ID{}, x.Links(id, layer)...))
		}
	}
	return lists
}

func (x *Index) unlinkedCopy(a *extension.Arena) *Index {
	other := New(a, x.Options)
	for id := range ID(x.Len()) {
		other.Append(x.Vector(id), x.Level(id))
	}
	return other
}

// check returns a copy of the index.
func (m *model) check(t *testing.T) *Index {
	t.Helper()
	other := m.unlinkedCopy(newArena(t))
	if err := other.SetLinks(m.lists()); err != nil || !reflect.DeepEqual(other.lists(), m.lists()) || other.entry != m.entry {
		t.Fatalf("a copy differs: error %v, entries %d and %d", err, other.entry, m.entry)
	}
	reached, met, looseBytes := []ID{m.entry}, map[ID]bool{m.entry: true}, 0
	for i := 0; i < len(reached); i++ {
		for _, id := range m.Links(reached[i], 0) {
			if !met[id] {
				reached, met[id] = append(reached, id), true
			}
		}
	}
	for id, values := range m.values {
		if !reflect.DeepEqual(m.Vector(ID(id)), m.encode(values)) {
			t.Fatalf("node %d has another's vector", id)
		}
		if loose := m.nodes[id].loose; loose != nil {
			looseBytes += sliceBytes
			for _, links := range *loose {
				looseBytes += sliceBytes + 4*cap(links)
			}
		}
	}
	if len(reached) != len(m.values) || looseBytes != m.looseBytes || int64(m.BlockBytes()) != m.arena.Used() {
		t.Fatalf("reached %d of %d nodes; counted %d loose bytes of %d, and %d in blocks of %d",
			len(reached), len(m.values), m.looseBytes, looseBytes, m.BlockBytes(), m.arena.Used())
	}
	return other
}

// recall counts a hit that is as near as the exact search's last.
func (m *model) recall(q Query) float64 {
	const queries = 100
	found, exact := 0, q
	exact.Exact = true
	for range queries {
		v := m.encode(m.draw())
		truth := m.Search(nil, v, exact)
		for _, hit := range m.Search(nil, v, q) {
			found += oneIf(hit.Distance <= truth[len(truth)-1].Distance)
		}
	}
	return float64(found) / float64(queries*q.Count)
}

func TestGraphStaysWholeAndFindsTheNearest(t *testing.T) {
	for _, c := range []struct {
		Options
		clusters int
		spread   float32
		recall   float64
	}{
		{Options{Dim: 24, M: 16, Quant: Int8}, 1, 3, 0.97},
		{Options{Dim: 70, M: 16, Quant: Float}, 40, 0.1, 0.97},
		{Options{Dim: 128, M: 16, Quant: Int8}, 12, 0.2, 0.97}, // Clusters that are far apart, and larger than EF.
		{Options{Dim: 2, M: 4, Quant: Float, Metric: SquaredL2}, 5, 0.2, 0.97},
		{Options{Dim: 10, M: 4, Quant: Int8}, 10, 0.5, 0.9},
		{Options{Dim: 16, M: 40, Quant: Float, Metric: InnerProduct}, 10, 1, 0.97},
		{Options{Dim: 200, M: 16, Quant: Binary}, 20, 1, 0.97},
		{Options{Dim: 8, M: 16, Quant: Int8}, 6, 0, 0.97}, // Only copies of six vectors.
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			m := newModel(t, c.Options, c.clusters, c.spread)
			for _, phase := range [][2]int{{2500, 10}, {3000, 4}, {3000, 0}} {
				m.churn(phase[0], phase[1])
				m.check(t)
				plain := m.recall(Query{Count: 10, EF: 40})
				filtered := m.recall(Query{Count: 5, EF: 20, Effort: 1000, Accept: func(id ID) bool { return id%20 == 0 }})
				if t.Logf("%d nodes: recall %.3f, filtered %.3f", m.Len(), plain, filtered); min(plain, filtered) < c.recall {
					t.Errorf("the recall is below %v", c.recall)
				}
			}
			for m.Len() > 0 {
				m.Remove(m.entry)
			}
			if m.Size()+m.BlockBytes() > 4000 {
				t.Errorf("an empty index takes %d and %d bytes", m.Size(), m.BlockBytes())
			}
			if m.Free(); m.arena.Used() != 0 {
				t.Errorf("%d bytes are left", m.arena.Used())
			}
		})
	}
}

func TestEffortBoundsAFilter(t *testing.T) {
	m := newModel(t, Options{Dim: 24, M: 16, Quant: Int8}, 1, 3)
	m.churn(1500, 10)
	for effort, want := range map[int][2]int{1: {10, 10}, 60: {400, 600}, 150: {1500, 1500}, math.MaxInt: {1500, 1500}} {
		offered := map[ID]bool{}
		m.Search(nil, m.encode(m.draw()), Query{Count: 1, EF: 20, Effort: effort, Accept: func(id ID) bool { offered[id] = true; return false }})
		if len(offered) < want[0] || len(offered) > want[1] {
			t.Errorf("an effort of %d offered %d nodes, want %v", effort, len(offered), want)
		}
	}
}

func TestExactSearchMatchesPlainArithmetic(t *testing.T) {
	for metric := range SquaredL2 + 1 {
		for quant, tolerance := range []float64{Float: 1e-6, Int8: 0.01} {
			if metric != Cosine {
				tolerance *= 25 // About twice the product of two lengths.
			}
			m := newModel(t, Options{Dim: 19, M: 8, Quant: Quant(quant), Metric: metric}, 3, 1)
			m.churn(900, 8)
			query := m.draw()
			nearest := slices.SortedFunc(slices.Values(m.values), func(a, b []float32) int { return cmp.Compare(m.distance(query, a), m.distance(query, b)) })
			hits := m.Search(nil, m.encode(query), Query{Count: 50, Exact: true})
			for i, values := range nearest[:50] {
				got := float64(hits[i].Distance)
				if max(math.Abs(got-m.distance(query, values)), math.Abs(got-m.distance(query, m.values[hits[i].ID]))) > tolerance {
					t.Fatalf("%+v: hit %d is %v, want it at %v", m.Options, i, hits[i], m.distance(query, values))
				}
			}
		}
	}
}

// The sums change with any change to how nodes are linked. They must not change with the processor.
func TestEveryProcessorAndCopyBuildsOneGraph(t *testing.T) {
	for quant, want := range []uint32{Float: 0x9289422c, Int8: 0xc692c6e6, Binary: 0x8f17cd33} {
		o := Options{Dim: 50, M: 6, Quant: Quant(quant)}
		whole, resumed := newModel(t, o, 5, 1), newModel(t, o, 5, 1)
		whole.churn(1500, 7)
		resumed.churn(800, 7)
		resumed.Index = resumed.check(t)
		resumed.churn(700, 7)
		for _, m := range []*model{whole, resumed} {
			if got := crc32.ChecksumIEEE(fmt.Append(nil, m.lists(), m.scales)); got != want {
				t.Errorf("quantization %d: the graph's sum is %#x, want %#x", quant, got, want)
			}
		}
	}
}

func TestSetLinksChecksAndTrims(t *testing.T) {
	build := func(levels []int, lists [][]ID) (*Index, error) {
		x := New(newArena(t), Options{Dim: 1, M: 4, Quant: Int8})
		for _, level := range levels {
			x.Append(Vector{Data: []byte{1}}, level)
		}
		return x, x.SetLinks(lists)
	}
	for name, lists := range map[string][][]ID{
		"one way": {{1}, {}, {}}, "to itself": {{0}, {}, {}}, "twice": {{1, 1}, {}, {0, 0}},
		"no such node": {{2}, {}, {}}, "no such layer": {{1}, {1}, {0}}, "too few lists": {{1}, {0}},
	} {
		if _, err := build([]int{1, 0}, lists); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
	// The hub has one link too many, and only 1 and 2 have another.
	x, err := build(make([]int, 10), [][]ID{{1, 2, 3, 4, 5, 6, 7, 8, 9}, {0, 2}, {0, 1}, {0}, {0}, {0}, {0}, {0}, {0}, {0}})
	if got, want := fmt.Sprint(x.lists()), "[[1 3 4 5 6 7 8 9] [0 2] [1] [0] [0] [0] [0] [0] [0] [0]]"; err != nil || got != want {
		t.Errorf("got %s and error %v, want %s", got, err, want)
	}
}

func BenchmarkIndex(b *testing.B) {
	m := newModel(b, Options{Dim: 128, M: 16, Quant: Int8}, 100, 1)
	vectors := make([]Vector, 21_000)
	for i := range vectors {
		vectors[i] = m.encode(m.draw())
	}
	for _, v := range vectors[1000:] {
		m.Add(v, m.random.Uint64(), 200)
	}
	b.Run("search", func(b *testing.B) {
		var hits []Hit
		for i := 0; b.Loop(); i++ {
			hits = m.Search(hits[:0], vectors[i%1000], Query{Count: 10, EF: 100})
		}
	})
	b.Run("remove and add", func(b *testing.B) {
		for b.Loop() {
			id := m.random.IntN(m.Len())
			v := m.Vector(ID(id))
			v.Data = slices.Clone(v.Data)
			m.Remove(ID(id))
			m.Add(v, m.random.Uint64(), 200)
		}
	})
}

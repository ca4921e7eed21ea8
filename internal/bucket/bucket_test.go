package bucket

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/internal/arena"
)

// subject is either kind of set, with members that stand for numbers.
type subject struct {
	*directory
	add, remove, has func(n int) bool
	scan             func(cursor uint32, visit func(n int)) uint32
	pick             func(*rand.Rand) int
	usage            func() int
}

func eachKind(t *testing.T, test func(*testing.T, *arena.Arena, subject)) {
	a, err := arena.New()
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	var s Strings
	text := func(n int) []byte {
		if n == 0 {
			return nil
		}
		return []byte(strconv.Itoa(n) + strings.Repeat(" ", n%7*n%80))
	}
	number := func(member []byte) int {
		n, _ := strconv.Atoi(strings.TrimSpace(string(member)))
		return n
	}
	t.Run("strings", func(t *testing.T) {
		test(t, a, subject{
			&s.directory,
			func(n int) bool { return s.Add(a, text(n)) },
			func(n int) bool { return s.Remove(a, text(n)) },
			func(n int) bool { return s.Has(a, text(n)) },
			func(cursor uint32, visit func(int)) uint32 {
				return s.Scan(a, cursor, func(member []byte) { visit(number(member)) })
			},
			func(random *rand.Rand) int { member, _ := s.Random(a, random); return number(member) },
			func() int { return s.MemoryUsage(a, 0) },
		})
	})
	s.Free(a)
	var w Words
	t.Run("words", func(t *testing.T) {
		test(t, a, subject{
			&w.directory,
			func(n int) bool { return w.Add(a, uint32(n)) },
			func(n int) bool { return w.Remove(a, uint32(n)) },
			func(n int) bool { return w.Has(a, uint32(n)) },
			func(cursor uint32, visit func(int)) uint32 {
				return w.Scan(a, cursor, func(word uint32) { visit(int(word)) })
			},
			func(random *rand.Rand) int { word, _ := w.Random(a, random); return int(word) },
			func() int { return w.MemoryUsage(a, 0) },
		})
	})
	if w.Free(a); a.Used() != 0 {
		t.Errorf("%d bytes are left", a.Used())
	}
}

func TestMatchesMap(t *testing.T) {
	eachKind(t, func(t *testing.T, a *arena.Arena, s subject) {
		random, model := rand.New(rand.NewPCG(1, 2)), map[int]bool{}
		// A scan runs all along, and owes a visit to whatever stays.
		var cursor uint32
		owed, seen := map[int]bool{}, map[int]bool{}
		for step := range 300_000 {
			n, adds := random.IntN(5000), []int{9, 0, 5, 0}[step/50_000%4]
			if s.has(n) != model[n] {
				t.Fatalf("step %d: has(%d) is wrong", step, n)
			}
			if random.IntN(10) < adds {
				if s.add(n) == model[n] {
					t.Fatalf("step %d: add(%d) is wrong", step, n)
				}
				model[n] = true
			} else {
				if s.remove(n) != model[n] {
					t.Fatalf("step %d: remove(%d) is wrong", step, n)
				}
				delete(model, n)
				delete(owed, n)
			}
			if step%50 != 0 {
				continue
			}
			if s.Len() != len(model) || s.usage() != int(a.Used()) {
				t.Fatalf("step %d: %d members in %d bytes, want %d in %d", step, s.Len(), s.usage(), len(model), a.Used())
			}
			cursor = s.scan(cursor, func(n int) {
				if seen[n] || !model[n] {
					t.Fatalf("step %d: the scan gave %d wrongly", step, n)
				}
				seen[n] = true
				delete(owed, n)
			})
			if cursor == 0 {
				if len(owed) > 0 {
					t.Fatalf("step %d: the scan missed %d members", step, len(owed))
				}
				owed, seen = maps.Clone(model), map[int]bool{}
			}
		}
	})
}

func TestShrinksWhenEmptiedInScanOrder(t *testing.T) {
	eachKind(t, func(t *testing.T, a *arena.Arena, s subject) {
		for n := range 50_000 {
			s.add(n)
		}
		for cursor := uint32(0); s.Len() > 3; {
			var found []int
			cursor = s.scan(cursor, func(n int) { found = append(found, n) })
			for _, n := range found[:min(len(found), s.Len()-3)] {
				s.remove(n)
			}
		}
		if a.Used() > 1024 {
			t.Errorf("three members take %d bytes", a.Used())
		}
	})
}

func TestRandomIsEven(t *testing.T) {
	eachKind(t, func(t *testing.T, _ *arena.Arena, s subject) {
		const members, draws = 450, 500
		for n := range members {
			s.add(n)
		}
		var counts [members]int
		random := rand.New(rand.NewPCG(1, 2))
		for range members * draws {
			counts[s.pick(random)]++
		}
		for n, count := range counts {
			if count < draws*7/10 || count > draws*13/10 {
				t.Errorf("%d was drawn %d times, want about %d", n, count, draws)
			}
		}
	})
}

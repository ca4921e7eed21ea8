package stream_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

// model is a stream with one group. An entry numbered n has the id n/4 - n%4.
type model struct {
	entries   []int
	delivered int
	owners    map[int]string
}

func idOf(n int) string { return fmt.Sprintf("%d-%d", n/4, n%4) }

func fieldsOf(n int) []string {
	if n%5 == 0 {
		return []string{"1", strings.Repeat("x", []int{0, 63, 64, 126, 4095, 4096, 16378}[n%7]), "b", strconv.Itoa(-n)}
	}
	return []string{"a", strconv.Itoa(n << (n % 48))}
}

func expectEntries(t *testing.T, got enginetest.Reply, want []int) {
	t.Helper()
	if !slices.EqualFunc(got.Items, want, func(entry enginetest.Reply, n int) bool {
		return entry.Items[0].Text == idOf(n) && slices.Equal(entry.Items[1].Texts(), fieldsOf(n))
	}) {
		t.Fatalf("got %.300s, want the entries %v", got, want)
	}
}

func (m *model) after(n, count int) []int {
	i, _ := slices.BinarySearch(m.entries, n+1)
	return m.entries[i:min(i+count, len(m.entries))]
}

// trim removes up to count of the oldest entries.
func (m *model) trim(count int, policy string) {
	m.entries = slices.DeleteFunc(m.entries, func(n int) bool {
		if _, pending := m.owners[n]; count <= 0 || policy == "ACKED" && (pending || n > m.delivered) {
			return false
		}
		if count--; policy == "DELREF" {
			delete(m.owners, n)
		}
		return true
	})
}

func TestMatchesModel(t *testing.T) {
	for seed, chunkEntries := range []int{1, 3, 100, 0} {
		t.Run(strconv.Itoa(chunkEntries), func(t *testing.T) {
			n, random := enginetest.New(t), rand.New(rand.NewPCG(uint64(seed), 1))
			n.Limits.StreamNodeEntries = chunkEntries
			n.Do("XGROUP", "CREATE", "s", "g", "0", "MKSTREAM")
			m := model{owners: map[int]string{}}
			for step := 1; step < 8000; step++ {
				n.Call.SetNow(n.Call.Now() + random.Int64N(2))
				m.step(t, n, random, step)
				if step%500 != 0 {
					continue
				}
				n.ReloadReplica("s")
				expectEntries(t, n.Do("XRANGE", "s", "-", "+"), m.entries)
				if !slices.EqualFunc(n.Do("XPENDING", "s", "g", "-", "+", "99999").Items, slices.Sorted(maps.Keys(m.owners)),
					func(p enginetest.Reply, id int) bool {
						return p.Items[0].Text == idOf(id) && p.Items[1].Text == m.owners[id]
					}) {
					t.Fatalf("step %d: the pending lists differ", step)
				}
			}
		})
	}
}

func (m *model) step(t *testing.T, n *enginetest.Node, random *rand.Rand, step int) {
	some, count, who := max(0, step-random.IntN(1500)), 1+random.IntN(9), strconv.Itoa(random.IntN(3))
	_, pending := m.owners[some]
	at, exists := slices.BinarySearch(m.entries, some)
	switch random.IntN(20) {
	case 0:
		if n.Do("XDEL", "s", idOf(some)); exists {
			m.entries = slices.Delete(m.entries, at, at+1)
		}
	case 1:
		policy, most := []string{"KEEPREF", "DELREF", "ACKED"}[count%3], max(300, len(m.entries)-count)
		if step%2 == 0 {
			n.Do("XTRIM", "s", "MAXLEN", strconv.Itoa(most), policy)
			m.trim(len(m.entries)-most, policy)
		} else if gone, _ := strconv.Atoi(n.Do("XTRIM", "s", "MAXLEN", "~", strconv.Itoa(most), policy).Text); gone > max(0, len(m.entries)-most) {
			t.Fatalf("step %d: trimmed too much", step)
		} else {
			m.trim(gone, policy)
		}
	case 2, 3:
		want := m.after(m.delivered, count)
		if got := n.Do("XREADGROUP", "GROUP", "g", who, "COUNT", strconv.Itoa(count), "STREAMS", "s", ">"); got.Null != (len(want) == 0) {
			t.Fatalf("step %d: got %.300s, want %v", step, got, want)
		} else if !got.Null {
			expectEntries(t, got.Items[0].Items[1], want)
		}
		for _, m.delivered = range want {
			m.owners[m.delivered] = who
		}
	case 4, 5, 6:
		n.Do("XACK", "s", "g", idOf(some))
		delete(m.owners, some)
	case 7:
		if n.Do("XCLAIM", "s", "g", who, "0", idOf(some)); pending && exists {
			m.owners[some] = who
		} else {
			delete(m.owners, some)
		}
	case 8:
		if n.Do("XNACK", "s", "g", "FAIL", "IDS", "1", idOf(some)); pending {
			m.owners[some] = ""
		}
	case 9:
		expectEntries(t, n.Do("XRANGE", "s", "("+idOf(some), "+", "COUNT", strconv.Itoa(count)), m.after(some, count))
		want := slices.Clone(m.entries[max(0, at-count):at])
		slices.Reverse(want)
		expectEntries(t, n.Do("XREVRANGE", "s", "("+idOf(some), "-", "COUNT", strconv.Itoa(count)), want)
	default:
		n.Do(append([]string{"XADD", "s", idOf(step)}, fieldsOf(step)...)...)
		m.entries = append(m.entries, step)
	}
}

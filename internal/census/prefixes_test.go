package census

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func newTree() *prefixTree { return &prefixTree{Grouping: Grouping{":", 6}} }

func TestPatterns(t *testing.T) {
	for name, want := range map[string]string{
		"user:17:cart": "user:*:cart", "{user:17}:cart": "{user:*}:cart", "board:{17}": "board:{*}", "user123": "user*", "job-7": "job-*",
		"sess_4f9a0c": "sess_*", "sess_fadebeef-4f9a-11ee": "sess_*", "abcdefab-cdef-4f9a-8b2c": "*", "api:v2:oauth2": "api:v2:oauth2", "day:2026-01-04": "day:*",
		"a:b:c:d:e:f:g:h": "a:b:c:d:e:f:*", "": "", "a::b:": "a::b:", "x:" + strings.Repeat("y", 65): "x:*", "bad\n:1": `bad\n:*`,
	} {
		tree := newTree()
		tree.add(&Key{Name: name})
		if got := tree.prefixes()[0].Pattern; got != want {
			t.Errorf("%q is in %q, want %q", name, got, want)
		}
	}
}

func TestManyPrefixesTakeBoundedMemory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(letters, length int) string {
		text := make([]byte, length)
		for i := range text {
			text[i] = 'g' + byte(random.IntN(letters))
		}
		return string(text)
	}
	for _, noise := range []func() string{
		func() string { return word(20, 9) + ":" + word(20, 9) },
		func() string { return "page:" + word(20, 9) + ":html" },
		func() string {
			return strings.Join([]string{word(9, 1), word(9, 1), word(9, 1), word(9, 1), word(9, 1), word(9, 1)}, ":")
		},
	} {
		const count = 90_000
		tree := newTree()
		for i := range count {
			name := noise()
			if i%10 == 0 {
				name = fmt.Sprintf("user:%d:cart", i)
			}
			if tree.add(&Key{Name: name, Type: "string", Bytes: 3}); tree.branches > maxBranches {
				t.Fatalf("%d branches", tree.branches)
			}
		}
		var sum Tally
		var carts int64
		for _, prefix := range tree.prefixes() {
			if sum.add(prefix.Tally); prefix.Pattern == "user:*:cart" {
				carts = prefix.Keys
			}
		}
		if sum.Keys != count || sum.Bytes != 3*count || carts != count/10 || countBranches(&tree.root) != tree.branches {
			t.Errorf("beside %s: %+v, %d carts, %d branches taken for %d", noise(), sum, carts, countBranches(&tree.root), tree.branches)
		}
	}
}

func countBranches(b *branch) (count int) {
	for _, child := range b.children {
		count += 1 + countBranches(child)
	}
	return count
}

func FuzzPatterns(f *testing.F) {
	f.Add("{a_1}:b", ":")
	f.Fuzz(func(t *testing.T, name, separator string) {
		tree := &prefixTree{Grouping: Grouping{separator + ":", 3}}
		tree.add(&Key{Name: name})
		if list := tree.prefixes(); len(list) != 1 || list[0].Keys != 1 || tree.branches > 4 {
			t.Errorf("%q gave %v", name, list)
		}
	})
}

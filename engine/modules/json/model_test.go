package json_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

// node is the plain model: a scalar's text, or a container.
type node struct {
	text     string // or "[" or "{"
	names    []string
	children []*node
}

func (n *node) String() string {
	var b strings.Builder
	n.write(&b)
	return b.String()
}

func (n *node) write(b *strings.Builder) {
	b.WriteString(n.text)
	for i, child := range n.children {
		if i > 0 {
			b.WriteByte(',')
		}
		if n.text == "{" {
			b.WriteString(`"` + n.names[i] + `":`)
		}
		child.write(b)
	}
	b.WriteString(map[string]string{"[": "]", "{": "}"}[n.text])
}

func (n *node) put(name string, child *node) {
	if i := slices.Index(n.names, name); i >= 0 {
		n.children[i] = child
	} else {
		n.names, n.children = append(n.names, name), append(n.children, child)
	}
}

func (n *node) remove(i int) {
	if n.children = slices.Delete(n.children, i, i+1); n.text == "{" {
		n.names = slices.Delete(n.names, i, i+1)
	}
}

func (n *node) merge(patch *node) {
	if patch.text != "{" {
		*n = *patch
		return
	}
	if n.text != "{" {
		*n = node{text: "{"}
	}
	for i, name := range patch.names {
		at := slices.Index(n.names, name)
		switch isNull := patch.children[i].text == "null"; {
		case isNull && at >= 0:
			n.remove(at)
		case !isNull:
			child := new(node)
			if at >= 0 {
				child = n.children[at]
			}
			child.merge(patch.children[i])
			n.put(name, child)
		}
	}
}

type chance struct{ *rand.Rand }

func (c chance) name() string {
	if c.IntN(300) == 0 {
		return strings.Repeat("long", 40+c.IntN(2)*600)
	}
	return "k" + strconv.Itoa(c.IntN(1<<c.IntN(12)))
}

func (c chance) value(budget int) *node {
	if budget > 1 {
		n := &node{text: []string{"[", "{"}[c.IntN(2)]}
		for count := c.IntN(1 + budget>>c.IntN(4)); len(n.children) < count; count-- {
			if child := c.value(c.IntN(1 + budget/count)); n.text == "{" {
				n.put(c.name(), child)
			} else {
				n.children = append(n.children, child)
			}
		}
		return n
	}
	switch c.IntN(5) {
	case 0:
		return &node{text: []string{"null", "true", "false", "0.5", "-1.2345678901", "1e300", `"a\n\"é"`, "18446744073709551615"}[c.IntN(8)]}
	case 1:
		return &node{text: `"` + strings.Repeat("s", c.IntN(1<<c.IntN(1+c.IntN(14)))) + `"`}
	}
	return &node{text: strconv.FormatInt(int64(c.Uint64())>>c.IntN(64), 10)}
}

// step changes the document and the model alike, at a random place.
func (c chance) step(root *node, do func(want string, args ...string)) {
	n, path, parent, at := root, "$", (*node)(nil), 0
	for len(n.children) > 0 && c.IntN(5) < 3 {
		parent, at = n, c.IntN(len(n.children))
		if n = n.children[at]; parent.text == "{" {
			path += "." + parent.names[at]
		} else {
			path += fmt.Sprintf("[%d]", at-c.IntN(2)*len(parent.children))
		}
	}
	v, length := c.value(c.IntN(1<<c.IntN(1+c.IntN(12)))), len(n.children)
	switch choice := c.IntN(20); {
	case choice == 0 && parent != nil:
		do("OK", "JSON.SET", path, v.String())
		*n = *v
	case choice == 1 && (parent != nil || v.text == n.text):
		do("OK", "JSON.MERGE", path, v.String())
		n.merge(v)
	case choice < 6 && parent != nil && len(root.children) > 1:
		do("1", "JSON.DEL", path)
		parent.remove(at)
	case choice == 6:
		do(strconv.Quote("["+n.String()+"]"), "JSON.GET", path)
	case n.text == "{":
		name := c.name()
		do("OK", "JSON.SET", path+"."+name, v.String())
		n.put(name, v)
	case n.text[0] == '"' && n.text[1] != 'a':
		more := strings.Repeat("t", c.IntN(1500))
		n.text = n.text[:len(n.text)-1] + more + `"`
		do(fmt.Sprintf("[%d]", len(n.text)-2), "JSON.STRAPPEND", path, `"`+more+`"`)
	case n.text != "[":
	case choice == 7 && length > 0:
		from := c.IntN(1 + length/4)
		to := max(from, length-1-c.IntN(1+length/4))
		do(fmt.Sprintf("[%d]", to+1-from), "JSON.ARRTRIM", path, strconv.Itoa(from), strconv.Itoa(to))
		n.children = n.children[from : to+1]
	case choice == 8 && length > 1:
		from, stride := c.IntN(length-1)+1, 1+c.IntN(3)
		to := min(length, from+c.IntN(150))
		for i := to - 1; i >= from; i-- {
			if (i-from)%stride == 0 {
				n.remove(i)
			}
		}
		do(strconv.Itoa(length-len(n.children)), "JSON.DEL", fmt.Sprintf("%s[%d:%d:%d]", path, from, to, stride))
	case choice < 12 && length > 0:
		i := c.IntN(length)
		do("["+strconv.Quote(n.children[i].String())+"]", "JSON.ARRPOP", path, strconv.Itoa(i))
		n.remove(i)
	default:
		i := min(length, c.IntN(2*length+1))
		args := []string{"JSON.ARRINSERT", path, strconv.Itoa(i)}
		for j := range 1 + c.IntN(1<<c.IntN(8)) {
			n.children, args = slices.Insert(n.children, i+j, v), append(args, v.String())
			v = c.value(1)
		}
		do(fmt.Sprintf("[%d]", len(n.children)), args...)
	}
}

func TestAgainstModel(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			c, n := chance{rand.New(rand.NewPCG(seed, 0))}, enginetest.New(t)
			root := &node{text: []string{"[", "{"}[seed%2]}
			do := func(want string, args ...string) {
				t.Helper()
				if got := n.Do(slices.Insert(args, 1, "k")...).String(); got != want {
					t.Fatalf("%.80q\n got %.200s\nwant %.200s", args, got, want)
				}
			}
			do("OK", "JSON.SET", "$", root.String())
			overhead := func() int {
				size, _ := strconv.Atoi(n.Do("JSON.DEBUG", "MEMORY", "k").Text)
				for _, store := range n.Call.Stores {
					size -= int(store.UsedBytes())
				}
				return -size
			}
			fixed := overhead()
			for i := range 1000 {
				c.step(root, do)
				for _, store := range n.Call.Stores {
					for store.Compact(1, 20); store.CanFree(); {
						store.FreeRetired()
					}
				}
				if i%100 == 99 {
					do(strconv.Quote(root.String()), "JSON.GET")
					if seed%4 > 1 {
						n.ReloadReplica("k")
					}
				}
				// Only the rounding of the key's record may differ.
				if off := overhead() - fixed; off < -4 || off > 132 {
					t.Fatalf("step %d: the size is off by %d", i, off)
				}
			}
		})
	}
}

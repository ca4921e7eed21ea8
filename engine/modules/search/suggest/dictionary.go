package suggest

import (
	"cmp"
	"math/rand/v2"
	"strings"
	"unicode/utf8"

	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/search/text"
)

// A dictionary is a treap in the order of folded text, so the completions of a
// prefix are one range of it. Its shape is random, and shows in no reply.
type dictionary struct {
	root       *entry
	len, bytes int
}

type entry struct {
	name
	payload     string
	left, right *entry
	score       float32
	priority    uint32
	// best and shortest are the highest score and the least length in this
	// subtree. They let a lookup pass over what cannot rank.
	best             float32
	length, shortest uint16 // In characters.
}

// A name identifies an entry: strings that differ only in case are different entries.
type name struct{ folded, text string }

func nameOf(s []byte) name {
	n := name{folded: fold(s), text: string(s)}
	if n.folded == n.text {
		n.folded = n.text // They share their bytes.
	}
	return n
}

func fold(s []byte) string { return strings.ToValidUTF8(string(text.Fold(s)), "\uFFFD") }

func (n name) compare(other name) int {
	if order := strings.Compare(n.folded, other.folded); order != 0 {
		return order
	}
	return cmp.Compare(n.text, other.text)
}

func (d *dictionary) Size() int { return extension.SizeOf[dictionary]() + d.bytes }

func (e *entry) size() int {
	size := extension.SizeOf[entry]() + len(e.text) + len(e.payload)
	if e.folded != e.text {
		size += len(e.folded)
	}
	return size
}

func (d *dictionary) find(n name) *entry {
	for e := d.root; e != nil; {
		switch order := n.compare(e.name); {
		case order < 0:
			e = e.left
		case order > 0:
			e = e.right
		default:
			return e
		}
	}
	return nil
}

// first returns the least entry for which holds, which must then hold for all that follow it.
func (d *dictionary) first(holds func(folded string) bool) (found *entry) {
	for e := d.root; e != nil; {
		if holds(e.folded) {
			found, e = e, e.left
		} else {
			e = e.right
		}
	}
	return found
}

// put adds an entry or sets its score. An empty payload keeps the one it has.
func (d *dictionary) put(n name, score float32, payload string) {
	d.root = d.putBelow(d.root, n, score, payload)
}

func (d *dictionary) putBelow(e *entry, n name, score float32, payload string) *entry {
	if e == nil {
		e = &entry{name: n, priority: rand.Uint32(), length: uint16(utf8.RuneCountInString(n.text))}
		d.len, d.bytes = d.len+1, d.bytes+e.size()
	}
	switch order := n.compare(e.name); {
	case order < 0:
		e.left = d.putBelow(e.left, n, score, payload)
		if up := e.left; up.priority > e.priority {
			e.left = up.right
			up.right, e = e.summed(), up
		}
	case order > 0:
		e.right = d.putBelow(e.right, n, score, payload)
		if up := e.right; up.priority > e.priority {
			e.right = up.left
			up.left, e = e.summed(), up
		}
	default:
		if e.score = score; payload != "" {
			d.bytes += len(payload) - len(e.payload)
			e.payload = payload
		}
	}
	return e.summed()
}

// remove takes out an entry that is in the dictionary.
func (d *dictionary) remove(target *entry) {
	d.root = d.root.without(target)
	d.len, d.bytes = d.len-1, d.bytes-target.size()
}

func (e *entry) without(target *entry) *entry {
	switch {
	case e == target:
		return merge(e.left, e.right)
	case target.compare(e.name) < 0:
		e.left = e.left.without(target)
	default:
		e.right = e.right.without(target)
	}
	return e.summed()
}

func merge(low, high *entry) *entry {
	switch {
	case low == nil || high == nil:
		return cmp.Or(low, high)
	case low.priority > high.priority:
		low.right = merge(low.right, high)
		return low.summed()
	}
	high.left = merge(low, high.left)
	return high.summed()
}

// summed brings best and shortest up to date with the children.
func (e *entry) summed() *entry {
	e.best, e.shortest = e.score, e.length
	for _, child := range [...]*entry{e.left, e.right} {
		if child != nil {
			e.best, e.shortest = max(e.best, child.best), min(e.shortest, child.shortest)
		}
	}
	return e
}

func (e *entry) each(visit func(*entry)) {
	for ; e != nil; e = e.right {
		e.left.each(visit)
		visit(e)
	}
}

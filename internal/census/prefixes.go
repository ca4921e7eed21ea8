package census

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/shoal/shoal/internal/terminal"
)

const (
	wildcard = "*"
	// maxBranches bounds the tree, at about 500 bytes a branch.
	maxBranches = 40_000
	// longestPart is the longest part of a name that can be a word rather than an id.
	longestPart = 64
)

// Grouping says how names become patterns.
type Grouping struct {
	Separator string `json:"separator"`
	// Depth is how many parts of a name count.
	Depth int `json:"depth"`
}

// prefixTree groups names by their parts. A part that looks like an id is a wildcard from
// the start. Other parts become one when they prove to be rare among many siblings, as users'
// names are. Totals stay exact, but a pattern that was folded early may have lost keys to its wildcard.
type prefixTree struct {
	Grouping
	root     branch
	branches int
}

type branch struct {
	children map[string]*branch
	// below counts the keys that end here or further on.
	below int64
	// own and types are of those that end here.
	own   Tally
	types []TypeShare
}

func (t *prefixTree) add(key *Key) {
	at, rest := &t.root, key.Name
	at.below++
	for depth, more := 0, true; more; depth++ {
		var part string
		if part, rest, more = strings.Cut(rest, t.Separator); depth == t.Depth {
			part, more = wildcard, false
		}
		at = t.child(at, generalise(part))
		at.below++
	}
	at.own.add(key.tally())
	if i := at.indexOf(key.Type); i >= 0 {
		at.types[i].Keys++
	} else {
		at.types = append(at.types, TypeShare{key.Type, 1, terminal.Name(key.Name)})
	}
	if t.branches > maxBranches {
		t.makeRoom()
	}
}

func (b *branch) indexOf(typeName string) int {
	return slices.IndexFunc(b.types, func(share TypeShare) bool { return share.Type == typeName })
}

func (t *prefixTree) child(parent *branch, part string) *branch {
	child := parent.children[part]
	if child == nil {
		if child = new(branch); parent.children == nil {
			parent.children = map[string]*branch{}
		}
		parent.children[strings.Clone(part)] = child
		t.branches++
	}
	return child
}

// generalise turns 123 into *, {123} into {*} and sess_a1b2c3 into sess_*, but keeps v2 and oauth2.
func generalise(part string) string {
	first, digits := -1, 0
	for i := range len(part) {
		if '0' <= part[i] && part[i] <= '9' {
			if digits++; first < 0 {
				first = i
			}
		}
	}
	switch {
	case len(part) > longestPart:
		return wildcard
	case digits == 0, digits < 3 && first > 0 && !strings.Contains(punctuation, part[first-1:first]):
		return part
	}
	head := part[:strings.LastIndexAny(part[:first], punctuation)+1]
	if word := strings.TrimRight(head, hexLetters+"-"); len(head)-len(word) >= len("deadbeef-") {
		head = word // The rest starts a UUID.
	} else if len(strings.TrimSuffix(part[first:], "}")) == digits && first-len(head) > 2 && strings.Trim(part[len(head):first], hexLetters) != "" {
		head = part[:first] // As in user123.
	}
	if strings.HasSuffix(part, "}") {
		return head + wildcard + "}"
	}
	return head + wildcard
}

const punctuation, hexLetters = "{_-./#@|= ", "abcdefABCDEF"

// makeRoom spares small families for as long as it can.
func (t *prefixTree) makeRoom() {
	const crowd, few = 256, 16
	t.fold(&t.root, func(parent, child *branch) bool { return len(parent.children) > crowd && child.below < few })
	for floor := int64(2); t.branches > maxBranches/2; floor *= 2 {
		t.fold(&t.root, func(_, child *branch) bool { return child.below < floor })
	}
}

// fold merges each rare branch into the wildcard beside it.
func (t *prefixTree) fold(parent *branch, rare func(parent, child *branch) bool) {
	var parts []string
	for part, child := range parent.children {
		if part != wildcard && rare(parent, child) {
			parts = append(parts, part)
		}
	}
	for _, part := range parts {
		t.merge(t.child(parent, wildcard), parent.children[part])
		delete(parent.children, part)
	}
	if len(parts) > len(parent.children) {
		parent.children = maps.Collect(maps.All(parent.children)) // A map never shrinks.
	}
	for _, child := range parent.children {
		t.fold(child, rare)
	}
}

func (t *prefixTree) merge(into, from *branch) {
	t.branches--
	into.below += from.below
	into.own.add(from.own)
	for _, share := range from.types {
		if i := into.indexOf(share.Type); i >= 0 {
			into.types[i].Keys += share.Keys
		} else {
			into.types = append(into.types, share)
		}
	}
	for part, child := range from.children {
		t.merge(t.child(into, part), child)
	}
}

// prefixes ends the tree's use, and lists its patterns, largest first.
func (t *prefixTree) prefixes() (list []Prefix) {
	const family, crowd, few = 16, 200, 16
	t.fold(&t.root, func(parent, child *branch) bool {
		// First parts are mostly words, so it takes more of them to show that they are not.
		siblings := len(parent.children)
		return siblings > crowd && child.below < parent.below/crowd+few || siblings > family && parent != &t.root && child.below < few
	})
	var walk func(at *branch, parts []string)
	walk = func(at *branch, parts []string) {
		if at.own.Keys > 0 {
			slices.SortFunc(at.types, func(a, b TypeShare) int { return cmp.Or(cmp.Compare(b.Keys, a.Keys), cmp.Compare(a.Type, b.Type)) })
			list = append(list, Prefix{terminal.Name(strings.Join(parts, t.Separator)), at.own, at.types})
		}
		for part, child := range at.children {
			walk(child, append(parts, part))
		}
	}
	walk(&t.root, nil)
	slices.SortFunc(list, func(a, b Prefix) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Pattern, b.Pattern)) })
	return list
}

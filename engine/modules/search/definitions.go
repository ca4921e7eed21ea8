package search

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/document"
	"github.com/shoal/shoal/engine/modules/search/schema"
)

// A definition's name starts with its kind.
const (
	indexKind      = "index:"      // and a name; a stored
	aliasKind      = "alias:"      // and an alias; an index's name
	synonymsKind   = "synonyms:"   // and an index's ID, a colon and a group; a stored
	dictionaryKind = "dictionary:" // and a bucket, a colon and a name; a stored
)

const storedVersion = 1

// stored is a definition's value, as JSON.
type stored struct {
	Version int
	// ID tells an index from an earlier one of its name.
	ID string `json:",omitempty"`
	// Words has FT.CREATE's arguments, or a list of words. Added has each FT.ALTER's,
	// or the synonyms that came with SKIPINITIALSCAN.
	Words [][]byte
	Added [][][]byte `json:",omitempty"`
	// Scans counts the changes for which all keys must be read again.
	Scans int `json:",omitempty"`
}

func (s stored) text() string {
	s.Version = storedVersion
	encoded, _ := json.Marshal(s) // It has no member that can fail.
	return string(encoded)
}

func parseStored(text string) (s stored, err error) {
	if json.Unmarshal([]byte(text), &s) != nil || s.Version != storedVersion {
		return s, engine.Error("SEARCH_GENERIC The definition is of a format that this version cannot read")
	}
	return s, nil
}

// catalog is the definitions in force. It never changes.
type catalog struct {
	definitions map[string]string
	indexes     map[string]*liveIndex
	// list has those that work. byPrefix has them too, under prefixes of prefixLengths.
	list          []*liveIndex
	byPrefix      map[string][]*liveIndex
	prefixLengths []int
}

// liveIndex is one version of an index.
type liveIndex struct {
	*schema.Index
	*contents
	name, id string
	filter   *document.Filter
	// err is set, and nothing else works, if the definition cannot be read.
	err error

	// source is the definition that it was made from, with that many groups of synonyms.
	source string
	groups int
	scans  int
	// seed is that of fingerprints, so that a key counts as changed when its definition has.
	seed uint64
}

func (c *catalog) find(name []byte) (*liveIndex, error) {
	x := c.indexes[string(name)]
	if target, ok := c.definitions[aliasKind+string(name)]; x == nil && ok {
		x = c.indexes[target]
	}
	if x == nil {
		return nil, errNoIndex(name)
	}
	return x, x.err
}

func errNoIndex(name []byte) error {
	return engine.Error("SEARCH_INDEX_NOT_FOUND Index not found: " + engine.Quotable(name))
}

// each visits the indexes that have a prefix of a key's name.
func (c *catalog) each(name []byte, visit func(*liveIndex)) {
	for _, length := range c.prefixLengths {
		if length > len(name) {
			return
		}
		for _, x := range c.byPrefix[string(name[:length])] {
			visit(x)
		}
	}
}

// next returns the catalog for other definitions. It keeps the indexes that are the same.
func (c *catalog) next(definitions map[string]string) *catalog {
	next := &catalog{definitions: definitions, indexes: map[string]*liveIndex{}, byPrefix: map[string][]*liveIndex{}}
	groups := map[string]groupNames{}
	for name, value := range definitions {
		if rest, ok := strings.CutPrefix(name, synonymsKind); ok {
			id, _, _ := strings.Cut(rest, ":")
			names := groups[id]
			if names.all = append(names.all, name); c.definitions[name] != value {
				names.fresh = append(names.fresh, name)
			}
			groups[id] = names
		}
	}
	for name, value := range definitions {
		if name, ok := strings.CutPrefix(name, indexKind); ok {
			next.add(revise(c.indexes[name], name, value, groups, definitions))
		}
	}
	lengths := map[int]bool{}
	for prefix := range next.byPrefix {
		lengths[len(prefix)] = true
	}
	next.prefixLengths = slices.Sorted(maps.Keys(lengths))
	return next
}

func (c *catalog) add(x *liveIndex) {
	if c.indexes[x.name] = x; x.err != nil {
		return
	}
	c.list = append(c.list, x)
	for _, prefix := range x.ShortestPrefixes() {
		c.byPrefix[prefix] = append(c.byPrefix[prefix], x)
	}
}

// groupNames are those of an index's synonyms. fresh has the ones that the last catalog lacked, or had otherwise.
type groupNames struct{ all, fresh []string }

// revise returns the version of an index that follows old, which may be nil or the result.
func revise(old *liveIndex, name, value string, groups map[string]groupNames, definitions map[string]string) *liveIndex {
	extends := old != nil && old.source == value && old.groups == len(groups[old.id].all)-len(groups[old.id].fresh)
	if extends && len(groups[old.id].fresh) == 0 {
		return old
	}
	s, err := parseStored(value)
	unread := groups[s.ID].all
	x := &liveIndex{name: name, id: s.ID, scans: s.Scans, seed: rand.Uint64(), source: value, groups: len(unread)}
	if x.err = err; err == nil {
		x.Index, x.filter, x.err = s.compile()
	}
	// A thesaurus is loaded a group at a time, so each must not read all the others again.
	if extends && old.err == nil && x.err == nil {
		x.Synonyms, x.Marked, unread = maps.Clone(old.Synonyms), maps.Clone(old.Marked), groups[s.ID].fresh
	}
	for i := 0; i < len(unread) && x.err == nil; i++ {
		var group stored
		group, x.err = parseStored(definitions[unread[i]])
		x.AddSynonyms(strings.TrimPrefix(unread[i], synonymsOf(s.ID)), group.Words, slices.Concat(group.Added...))
	}
	return x
}

func synonymsOf(id string) string { return synonymsKind + id + ":" }

func (s *stored) compile() (*schema.Index, *document.Filter, error) {
	x, err := schema.Parse(s.Words, s.Added...)
	if err != nil {
		return nil, nil, err
	}
	filter, err := document.NewFilter(x)
	return x, filter, err
}

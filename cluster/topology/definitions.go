package topology

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
)

const (
	// MaxDefinedBytes bounds all definitions together. They travel in every
	// snapshot of the topology, on links that heartbeats use too.
	MaxDefinedBytes = 4 << 20
	// definitionBytes is about what a definition takes besides its name and value.
	definitionBytes = 64
	keptRemovals    = 1024
)

// Kind names a family of definitions, such as users.
type Kind string

// Text is any bytes. JSON would spoil a plain string that is not UTF-8.
type Text string

// MarshalText implements encoding.TextMarshaler.
func (t Text) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, []byte(t)), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Text) UnmarshalText(encoded []byte) error {
	raw, err := base64.StdEncoding.AppendDecode(nil, encoded)
	*t = Text(raw)
	return err
}

// Definition is a named value that every node holds, or the record of its removal.
type Definition struct {
	Name    Text
	Value   Text `json:",omitempty"`
	Removed bool `json:",omitempty"`
	// Lasting keeps a removal on record however many follow.
	Lasting bool `json:",omitempty"`
	// Version is the revision that last changed it, and Cause a digest of the
	// client's request that did.
	Version uint64 `json:",omitempty"`
	Cause   uint64 `json:",omitempty"`
}

// Definitions are those of one kind.
type Definitions struct {
	// Version is the revision that last changed any.
	Version uint64
	// List is in order of name. It keeps only the latest removals.
	List []Definition
}

// Find returns the zero Definition for a name that is neither defined nor
// known to have been.
func (d Definitions) Find(name string) Definition {
	if i, found := slices.BinarySearchFunc(d.List, Text(name), func(d Definition, name Text) int { return cmp.Compare(d.Name, name) }); found {
		return d.List[i]
	}
	return Definition{}
}

// Values returns what is defined, by name.
func (d Definitions) Values() map[string]string {
	values := map[string]string{}
	for _, definition := range d.List {
		if !definition.Removed {
			values[string(definition.Name)] = string(definition.Value)
		}
	}
	return values
}

// Define changes definitions of one kind, if those are still at Version.
type Define struct {
	Kind    Kind
	Version uint64
	Changes []Definition
}

func (c *Define) apply(t *Topology) error {
	old := t.Definitions[c.Kind]
	if old.Version != c.Version {
		return ErrStale
	}
	next := Definitions{Version: t.Revision + 1, List: slices.Concat(c.Changes, old.List)}
	for i, change := range c.Changes {
		// A removal that is made lasting is still the same one.
		if !change.Lasting {
			next.List[i].Version = next.Version
		}
	}
	slices.SortStableFunc(next.List, func(a, b Definition) int { return cmp.Compare(a.Name, b.Name) })
	next.List = dropOldRemovals(slices.CompactFunc(next.List, func(a, b Definition) bool { return a.Name == b.Name }))

	before := t.definedBytes()
	definitions := map[Kind]Definitions{}
	maps.Copy(definitions, t.Definitions)
	definitions[c.Kind], t.Definitions = next, definitions
	if t.definedBytes() <= before {
		return nil
	}
	return t.CheckDefinitions()
}

// CheckDefinitions refuses more than MaxDefinedBytes.
func (t *Topology) CheckDefinitions() error {
	if size := t.definedBytes(); size > MaxDefinedBytes {
		return Refusal(fmt.Sprintf("The cluster's users, libraries, settings and indexes would take %d bytes, and the limit is %d", size, MaxDefinedBytes))
	}
	return nil
}

// dropOldRemovals keeps or drops one command's removals together, and always
// keeps the latest command's.
func dropOldRemovals(list []Definition) []Definition {
	var versions []uint64
	for _, d := range list {
		if d.Removed && !d.Lasting {
			versions = append(versions, d.Version)
		}
	}
	if len(versions) <= keptRemovals {
		return list
	}
	slices.Sort(versions)
	oldest := versions[len(versions)-keptRemovals]
	return slices.DeleteFunc(list, func(d Definition) bool { return d.Removed && !d.Lasting && d.Version < oldest })
}

func (t *Topology) definedBytes() (total int) {
	for _, definitions := range t.Definitions {
		for _, d := range definitions.List {
			total += len(d.Name) + len(d.Value) + definitionBytes
		}
	}
	return total
}

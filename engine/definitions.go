package engine

import (
	"maps"
	"slices"
	"strconv"
)

// Draft is one attempt to change a module's definitions. Reads do not see its
// writes. Of several writes to a name, the last counts.
type Draft interface {
	Get(name string) (value string, ok bool)
	// Names lists what is defined, in order.
	Names() []string
	Put(name, value string)
	Remove(name string)
	// Repeats reports whether this very request made the last change to a name, through
	// another node. Some clients send one to every node, and each must answer as if it were the first.
	Repeats(name string) bool
}

// Definitions has each module's named strings. It never changes once it is in force.
type Definitions map[string]map[string]string

// Definitions returns those in force. It needs no lane.
func (x *Extensions) Definitions() Definitions { return *x.definitions.Load() }

// Govern puts a cluster's definitions in force, under every lane. From then on
// no log, snapshot or flush changes them.
func (x *Extensions) Govern(all Definitions) {
	x.governed = true
	x.install(all)
}

func (x *Extensions) install(all Definitions) {
	const entryBytes = 64
	old := x.Definitions()
	x.definitions.Store(&all)
	x.definedBytes = 0
	for _, named := range all {
		for name, value := range named {
			x.definedBytes += int64(len(name) + len(value) + entryBytes)
		}
	}
	for _, s := range x.stores {
		s.Refresh()
	}
	var followers []Indexer
	for i, indexer := range x.indexers {
		if module := indexerKinds[i].module; !maps.Equal(old[module], all[module]) {
			x.following[i] = indexer.Install(all[module])
		}
		if x.following[i] {
			followers = append(followers, indexer)
		}
	}
	for _, s := range x.stores {
		s.mirror.followers = followers
		s.measureIndexers()
	}
	x.askForSteps()
}

// dropDefinitions follows a flush of database 0.
func (c *Call) dropDefinitions() {
	switch x := c.Extensions; {
	case x == nil || len(x.Definitions()) == 0:
	case x.governed:
		c.OwesUndefining = true
	default:
		x.install(nil)
	}
}

// Changes gathers a Draft's writes. A name that is to be removed has nil.
type Changes map[string]*string

// Put is that of Draft.
func (c Changes) Put(name, value string) { c[name] = &value }

// Remove is that of Draft.
func (c Changes) Remove(name string) { c[name] = nil }

// ownDraft is the Draft of a node that is in no cluster.
type ownDraft struct {
	Changes
	base map[string]string
}

func (d ownDraft) Get(name string) (value string, ok bool) {
	value, ok = d.base[name]
	return value, ok
}

func (d ownDraft) Names() []string   { return slices.Sorted(maps.Keys(d.base)) }
func (ownDraft) Repeats(string) bool { return false }

// Define is Shards.Define for a standalone node, all of whose lanes the caller holds.
func (c *Call) Define(edit func(Draft) error) error {
	if c.Command.Flags&Write == 0 {
		return Errorf("ERR '%s' is no write, so it cannot change definitions", c.Command.Name)
	}
	draft := ownDraft{Changes{}, c.Extensions.Definitions()[c.Command.Module]}
	if err := edit(draft); err != nil {
		return err
	}
	var put, removed [][]byte
	for _, name := range slices.Sorted(maps.Keys(draft.Changes)) {
		old, had := draft.base[name]
		if value := draft.Changes[name]; value == nil && had {
			removed = append(removed, []byte(name))
		} else if value != nil && (!had || old != *value) {
			put = append(put, []byte(name), []byte(*value))
		}
	}
	if len(put)+len(removed) == 0 {
		return nil
	}
	args := slices.Concat([][]byte{[]byte(c.Command.Module), []byte(strconv.Itoa(len(put) / 2))}, put, removed)
	c.Effect(Redefine, args...)
	return c.Extensions.Redefine(args)
}

// Redefine names the command by which a log changes definitions. No client can send it.
//
//	REDEFINE module count [name value ...] [name ...]
//
// It puts count definitions, and removes the others that it names.
const Redefine = "redefine"

// LoggedCommands are those that a log may hold, and that no client can send.
var LoggedCommands = []Command{{Name: Redefine, Arity: -4, Flags: Write, Run: func(c *Call) error { return c.Extensions.Redefine(c.Args[1:]) }}}

// Redefine takes that command's arguments, under every lane.
func (x *Extensions) Redefine(args [][]byte) error {
	if len(args) < 2 {
		return ErrSyntax
	}
	module, rest := string(args[0]), args[2:]
	count, err := IntBetween(args[1], 0, int64(len(rest)/2))
	if err != nil || x.governed {
		return err
	}
	all, named := Definitions{}, map[string]string{}
	maps.Copy(all, x.Definitions())
	maps.Copy(named, all[module])
	for pair := range slices.Chunk(rest[:2*count], 2) {
		named[string(pair[0])] = string(pair[1])
	}
	for _, name := range rest[2*count:] {
		delete(named, string(name))
	}
	if all[module] = named; len(named) == 0 {
		delete(all, module)
	}
	x.install(all)
	x.stores[0].Stats.Changes++
	return nil
}

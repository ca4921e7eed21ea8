package server

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/catalog"
	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/engine"
)

// moduleKeeper puts the modules' definitions in force. In the catalog, a name
// starts with its module's and a colon.
type moduleKeeper struct{ *Server }

func (k moduleKeeper) Install(definitions topology.Definitions) {
	all := engine.Definitions{}
	for qualified, value := range definitions.Values() {
		module, name, _ := strings.Cut(qualified, ":")
		if all[module] == nil {
			all[module] = map[string]string{}
		}
		all[module][name] = value
	}
	k.keyspace.GovernDefinitions(all)
}

func (moduleKeeper) Welcome(string, string, bool) error { return nil }

func (moduleKeeper) Portable() bool { return false }

func qualify(all engine.Definitions) map[string]string {
	values := map[string]string{}
	for module, named := range all {
		for name, value := range named {
			values[module+":"+name] = value
		}
	}
	return values
}

// moduleDraft is one module's share of a catalog's draft.
type moduleDraft struct {
	engine.Changes
	all    *catalog.Draft
	prefix string
}

func (d moduleDraft) Get(name string) (string, bool) { return d.all.Get(d.prefix + name) }
func (d moduleDraft) Repeats(name string) bool       { return d.all.Repeats(d.prefix + name) }

func (d moduleDraft) Names() (names []string) {
	for qualified := range d.all.Values() {
		if name, ours := strings.CutPrefix(qualified, d.prefix); ours {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (c *clusterShards) Define(edit func(engine.Draft) error) error {
	request := append([][]byte{bytes.ToLower(c.query.Args[0])}, c.query.Args[1:]...)
	return c.server.catalog.Change(modulesKind, request, func(all *catalog.Draft) error {
		draft := moduleDraft{engine.Changes{}, all, c.module + ":"}
		if err := edit(draft); err != nil {
			return err
		}
		for name, value := range draft.Changes {
			if name = draft.prefix + name; value != nil {
				all.Put(name, *value)
			} else if all.Has(name) {
				all.Remove(name)
			}
		}
		return nil
	})
}

// undefine removes the cluster's definitions if the client has just flushed the node.
func (c *client) undefine() error {
	if !c.session.OwesUndefining() {
		return nil
	}
	return c.server.catalog.Change(modulesKind, nil, func(draft *catalog.Draft) error {
		for name := range maps.Keys(draft.Values()) {
			draft.Remove(name)
		}
		return nil
	})
}

// undefineOrWarn is for a flush in a transaction or a script, whose reply stands.
func (c *client) undefineOrWarn() {
	if err := c.undefine(); err != nil {
		c.server.log.Warn("a flush could not remove the cluster's indexes", zap.Error(err))
	}
}

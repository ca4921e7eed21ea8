package server

import (
	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/catalog"
	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/engine"
)

// libraryKeeper puts the cluster's libraries of functions in force. A
// definition is a library's source.
type libraryKeeper struct{ *Server }

func (k libraryKeeper) Install(definitions topology.Definitions) {
	if err := k.keyspace.GovernFunctions(definitions.Values()); err != nil {
		k.log.Error("cannot load some of the cluster's libraries", zap.Error(err))
	}
}

func (k libraryKeeper) Welcome(_, source string, _ bool) (err error) {
	k.keyspace.Freeze(func() {
		_, _, err = k.keyspace.Scripts().Try([][]byte{[]byte("function"), []byte("load"), []byte(source)}, func(string) bool { return false })
	})
	return err
}

// Portable is false since redis-cli adds only a node without functions.
func (libraryKeeper) Portable() bool { return false }

// changeLibraries carries out a request that script.Engine.Change takes.
func (c *client) changeLibraries(flags engine.Flags, args [][]byte) (loaded string, err error) {
	if c.server.catalog == nil {
		return c.session.ChangeFunctions(flags, args)
	}
	if c.transaction != nil {
		flags = 0 // It was admitted as a whole.
	}
	err = c.define(librariesKind, args, func(draft *catalog.Draft) error {
		var sources map[string]string
		deleting := engine.Is(args[1], "delete")
		if err := c.session.WithFunctions(flags, func() (err error) {
			if !deleting || !draft.Repeats(string(args[2])) {
				loaded, sources, err = c.server.keyspace.Scripts().Try(args, draft.Repeats)
			}
			return err
		}); err != nil || sources == nil {
			return err
		}
		for name, source := range sources {
			draft.Put(name, source)
		}
		for name := range draft.Values() {
			if sources[name] == "" {
				draft.Remove(name)
			}
		}
		return nil
	})
	return loaded, err
}

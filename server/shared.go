package server

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/shoal/shoal/cluster/catalog"
	"github.com/shoal/shoal/cluster/consensus"
	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/shard"
)

// The kinds of definition that a cluster's nodes share.
const (
	usersKind     topology.Kind = "user"
	librariesKind topology.Kind = "library"
	settingsKind  topology.Kind = "setting"
	modulesKind   topology.Kind = "module"
)

// sharing is the node's part in what its cluster defines.
type sharing struct {
	// catalog is nil on a standalone node.
	catalog *catalog.Catalog
	// recalled is set if the node was in a cluster when it started.
	recalled bool
	layers   settingLayers
	// changingUsers has the clients that are owed a reply before they are closed.
	changingUsers sync.Map
}

// recall returns the definitions that the node had when it stopped, and the
// config with the settings among them. No client may come before they are in
// force: a removed user could log in while the data loads.
func (s *Server) recall(own *config.Config) (*config.Config, map[topology.Kind]topology.Definitions, error) {
	if s.layers.own = own; !own.ClusterEnabled {
		return own, nil, nil
	}
	t, err := consensus.Peek(own.Dir)
	if t == nil {
		return own, nil, err
	}
	s.recalled, s.layers.shared = true, t.Definitions[settingsKind]
	return s.layeredConfig(s.layers.values()), t.Definitions, nil
}

// startSharing takes what recall returned.
func (s *Server) startSharing(recalled map[topology.Kind]topology.Definitions) {
	if !s.config.Load().ClusterEnabled {
		return
	}
	if s.recalled {
		s.shareUsers(recalled[usersKind])
		s.warnOfOverriddenUsers()
		libraryKeeper{s}.Install(recalled[librariesKind])
		moduleKeeper{s}.Install(recalled[modulesKind])
	}
	s.catalog = catalog.New(s.log)
	s.catalog.Keep(usersKind, userKeeper{s})
	s.catalog.Keep(librariesKind, libraryKeeper{s})
	s.catalog.Keep(settingsKind, settingKeeper{s})
	s.catalog.Keep(modulesKind, moduleKeeper{s})
}

func (s *Server) stopSharing() {
	if s.catalog != nil {
		s.catalog.Close()
	}
}

// brought returns what a node that has been in no cluster found in its data.
func (s *Server) brought() map[topology.Kind]topology.Definitions {
	var found map[topology.Kind]topology.Definitions
	for kind, values := range map[topology.Kind]map[string]string{
		librariesKind: s.keyspace.Scripts().Sources(), modulesKind: qualify(s.keyspace.Extensions().Definitions()),
	} {
		if s.recalled || len(values) == 0 {
			continue
		}
		if found == nil {
			found = map[topology.Kind]topology.Definitions{}
		}
		found[kind] = catalog.Seed(values)
	}
	return found
}

// define changes the cluster's definitions for a request, whose name may be in any letter case.
func (c *client) define(kind topology.Kind, args [][]byte, edit func(*catalog.Draft) error) error {
	if _, err := c.server.joined(); err != nil {
		return err
	}
	return c.server.catalog.Change(kind, append([][]byte{bytes.ToLower(args[1])}, args[2:]...), edit)
}

// followsExec reports whether a queued command runs only once its transaction
// has let go of the lanes, since it or one before it may wait for Raft.
func (s *Server) followsExec(command *engine.Command) bool {
	family, _, _ := strings.Cut(command.Name, "|")
	return s.catalog != nil && (family == "function" || family == "acl")
}

// checkOrder refuses to queue a call that would run before a change to the
// libraries which was queued earlier.
func (s *Server) checkOrder(command *engine.Command, queued []shard.Request) error {
	if s.catalog != nil && strings.HasPrefix(command.Name, "fcall") && slices.ContainsFunc(queued, func(r shard.Request) bool {
		return r.Command.Flags&engine.Write != 0 && s.followsExec(r.Command)
	}) {
		return engine.Error("ERR On a cluster, a transaction cannot call a function after changing the libraries")
	}
	return nil
}

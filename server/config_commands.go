package server

import (
	"errors"
	"slices"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/server/acl"
	"github.com/shoal/shoal/server/secure"
)

const configures = anyTime | engine.Admin

var configCommands = []command{group(
	on(engine.Command{Name: "config", Arity: -2, Summary: "Reads and changes settings."}, nil),
	on(engine.Command{Name: "config|get", Arity: -3, Flags: configures,
		Syntax: "pattern [pattern ...]", Summary: "Gives the settings whose names match."}, (*client).configGet),
	on(engine.Command{Name: "config|set", Arity: -4, Flags: configures, Tips: onAllNodes,
		Syntax: "name value [name value ...]", Summary: "Changes settings on this node, all or none."}, (*client).configSet),
	on(engine.Command{Name: "config|cluster-set", Arity: -4, Flags: configures,
		Syntax: "name value [name value ...]", Summary: "Changes settings on every node of the cluster, now and later."}, (*client).configClusterSet),
	on(engine.Command{Name: "config|cluster-unset", Arity: 3, Flags: configures,
		Syntax: "name", Summary: "Gives each node its own value of a setting again."}, (*client).configClusterUnset),
	on(engine.Command{Name: "config|cluster-list", Arity: 2, Flags: configures,
		Summary: "Gives the settings that the cluster has for every node."}, (*client).configClusterList),
	on(engine.Command{Name: "config|rewrite", Arity: 2, Flags: configures, Tips: onAllNodes,
		Summary: "Writes the settings and users in force to the config file."}, (*client).configRewrite),
	on(engine.Command{Name: "config|resetstat", Arity: 2, Flags: configures, Tips: onAllNodes,
		Summary: "Zeroes INFO's counters."}, (*client).configResetstat),
)}

func (c *client) configRewrite([][]byte) error {
	s := c.server
	s.configuring.Lock()
	defer s.configuring.Unlock()
	s.takeAlteredSettings()
	cfg := s.settings()
	if cfg.ClusterEnabled {
		cfg = s.layers.own // In the file, the cluster's values would outlast being unset.
	}
	if cfg.File == "" {
		return engine.Error("ERR The server is running without a config file")
	}
	var users []string
	if cfg.ACLFile == "" {
		users = s.users.LinesBeyond(cfg.RequirePass)
	}
	if err := cfg.Rewrite(users); err != nil {
		return engine.Errorf("ERR Rewriting config file: %v", err)
	}
	if cfg.ACLFile == "" {
		s.users.Saved(true)
	}
	return c.okUnless(nil)
}

func (c *client) configGet(args [][]byte) error {
	if s := c.server; s.keyspace.Extensions().Altered() {
		s.configuring.Lock()
		s.takeAlteredSettings()
		s.configuring.Unlock()
	}
	pairs := c.server.settings().Get(texts(args[2:]))
	c.reply.Map(len(pairs) / 2)
	for _, text := range pairs {
		c.reply.BulkString(text)
	}
	return nil
}

func (c *client) configSet(args [][]byte) error {
	s := c.server
	s.configuring.Lock()
	defer s.configuring.Unlock()
	if err := s.whileLoading(); err != nil {
		return err
	}
	s.takeAlteredSettings()
	old := s.config.Load()
	next, err := old.With(texts(args[2:]), c.local)
	if err != nil {
		return err
	}
	var named []string
	for pair := range slices.Chunk(args[2:], 2) {
		named = append(named, strings.ToLower(string(pair[0])))
	}
	// One of the cluster's passwords may be set, for the bus's sake.
	if slices.Contains(named, "requirepass") && s.users.SharesPasswords() && !slices.Contains(s.users.Default.Rules().Hashes, acl.HashOf([]byte(next.RequirePass))) {
		return config.ApplyError("requirepass", errors.New("the cluster sets the default user's passwords; use ACL SETUSER default, or CONFIG CLUSTER-UNSET requirepass"))
	}
	// Naming a setting does these even if its value stays: the files, or the user, may have changed.
	secured := *s.secured.Load()
	if i := slices.IndexFunc(named, func(name string) bool { return strings.HasPrefix(name, "tls-") }); i >= 0 {
		if secured, err = secure.Load(next); err != nil {
			return config.ApplyError(named[i], err)
		}
	}
	if err := s.reconfigure(old, next, secured); err != nil {
		return err
	}
	if s.layers.setOwn(texts(args[2:])); slices.Contains(named, "requirepass") {
		s.users.SetPassword(next.RequirePass)
	}
	return c.okUnless(nil)
}

func (c *client) configResetstat([][]byte) error {
	c.showLatest()
	c.server.resetStats()
	c.reply.OK()
	return nil
}

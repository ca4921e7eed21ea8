package server

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/catalog"
	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/config"
)

// settingLayers is where the config in force comes from. configuring guards it.
type settingLayers struct {
	// own is the node's file and flags, with what CONFIG SET has changed.
	own    *config.Config
	shared topology.Definitions
	// overruled has the version of each shared setting that CONFIG SET has come after.
	overruled map[string]uint64
}

// values returns the shared settings that apply.
func (l *settingLayers) values() map[string]string {
	values := l.shared.Values()
	maps.DeleteFunc(values, func(name, _ string) bool {
		version, overruled := l.overruled[name]
		return overruled && version == l.shared.Find(name).Version
	})
	return values
}

// setOwn follows a CONFIG SET that has succeeded.
func (l *settingLayers) setOwn(pairs []string) {
	if own, err := l.own.With(pairs, true); err == nil {
		l.own = own
	}
	if l.overruled == nil {
		l.overruled = map[string]uint64{}
	}
	for pair := range slices.Chunk(pairs, 2) {
		name := config.Canonical(pair[0])
		l.overruled[name] = l.shared.Find(name).Version
	}
}

func (s *Server) layeredConfig(shared map[string]string) *config.Config {
	cfg, err := s.layers.own.WithShared(shared)
	if err != nil {
		s.log.Error("passing over some of the cluster's settings", zap.Error(err))
	}
	return cfg
}

// settingKeeper puts the cluster's settings in force. A definition is a value
// as CONFIG SET takes it.
type settingKeeper struct{ *Server }

func (k settingKeeper) Install(definitions topology.Definitions) {
	k.configuring.Lock()
	defer k.configuring.Unlock()
	k.takeAlteredSettings()
	k.layers.shared = definitions
	wanted := k.layeredConfig(k.layers.values())
	// One at a time, so that one which this node cannot take holds back no other.
	for _, name := range wanted.Changed(k.config.Load()) {
		if old := k.config.Load(); k.ctx.Err() == nil && config.CheckShared(name) == nil {
			if err := k.reconfigure(old, old.WithValueOf(wanted, name), *k.secured.Load()); err != nil {
				k.log.Error("cannot take one of the cluster's settings", zap.String("name", name), zap.Error(err))
			}
		}
	}
}

func (settingKeeper) Welcome(_, _ string, alone bool) error {
	if !alone {
		return errors.New("a new node does not change the others' settings")
	}
	return nil
}

func (settingKeeper) Portable() bool { return true }

// permitSetting keeps a user who may not change one node from changing them all.
func (c *client) permitSetting(args [][]byte) error {
	return c.permit(c.server.commands.Named("config|set"), [][]byte{args[0], []byte("set"), args[2], nil})
}

func (c *client) configClusterSet(args [][]byte) error {
	s, values := c.server, map[string]string{}
	if err := c.permitSetting(args); err != nil {
		return err
	}
	if _, err := s.joined(); err != nil {
		return err
	}
	if len(args)%2 != 0 {
		return engine.ErrSyntax
	}
	for pair := range slices.Chunk(texts(args[2:]), 2) {
		if err := config.CheckShared(pair[0]); err != nil {
			return engine.Errorf("ERR Cannot set '%s' for the cluster: %v", engine.Quotable([]byte(pair[0])), err)
		}
		values[config.Canonical(pair[0])] = pair[1]
	}
	next, err := s.config.Load().With(texts(args[2:]), false)
	if _, named := values["maxclients"]; err == nil && named {
		err = cmp.Or(s.checkClientRoom(next), s.checkWayBack(next))
	}
	if err != nil {
		return err
	}
	return c.okUnless(c.define(settingsKind, args, func(draft *catalog.Draft) error {
		for name := range values {
			// Even the same value ends what CONFIG SET has changed on any node.
			draft.Renew(name, next.Get([]string{name})[1])
		}
		return nil
	}))
}

// checkWayBack refuses a cluster's maxclients that would leave no place from
// which to undo it, since it outlasts a restart.
func (s *Server) checkWayBack(next *config.Config) error {
	const sparePlaces = 16
	if least := len(s.allClients()) + sparePlaces; next.MaxClients < least {
		return config.ApplyError("maxclients", fmt.Errorf("the whole cluster's must be at least %d, or nobody could connect to change it back", least))
	}
	return nil
}

func (c *client) configClusterUnset(args [][]byte) (err error) {
	if err := c.permitSetting(args); err != nil {
		return err
	}
	var wasSet bool
	switch name := config.Canonical(string(args[2])); name {
	case "requirepass":
		wasSet, err = c.unsharePasswords(args)
	default:
		// A name that only a later release knows can still be unset.
		if name == "" {
			name = string(args[2])
		}
		err = c.define(settingsKind, args, func(draft *catalog.Draft) error {
			if wasSet = draft.Has(name); wasSet {
				draft.Remove(name)
			} else if config.Canonical(name) == "" {
				return engine.Errorf("ERR Cannot unset '%s': %v", engine.Quotable(args[2]), config.CheckShared(name))
			}
			return nil
		})
	}
	c.reply.Flag(wasSet)
	return err
}

func (c *client) configClusterList([][]byte) error {
	s := c.server
	if _, err := s.joined(); err != nil {
		return err
	}
	s.configuring.Lock()
	values := s.layers.shared.Values()
	s.configuring.Unlock()
	c.reply.Map(len(values))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		c.replyField(name, values[name])
	}
	return nil
}

package server

import (
	"errors"
	"slices"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/catalog"
	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/server/acl"
)

// userKeeper puts the cluster's users in force.
type userKeeper struct{ *Server }

func (k userKeeper) Install(definitions topology.Definitions) {
	shared, joinable := k.users.SharesPasswords(), k.joiningPassword() != ""
	passing := k.shareUsers(definitions)
	if joinable && k.joiningPassword() == "" && k.config.Load().SecretIsPassword() {
		k.log.Warn("requirepass is no longer a password of the default user, so no new node can join through this one; set it to one that is")
	}
	if !shared && k.users.SharesPasswords() {
		k.warnOfOverriddenUsers()
	}
	k.enforceRules(func(c *client) {
		if _, owedReply := k.changingUsers.Load(c); !owedReply {
			c.kill()
		}
	})
	if len(passing) == 0 {
		return
	}
	// Were the cluster to forget these removals, the node's files would undo them.
	go k.catalog.Change(usersKind, nil, func(draft *catalog.Draft) error { //nolint:errcheck // The next Install tries again.
		for _, name := range passing {
			draft.Remember(name)
		}
		return nil
	})
}

func (k userKeeper) Welcome(name, definition string, alone bool) error {
	replacesPassword := acl.SetsPasswords(definition) && k.needsPassword()
	if name == acl.Exclusive || name == acl.DefaultName && (!alone || replacesPassword) {
		return errors.New("a new node does not change who may use the others")
	}
	return nil
}

func (s *Server) needsPassword() bool { return !s.users.Default.Rules().Open() }

func (userKeeper) Portable() bool { return true }

// shareUsers returns the node's own users whose removal is not yet a lasting one.
func (s *Server) shareUsers(definitions topology.Definitions) (passing []string) {
	var removed []string
	for _, d := range definitions.List {
		if name := string(d.Name); d.Removed && name != acl.DefaultName {
			if removed = append(removed, name); !d.Lasting && s.users.Owns(name) {
				passing = append(passing, name)
			}
		}
	}
	if err := s.users.Share(definitions.Values(), removed); err != nil {
		s.log.Error("cannot read some of the cluster's users, who may do nothing on this node", zap.Error(err))
	}
	return passing
}

func (s *Server) warnOfOverriddenUsers() {
	if s.users.SharesPasswords() && s.config.Load().RequirePass != "" {
		s.log.Warn("the cluster sets the default user's passwords, so requirepass does not; `shoal config unset HOST:PORT requirepass` undoes that")
	}
	if names := slices.DeleteFunc(s.users.Overridden(), func(name string) bool { return name == acl.DefaultName }); len(names) > 0 {
		s.log.Warn("the cluster has changed or removed users that this node's files declare", zap.Strings("users", names))
	}
}

// login is how a client got in on a cluster's node.
type login struct {
	// hash is that of its password, if it gave one.
	hash string
	// cluster is the one whose current users it was checked against, if any.
	cluster topology.ClusterID
}

// loginWith returns nil on a standalone node.
func (s *Server) loginWith(hash string) *login {
	if s.catalog == nil {
		return nil
	}
	l := &login{hash: hash}
	if node := s.cluster.Load(); node != nil {
		if id, inTouch := node.Standing(); inTouch && s.catalog.Installed() {
			l.cluster = id
		}
	}
	return l
}

// wasMistaken reports whether a node that had yet to join, or to hear of a change,
// let a client in with a password that the cluster does not take.
func (s *Server) wasMistaken(l *login, user *acl.User) bool {
	if l == nil || user.Rules().Accepts(l.hash) {
		return false
	}
	node := s.cluster.Load()
	if node == nil {
		return true
	}
	id, _ := node.Standing()
	return l.cluster != id
}

func (c *client) defineUsers(args [][]byte, edit func(*catalog.Draft) error) error {
	c.server.changingUsers.Store(c, nil)
	defer c.server.changingUsers.Delete(c)
	return c.define(usersKind, args, edit)
}

func (c *client) setUser(args [][]byte) error {
	users, name, rules := c.server.users, string(args[2]), texts(args[3:])
	if c.server.catalog == nil {
		return users.Set(name, rules)
	}
	return c.defineUsers(args, func(draft *catalog.Draft) error {
		if draft.Repeats(name) {
			return nil
		}
		definition, err := users.Define(name, rules)
		draft.Put(name, definition)
		return err
	})
}

func (c *client) removeUsers(args [][]byte) (count int, err error) {
	users, names := c.server.users, slices.Compact(slices.Sorted(slices.Values(texts(args[2:]))))
	if c.server.catalog == nil || slices.Contains(names, acl.DefaultName) {
		return users.Remove(names)
	}
	err = c.defineUsers(args, func(draft *catalog.Draft) error {
		count = 0
		for _, name := range names {
			if draft.Repeats(name) {
				count++
			} else if users.Find(name) != nil {
				draft.Remove(name)
				count++
			} else if name != "" && name != acl.Exclusive {
				draft.Forbid(name) // Another node's files may declare it.
			}
		}
		return nil
	})
	return count, err
}

// publishUsers makes the declared users the cluster's only ones.
func (c *client) publishUsers(args [][]byte, declared []config.User) error {
	users := c.server.users
	defined, err := users.DefineAll(declared, c.server.config.Load().PasswordFromEnvironment())
	if err != nil {
		return errUsersKept(err)
	}
	return c.defineUsers(args, func(draft *catalog.Draft) error {
		draft.Put(acl.Exclusive, "")
		for name, definition := range defined {
			draft.Put(name, definition)
		}
		for _, user := range users.All() {
			if defined[user.Name] == "" && (user.Name != acl.DefaultName || draft.Has(user.Name)) {
				draft.Remove(user.Name)
			}
		}
		return nil
	})
}

// unsharePasswords gives each node its own passwords for the default user again.
func (c *client) unsharePasswords(args [][]byte) (shared bool, err error) {
	users := c.server.users
	err = c.defineUsers(args, func(draft *catalog.Draft) error {
		if shared = users.SharesPasswords(); shared {
			draft.Put(acl.DefaultName, users.DefaultWithOwnPasswords())
		}
		return nil
	})
	return shared, err
}

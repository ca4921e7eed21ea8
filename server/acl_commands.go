package server

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/server/acl"
)

const (
	seesUsers    = anyTime | engine.NoData
	managesUsers = seesUsers | engine.Admin
)

var aclCommands = []command{group(
	on(engine.Command{Name: "acl", Arity: -2, Summary: "Manages the users."}, nil),
	on(engine.Command{Name: "acl|setuser", Arity: -3, Flags: managesUsers, Tips: onAllNodes,
		Syntax: "username [rule ...]", Summary: "Creates or changes a user."}, (*client).aclSetuser),
	on(engine.Command{Name: "acl|getuser", Arity: 3, Flags: managesUsers,
		Syntax: "username", Summary: "Describes a user."}, (*client).aclGetuser),
	on(engine.Command{Name: "acl|deluser", Arity: -3, Flags: managesUsers, Tips: onAllNodes,
		Syntax: "username [username ...]", Summary: "Deletes users, and closes their connections."}, (*client).aclDeluser),
	on(engine.Command{Name: "acl|list", Arity: 2, Flags: managesUsers,
		Summary: "Gives every user's rules."}, (*client).aclList),
	on(engine.Command{Name: "acl|users", Arity: 2, Flags: managesUsers,
		Summary: "Names the users."}, (*client).aclUsers),
	on(engine.Command{Name: "acl|whoami", Arity: 2, Flags: seesUsers,
		Summary: "Names the connection's user."}, (*client).aclWhoami),
	on(engine.Command{Name: "acl|cat", Arity: -2, Flags: seesUsers,
		Syntax: "[category]", Summary: "Names the categories, or the commands in one."}, (*client).aclCat),
	on(engine.Command{Name: "acl|dryrun", Arity: -4, Flags: managesUsers,
		Syntax: "username command [arg ...]", Summary: "Says whether a user may make a request."}, (*client).aclDryrun),
	on(engine.Command{Name: "acl|genpass", Arity: -2, Flags: seesUsers,
		Syntax: "[bits]", Summary: "Makes a random password."}, (*client).aclGenpass),
	on(engine.Command{Name: "acl|log", Arity: -2, Flags: managesUsers,
		Syntax: "[count|RESET]", Summary: "Gives or forgets the latest refusals."}, (*client).aclLog),
	on(engine.Command{Name: "acl|load", Arity: 2, Flags: anyTime | engine.Admin,
		Summary: "Replaces the users with those in the ACL file."}, (*client).aclLoad),
	on(engine.Command{Name: "acl|save", Arity: 2, Flags: anyTime | engine.Admin, Tips: onAllNodes,
		Summary: "Writes the users to the ACL file."}, (*client).aclSave),
)}

func (c *client) aclSetuser(args [][]byte) error {
	err := c.setUser(args)
	if bad, ok := errors.AsType[*acl.RuleError](err); ok && errors.Is(bad.Cause, acl.ErrUnmatched) {
		return engine.Errorf("ERR %v starting at '%s'.", bad.Cause, bad.Rule)
	} else if ok {
		return engine.Errorf("ERR Error in ACL SETUSER modifier '%s': %v", bad.Rule, bad.Cause)
	}
	c.server.enforceRules(c.dismiss)
	return c.okUnless(err)
}

func (c *client) aclGetuser(args [][]byte) error {
	user := c.server.users.Find(string(args[2]))
	if user == nil {
		c.reply.Null()
		return nil
	}
	rules := user.Rules()
	describe := func(selector *acl.Selector) {
		c.replyField("commands", selector.Commands())
		c.replyField("keys", selector.Keys())
		c.replyField("channels", selector.Channels())
	}
	c.reply.Map(6)
	c.reply.BulkString("flags")
	c.replyStringSet(rules.Flags())
	c.reply.BulkString("passwords")
	c.replyStrings(rules.Hashes)
	describe(&rules.Selectors[0])
	c.reply.BulkString("selectors")
	c.reply.Array(len(rules.Selectors) - 1)
	for _, selector := range rules.Selectors[1:] {
		c.reply.Map(3)
		describe(&selector)
	}
	return nil
}

func (c *client) aclDeluser(args [][]byte) error {
	count, err := c.removeUsers(args)
	c.server.enforceRules(c.dismiss)
	c.reply.Int(count)
	return err
}

func (c *client) aclList([][]byte) error {
	c.replyStrings(c.server.users.Lines())
	return nil
}

func (c *client) aclUsers([][]byte) error {
	users := c.server.users.All()
	c.reply.Array(len(users))
	for _, user := range users {
		c.reply.BulkString(user.Name)
	}
	return nil
}

func (c *client) aclWhoami([][]byte) error {
	c.reply.BulkString(c.user.Name)
	return nil
}

func (c *client) aclCat(args [][]byte) error {
	var names []string
	switch len(args) {
	case 2:
		for _, name := range (^engine.Categories(0)).Names() {
			names = append(names, name[1:])
		}
	case 3:
		members, known := acl.InCategory(c.server.commands, string(args[2]))
		if !known {
			return engine.Errorf("ERR Unknown category '%s'", engine.Quotable(args[2]))
		}
		for _, command := range members {
			names = append(names, command.Name)
		}
	default:
		return errSubcommandArgs(args)
	}
	c.replyStrings(names)
	return nil
}

func (c *client) aclDryrun(args [][]byte) error {
	user := c.server.users.Find(string(args[2]))
	command, err := c.server.commands.Resolve(args[3:])
	switch {
	case user == nil:
		return engine.Errorf("ERR User '%s' not found", engine.Quotable(args[2]))
	case command == nil:
		return engine.Errorf("ERR Command '%s' not found", engine.Quotable(args[3]))
	case err != nil:
		return err
	}
	if r := check(user, command, args[3:]); r != nil {
		c.reply.BulkString(r.details())
		return nil
	}
	return c.okUnless(nil)
}

func (c *client) aclGenpass(args [][]byte) (err error) {
	bits := int64(256)
	if len(args) > 3 {
		return errSubcommandArgs(args)
	}
	if len(args) == 3 {
		if bits, err = engine.Int(args[2]); err != nil {
			return err
		}
	}
	if bits < 1 || bits > 4096 {
		return engine.Error("ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to 4096")
	}
	random := make([]byte, (bits+7)/8)
	_, _ = rand.Read(random)
	c.reply.BulkString(hex.EncodeToString(random)[:(bits+3)/4])
	return nil
}

func (c *client) aclLog(args [][]byte) (err error) {
	count := int64(10)
	switch {
	case len(args) > 3:
		return errSubcommandArgs(args)
	case len(args) == 3 && engine.Is(args[2], "reset"):
		c.server.denials.Clear()
		return c.okUnless(nil)
	case len(args) == 3:
		count, err = engine.Int(args[2])
	}
	entries := c.server.denials.Latest(int(min(max(count, 0), math.MaxInt32)))
	c.reply.Array(len(entries))
	for _, e := range entries {
		c.reply.Map(10)
		c.replyIntField("count", e.Count)
		c.replyField("reason", e.Reason.String())
		c.replyField("context", e.Context)
		c.replyField("object", e.Object)
		c.replyField("username", e.Username)
		c.reply.BulkString("age-seconds")
		c.reply.Double(float64(time.Since(e.Updated).Milliseconds()) / 1000)
		c.replyField("client-info", e.Client)
		c.replyIntField("entry-id", e.ID)
		c.replyIntField("timestamp-created", e.Created.UnixMilli())
		c.replyIntField("timestamp-last-updated", e.Updated.UnixMilli())
	}
	return err
}

const errNoACLFile engine.Error = "ERR This Redis instance is not configured to use an ACL file. " +
	"You may want to specify users via the ACL SETUSER command and then issue a CONFIG REWRITE " +
	"(assuming you have a Redis configuration file set) in order to store users in the Redis configuration."

func (c *client) aclLoad(args [][]byte) error {
	cfg := c.server.config.Load()
	if cfg.ACLFile == "" {
		return errNoACLFile
	}
	declared, err := declaredUsers(cfg)
	if err == nil && c.server.catalog != nil {
		if err := c.publishUsers(args, declared); err != nil {
			return err
		}
	}
	if err == nil {
		err = c.server.replaceUsers(declared, cfg)
	}
	if err != nil {
		return errUsersKept(err)
	}
	c.server.enforceRules(c.dismiss)
	return c.okUnless(nil)
}

func errUsersKept(cause error) error {
	return engine.Errorf("ERR %v. The users are as they were.", cause)
}

func (c *client) aclSave([][]byte) error {
	s := c.server
	s.configuring.Lock()
	defer s.configuring.Unlock()
	cfg := s.config.Load()
	if cfg.ACLFile == "" {
		return errNoACLFile
	}
	if err := renameio.WriteFile(cfg.Path(cfg.ACLFile), []byte(strings.Join(s.users.Lines(), "\n")+"\n"), 0o600); err != nil {
		return engine.Errorf("ERR There was an error trying to save the ACLs: %v", err)
	}
	s.users.Saved(false)
	return c.okUnless(nil)
}

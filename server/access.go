package server

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shoal/shoal/cluster/relay"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/replication"
	"github.com/shoal/shoal/server/acl"
)

const errNoAuth engine.Error = "NOAUTH Authentication required."

// loadUsers replaces the node's own users with those of the ACL file or the config.
func (s *Server) loadUsers(cfg *config.Config) error {
	declared, err := declaredUsers(cfg)
	if err != nil {
		return err
	}
	return s.replaceUsers(declared, cfg)
}

func declaredUsers(cfg *config.Config) (declared []config.User, err error) {
	declared = cfg.Users
	if cfg.ACLFile != "" {
		if declared, err = acl.ReadFile(cfg.Path(cfg.ACLFile)); err != nil {
			return nil, fmt.Errorf("aclfile: %w", err)
		}
	}
	// A saved line may hold an earlier value's hash, which must not outlive it.
	i := slices.IndexFunc(declared, func(u config.User) bool { return u.Name == acl.DefaultName })
	if i >= 0 && cfg.PasswordFromEnvironment() {
		declared = slices.Clone(declared)
		declared[i].Rules = slices.Concat(declared[i].Rules, []string{"resetpass", ">" + cfg.RequirePass})
	}
	return declared, nil
}

func (s *Server) replaceUsers(declared []config.User, cfg *config.Config) error {
	if err := s.users.Replace(declared, cfg.RequirePass); err != nil {
		return err
	}
	if rules := s.users.Default.Rules(); cfg.RequirePass != "" && rules.Enabled &&
		(rules.Open() || s.users.Authenticate([]byte(acl.DefaultName), []byte(cfg.RequirePass)) == nil) {
		s.log.Warn("requirepass does not guard the default user, since a `user default` line overrides it")
	}
	return nil
}

// become makes the client a user's. Only its own goroutine may call it.
func (c *client) become(user *acl.User, authenticated bool, how *login) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.user, c.authenticated, c.login = user, authenticated, how
}

func (c *client) becomeDefault() {
	if user := c.server.users.Default; user.Rules().Open() {
		c.become(user, true, c.server.loginWith(""))
	} else {
		c.become(user, false, nil)
	}
}

// isStranger reports whether the client has yet to give a password.
func (c *client) isStranger() bool { return !c.authenticated && !c.user.Rules().Open() }

func (c *client) authenticate(command, name, password []byte) error {
	how := c.server.loginWith(acl.HashOf(password))
	user := c.server.users.Authenticate(name, password)
	if user == nil {
		c.logDenial(acl.Auth, string(command), string(name))
		return engine.Error("WRONGPASS invalid username-password pair or user is disabled.")
	}
	c.become(user, true, how)
	c.place.Leave()
	return nil
}

// refusal is a request that the client's user may not make.
type refusal struct {
	acl.Denial
	user, command string
}

func (r *refusal) Error() string {
	if r.Reason == acl.Command || r.Reason == acl.Pattern {
		return []string{"NOPERM ", "ERR "}[bit(r.Reason == acl.Pattern)] + r.details()
	}
	return fmt.Sprintf("NOPERM No permissions to access a %s", r.Reason)
}

// details names the key or channel too, for those who may know it.
func (r *refusal) details() string {
	switch r.Reason {
	case acl.Command:
		return fmt.Sprintf("User %s has no permissions to run the '%s' command", r.user, r.command)
	case acl.Pattern:
		return fmt.Sprintf("%s option of SORT denied due to insufficient ACL permissions.", r.Object)
	}
	return fmt.Sprintf("User %s has no permissions to access the '%s' %s", r.user, r.Object, r.Reason)
}

// check returns nil if the user may make a request.
func check(user *acl.User, command *engine.Command, args [][]byte) *refusal {
	if denial := user.Rules().Check(command, args); denial.Reason != acl.Allowed {
		return &refusal{denial, user.Name, command.Name}
	}
	return nil
}

// permit returns a *refusal, which it has logged, unless the client may make a request.
func (c *client) permit(command *engine.Command, args [][]byte) error {
	r := check(c.user, command, args)
	if r != nil && command.Name == replication.SyncCommand && check(c.user, c.server.commands.Named("psync"), args) == nil {
		return nil // Redis's rules for a replica's user name PSYNC.
	}
	switch {
	case r == nil:
		return nil
	case r.Reason == acl.Command:
		c.logDenial(r.Reason, r.command, r.user)
	case r.Reason != acl.Pattern:
		c.logDenial(r.Reason, string(r.Object[:min(len(r.Object), maxLoggedBytes)]), r.user)
	}
	return r
}

const maxLoggedBytes = 16 << 10

func (c *client) logDenial(reason acl.Reason, object, username string) {
	incident := acl.Incident{Reason: reason, Context: "toplevel", Object: object, Username: username[:min(len(username), maxLoggedBytes)]}
	if c.scripting {
		incident.Context = "lua"
	} else if c.transaction != nil {
		incident.Context = "multi"
	}
	c.showLatest()
	c.server.denials.Add(incident, strings.TrimSpace(c.describe()), time.Now(), c.server.config.Load().ACLLogMaxLen)
}

// errRevoked words the refusal of a queued command that was allowed when queued.
func errRevoked(err error) error {
	r, _ := errors.AsType[*refusal](err)
	return engine.Error("NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. " +
		"This command is no longer allowed for the following reason: no permission to " + map[acl.Reason]string{
		acl.Command: "execute the command or subcommand", acl.Key: "touch the specified keys", acl.Pattern: "touch the specified keys",
		acl.Channel: "access one of the channels used as arguments",
	}[r.Reason])
}

// enforceRules follows a change of users. It ends what has begun and is no
// longer allowed: connections, subscriptions and waits for keys.
func (s *Server) enforceRules(dismiss func(*client)) {
	for _, other := range s.allClients() {
		other.mu.Lock()
		user, how, blocked, monitoring := other.user, other.login, other.shown.blockedOn, other.shown.monitoring
		if blocked != nil && other.shown.unblock != nil {
			if r := check(user, blocked.Command, blocked.Args); r != nil {
				other.shown.unblock(r)
			}
		}
		other.mu.Unlock()
		if user.Removed() || s.wasMistaken(how, user) || other.listensUnallowed(user) || monitoring && check(user, s.commands.Named("monitor"), nil) != nil {
			dismiss(other)
		}
	}
}

func (c *client) listensUnallowed(user *acl.User) bool {
	c.mu.Lock()
	subscriber := c.subscriber
	c.mu.Unlock()
	for kind := range relay.Kinds {
		if subscriber.Count(kind) > 0 && !mayListen(user, kind, c.server.registry.Subscriptions(subscriber, kind)) {
			return true
		}
	}
	return false
}

func mayListen(user *acl.User, kind relay.Kind, names [][]byte) bool {
	return !slices.ContainsFunc(names, func(name []byte) bool { return !user.Rules().MayListen(name, kind == relay.Pattern) })
}

// dismiss closes a connection: another at once, the client's own after its reply.
func (c *client) dismiss(other *client) {
	if other == c {
		c.closing = true
	} else {
		other.kill()
	}
}

// actor is a session's user, and that user's rules, as they are at each moment.
type actor struct{ user **acl.User }

func (a actor) Name() string { return (*a.user).Name }

func (a actor) MayRead(command *engine.Command, name []byte) bool {
	return (*a.user).Rules().MayRead(command, name)
}

func (a actor) MayWrite(command *engine.Command, name []byte) bool {
	return (*a.user).Rules().MayWrite(command, name)
}

func (a actor) MayReadAll(command *engine.Command) bool { return (*a.user).Rules().MayReadAll(command) }

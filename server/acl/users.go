package acl

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/config"
)

// DefaultName is the user that a new connection has.
const DefaultName = "default"

// User is a name, and the rules that it has now.
type User struct {
	Name    string
	rules   atomic.Pointer[Rules]
	removed atomic.Bool
}

// Rules returns those in force.
func (u *User) Rules() *Rules { return u.rules.Load() }

// Removed reports whether the user has been deleted. It may then do nothing.
func (u *User) Removed() bool { return u.removed.Load() }

// String returns the user's line in an ACL file.
func (u *User) String() string { return "user " + u.Name + " " + u.Rules().String() }

// Users is a node's. All methods may run concurrently.
type Users struct {
	// Default is never removed.
	Default *User

	mu      sync.RWMutex
	grammar grammar
	// byName is what follows from own, the node's users, and shared, its cluster's.
	byName map[string]*User
	own    map[string]*Rules
	shared map[string]sharedUser
	// exclusive is set while the cluster defines Exclusive.
	exclusive bool
}

// NewUsers starts with a default user that may do anything, without a password.
// The commands must have their ids.
func NewUsers(commands *engine.Index) *Users {
	u := &Users{Default: &User{Name: DefaultName}, grammar: grammar{commands: commands}}
	u.byName = map[string]*User{DefaultName: u.Default}
	u.own = map[string]*Rules{DefaultName: u.stockDefault("")}
	u.settle(DefaultName)
	return u
}

func passwordRules(password string) []string {
	if password == "" {
		return []string{"nopass"}
	}
	return []string{"resetpass", ">" + password}
}

func (u *Users) stockDefault(password string) *Rules {
	return u.mustEdit(u.grammar.blank(), append(passwordRules(password), "on", "allkeys", "allchannels", "allcommands"))
}

func (u *Users) mustEdit(old *Rules, words []string) *Rules {
	rules, err := u.grammar.edit(old, words)
	if err != nil {
		panic(err)
	}
	return rules
}

// SetPassword gives the default user that one password, or with "" needs none.
func (u *Users) SetPassword(password string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.own[DefaultName] = u.mustEdit(u.own[DefaultName], passwordRules(password))
	u.settle(DefaultName)
}

// SetAllChannels says whether the selectors made from now on may use every channel.
func (u *Users) SetAllChannels(all bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.grammar.allChannels = all
}

// Find returns nil if there is no such user.
func (u *Users) Find(name string) *User {
	u.mu.RLock()
	defer u.mu.RUnlock()
	return u.byName[name]
}

// Authenticate returns nil unless the user is enabled and has that password.
func (u *Users) Authenticate(name, password []byte) *User {
	hash := HashOf(password) // An unknown name takes as long.
	if user := u.Find(string(name)); user != nil && user.Rules().Accepts(hash) {
		return user
	}
	return nil
}

// All lists the users by name.
func (u *Users) All() []*User {
	u.mu.RLock()
	defer u.mu.RUnlock()
	return slices.SortedFunc(maps.Values(u.byName), func(a, b *User) int { return cmp.Compare(a.Name, b.Name) })
}

// Lines returns the users as an ACL file holds them.
func (u *Users) Lines() (lines []string) {
	for _, user := range u.All() {
		lines = append(lines, user.String())
	}
	return lines
}

// LinesBeyond returns the users as the config file holds them: without the default
// one, if that password says all about it.
func (u *Users) LinesBeyond(password string) (lines []string) {
	u.mu.RLock()
	stock, configured := u.stockDefault(password).String(), u.configuredDefault().String()
	u.mu.RUnlock()
	for _, user := range u.All() {
		if user != u.Default {
			lines = append(lines, user.String())
		} else if configured != stock {
			lines = append(lines, "user "+DefaultName+" "+configured)
		}
	}
	return lines
}

const errName engine.Error = "ERR Usernames can't contain spaces or null characters"

// Set applies all of the rules to a user, whom it creates if need be, or none.
func (u *Users) Set(name string, words []string) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	rules, err := u.edited(name, words)
	if err == nil {
		u.own[name] = rules
		u.settle(name)
	}
	return err
}

// edited needs mu.
func (u *Users) edited(name string, words []string) (*Rules, error) {
	if name == "" || hasBlank(name) {
		return nil, errName
	}
	old := u.grammar.blank()
	if user := u.byName[name]; user != nil {
		old = user.Rules()
	}
	return u.grammar.edit(old, words)
}

func (u *Users) install(name string, rules *Rules) {
	if u.byName[name] == nil {
		u.byName[name] = &User{Name: name}
	}
	u.byName[name].rules.Store(rules)
}

// Remove returns how many of the users there were.
func (u *Users) Remove(names []string) (count int, err error) {
	if slices.Contains(names, DefaultName) {
		return 0, engine.Error("ERR The 'default' user cannot be removed")
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, name := range names {
		if u.own[name] != nil {
			delete(u.own, name)
			u.settle(name)
			count++
		}
	}
	return count, nil
}

func (u *Users) remove(user *User) {
	user.rules.Store(u.mustEdit(u.grammar.blank(), []string{"resetchannels"}))
	user.removed.Store(true)
	delete(u.byName, user.Name)
}

// Replace makes the declared users the node's only own ones, or after an error changes
// nothing. Unless it is declared, the default user has that password.
func (u *Users) Replace(declared []config.User, password string) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	next, err := u.parse(declared)
	if err != nil {
		return err
	}
	if next[DefaultName] == nil {
		next[DefaultName] = u.stockDefault(password)
	}
	u.own = next
	u.settleAll()
	return nil
}

// parse needs mu.
func (u *Users) parse(declared []config.User) (map[string]*Rules, error) {
	next := map[string]*Rules{}
	for _, d := range declared {
		rules, err := u.grammar.edit(u.grammar.blank(), d.Rules)
		switch {
		case d.Name == "" || hasBlank(d.Name):
			err = errors.New("a user's name cannot be empty or hold a blank")
		case next[d.Name] != nil:
			err = fmt.Errorf("Duplicate user '%s' found", d.Name) //nolint:staticcheck // Redis's words.
		}
		if next[d.Name] = rules; err != nil {
			return nil, fmt.Errorf("%s: %w", d.Origin, err)
		}
	}
	return next, nil
}

// ReadFile returns the users that an ACL file declares. Unlike a config file,
// it has no quoting.
func ReadFile(path string) (declared []config.User, err error) {
	lines, err := config.ReadLines(path)
	for i, line := range lines {
		origin := fmt.Sprintf("%s:%d", path, i+1)
		switch words := splitWords(line); {
		case len(words) == 0 || words[0][0] == '#':
		case len(words) < 2 || !strings.EqualFold(words[0], "user"):
			return nil, fmt.Errorf("%s: a line should start with the user keyword, followed by the username", origin)
		default:
			declared = append(declared, config.User{Origin: origin, Name: words[1], Rules: words[2:]})
		}
	}
	return declared, err
}

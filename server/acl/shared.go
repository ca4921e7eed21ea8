package acl

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shoal/shoal/internal/config"
)

// On a cluster, a user that the cluster defines or has removed hides the node's
// own of that name. A definition is the text of its rules, so it holds only hashes.

// ownPasswords starts the default user's definition for as long as no rule has
// touched its passwords. Each node then supplies them, as from requirepass.
const ownPasswords = "own-passwords "

// Exclusive names a definition that is no user. While it is defined, a node's
// own users are hidden, except the default one.
const Exclusive = "only these"

// sharedUser has no rules if the cluster has removed it.
type sharedUser struct {
	definition string
	rules      *Rules
}

// Share replaces the cluster's users and removals. A definition that this node
// cannot read makes a user who may do nothing, and is reported.
func (u *Users) Share(defined map[string]string, removed []string) (err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	old, strict := u.shared, grammar{commands: u.grammar.commands}
	u.shared = map[string]sharedUser{}
	for _, name := range removed {
		if name != DefaultName {
			u.shared[name] = sharedUser{}
		}
	}
	_, u.exclusive = defined[Exclusive]
	for name, definition := range defined {
		if name == Exclusive {
			continue
		}
		if u.shared[name] = old[name]; old[name].definition == definition {
			continue
		}
		rules, bad := strict.edit(strict.blank(), splitWords(strings.TrimPrefix(definition, ownPasswords)))
		if bad != nil {
			rules, err = u.mustEdit(strict.blank(), nil), errors.Join(err, fmt.Errorf("user %q: %w", name, bad))
		}
		u.shared[name] = sharedUser{definition, rules}
	}
	u.settleAll()
	return err
}

// settleAll needs mu.
func (u *Users) settleAll() {
	for _, name := range slices.Concat(slices.Collect(maps.Keys(u.byName)), slices.Collect(maps.Keys(u.own)), slices.Collect(maps.Keys(u.shared))) {
		u.settle(name)
	}
}

// settle puts in force the rules that a name should have. It needs mu.
func (u *Users) settle(name string) {
	rules := u.own[name]
	if shared, hides := u.shared[name]; hides && rules != nil && strings.HasPrefix(shared.definition, ownPasswords) {
		rules = shared.rules.withPasswordsOf(rules)
	} else if hides || u.exclusive && name != DefaultName {
		rules = shared.rules
	}
	if user := u.byName[name]; rules != nil {
		u.install(name, rules)
	} else if user != nil {
		u.remove(user)
	}
}

func (r *Rules) withPasswordsOf(other *Rules) *Rules {
	merged := *r
	merged.Hashes, merged.NoPassword = other.Hashes, other.NoPassword
	return &merged
}

// Define returns the definition that Set would give a user, and changes nothing.
func (u *Users) Define(name string, words []string) (string, error) {
	u.mu.RLock()
	defer u.mu.RUnlock()
	rules, err := u.edited(name, words)
	if err != nil {
		return "", err
	}
	return definitionOf(rules, name == DefaultName && !u.sharesPasswords() && !slices.ContainsFunc(words, concernsPasswords)), nil
}

func concernsPasswords(rule string) bool {
	return rule != "" && strings.Contains("><#!", rule[:1]) || slices.Contains([]string{"nopass", "resetpass", "reset"}, strings.ToLower(rule))
}

func definitionOf(rules *Rules, leavePasswords bool) string {
	if !leavePasswords {
		return rules.String()
	}
	return ownPasswords + rules.withPasswordsOf(new(Rules)).String()
}

// DefineAll returns the declared users' definitions. With leavePasswords, the
// default user's are left to each node.
func (u *Users) DefineAll(declared []config.User, leavePasswords bool) (map[string]string, error) {
	u.mu.RLock()
	defer u.mu.RUnlock()
	parsed, err := u.parse(declared)
	defined := map[string]string{}
	for name, rules := range parsed {
		defined[name] = definitionOf(rules, name == DefaultName && leavePasswords)
	}
	return defined, err
}

// DefaultWithOwnPasswords returns the default user's definition, with its
// passwords left to each node.
func (u *Users) DefaultWithOwnPasswords() string { return definitionOf(u.Default.Rules(), true) }

// SharesDefault reports whether the cluster has changed the default user.
func (u *Users) SharesDefault() bool {
	u.mu.RLock()
	defer u.mu.RUnlock()
	_, shared := u.shared[DefaultName]
	return shared
}

// SharesPasswords reports whether the cluster sets the default user's passwords.
func (u *Users) SharesPasswords() bool {
	u.mu.RLock()
	defer u.mu.RUnlock()
	return u.sharesPasswords()
}

func (u *Users) sharesPasswords() bool {
	shared, hides := u.shared[DefaultName]
	return hides && SetsPasswords(shared.definition)
}

// SetsPasswords reports whether a definition of the default user has its passwords.
func SetsPasswords(definition string) bool { return !strings.HasPrefix(definition, ownPasswords) }

// Owns reports whether the node's files declare a user.
func (u *Users) Owns(name string) bool {
	u.mu.RLock()
	defer u.mu.RUnlock()
	return u.own[name] != nil
}

// Overridden names the node's own users that are not in force as it has them.
func (u *Users) Overridden() (names []string) {
	u.mu.RLock()
	defer u.mu.RUnlock()
	for _, name := range slices.Sorted(maps.Keys(u.own)) {
		if user := u.byName[name]; user == nil || user.Rules().String() != u.own[name].String() {
			names = append(names, name)
		}
	}
	return names
}

// Saved notes that the users in force have been written to the ACL file, or with
// toConfig to the config file.
func (u *Users) Saved(toConfig bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	saved := map[string]*Rules{}
	for name, user := range u.byName {
		saved[name] = user.Rules()
	}
	if toConfig {
		saved[DefaultName] = u.configuredDefault()
	}
	u.own = saved
}

// configuredDefault is the default user as the config file takes it. There, the
// cluster's passwords would outlast being changed and unset. It needs mu.
func (u *Users) configuredDefault() *Rules {
	return u.Default.Rules().withPasswordsOf(u.own[DefaultName])
}

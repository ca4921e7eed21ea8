package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// sharedOrigin is the origin of a value that the whole cluster has.
const sharedOrigin = "shoal config set"

// Canonical returns a parameter's own name, given that or its alias, or "".
func Canonical(name string) string {
	if p := lookup(name); p != nil {
		return p.name
	}
	return ""
}

// CheckShared says why a parameter cannot have one value for a whole cluster.
func CheckShared(name string) error {
	switch p := lookup(name); {
	case p == nil:
		return errors.New("there is no such setting")
	case p.name == "requirepass":
		return errors.New("a cluster keeps only hashes of passwords; use ACL SETUSER default resetpass >password")
	case p.traits&immutable != 0:
		return errors.New("it is fixed when a node starts")
	case p.traits&(secret|protected) != 0 || slices.Contains(tlsTable, p) || slices.Contains([]string{"port", "bind", "protected-mode"}, p.name):
		return errors.New("it belongs to one node; use CONFIG SET")
	}
	return nil
}

// WithShared returns a copy with a cluster's values in place of its own. Those
// that it cannot take are left out, and reported.
func (c *Config) WithShared(values map[string]string) (_ *Config, err error) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		bad := CheckShared(name)
		var next *Config
		if bad == nil {
			next, bad = c.With([]string{name, values[name]}, false)
		}
		if bad != nil {
			_, cause, _ := strings.Cut(bad.Error(), ") - ")
			err = errors.Join(err, fmt.Errorf("%s: %s", name, oneLine(cmp.Or(cause, bad.Error()))))
			continue
		}
		next.origins[Canonical(name)], c = sharedOrigin, next
	}
	return c, err
}

// WithValueOf returns a copy that has other's value of one parameter.
func (c *Config) WithValueOf(other *Config, name string) *Config {
	next, p := *c, lookup(name)
	next.inert, next.origins = maps.Clone(c.inert), maps.Clone(c.origins)
	if err := p.assign(&next, p.get(other)); err != nil {
		panic(fmt.Sprintf("config: %s does not take its own value: %v", name, err))
	}
	next.origins[p.name] = other.origins[p.name]
	return &next
}

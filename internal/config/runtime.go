package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shoal/shoal/internal/glob"
)

// Get answers CONFIG GET with names and values in turn. A pattern without
// wildcards is echoed in the client's own letter case, as Redis does.
func (c *Config) Get(patterns []string) []string {
	var reply []string
	seen := map[string]bool{}
	add := func(name string, p *param) {
		if lower := strings.ToLower(name); !seen[lower] {
			seen[lower] = true
			reply = append(reply, name, p.get(c))
		}
	}
	for _, pattern := range patterns {
		if !strings.ContainsAny(pattern, "[*?") {
			if p := lookup(pattern); p != nil {
				add(pattern, p)
			}
			continue
		}
		wildcard := []byte(pattern)
		for _, p := range table {
			for _, name := range p.names() {
				if p.traits&hidden == 0 && glob.MatchFold(wildcard, []byte(name)) {
					add(name, p)
				}
			}
		}
	}
	return reply
}

// With answers CONFIG SET: it returns a copy with every name and value in pairs
// applied, or else an error whose text is the whole reply, "ERR" included.
// local says whether the client connected over loopback.
func (c *Config) With(pairs []string, local bool) (*Config, error) {
	if len(pairs)%2 != 0 {
		return nil, refusal("ERR syntax error")
	}
	// Redis checks every name before any value, which decides the error reported.
	seen := map[string]bool{}
	for pair := range slices.Chunk(pairs, 2) {
		name := pair[0]
		switch p := lookup(name); {
		case p == nil:
			return nil, refusal(oneLine("ERR Unknown option or number of arguments for CONFIG SET - '" + name + "'"))
		case p.traits&immutable != 0 && (p.traits&secret != 0 || pair[1] != p.get(c)):
			return nil, ApplyError(name, errors.New("can't set immutable config"))
		case p.traits&protected != 0 && !c.EnableProtectedConfigs.Allows(local):
			return nil, ApplyError(name, errors.New("can't set protected config"))
		case seen[strings.ToLower(name)]:
			return nil, ApplyError(name, errors.New("duplicate parameter"))
		}
		seen[strings.ToLower(name)] = true
	}
	next := *c
	next.inert, next.origins = maps.Clone(c.inert), maps.Clone(c.origins)
	for pair := range slices.Chunk(pairs, 2) {
		p := lookup(pair[0])
		if p.traits&immutable != 0 {
			continue // It was given the value that it has.
		}
		if err := p.assign(&next, pair[1]); err != nil {
			return nil, ApplyError(strings.ToLower(pair[0]), err)
		}
		next.origins[p.name] = "CONFIG SET"
	}
	next.defaultSave()
	return &next, nil
}

// Changed returns the names of the parameters whose values differ from old's.
func (c *Config) Changed(old *Config) []string {
	var names []string
	for _, p := range table {
		if p.get(c) != p.get(old) {
			names = append(names, p.name)
		}
	}
	return names
}

// ApplyError words the reply to a CONFIG SET that could not be carried out.
func ApplyError(name string, cause error) error {
	return refusal(oneLine(fmt.Sprintf("ERR CONFIG SET failed (possibly related to argument '%s') - %v", name, cause)))
}

// oneLine keeps a client's text from ending an error reply early.
var oneLine = strings.NewReplacer("\r", " ", "\n", " ").Replace

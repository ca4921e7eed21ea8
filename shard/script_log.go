package shard

import (
	"maps"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/shard/script"
)

// mayLogScripts reports, under all lanes, whether the log takes an entry that
// no write has been admitted for.
func (s *Session) mayLogScripts() bool {
	return s.call.Clustered && s.call.Logging && s.gate.writeErr == nil && s.gate.Unavailable == nil
}

func (s *Session) logScript(p *script.Program) {
	if s.mayLogScripts() {
		s.keyspace.scripts.LogScript(p, func(subcommand, arg string) {
			s.call.Effects.Add(s.call.DB, "SCRIPT", []byte(subcommand), []byte(arg))
		})
	}
}

// LoadScript caches a script for good. On a cluster, the replicas get it too.
// Inside Transact, the request must be marked engine.AnyKey.
func (s *Session) LoadScript(source []byte) (*script.Program, error) {
	p, err := s.keyspace.scripts.Load(source, true)
	if err != nil || !s.call.Clustered {
		return p, err
	}
	return p, s.WithFunctions(0, func() error {
		s.logScript(p)
		return nil
	})
}

// FlushScripts empties the cache, likewise.
func (s *Session) FlushScripts() error {
	if !s.call.Clustered {
		s.keyspace.scripts.Flush()
		return nil
	}
	return s.WithFunctions(0, func() error {
		if s.keyspace.scripts.Flush(); s.mayLogScripts() {
			s.call.Effects.Add(s.call.DB, "SCRIPT", []byte("FLUSH"))
		}
		return nil
	})
}

// GovernFunctions makes the libraries those that the cluster has, by name. A
// primary logs the difference, for a Redis server that follows it.
func (k *Keyspace) GovernFunctions(sources map[string]string) error {
	s := k.NewSession(nil)
	s.lock(k.allLanes())
	before := k.scripts.Sources()
	err := k.scripts.Govern(sources)
	after := k.scripts.Sources()
	if !maps.Equal(before, after) {
		k.stores[0].Stats.Changes++
	}
	if s.mayLogScripts() {
		s.logLibraries(before, after)
	}
	journal := s.gate.Journal
	if s.unlock(k.allLanes()); s.lastWrite != 0 {
		journal.Flush()
	}
	return err
}

// logLibraries removes first, since a function may have moved between libraries.
func (s *Session) logLibraries(before, after map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if after[name] != before[name] {
			s.call.Effects.Add(s.call.DB, "FUNCTION", []byte("DELETE"), []byte(name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if after[name] != before[name] {
			s.call.Effects.Add(s.call.DB, "FUNCTION", []byte("LOAD"), []byte("REPLACE"), []byte(after[name]))
		}
	}
}

func (k *Keyspace) loggedScript() engine.Command {
	return engine.Command{Name: "script", Arity: -2, Flags: engine.Write, Run: func(c *engine.Call) error { return k.scripts.Mirror(c.Args) }}
}

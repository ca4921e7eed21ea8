package shard

import "github.com/shoal/shoal/engine"

// WithFunctions calls use under all lanes, unless it returns the refusal of a
// command with such flags. Inside Transact, the request must be marked engine.AnyKey.
func (s *Session) WithFunctions(flags engine.Flags, use func() error) error {
	if !s.call.Transacting {
		p := plan{lanes: s.keyspace.allLanes(), flags: flags, slot: noSlot}
		if err := s.enter(p); err != nil {
			return err
		}
		defer s.unlock(p.lanes)
	}
	return use()
}

// ChangeFunctions runs and logs a request that script.Engine.Change takes.
func (s *Session) ChangeFunctions(flags engine.Flags, args [][]byte) (loaded string, err error) {
	err = s.WithFunctions(flags, func() error {
		if loaded, err = s.keyspace.changeFunctions(args, false); err == nil {
			s.gather(&Request{Args: args}, true)
		}
		return err
	})
	return loaded, err
}

func (k *Keyspace) changeFunctions(args [][]byte, stored bool) (loaded string, err error) {
	if loaded, err = k.scripts.Change(args, stored); err == nil {
		k.stores[0].Stats.Changes++
	}
	return loaded, err
}

// loggedCommands are those that a log may hold besides the engine's.
func (k *Keyspace) loggedCommands() []engine.Command {
	return []engine.Command{{Name: "function", Arity: -2, Flags: engine.Write, Run: func(c *engine.Call) error {
		_, err := k.changeFunctions(c.Args, true)
		return err
	}}, k.loggedScript()}
}

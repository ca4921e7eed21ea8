package extension

import "github.com/shoal/shoal/engine"

// Indexer finds a module's engine.Indexer on any node.
type Indexer[T engine.Indexer] struct{ number int }

// NewIndexer has make called once for each node. A module has at most one.
func NewIndexer[T engine.Indexer](module string, make func(lanes int) T) Indexer[T] {
	return Indexer[T]{engine.RegisterIndexer(module, func(lanes int) engine.Indexer { return make(lanes) })}
}

// Of returns that of the node which runs a command.
func (x Indexer[T]) Of(c *engine.Call) T { return c.Indexer(x.number).(T) }

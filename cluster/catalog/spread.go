package catalog

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/shoal/shoal/cluster/topology"
)

const (
	// patience bounds the wait for a node that seems alive and does not answer.
	patience = time.Second
	askAgain = patience / 4
)

// message asks a node to say when it has installed a version, or says so.
type message struct {
	Kind      topology.Kind
	Version   uint64
	Installed bool `json:",omitempty"`
}

func (m message) encode() []byte {
	data, _ := json.Marshal(m) // It has only plain fields.
	return data
}

// spread waits for a version to be in force here, and on the peers in reach.
func (c *Catalog) spread(s *shelf, version uint64) {
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	for done := false; !done && ctx.Err() == nil; {
		group, _ := c.look(s)
		waiting := group.Peers()
		confirmed := func() bool {
			waiting = slices.DeleteFunc(waiting, func(id topology.NodeID) bool { return s.confirmed[id] >= version })
			return len(waiting) == 0
		}
		c.mu.Lock()
		confirmed()
		c.mu.Unlock()
		question := message{Kind: s.kind, Version: version}.encode()
		for _, id := range waiting {
			group.Tell(id, question)
		}
		round, stop := context.WithTimeout(ctx, askAgain)
		done = c.await(round, confirmed)
		stop()
	}
	c.await(c.ctx, func() bool { return s.installed.version >= version || c.current(s) })
}

// Receive takes what a peer's catalog has told this one.
func (c *Catalog) Receive(from topology.NodeID, payload []byte) {
	var m message
	if json.Unmarshal(payload, &m) != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch s := c.shelves[m.Kind]; {
	case s == nil || c.group == nil:
	case m.Installed:
		s.confirmed[from] = max(s.confirmed[from], m.Version)
		c.announce()
	default:
		// A peer's later question, if it has one, is asked again.
		if earlier, asked := s.owed[from]; !asked || m.Version < earlier {
			s.owed[from] = m.Version
		}
		c.confirm(s)
	}
}

// confirm answers the peers whose wait is over. It needs mu.
func (c *Catalog) confirm(s *shelf) {
	for id, version := range s.owed {
		if s.installed.cluster == c.latest.Cluster && s.installed.version >= version {
			c.group.Tell(id, message{Kind: s.kind, Version: s.installed.version, Installed: true}.encode())
			delete(s.owed, id)
		}
	}
}

package catalog

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/topology"
)

const changeTimeout = 5 * time.Second

// Errors of Change are whole reply lines.
const (
	errNoCluster topology.Refusal = "CLUSTERDOWN The node is not in a cluster yet"
	errContended topology.Refusal = "TRYAGAIN Other changes kept this one waiting, and it was not made"
	errBehind    topology.Refusal = "TRYAGAIN The node has yet to put the cluster's definitions in force"
)

// AwaitInstalled returns once a kind is in force as the topology has it. A node
// that is still joining knows none, and must not say that one does not exist.
func (c *Catalog) AwaitInstalled(kind topology.Kind) error {
	var outside bool
	ready := func() bool {
		outside = c.group == nil
		return outside || c.current(c.shelves[kind])
	}
	ctx, cancel := context.WithTimeout(c.ctx, changeTimeout)
	defer cancel()
	switch {
	case !c.await(ctx, ready):
		return errBehind
	case outside:
		return errNoCluster
	}
	return nil
}

// Group is the cluster that the node is in.
type Group interface {
	// AwaitQuorum returns an error unless the voters can soon agree on a change.
	AwaitQuorum() error
	// Define returns once the change has been adopted, or topology.ErrStale.
	Define(topology.Define) error
	// Peers lists the other nodes that seem alive.
	Peers() []topology.NodeID
	// Tell sends a message for Receive. It never waits, and may lose it.
	Tell(to topology.NodeID, message []byte)
}

// Change lets edit change a kind's definitions, all or none, and returns once
// the outcome is in force on each node in reach. The keeper has installed what
// the draft starts from. If another node's change comes first, edit runs again.
//
// request is the client's, if there is one; see Draft.Repeats.
func (c *Catalog) Change(kind topology.Kind, request [][]byte, edit func(*Draft) error) error {
	s := c.shelves[kind]
	version, err := c.commit(s, digest(request), func(group Group, define topology.Define) error { return group.Define(define) }, edit)
	if err == nil {
		c.spread(s, version)
	}
	return err
}

func (c *Catalog) commit(s *shelf, cause uint64, define func(Group, topology.Define) error, edit func(*Draft) error) (uint64, error) {
	group, _ := c.look(s)
	if group == nil {
		return 0, errNoCluster
	}
	if err := group.AwaitQuorum(); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(c.ctx, changeTimeout)
	defer cancel()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return 0, errContended
	}
	var base topology.Definitions
	for c.await(ctx, func() bool { group, base = c.group, c.latest.Definitions[s.kind]; return c.current(s) }) {
		draft := &Draft{base: base, cause: cause, answered: s.answered}
		err := edit(draft)
		if _, now := c.look(s); now.Version != base.Version {
			continue
		}
		if err == nil && len(draft.changes) > 0 {
			if err = define(group, topology.Define{Kind: s.kind, Version: base.Version, Changes: draft.changes}); errors.Is(err, topology.ErrStale) {
				continue
			}
		}
		if err != nil {
			return 0, err
		}
		_, now := c.look(s)
		s.noteAnswer(now, cause)
		return now.Version, nil
	}
	return 0, errContended
}

func (c *Catalog) look(s *shelf) (Group, topology.Definitions) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.group, c.latest.Definitions[s.kind]
}

func (s *shelf) noteAnswer(now topology.Definitions, cause uint64) {
	answered := map[topology.Text]uint64{}
	for _, d := range now.List {
		if d.Cause == cause || s.answered[d.Name] == d.Version {
			answered[d.Name] = d.Version
		}
	}
	s.answered = answered
}

// Welcome adds, through define, what a joining node brings and the cluster
// lacks. Where both have a name, the cluster's definition or removal stands.
func (c *Catalog) Welcome(brought map[topology.Kind]topology.Definitions, alone bool, define func(topology.Define) error) error {
	for kind, definitions := range brought {
		s := c.shelves[kind]
		if s == nil {
			continue
		}
		version, err := c.commit(s, 0, func(_ Group, change topology.Define) error { return define(change) }, func(draft *Draft) error {
			for name, value := range definitions.Values() {
				if err := s.welcome(draft, name, value, alone); err != nil {
					c.logger.Warn("Left out a definition that a joining node brought", zap.String("kind", string(kind)), zap.String("name", name), zap.Error(err))
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		c.spread(s, version)
	}
	return nil
}

func (s *shelf) welcome(draft *Draft, name, value string, alone bool) error {
	switch known := draft.base.Find(name); {
	case known.Removed:
		return errors.New("the cluster has removed it")
	case known.Name != "" && string(known.Value) != value:
		return errors.New("the cluster has another of that name")
	case known.Name != "":
		return nil
	}
	err := s.keeper.Welcome(name, value, alone)
	if err == nil {
		draft.Put(name, value)
	}
	return err
}

// Seed returns values as the definitions of a node that is in no cluster yet.
func Seed(values map[string]string) topology.Definitions {
	var draft Draft
	for name, value := range values {
		draft.Put(name, value)
	}
	slices.SortFunc(draft.changes, func(a, b topology.Definition) int { return cmp.Compare(a.Name, b.Name) })
	return topology.Definitions{List: draft.changes}
}

package cluster

import (
	"cmp"
	"encoding/gob"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/shard"
)

// Query is a request that every shard has a part in.
type Query struct {
	// User is whose ACL rules say which keys it may see, unless the query is a node's own and so Unrestricted.
	User         string
	Unrestricted bool
	Args         [][]byte
	RESP3        bool
	Question     []byte
	// Arrivals, if set, has the query cover only those slots, which the node is importing.
	Arrivals []int
}

type queryAnswer struct {
	shard.Answer
	// Refusal is the command's own error, which any shard would give.
	Refusal string
}

const errPartial = reply("CLUSTERDOWN Some shard does not answer, and the reply would lack its keys")

// Gather returns every primary's answer to a query. It waits briefly for a
// failover or a handoff, and fails unless they cover each slot exactly once.
func (c *Cluster) Gather(query Query) ([][]byte, error) {
	deadline := time.Now().Add(redirectTimeouts * c.settings.Load().FailoverTimeout)
	for {
		parts, err := c.gatherOnce(c.seen.Load(), query)
		if !errors.Is(err, errPartial) || time.Now().After(deadline) || !c.sleep(moveRetry/4) {
			return parts, err
		}
	}
}

// errand is a query for one node, and then its outcome.
type errand struct {
	node  topology.NodeID
	query Query
	queryAnswer
}

func (c *Cluster) gatherOnce(s *snapshot, query Query) (contents [][]byte, err error) {
	errands := make([]errand, 0, len(s.Shards))
	for _, candidate := range s.Shards {
		if len(candidate.Slots) > 0 {
			errands = append(errands, errand{node: candidate.Primary, query: query})
		}
	}
	if err := c.askAll(errands); err != nil {
		return nil, err
	}
	if !coverOnce(errands) {
		return nil, errPartial
	}
	later, err := c.askTargets(errands, query)
	for _, e := range append(later, errands...) {
		contents = append(contents, e.Content)
	}
	return contents, err
}

func coverOnce(errands []errand) bool {
	var spans []shard.Span
	for i := range errands {
		spans = append(spans, errands[i].Served...)
	}
	slices.SortFunc(spans, func(a, b shard.Span) int { return cmp.Compare(a.First, b.First) })
	next := 0
	for _, span := range spans {
		if span.First != next {
			return false
		}
		next = span.End
	}
	return next == hashslot.Count
}

// askTargets follows the answers of the slots' owners. A key that had left
// its source by then has reached its target by now.
func (c *Cluster) askTargets(sources []errand, query Query) ([]errand, error) {
	s := c.seen.Load()
	var errands []errand
	// optional has the slots that their targets have yet to import, as far as this node knows.
	var optional []int
	for _, source := range sources {
		for _, slot := range source.Leaving {
			target, _ := s.Owner(slot)
			if m, open := s.MoveOf(slot); open {
				if target = s.Shards[m.To]; !m.Importing && !m.Halted {
					optional = append(optional, slot)
				}
			}
			if target.Primary == source.node || target.Primary == "" {
				return nil, errPartial // One of the two nodes is behind.
			}
			i := slices.IndexFunc(errands, func(e errand) bool { return e.node == target.Primary })
			if i < 0 {
				i, errands = len(errands), append(errands, errand{node: target.Primary, query: query})
			}
			errands[i].query.Arrivals = append(errands[i].query.Arrivals, slot)
		}
	}
	err := c.askAll(errands)
	for _, e := range errands {
		for _, slot := range e.query.Arrivals {
			if !slices.Contains(e.Served, shard.Span{First: slot, End: slot + 1}) && !slices.Contains(optional, slot) {
				return nil, cmp.Or[error](err, errPartial)
			}
		}
	}
	return slices.DeleteFunc(errands, func(e errand) bool { return e.Served == nil }), err
}

// askAll returns any refusal. A node that fails serves no slots.
func (c *Cluster) askAll(errands []errand) error {
	run := func(e *errand) {
		if answer, err := c.ask(e.node, e.query); err == nil {
			e.queryAnswer = answer
		}
	}
	var asking sync.WaitGroup
	own := max(0, slices.IndexFunc(errands, func(e errand) bool { return e.node == c.id }))
	for i := range errands {
		if i != own {
			asking.Go(func() { run(&errands[i]) })
		}
	}
	if own < len(errands) {
		run(&errands[own])
	}
	asking.Wait()
	for i := range errands {
		if refusal := errands[i].Refusal; refusal != "" {
			return reply(refusal)
		}
	}
	return nil
}

func (c *Cluster) serveQueries(conn net.Conn) {
	for to, from := gob.NewEncoder(conn), gob.NewDecoder(conn); ; {
		var query Query
		if from.Decode(&query) != nil || to.Encode(new(c.answerQuery(query))) != nil {
			return
		}
	}
}

// answerQuery serves no slots if the node cannot vouch for what it has read.
func (c *Cluster) answerQuery(query Query) queryAnswer {
	answer, err := c.opts.AnswerQuery(query)
	if refusal, said := errors.AsType[engine.Error](err); said {
		return queryAnswer{Refusal: string(refusal)}
	} else if err != nil {
		return queryAnswer{}
	}
	return queryAnswer{Answer: answer}
}

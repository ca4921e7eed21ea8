package cluster

import (
	"context"
	"encoding/gob"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/shoal/shoal/cluster/bus"
	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/shard"
)

// Query is a request that every shard has a part in.
type Query struct {
	// User is whose ACL rules say which keys it may see.
	User string
	Args [][]byte
}

type queryAnswer struct {
	Share shard.Share
	// Refusal is the command's own error, which any shard would give.
	Refusal string
}

const errPartial = reply("CLUSTERDOWN Some shard does not answer, and the reply would lack its keys")

// Gather returns the parts of a query from every primary. It waits briefly for a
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

func (c *Cluster) gatherOnce(s *snapshot, query Query) (parts [][]byte, err error) {
	var primaries, importers []topology.NodeID
	for _, candidate := range s.Shards {
		if len(candidate.Slots) > 0 || len(s.MovesOf(candidate.ID)) > 0 {
			primaries = append(primaries, candidate.Primary)
		}
	}
	shares, err := c.askAll(primaries, query)
	var covered hashslot.Set
	for i, share := range shares {
		fresh := share.Served
		if fresh.Subtract(&covered); fresh != share.Served {
			err = errPartial
		}
		if covered.Merge(&fresh); share.Imports {
			importers = append(importers, primaries[i])
		}
	}
	if err == nil && !covered.Full() {
		err = errPartial
	}
	if err == nil && importers != nil {
		// A key that had left its source by then has reached its target by now.
		var later []shard.Share
		later, err = c.askAll(importers, query)
		shares = append(later, shares...)
	}
	for _, share := range shares {
		parts = append(parts, share.Parts...)
	}
	return parts, err
}

func (c *Cluster) askAll(nodes []topology.NodeID, query Query) ([]shard.Share, error) {
	shares, failures := make([]shard.Share, len(nodes)), make([]error, len(nodes))
	var asking sync.WaitGroup
	for i, id := range nodes {
		asking.Go(func() {
			answer, err := c.ask(id, query)
			if shares[i] = answer.Share; err != nil {
				failures[i] = errPartial
			} else if answer.Refusal != "" {
				failures[i] = reply(answer.Refusal)
			}
		})
	}
	asking.Wait()
	for _, err := range failures {
		if err != nil {
			return nil, err
		}
	}
	return shares, nil
}

// queryLink is an idle connection for queries to one node.
type queryLink struct {
	conn net.Conn
	to   *gob.Encoder
	from *gob.Decoder
}

func (c *Cluster) ask(id topology.NodeID, query Query) (answer queryAnswer, err error) {
	if id == c.id {
		return c.answerQuery(query), nil
	}
	// A query may take long, so only the node's fall ends the wait.
	ctx, cancel := c.while(func(s *snapshot) bool {
		shard, _ := s.ShardOf(id)
		return shard.Primary == id && c.gossip.Sighting(id).Alive
	})
	defer cancel()
	idle, _ := c.queryLinks.LoadAndDelete(id)
	link, reused := idle.(*queryLink)
	if !reused {
		conn, err := c.bus.Open(ctx, id, bus.QueryStream)
		if err != nil {
			return answer, err
		}
		link = &queryLink{conn, gob.NewEncoder(conn), gob.NewDecoder(conn)}
	}
	spare := context.AfterFunc(ctx, func() { link.conn.Close() })
	if err = link.to.Encode(query); err == nil {
		err = link.from.Decode(&answer)
	}
	if !spare() || err != nil {
		link.conn.Close()
	} else if _, crowded := c.queryLinks.LoadOrStore(id, link); crowded {
		link.conn.Close()
	}
	return answer, err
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
	share, err := c.opts.AnswerQuery(query)
	if refusal, said := errors.AsType[engine.Error](err); said {
		return queryAnswer{Refusal: string(refusal)}
	} else if err != nil {
		return queryAnswer{}
	}
	return queryAnswer{Share: share}
}

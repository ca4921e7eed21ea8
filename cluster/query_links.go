package cluster

import (
	"context"
	"encoding/gob"
	"sync"

	"github.com/shoal/shoal/cluster/bus"
	"github.com/shoal/shoal/cluster/topology"
)

const maxIdleQueryLinks = 128

// queryLink is a connection for one query at a time. A query may take long, so
// only its peer's fall ends a wait: that closes the link, idle or not.
type queryLink struct {
	to    *gob.Encoder
	from  *gob.Decoder
	ctx   context.Context
	close context.CancelFunc
}

// queryLinks has the idle links to each node.
type queryLinks struct {
	mu   sync.Mutex
	idle map[topology.NodeID][]*queryLink
}

func (q *queryLinks) take(id topology.NodeID) *queryLink {
	q.mu.Lock()
	defer q.mu.Unlock()
	for links := q.idle[id]; len(links) > 0; links = links[:len(links)-1] {
		if link := links[len(links)-1]; link.ctx.Err() == nil {
			q.idle[id] = links[:len(links)-1]
			return link
		}
	}
	delete(q.idle, id)
	return nil
}

func (q *queryLinks) keep(id topology.NodeID, link *queryLink) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.idle == nil {
		q.idle = map[topology.NodeID][]*queryLink{}
	}
	if len(q.idle[id]) < maxIdleQueryLinks {
		q.idle[id] = append(q.idle[id], link)
	} else {
		link.close()
	}
}

func (c *Cluster) dialQueries(id topology.NodeID) (*queryLink, error) {
	ctx, cancel := c.while(func(s *snapshot) bool {
		shard, _ := s.ShardOf(id)
		return shard.Primary == id && c.gossip.Sighting(id).Alive
	})
	conn, err := c.bus.Open(ctx, id, bus.QueryStream)
	if err != nil {
		cancel()
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	return &queryLink{gob.NewEncoder(conn), gob.NewDecoder(conn), ctx, cancel}, nil
}

func (c *Cluster) ask(id topology.NodeID, query Query) (answer queryAnswer, err error) {
	if id == c.id {
		return c.answerQuery(query), nil
	}
	link := c.queryLinks.take(id)
	if link == nil {
		if link, err = c.dialQueries(id); err != nil {
			return answer, err
		}
	}
	if err = link.to.Encode(query); err == nil {
		err = link.from.Decode(&answer)
	}
	if err == nil {
		c.queryLinks.keep(id, link)
		return answer, nil
	}
	// Whatever broke this link has probably broken the others.
	for ; link != nil; link = c.queryLinks.take(id) {
		link.close()
	}
	return answer, err
}

package server

import (
	"errors"

	"github.com/shoal/shoal/cluster"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/resp"
	"github.com/shoal/shoal/shard"
)

// gather is the handler of every command that has an engine.Gather.
func (c *client) gather(args [][]byte) error {
	var shards engine.Shards
	if c.server.catalog != nil {
		node, err := c.server.joined()
		if err == nil {
			err = c.server.catalog.AwaitInstalled(modulesKind)
		}
		if err != nil {
			return rejection{err}
		}
		shards = &clusterShards{c.server, node, c.lastCommand.Module, cluster.Query{User: c.user.Name, Args: args, RESP3: c.reply.RESP3}}
	}
	// A cluster's replica may lead a write, since only Raft and the primaries carry it out.
	if err := c.session.AdmitGather(c.lastCommand); err != nil && (shards == nil || !errors.Is(err, shard.ErrReadOnly)) {
		return rejection{c.explain(err)}
	}
	return c.session.Lead(c.lastCommand, args, shards, c.ctx.Done())
}

// clusterShards is the cluster as one request sees it.
type clusterShards struct {
	server *Server
	node   *cluster.Cluster
	module string
	query  cluster.Query
}

func (c *clusterShards) Local() (engine.Lanes, bool) { return nil, false }

func (c *clusterShards) Ask(question []byte) ([][]byte, error) {
	c.query.Question = question
	return c.node.Gather(c.query)
}

// answerer is a session for other nodes' queries.
type answerer struct {
	*shard.Session
	reply resp.Writer
}

// answerQuery gives this node's part in a gathered command, once that has committed.
func (s *Server) answerQuery(query cluster.Query) (shard.Answer, error) {
	user := s.users.Find(query.User)
	if user == nil && !query.Unrestricted {
		return shard.Answer{}, engine.Errorf("NOPERM Some shard does not know the user %s", engine.Quotable([]byte(query.User)))
	} else if len(query.Args) == 0 {
		return shard.Answer{}, errors.New("the query is empty")
	}
	command, err := s.commands.Resolve(query.Args)
	if err != nil || command.Gather == nil || command.Gather.Answer == nil {
		return shard.Answer{}, engine.Errorf("ERR Some shard lacks the command '%s'", engine.Quotable(query.Args[0]))
	}
	a, _ := s.answerers.Get().(*answerer)
	if a == nil {
		a = new(answerer)
		a.Session = s.keyspace.NewSession(&a.reply)
	}
	if a.User, a.reply.RESP3 = nil, query.RESP3; !query.Unrestricted {
		a.User = actor{&user}
	}
	answer, err := a.Answer(command, query.Args, query.Question, query.Arrivals, s.ctx.Done())
	if err := a.Settle(); err != nil {
		return shard.Answer{}, err
	}
	a.Release()
	s.answerers.Put(a)
	return answer, err
}

package server

import (
	"errors"

	"github.com/shoal/shoal/cluster"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/resp"
	"github.com/shoal/shoal/shard"
)

// gather is the handler of every command that has an engine.Gather.
func (c *client) gather(args [][]byte) (err error) {
	r := &shard.Request{Command: c.lastCommand, Args: args}
	var share shard.Share
	if node, _ := c.server.joined(); node != nil {
		share.Parts, err = node.Gather(cluster.Query{User: c.user.Name, Args: args})
	} else {
		share, err = c.session.Gather(r)
	}
	if err != nil {
		return err
	}
	return c.session.Merge(r, share.Parts)
}

// answerQuery gives this node's share of a gathered command, once that has committed.
func (s *Server) answerQuery(query cluster.Query) (shard.Share, error) {
	user := s.users.Find(query.User)
	if user == nil {
		return shard.Share{}, engine.Errorf("NOPERM Some shard does not know the user %s", engine.Quotable([]byte(query.User)))
	} else if len(query.Args) == 0 {
		return shard.Share{}, errors.New("the query is empty")
	}
	command, err := s.commands.Resolve(query.Args)
	if err != nil || command.Gather == nil {
		return shard.Share{}, engine.Errorf("ERR Some shard lacks the command '%s'", engine.Quotable(query.Args[0]))
	}
	session := s.keyspace.NewSession(new(resp.Writer))
	session.Permits = user.Rules().MayRead
	share, err := session.Gather(&shard.Request{Command: command, Args: query.Args})
	if err == nil {
		err = session.Settle()
	}
	return share, err
}

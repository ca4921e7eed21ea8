package server

import (
	"cmp"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/resp"
	"github.com/shoal/shoal/shard"
)

// doChores runs what the modules ask for, once a second. One that fails is asked for again.
func (s *Server) doChores() {
	var reply resp.Writer
	session := s.keyspace.NewSession(&reply)
	for ticks := time.Tick(time.Second); s.ctx.Err() == nil; {
		select {
		case <-s.ctx.Done():
		case now := <-ticks:
			if s.keyspace.Follows() {
				continue
			}
			for _, args := range s.keyspace.Extensions().Chores(now.UnixMilli()) {
				if err := s.doChore(session, args); err != nil {
					s.log.Debug("a module's chore failed", zap.ByteString("command", args[0]), zap.Error(err))
				}
				reply.Buf = reply.Buf[:0]
			}
		}
	}
}

func (s *Server) doChore(session *shard.Session, args [][]byte) error {
	command, err := s.commands.Resolve(args)
	if err != nil || command.Gather == nil {
		return cmp.Or(err, errors.New("the command has no Gather"))
	}
	var shards engine.Shards
	if s.catalog != nil {
		node, err := s.joined()
		if err != nil {
			return err
		}
		shards = &clusterShards{s, node, command.Module, cluster.Query{Unrestricted: true, Args: args}}
	}
	if err := session.AdmitGather(command); err != nil {
		return err
	}
	return errors.Join(session.Lead(command, args, shards, s.ctx.Done()), session.Settle())
}

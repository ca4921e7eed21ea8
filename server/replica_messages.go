package server

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/shoal/shoal/cluster/relay"
	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/replication"
)

// messagesLink makes replication.SyncCommand open a relay link. A standalone
// replica takes its primary's messages that way, which keeps them out of the log.
const messagesLink = "messages"

// messageSource is the primary whose messages a standalone replica listens to.
type messageSource struct {
	mu      sync.Mutex
	primary replication.Address
	stop    context.CancelFunc
}

// followMessages makes the relay link follow the replication link.
func (s *Server) followMessages() {
	if s.config.Load().ClusterEnabled || s.whileLoading() != nil {
		return
	}
	u := &s.upstream
	u.mu.Lock()
	defer u.mu.Unlock()
	primary := s.replication.Replication().Primary
	if primary == u.primary {
		return
	}
	if u.stop != nil {
		u.stop()
	}
	if u.primary = primary; primary == (replication.Address{}) {
		return
	}
	run := s.relay.Follow(topology.NodeID(primary.String()), func(ctx context.Context) (net.Conn, error) {
		if s.replication.Replication().FromRedis {
			return nil, errors.New("a Redis server's messages come with its writes")
		}
		// A refusal needs no explaining: the replication link logs the same one.
		return s.replication.Dial(ctx, primary, replication.SyncCommand, messagesLink)
	}, s.registry.Sink())
	ctx, stop := context.WithCancel(s.ctx)
	u.stop = stop
	go run(ctx)
}

func (s *Server) publishFromRedis(sharded bool, channel, payload []byte) {
	kind, sink := relay.Channel, s.registry.Sink()
	if sharded {
		kind = relay.ShardChannel
	}
	sink.Publish(kind, channel, payload)
	sink.Send()
}

func (s *Server) forwardMessages(conn net.Conn) {
	defer context.AfterFunc(s.ctx, func() { conn.Close() })()
	s.relay.Forward(conn, func() {})
}

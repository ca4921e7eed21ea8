package server

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/internal/resp"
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
		return s.dialMessages(ctx, primary)
	}, s.registry.Sink())
	ctx, stop := context.WithCancel(s.ctx)
	u.stop = stop
	go run(ctx)
}

// dialMessages need not explain a refusal: the replication link logs the same one.
func (s *Server) dialMessages(ctx context.Context, primary replication.Address) (net.Conn, error) {
	const timeout = 10 * time.Second
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", primary.String())
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(timeout))
	call := func(name, arg string) error {
		const ok = "+OK\r\n"
		reply := make([]byte, len(ok))
		_, err := conn.Write(resp.AppendCommand(nil, name, []byte(arg)))
		if err == nil {
			_, err = io.ReadFull(conn, reply)
		}
		if err == nil && string(reply) != ok {
			err = errors.New("the primary refused " + name)
		}
		return err
	}
	if password := s.config.Load().MasterAuth; password != "" {
		err = call("AUTH", password)
	}
	if err == nil {
		err = call(replication.SyncCommand, messagesLink)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, conn.SetDeadline(time.Time{})
}

func (s *Server) forwardMessages(conn net.Conn) {
	defer context.AfterFunc(s.ctx, func() { conn.Close() })()
	s.relay.Forward(conn, func() {})
}

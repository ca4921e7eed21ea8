package traffic

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/drill/history"
)

const (
	// The pauses keep the drill from starving the nodes of a small machine.
	followerPause = time.Millisecond
	pinnedPause   = 5 * time.Millisecond
	// retryPause is the mean. It is drawn at random so that the clients spread out.
	retryPause = 15 * time.Millisecond
	// A request is also given up as soon as its shard has a new primary.
	requestTimeout = time.Second
	dialTimeout    = 200 * time.Millisecond
	// A pinned reader gives up early, so that a node which thaws finds a read
	// waiting that began after it was deposed.
	pinnedReadTimeout = 200 * time.Millisecond
)

// client makes one kind of operation, one at a time.
type client struct {
	traffic *Traffic
	kind    history.Kind
	// session changes with each connection.
	session int32
	lastKey string
	ops     map[string][]history.Op
	errors  map[string]int
}

func (t *Traffic) newClient(kind history.Kind) *client {
	c := &client{traffic: t, kind: kind, session: t.sessions.Add(1), ops: map[string][]history.Op{}, errors: map[string]int{}}
	t.clients = append(t.clients, c)
	return c
}

// follow is the life of a cluster client.
func (c *client) follow(ctx context.Context, s *shard) {
	for ctx.Err() == nil {
		route := s.currentRoute()
		if route.ctx == nil {
			Sleep(ctx, watchInterval)
			continue
		}
		cluster := redis.NewClusterClient(&redis.ClusterOptions{
			ClusterSlots: func(context.Context) ([]redis.ClusterSlot, error) {
				return []redis.ClusterSlot{{Start: s.slot, End: s.slot, Nodes: []redis.ClusterNode{{Addr: route.addr}}}}, nil
			},
			// The count of redirects also covers resending after a timeout.
			MaxRedirects: -1, MaxRetries: -1, DialerRetries: 1, PoolSize: 1, DisableRoutingPolicies: true,
			DialTimeout: dialTimeout, ReadTimeout: requestTimeout,
			Username: c.traffic.access.User, Password: c.traffic.access.Password, TLSConfig: c.traffic.access.TLS, Protocol: 2, DisableIdentity: true,
		})
		session(route.ctx, cluster, func() bool {
			op, err := c.operate(ctx, cluster, s)
			if address, asked := redis.IsAskError(err); asked {
				op, err = c.ask(ctx, address, s)
			}
			if err == nil && op.Kind == history.Write {
				s.mu.Lock()
				s.acks, s.lastCall = append(s.acks, op.Return), max(s.lastCall, op.Call)
				s.mu.Unlock()
			}
			if err != nil && route.ctx.Err() == nil {
				c.errors[cause(err)]++
			}
			return c.rest(route.ctx, followerPause, err)
		})
	}
}

// ask follows an ASK. It operates on the same key, which is all that the source has vouched for.
func (c *client) ask(ctx context.Context, address string, s *shard) (history.Op, error) {
	node := c.traffic.access.At(address).Connect()
	defer node.Close()
	connection := node.Conn()
	defer connection.Close()
	if err := connection.Do(ctx, "asking").Err(); err != nil {
		return history.Op{}, err
	}
	return c.operateOn(ctx, connection, s, c.lastKey)
}

// stay is the life of a pinned client.
func (c *client) stay(ctx context.Context, n *node) {
	timeout := requestTimeout
	if c.kind == history.Read {
		timeout = pinnedReadTimeout
	}
	for ctx.Err() == nil {
		connection := redis.NewClient(&redis.Options{
			Addr: n.addr, MaxRetries: -1, DialerRetries: 1, PoolSize: 1, DialTimeout: dialTimeout, ReadTimeout: timeout,
			Username: c.traffic.access.User, Password: c.traffic.access.Password, TLSConfig: c.traffic.access.TLS, Protocol: 2, DisableIdentity: true,
			OnConnect: func(ctx context.Context, conn *redis.Conn) error {
				if c.kind != history.ReplicaRead {
					return nil
				}
				c.session = c.traffic.sessions.Add(1)
				return conn.ReadOnly(ctx).Err()
			},
		})
		session(ctx, connection, func() bool {
			role := n.role.Load()
			if role == nil || c.kind == history.ReplicaRead && !role.replica {
				return Sleep(ctx, watchInterval)
			}
			_, err := c.operate(ctx, connection, role.shard)
			return c.rest(ctx, pinnedPause, err)
		})
	}
}

// rest pauses after an operation, and reports whether its connection is still good.
func (c *client) rest(ctx context.Context, pause time.Duration, err error) bool {
	if err != nil {
		pause = rand.N(2 * retryPause)
	}
	return Sleep(ctx, pause*time.Duration(c.traffic.pauses)) && (err == nil || IsReply(err))
}

func (c *client) operate(ctx context.Context, connection redis.Cmdable, s *shard) (history.Op, error) {
	c.lastKey = s.currentKey()
	return c.operateOn(ctx, connection, s, c.lastKey)
}

func (c *client) operateOn(ctx context.Context, connection redis.Cmdable, s *shard, key string) (history.Op, error) {
	op := history.Op{Kind: c.kind, Call: c.traffic.Now()}
	var reply int64
	var err error
	if c.kind == history.Write {
		op.Token = history.Token(c.traffic.tokens.Add(1))
		reply, err = connection.RPush(ctx, key, int64(op.Token)).Result()
		op.Position = int32(reply)
	} else {
		if reply, err = connection.LIndex(ctx, key, -1).Int64(); errors.Is(err, redis.Nil) {
			err = nil
		}
		op.Token = history.Token(reply)
	}
	op.Return, op.Client = c.traffic.Now(), c.session
	switch {
	case err != nil && (c.kind != history.Write || IsReply(err) || isUnsent(err)):
		return op, err
	case err != nil:
		op.Kind = history.UnknownWrite
	case c.kind == history.Write:
		s.writes.Add(1)
	}
	c.ops[key] = append(c.ops[key], op)
	return op, err
}

// IsReply reports whether the server refused, which says that nothing happened.
func IsReply(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

func isUnsent(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}

func cause(err error) string {
	switch {
	case IsReply(err):
		code, _, _ := strings.Cut(err.Error(), " ")
		return code
	case isUnsent(err):
		return "no connection"
	case errors.Is(err, os.ErrDeadlineExceeded):
		return "timeout"
	}
	return "connection closed"
}

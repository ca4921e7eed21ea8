package census

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/health"
	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/internal/sleep"
)

const largestBatch = 1000

// typeByEncoding saves asking for the type.
var typeByEncoding = map[string]string{
	"int": "string", "embstr": "string", "intset": "set", "listpackex": "hash", "quicklist": "list", "skiplist": "zset", "stream": "stream",
}

// lengthCommands are by type and encoding.
var lengthCommands = map[[2]string]string{
	{"hash", "hashtable"}: "hlen", {"set", "hashtable"}: "scard", {"zset", "skiplist"}: "zcard", {"list", "quicklist"}: "llen", {"stream", "stream"}: "xlen",
}

// source is the node that answers for a shard.
type source struct {
	*health.Node
	server remote.Server
	// settings is empty if the user may not read them.
	settings remote.Fields
	// touches is set if reading a key counts as a use of it. Then only commands that never do are sent.
	touches bool
	// readBytes is how much of the keys' contents has been asked for, and partial says that more was passed over.
	readBytes int64
	partial   bool
	hits      int64
}

// connect returns a client whose reads leave as little trace as the server allows.
func (s *source) connect(db int) *redis.Client {
	options := s.server.Options()
	options.DB, options.ReadTimeout = db, 30*time.Second
	options.OnConnect = func(ctx context.Context, conn *redis.Conn) error {
		s.touches = conn.Do(ctx, "client", "no-touch", "on").Err() != nil
		if s.Info["shoal_version"] != "" {
			_ = conn.Do(ctx, "client", "no-stats", "on") // A user may lack the right.
		}
		if s.Role == health.Replica && s.Info["cluster_enabled"] == "1" {
			return conn.ReadOnly(ctx).Err()
		}
		return nil
	}
	return redis.NewClient(options)
}

// scan is a walk over one database of one node.
type scan struct {
	*source
	*ledger
	db     int
	client *redis.Client
}

// run looks at no more than rate keys a second, unless that is 0.
func (s *scan) run(ctx context.Context, rate int, progress func(seen int64)) error {
	size := largestBatch
	if rate > 0 {
		size = min(size, rate/10+1)
	}
	for cursor := uint64(0); ; {
		began := time.Now()
		names, next, err := s.client.Scan(ctx, cursor, "", int64(size)).Result()
		if err != nil {
			return err
		}
		// SCAN's count is only a hint.
		for batch := range slices.Chunk(names, size) {
			keys, err := s.describe(ctx, batch)
			if err != nil {
				return err
			}
			progress(s.addKeys(keys))
		}
		if rate > 0 {
			if err := sleep.For(ctx, time.Duration(len(names))*time.Second/time.Duration(rate)-time.Since(began)); err != nil {
				return err
			}
		}
		if cursor = next; cursor == 0 {
			return nil
		}
	}
}

// describe leaves out the keys that have gone, or that the node refuses.
func (s *scan) describe(ctx context.Context, names []string) ([]*Key, error) {
	type questions struct {
		encoding  *redis.StringCmd
		size, ttl *redis.IntCmd
	}
	batch, asked := s.client.Pipeline(), make([]questions, len(names))
	for i, name := range names {
		asked[i] = questions{batch.ObjectEncoding(ctx, name), batch.MemoryUsage(ctx, name), askInt(ctx, batch, "pttl", name)}
	}
	if err := send(ctx, batch); err != nil {
		return nil, err
	}
	keys, untyped := make([]*Key, 0, len(names)), map[*Key]*redis.StatusCmd{}
	for i, q := range asked {
		if !s.answered(q.encoding, q.size, q.ttl) {
			continue
		}
		key := &Key{Name: names[i], DB: s.db, Node: s.Addr, Encoding: q.encoding.Val(), Bytes: q.size.Val(), Expiring: q.ttl.Val() >= 0}
		if key.Type = typeByEncoding[key.Encoding]; key.Type == "" {
			untyped[key] = batch.Type(ctx, key.Name)
		}
		keys = append(keys, key)
	}
	if err := send(ctx, batch); err != nil {
		return nil, err
	}
	for key, reply := range untyped {
		if s.answered(reply) {
			key.Type = reply.Val()
		}
	}
	keys = slices.DeleteFunc(keys, func(key *Key) bool { return key.Type == "" || key.Type == "none" })
	if s.touches {
		return keys, nil
	}
	return keys, s.lookInside(ctx, keys)
}

// lookInside takes a refusal to mean that a key has changed, and learns nothing from it.
func (s *scan) lookInside(ctx context.Context, keys []*Key) error {
	batch, lengths := s.client.Pipeline(), map[*Key]*redis.IntCmd{}
	var large []*Key
	for _, key := range keys {
		if command := lengthCommands[[2]string{key.Type, key.Encoding}]; command != "" {
			large, lengths[key] = append(large, key), askInt(ctx, batch, command, key.Name)
		}
	}
	if err := s.read(ctx, batch); err != nil {
		return err
	}
	for key, length := range lengths {
		key.Items = length.Val()
	}
	if err := s.findPending(ctx, large); err != nil {
		return err
	}
	return s.findThresholds(ctx, large)
}

// read is send for commands that Redis counts as hits, and that its statistics cannot tell from an application's.
func (s *source) read(ctx context.Context, batch redis.Pipeliner) error {
	if s.Info["shoal_version"] == "" {
		s.hits += int64(batch.Len())
	}
	return send(ctx, batch)
}

func askInt(ctx context.Context, batch redis.Pipeliner, command, name string) *redis.IntCmd {
	reply := redis.NewIntCmd(ctx, command, name)
	_ = batch.Process(ctx, reply) // It only queues.
	return reply
}

// send fails only if the node is lost. Each command keeps its own refusal.
func send(ctx context.Context, batch redis.Pipeliner) error {
	replies, _ := batch.Exec(ctx)
	for _, reply := range replies {
		if err := reply.Err(); err != nil {
			if _, refused := errors.AsType[redis.Error](err); !refused || strings.HasPrefix(err.Error(), "LOADING") {
				return err
			}
		}
	}
	return nil
}

func (s *scan) answered(replies ...redis.Cmder) bool {
	for _, reply := range replies {
		if err := reply.Err(); err != nil {
			if !errors.Is(err, redis.Nil) {
				s.skip(fmt.Errorf("%s answered %s with: %w", s.Addr, strings.ToUpper(reply.Name()), err))
			}
			return false
		}
	}
	return true
}

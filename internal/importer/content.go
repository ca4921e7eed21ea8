package importer

import (
	"bytes"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/internal/resp"
	keyspace "github.com/shoal/shoal/shard"
)

// content is what a key holds, in brief. The zero value is a missing key.
type content struct {
	digest   uint64
	deadline int64
}

// at treats a key as gone once its deadline has passed.
func (c content) at(now int64) content {
	if c.digest == 0 || c.deadline != 0 && c.deadline < now {
		return content{}
	}
	return c
}

func contentOf(payload []byte, deadline, now int64) (content, error) {
	if payload == nil {
		return content{}, nil
	}
	value, err := rdb.OpenDump(payload)
	if err != nil {
		return content{}, err
	}
	digest, err := digestOf(value, now)
	return content{digest, max(deadline, 0)}, err
}

const vectorSet = "vectorset"

func digestOf(value *rdb.Value, now int64) (uint64, error) {
	if value.Kind.ModuleName() != vectorSet {
		return value.Digest(now)
	}
	// Each server links and orders the elements in its own way. The strings are
	// what it was given: names, attributes and vectors.
	var sum uint64
	for item, ok := value.Next(); ok; item, ok = value.Next() {
		if len(item.Member) > 0 {
			sum += xxh3.Hash(item.Member)
		}
	}
	return sum | 1, value.Err()
}

// needsResaving reports whether the source may save a value in another way than
// the target would, as RedisJSON's versions do.
func needsResaving(kind rdb.Kind) bool { return kind.IsModule() && kind.ModuleName() != vectorSet }

// resaver loads and saves values as the target does. It is safe for concurrent use.
type resaver struct {
	commands *engine.Index

	mu      sync.Mutex
	keys    *keyspace.Keyspace // nil until it is needed
	session *keyspace.Session
	reply   resp.Writer
	ahead   keyspace.Lookahead
}

func (r *resaver) close() {
	if r.keys != nil {
		r.keys.Close()
	}
}

// expected returns what the target should hold, given one of the source's values.
func (r *resaver) expected(key, payload []byte, deadline, now int64) (content, error) {
	if value, err := rdb.OpenDump(payload); err != nil || !needsResaving(value.Kind) {
		return contentOf(payload, deadline, now)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.keys == nil {
		keys, err := keyspace.New(keyspace.Options{Databases: 1, Lanes: 1})
		if err != nil {
			return content{}, err
		}
		r.keys, r.session = keys, keys.NewSession(&r.reply)
	}
	if reply := r.run("restore", key, []byte("0"), payload); reply[0] == '-' {
		return content{}, refusal(reply[1:])
	}
	defer r.run("del", key)
	_, payload, _ = bytes.Cut(r.run("dump", key), lineEnd)
	return contentOf(payload, deadline, now)
}

var lineEnd = []byte("\r\n")

// run returns a reply, valid until the next call.
func (r *resaver) run(name string, args ...[]byte) []byte {
	r.reply.Buf = r.reply.Buf[:0]
	request := keyspace.Request{Command: r.commands.Named(name), Args: append([][]byte{[]byte(name)}, args...)}
	if _, err := r.session.Run([]keyspace.Request{request}, &r.ahead); err != nil {
		return []byte("-" + err.Error())
	}
	return bytes.TrimSuffix(r.reply.Buf, lineEnd)
}

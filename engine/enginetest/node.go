// Package enginetest runs commands in tests, and checks on the way what must
// hold for every command.
package enginetest

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/builtin"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/internal/resp"
)

const (
	lanes, databases = 2, 16
	// Start is the time at which a Node's clock stands until it is advanced.
	Start = 1_800_000_000_000
)

// index waits for the extension under test to register.
var index = sync.OnceValue(func() *engine.Index { return engine.NewIndex(builtin.All()...) })

var logIndex = sync.OnceValue(func() *engine.Index { return engine.NewIndex(append(builtin.All(), engine.LoggedCommands)...) })

// Node is a keyspace, and a replica that is fed its effects. When the test ends
// the two must be equal, every value must survive DUMP and RESTORE, and deleting
// every key must free all memory.
type Node struct {
	// Limits may be changed between commands.
	Limits engine.Limits
	// Call is the primary's.
	Call *engine.Call
	// ManualSteps keeps Do from finishing the indexers' background work after each command.
	ManualSteps bool

	t       testing.TB
	replica *engine.Call
}

// New makes an empty Node.
func New(t testing.TB) *Node {
	n := &Node{t: t, Limits: engine.DefaultLimits()}
	n.Call, n.replica = n.newCall(1), n.newCall(2)
	n.Call.Logging, n.replica.Expiry = true, engine.Ignore
	t.Cleanup(n.check)
	return n
}

func (n *Node) newCall(seed uint64) *engine.Call {
	c := &engine.Call{Reply: &resp.Writer{}, Limits: &n.Limits, Random: rand.New(rand.NewPCG(seed, 0))}
	for range lanes {
		store, err := engine.NewStore(lanes, databases)
		if err != nil {
			n.t.Fatal(err)
		}
		n.t.Cleanup(store.Close)
		c.Stores = append(c.Stores, store)
	}
	c.Extensions = engine.NewExtensions(c.Stores, false, func() int64 { return n.Call.Now() })
	c.SetNow(Start)
	return c
}

func run(c *engine.Call, args [][]byte) (verbatim bool, err error) {
	c.Reply.Buf = c.Reply.Buf[:0]
	commands := index()
	if !c.Logging {
		commands = logIndex()
	}
	command, err := commands.Resolve(args)
	if err != nil {
		c.Reply.Error(err.Error())
		return false, err
	}
	defer refresh(c)
	return c.Run(command, args)
}

func refresh(c *engine.Call) {
	for _, store := range c.Stores {
		store.Refresh()
	}
}

// Step gives each lane's indexers one step of background work, and reports whether any has more.
func (n *Node) Step() (more bool) {
	for _, store := range slices.Concat(n.Call.Stores, n.replica.Stores) {
		more = store.StepIndexers() || more
	}
	return more
}

func argsOf(words []string) [][]byte {
	args := make([][]byte, len(words))
	for i, word := range words {
		args[i] = []byte(word)
	}
	return args
}

// Do runs a command and returns its reply.
func (n *Node) Do(words ...string) Reply {
	n.t.Helper()
	args, before := argsOf(words), n.changes()
	verbatim, err := run(n.Call, args)
	if n.changes() != before && (err != nil || n.Call.Command.Flags&engine.Write == 0 && words[0] != "PFCOUNT") {
		n.t.Fatalf("%q changed the data, though it failed or is no write: %v", words, err)
	}
	if verbatim {
		n.Call.Effects.Add(n.Call.DB, words[0], args[1:]...)
	}
	for n.replicate(); !n.ManualSteps && n.Step(); {
	}
	reply, rest := ParseReply(n.Call.Reply.Buf)
	if reply.Kind == 0 || len(rest) > 0 {
		n.t.Fatalf("%q did not write exactly one reply: %q", words, n.Call.Reply.Buf)
	}
	return reply
}

// Sweep searches for expired keys and fields in steps of about limit, and counts them.
func (n *Node) Sweep(limit int) (count int) {
	for _, store := range n.Call.Stores {
		for ended := false; !ended; {
			var expired int
			_, expired, ended = n.Call.Sweep(store, limit)
			count += expired
			store.Refresh()
			n.replicate()
		}
	}
	return count
}

// Hidden runs a read on the replica, which hides what has expired.
func (n *Node) Hidden(words ...string) Reply {
	n.replica.SetNow(n.Call.Now())
	n.replica.DB, n.replica.Expiry = n.Call.DB, engine.Hide
	_, _ = run(n.replica, argsOf(words))
	n.replica.Expiry = engine.Ignore
	reply, _ := ParseReply(n.replica.Reply.Buf)
	return reply
}

func (n *Node) changes() (count int64) {
	for _, store := range n.Call.Stores {
		count += store.Stats.Changes
	}
	return count
}

// ReloadReplica rebuilds a key on the replica, as a restart or a full sync
// would, which may leave it in another form.
func (n *Node) ReloadReplica(name string) {
	n.replica.CloseAll()
	k := n.replica.WriteAny(n.Call.DB, []byte(name))
	value, err := rdb.OpenDump(k.AppendDump(nil))
	if err == nil {
		err = k.Restore(value, k.Deadline())
	}
	if err != nil {
		n.t.Fatal(err)
	}
}

func (n *Node) replicate() {
	if n.Call.Effects.Empty() {
		return
	}
	var entry []byte
	n.replica.DB, entry = n.Call.Effects.Take()
	for parser := (resp.Parser{MaxBulkBytes: math.MaxInt64}); len(entry) > 0; {
		args, length, _ := parser.Parse(entry, nil)
		if entry = entry[length:]; engine.Is(args[0], "multi") || engine.Is(args[0], "exec") {
			continue
		}
		if _, err := run(n.replica, args); err != nil {
			n.t.Fatalf("the replica refused %q: %v", args, err)
		}
	}
}

// Contents describes a value by its items, sorted unless they are a list's.
func Contents(v engine.Value) string {
	value, err := rdb.OpenDump(v.AppendDump(nil))
	if err != nil {
		return err.Error()
	}
	if value.Kind == rdb.Stream {
		return streamContents(value)
	}
	if value.Kind == rdb.Array || value.Kind.IsModule() { // Equal ones are saved alike.
		return string(v.AppendDump(nil))
	}
	var items [][]byte
	for item, ok := value.Next(); ok; item, ok = value.Next() {
		items = append(items, rdb.AppendScore(rdb.AppendString(rdb.AppendString(rdb.AppendUint(nil, uint64(item.Deadline)), item.Member), item.Value), item.Score+0))
	}
	if value.Kind != rdb.List {
		slices.SortFunc(items, bytes.Compare)
	}
	return v.Type.Definition().Name() + string(bytes.Join(items, nil))
}

// streamContents leaves out how entries are chunked, and when consumers were last seen.
func streamContents(value *rdb.Value) string {
	var text []byte
	value.ReadStream(func(part rdb.StreamPart) error {
		switch p := part.(type) {
		case *rdb.StreamNode:
			return nil
		case *rdb.StreamEntry:
			p.Shared = false
		case *rdb.StreamConsumer:
			p.SeenAt = 0
		}
		text = fmt.Appendf(text, "%T%[1]v", part)
		return nil
	})
	return fmt.Sprint(string(text), value.Err())
}

func (n *Node) check() {
	if n.t.Failed() {
		return
	}
	primary, replica := n.Call, n.replica
	if !maps.EqualFunc(primary.Extensions.Definitions(), replica.Extensions.Definitions(), maps.Equal) {
		n.t.Fatal("the definitions differ on the replica")
	}
	primary.Expiry = engine.Ignore
	for db := range databases {
		if primary.DB, replica.DB = db, db; primary.KeyCount() != replica.KeyCount() {
			n.t.Fatalf("database %d has %d keys, and %d on the replica", db, primary.KeyCount(), replica.KeyCount())
		}
		for slot := 0; slot < hashslot.Count && primary.KeyCount() > 0; slot++ {
			for name := range primary.SlotKeys(slot) {
				n.checkKey(name)
			}
		}
	}
	for _, c := range []*engine.Call{primary, replica} {
		// A snapshot keeps the flush from dropping the arena whole.
		for _, store := range c.Stores {
			store.BeginSnapshot()
			store.AbandonSnapshot()
		}
		c.FlushAll(true)
		for _, store := range c.Stores {
			for done := false; !done; {
				_, done = store.SnapshotStep(nil, nil)
			}
			for store.FreeRetired() {
			}
			if used := store.Arena().Used(); used != 0 {
				n.t.Errorf("%d bytes were never freed", used)
			}
		}
	}
}

func (n *Node) checkKey(name []byte) {
	n.Call.CloseAll()
	n.replica.CloseAll()
	ours, theirs := n.Call.Peek(name), n.replica.WriteAny(n.replica.DB, name)
	want := Contents(ours.Value)
	if !theirs.Exists() || Contents(theirs.Value) != want || theirs.Deadline() != ours.Deadline() {
		n.t.Fatalf("key %q differs on the replica", name)
	}
	if theirs.CopyFrom(ours); Contents(theirs.Value) != want {
		n.t.Fatalf("key %q does not survive being saved and loaded", name)
	}
}

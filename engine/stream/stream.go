// Package stream is the stream type and its commands.
//
// A key's record holds a header. Entries lie in chunks, and one kind of B+tree
// orders the chunks, groups, consumers, pending lists and idempotent ids.
//
// A command that depends on the time is logged with the option NOW, which only
// the log may use. An approximate trim is logged as an exact one, since a
// replica may have cut its chunks elsewhere. A consumer's seen time is like a
// key's idle time: a poll that finds nothing moves it, and is not logged.
package stream

import (
	"bytes"
	"iter"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/btree"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/resp"
)

// Type is the stream. Unlike other collections, it outlives its last entry.
var Type = engine.Register(definition{})

// Commands are all of the package's.
var Commands = slices.Concat(groupCommands, infoCommands, engine.Family(engine.InStream,
	slices.Concat(addCommands, removeCommands, readCommands, pendingCommands, claimCommands, idempotencyCommands)))

// maxEntryBytes bounds an entry, and a chunk of several.
const maxEntryBytes = 1 << 30

type header struct {
	chunks btree.Tree[chunk] // none is without a live entry
	// added counts every entry that there has ever been.
	length, added    int64
	last, maxDeleted entryID
	groups           directory[group]
	receipts         receipts
}

// stream is a key's value. Its header is nil if the key does not exist.
type stream struct {
	*header
	a *arena.Arena
}

func streamOf(v engine.Value) stream {
	if v.Bytes == nil {
		return stream{}
	}
	return stream{arena.View[header](v.Bytes), v.Arena}
}

func (s stream) exists() bool { return s.header != nil }

func create(k *engine.Key) stream {
	k.Create(Type, 0, arena.SizeOf[header]())
	s := streamOf(k.Value)
	*s.header = header{receipts: receipts{seconds: usualSeconds, entries: usualEntries}}
	return s
}

func forReading(c *engine.Call, name []byte) (stream, error) {
	k, err := c.Read(name, Type)
	if err != nil {
		return stream{}, err
	}
	s := streamOf(k.Value)
	k.Close()
	return s, nil
}

func forWriting(c *engine.Call, name []byte) (*engine.Key, stream, error) {
	return opened(c.Write(name, Type))
}

// forConsuming is forWriting that counts as a read.
func forConsuming(c *engine.Call, name []byte) (*engine.Key, stream, error) {
	return opened(c.Update(name, Type))
}

func opened(k *engine.Key, err error) (*engine.Key, stream, error) {
	if err != nil {
		return nil, stream{}, err
	}
	return k, streamOf(k.Value), nil
}

func chunkAt(id entryID) btree.Probe[chunk] { return func(c *chunk) int { return c.base.compare(id) } }

// startChunk adds a last chunk, which must get an entry with that id at once.
func (s stream) startChunk(id entryID, names [][]byte, step int) *chunk {
	const likelyBytes = 4096
	spare := 0
	if before := s.chunks.Last(s.a); before != nil {
		before.seal(s.a)
		spare = min(int(before.used), likelyBytes)
	}
	s.chunks.Insert(s.a, chunkAt(id), newChunk(s.a, id, names, step, spare))
	return s.chunks.Last(s.a)
}

// add appends an entry, whose fields have size bytes in all.
func (s stream) add(id entryID, fields [][]byte, size int, limits *engine.Limits) {
	mostBytes := maxEntryBytes
	if limits.StreamNodeBytes > 0 {
		mostBytes = min(mostBytes, limits.StreamNodeBytes)
	}
	c := s.chunks.Last(s.a)
	if c == nil || int(c.used)+size >= mostBytes || limits.StreamNodeEntries > 0 && int(c.total) >= limits.StreamNodeEntries ||
		!c.decode(c.bytes(s.a), c.tail).id.less(id) { // XSETID can go back past a deleted entry.
		s.startChunk(id, fields, 2).add(s.a, id, fields, true)
	} else {
		c.add(s.a, id, fields, c.hasNames(s.a, fields))
	}
	s.last = id
	s.length++
	s.added++
}

func (s stream) dropChunk(c *chunk) {
	s.length -= int64(c.live)
	s.a.Free(c.block)
	s.chunks.Remove(s.a, chunkAt(c.base))
}

// find returns a live entry and its chunk, or a nil chunk.
func (s stream) find(id entryID) (*chunk, entry) {
	if c := s.chunks.Floor(s.a, chunkAt(id)); c != nil {
		if e, found := c.seek(c.bytes(s.a), id); found && e.id == id {
			return c, e
		}
	}
	return nil, entry{}
}

// delete reports whether there was such an entry.
func (s stream) delete(id entryID) bool {
	c, e := s.find(id)
	if c == nil {
		return false
	}
	s.length--
	if c.erase(c.bytes(s.a), e); c.live == 0 {
		s.dropChunk(c)
	}
	if s.maxDeleted.less(id) {
		s.maxDeleted = id
	}
	return true
}

// firstID returns the id of the first entry, or minID.
func (s stream) firstID() entryID {
	if c := s.chunks.First(s.a); c != nil {
		return c.decode(c.bytes(s.a), c.head).id
	}
	return minID
}

// topID returns the id of the last entry, or minID.
func (s stream) topID() entryID {
	for e := range s.downFrom(maxID) {
		return e.id
	}
	return minID
}

// upFrom yields the entries from an id on, each with its chunk's bytes.
func (s stream) upFrom(id entryID) iter.Seq2[entry, []byte] {
	return func(yield func(entry, []byte) bool) { s.walkUp(id, yield) }
}

func (s stream) walkUp(id entryID, yield func(entry, []byte) bool) {
	c := s.chunks.Floor(s.a, chunkAt(id))
	if c == nil {
		c = s.chunks.First(s.a)
	}
	for ; c != nil; c = s.chunkAfter(c.base) {
		b := c.bytes(s.a)
		for e, found := c.seek(b, id); found; e, found = c.liveFrom(b, e.end) {
			if !yield(e, b) {
				return
			}
		}
	}
}

func (s stream) chunkAfter(base entryID) *chunk {
	if base == maxID {
		return nil
	}
	return s.chunks.Ceiling(s.a, chunkAt(base.next()))
}

// downFrom is upFrom in reverse.
func (s stream) downFrom(id entryID) iter.Seq2[entry, []byte] {
	return func(yield func(entry, []byte) bool) { s.walkDown(id, yield) }
}

func (s stream) walkDown(id entryID, yield func(entry, []byte) bool) {
	offsets := make([]uint32, 0, 128)
	for c := s.chunks.Floor(s.a, chunkAt(id)); c != nil; c = s.chunks.Floor(s.a, chunkAt(c.base.previous())) {
		b := c.bytes(s.a)
		// The last entry is often all that is wanted, and needs no search.
		if e := c.decode(b, c.tail); e.flags&deleted == 0 && !id.less(e.id) && !yield(e, b) {
			return
		}
		offsets = offsets[:0]
		for e, found := c.liveFrom(b, c.head); found && e.at < c.tail && !id.less(e.id); e, found = c.liveFrom(b, e.end) {
			offsets = append(offsets, e.at)
		}
		for _, at := range slices.Backward(offsets) {
			if !yield(c.decode(b, at), b) {
				return
			}
		}
	}
}

// arrayAt makes an array of the count replies written since mark.
func arrayAt(w *resp.Writer, mark int, count int64) { w.Before(mark, func() { w.Array(int(count)) }) }

// integer reads an integer argument, with an error of the caller's.
func integer(arg []byte, otherwise engine.Error) (int64, error) {
	n, ok := num.ParseInt(arg)
	if !ok {
		return 0, otherwise
	}
	return n, nil
}

// quoted is engine.Quotable for the errors in which Redis repeats a whole name.
func quoted(name []byte) []byte {
	const longest = 4096
	name, _, _ = bytes.Cut(name[:min(len(name), longest)], []byte{0})
	return name
}

func errSubcommand(c *engine.Call, parent string) error {
	return engine.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.", engine.Quotable(c.Args[1]), parent)
}

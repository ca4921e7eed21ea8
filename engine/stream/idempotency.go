package stream

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/btree"
)

var idempotencyCommands = []engine.Command{
	{
		Name: "xcfgset", Arity: -2, Flags: engine.Write | engine.Fast, Keys: engine.OneKey(engine.RW | engine.Update),
		Syntax: "key [IDMP-DURATION seconds] [IDMP-MAXSIZE count]", Summary: "Sets how long, and how many, idempotent ids a stream keeps.", Run: cmdXCfgSet,
	},
	{
		Name: "xidmprecord", Arity: 5, Flags: engine.Write | engine.DenyOOM | engine.Fast, Keys: engine.OneKey(engine.RW | engine.Update),
		Syntax: "key producer token id", Summary: "Records the idempotent id of an existing entry.", Run: cmdXIdmpRecord,
	},
}

const (
	// A stored stream that names no window has this one.
	usualSeconds, usualEntries = 100, 100
	mostSeconds, mostEntries   = 86_400, 10_000
)

// receipts remembers the entry that each producer's recent tokens (idempotent
// ids) added. Expired ones are ignored, and freed by the next such addition.
type receipts struct {
	producers directory[producerState]
	byAge     btree.Tree[arena.Ref]
	// A receipt lasts seconds from its entry's time, and a producer keeps the newest entries.
	seconds, entries  uint32
	added, duplicates int64
}

type producerState struct {
	tokens directory[receiptState]
	byAge  btree.Tree[arena.Ref]
}

type receiptState struct {
	id       entryID
	producer arena.Ref
}

type (
	producer = named[producerState]
	receipt  = named[receiptState]
)

func (s stream) receipt(block *arena.Ref) *receipt { return arena.At[receipt](s.a, *block) }

func (s stream) compareAge(block *arena.Ref, r *receipt) int {
	other := s.receipt(block)
	if order := other.body.id.compare(r.body.id); order != 0 {
		return order
	}
	return cmp.Or(bytes.Compare(other.name(s.a), r.name(s.a)),
		compareName[producerState](s.a, other.body.producer, arena.At[producer](s.a, r.body.producer).name(s.a)))
}

func (s stream) expired(r *receipt, now int64) bool {
	oldest := now - int64(s.receipts.seconds)*1000
	return oldest > 0 && r.body.id.Millis <= uint64(oldest)
}

func (s stream) recall(name, token []byte, now int64) (id entryID, found bool) {
	if p := s.receipts.producers.get(s.a, name); p != nil {
		if r := p.body.tokens.get(s.a, token); r != nil && !s.expired(r, now) {
			return r.body.id, true
		}
	}
	return id, false
}

// remember adds a receipt, unless the producer has that token.
func (s stream) remember(name, token []byte, id entryID) bool {
	p, _ := s.receipts.producers.obtain(s.a, name)
	return s.issue(p, token, id)
}

func (s stream) issue(p *producer, token []byte, id entryID) bool {
	r, made := p.body.tokens.obtain(s.a, token)
	if !made {
		return false
	}
	r.body = receiptState{id, p.block}
	s.list(p, r)
	if s.receipts.added++; p.body.tokens.Len() > int(s.receipts.entries) {
		s.forget(s.receipt(p.body.byAge.First(s.a)))
	}
	return true
}

func (s stream) list(p *producer, r *receipt) {
	age := func(block *arena.Ref) int { return s.compareAge(block, r) }
	p.body.byAge.Insert(s.a, age, r.block)
	s.receipts.byAge.Insert(s.a, age, r.block)
}

func (s stream) unlist(p *producer, r *receipt) {
	age := func(block *arena.Ref) int { return s.compareAge(block, r) }
	p.body.byAge.Remove(s.a, age)
	s.receipts.byAge.Remove(s.a, age)
}

func (s stream) forget(r *receipt) {
	p := arena.At[producer](s.a, r.body.producer)
	s.unlist(p, r)
	if p.body.tokens.drop(s.a, r); p.body.tokens.Len() == 0 {
		s.receipts.producers.drop(s.a, p)
	}
}

func (s stream) forgetExpired(now int64) {
	for byAge := &s.receipts.byAge; byAge.Len() > 0 && s.expired(s.receipt(byAge.First(s.a)), now); {
		s.forget(s.receipt(byAge.First(s.a)))
	}
}

// tracked counts the producers and receipts that have not expired.
func (s stream) tracked(now int64) (producers, tokens int64) {
	producers, tokens = int64(s.receipts.producers.Len()), int64(s.receipts.byAge.Len())
	for block := range s.receipts.byAge.From(s.a, nil) {
		r := s.receipt(block)
		if !s.expired(r, now) {
			break
		}
		if tokens--; *arena.At[producer](s.a, r.body.producer).body.byAge.Last(s.a) == r.block {
			producers--
		}
	}
	return producers, tokens
}

func (r *receipts) blocks(a *arena.Arena, visit func(arena.Ref)) {
	r.byAge.Blocks(a, visit)
	r.producers.allBlocks(a, visit, func(p *producerState) {
		p.byAge.Blocks(a, visit)
		p.tokens.allBlocks(a, visit, func(*receiptState) {})
	})
}

// digestOf derives a token from an entry's fields, whatever their order. Tokens
// are stored, so it must not change.
func digestOf(fields [][]byte) (digest [16]byte) {
	var sum xxh3.Uint128
	for i := 0; i < len(fields); i += 2 {
		name, value := xxh3.Hash128(fields[i]).Bytes(), xxh3.Hash128(fields[i+1]).Bytes()
		var both [32]byte
		copy(both[copy(both[:], name[:]):], value[:])
		pair := xxh3.Hash128(both[:])
		var carry uint64
		sum.Lo, carry = bits.Add64(sum.Lo, pair.Lo, 0)
		sum.Hi += pair.Hi + carry
	}
	binary.BigEndian.PutUint64(digest[:], sum.Hi)
	binary.BigEndian.PutUint64(digest[8:], sum.Lo)
	return digest
}

// createConfigured makes a stream with the configured window. Whoever replays
// the log may be configured otherwise, so an unusual window is logged.
func createConfigured(c *engine.Call, k *engine.Key) stream {
	s, seconds, entries := create(k), c.Limits.StreamIdmpSeconds, c.Limits.StreamIdmpEntries
	if c.Expiry == engine.Ignore || seconds == usualSeconds && entries == usualEntries {
		return s
	}
	s.receipts.seconds, s.receipts.entries = uint32(seconds), uint32(entries)
	// Only XGROUP can make a stream that has never had an entry.
	c.Effect("XGROUP", []byte("CREATE"), k.Name(), []byte("g"), []byte("0"), []byte("MKSTREAM"))
	c.Effect("XGROUP", []byte("DESTROY"), k.Name(), []byte("g"))
	c.Effect("XCFGSET", k.Name(), []byte("IDMP-DURATION"), []byte(strconv.Itoa(seconds)), []byte("IDMP-MAXSIZE"), []byte(strconv.Itoa(entries)))
	return s
}

func parseWindow(setting *int64, arg []byte, option string, most int64, unit string) (err error) {
	if *setting != 0 {
		return engine.Errorf("ERR %s specified multiple times", option)
	}
	if *setting, err = engine.Int(arg); err == nil && (*setting < 1 || *setting > most) {
		return engine.Errorf("ERR %s must be between 1 and %d %s", option, most, unit)
	}
	return err
}

func cmdXCfgSet(c *engine.Call) error {
	k, s, err := forWriting(c, c.Args[1])
	switch {
	case err != nil:
		return err
	case !s.exists():
		return engine.ErrNoSuchKey
	case len(c.Args) == 2:
		return engine.Error("ERR At least one parameter must be specified")
	}
	var seconds, entries int64
	for args := c.Args[2:]; len(args) > 0; args = args[2:] {
		switch {
		case len(args) > 1 && engine.Is(args[0], "idmp-duration"):
			err = parseWindow(&seconds, args[1], "IDMP-DURATION", mostSeconds, "seconds")
		case len(args) > 1 && engine.Is(args[0], "idmp-maxsize"):
			err = parseWindow(&entries, args[1], "IDMP-MAXSIZE", mostEntries, "entries")
		default:
			err = engine.ErrSyntax
		}
		if err != nil {
			return err
		}
	}
	old := &s.receipts
	emptied := receipts{
		seconds: cmp.Or(uint32(seconds), old.seconds), entries: cmp.Or(uint32(entries), old.entries),
		added: old.added, duplicates: old.duplicates,
	}
	if emptied.seconds != old.seconds || emptied.entries != old.entries {
		old.blocks(s.a, s.a.Free)
		*old = emptied
		k.Changed()
	}
	c.Reply.OK()
	return nil
}

func cmdXIdmpRecord(c *engine.Call) error {
	name, token := c.Args[2], c.Args[3]
	id, err := parseID(c.Args[4], 0)
	switch {
	case err != nil:
		return err
	case len(name) == 0:
		return engine.Error("ERR producer ID must be non-empty")
	case len(token) == 0:
		return engine.Error("ERR idempotent ID must be non-empty")
	}
	k, s, err := forWriting(c, c.Args[1])
	if err != nil {
		return err
	} else if !s.exists() {
		return engine.ErrNoSuchKey
	}
	if in, _ := s.find(id); in == nil {
		return engine.Error("ERR No such message in stream")
	}
	if s.remember(name, token, id) {
		k.Changed()
	} else if recorded, _ := s.recall(name, token, 0); recorded != id {
		return engine.Error("ERR IID already exists for this producer with a different stream ID")
	}
	c.Reply.OK()
	return nil
}

package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/effects"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/psync"
	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/internal/resp"
)

// place is a key in one of the source's databases.
type place struct {
	db  int
	key string
}

// uncopied is the offset of a key that waits to be copied.
const uncopied = math.MaxInt64

// follower is the state of a shard that applies the source's writes.
//
// A write that the target cannot run as it is, or whose outcome there is unknown,
// is replaced by copying its keys from the source. Such a copy is ahead of the
// stream, so the writes to that key are left out until the stream reaches it.
type follower struct {
	position psync.Position
	db       int
	// ahead has the offset at which each such key was copied, and dirty those yet to be.
	ahead  map[place]int64
	dirty  []place
	pruned time.Time
	// expectsResync is set once the shard itself has asked for a new snapshot.
	expectsResync bool
	audit         audit

	// The rest last for one link.
	link    *psync.Link
	acked   *atomic.Int64
	reader  *effects.Reader
	client  *redis.Client
	pending []effects.Command
	// sent has the command behind each of the batch's ops.
	batch  batch
	sent   []write
	places []use
}

type write struct {
	db   int
	args [][]byte
}

// use is a key that a command names.
type use struct {
	db      int
	key     []byte
	changes bool
}

func (s *shard) follow(ctx context.Context, node remote.Server, link *psync.Link, acked *atomic.Int64) error {
	options := node.Options()
	options.ReadTimeout = patience
	s.client = redis.NewClient(options)
	defer s.client.Close()
	s.link, s.acked, s.reader, s.pending, s.position = link, acked, link.Effects(), nil, link.Position
	s.batch.reset()
	s.distrustCopies() // After a failover they may hold writes that were lost.
	err := s.settle(ctx)
	for err == nil {
		if s.stage.Load() == verifying {
			err = s.verifySome(ctx)
		} else {
			err = s.step(ctx, math.MaxInt64)
		}
	}
	return err
}

// advance applies the stream up to an offset that the source has reached.
func (s *shard) advance(ctx context.Context, to int64) (err error) {
	for s.position.Offset < to && err == nil {
		err = s.step(ctx, to)
	}
	return err
}

// step applies the commands that have arrived and start before an offset.
func (s *shard) step(ctx context.Context, limit int64) (err error) {
	if len(s.pending) == 0 {
		if s.pending, err = s.reader.Next(); errors.As(err, new(*effects.Error)) {
			return fmt.Errorf("the stream of %s: %w", s, err)
		} else if err != nil {
			return lost(err)
		}
	}
	var asked bool
	for ; len(s.pending) > 0 && s.pending[0].Start < limit; s.pending = s.pending[1:] {
		switch c := &s.pending[0]; c.Kind {
		case effects.Select:
			s.db, err = strconv.Atoi(string(c.Args[len(c.Args)-1]))
		case effects.Write:
			err = s.route(ctx, c)
			s.lastWrite.Store(c.End)
		case effects.GetAck:
			asked = true
		default:
		}
		if err != nil {
			return err
		}
		s.position.Offset = s.pending[0].End
	}
	if err = s.settle(ctx); err == nil && asked {
		err = lost(s.link.Ack(s.position.Offset, 0))
	}
	return err
}

// settle brings the target up to the shard's position.
func (s *shard) settle(ctx context.Context) error {
	s.flush(ctx)
	if err := s.repair(ctx); err != nil {
		return err
	}
	s.applied.Store(s.position.Offset)
	s.acked.Store(s.position.Offset)
	if len(s.ahead) > 0 && time.Since(s.pruned) > 100*time.Millisecond {
		s.pruned = time.Now()
		maps.DeleteFunc(s.ahead, func(_ place, offset int64) bool { return offset <= s.position.Offset })
	}
	return nil
}

// flush sends the batch. Whatever may have gone wrong is made good by copying.
func (s *shard) flush(ctx context.Context) {
	s.writers[0].try(ctx, s.batch.ops)
	var failed, cutOff bool
	for i := range s.batch.ops {
		err := s.batch.ops[i].err
		if failed = failed || err != nil; !failed {
			continue
		}
		cutOff = cutOff || err != nil && !errors.As(err, new(refusal))
		// A later command may have read what a failed one should have written.
		if uses, _, _ := s.uses(s.sent[i].db, s.sent[i].args); err != nil || len(uses) > 1 {
			s.soil(uses)
		}
	}
	s.batch.reset()
	if s.sent = s.sent[:0]; failed {
		s.target.refresh(ctx)
	}
	if cutOff {
		// Another node may have expired keys before this shard reached it.
		s.stage.Store(verifying)
		s.restartAudit()
	}
}

func (s *shard) restartAudit() {
	if s.stage.Load() == verifying {
		s.audit = audit{}
		s.checked.Store(0)
	}
}

func (s *shard) soil(uses []use) {
	for _, u := range uses {
		if u.changes {
			s.markDirty(place{u.db, string(u.key)})
		}
	}
}

func (s *shard) markDirty(p place) {
	if s.ahead == nil {
		s.ahead = map[place]int64{}
	}
	if s.ahead[p] != uncopied {
		s.ahead[p], s.dirty = uncopied, append(s.dirty, p)
	}
}

func (s *shard) distrustCopies() {
	for p := range s.ahead {
		s.markDirty(p)
	}
}

// uses returns a command's keys, valid until the next call.
func (s *shard) uses(db int, args [][]byte) ([]use, *engine.Command, error) {
	command, err := s.commands.Resolve(args)
	if err != nil {
		return nil, nil, err
	}
	uses := s.places[:0]
	for key, flags := range command.KeysIn(args) {
		uses = append(uses, use{db, key, flags&engine.RO == 0})
	}
	switch command.Name {
	case "move":
		other, _ := strconv.Atoi(string(args[2]))
		uses = append(uses, use{other, args[1], true})
	case "copy":
		for i := 3; i+1 < len(args); i++ {
			if engine.Is(args[i], "db") {
				uses[1].db, _ = strconv.Atoi(string(args[i+1]))
			}
		}
	}
	s.places = uses
	return uses, command, nil
}

// route adds a write to the batch, or marks its keys for copying.
func (s *shard) route(ctx context.Context, c *effects.Command) error {
	uses, command, err := s.uses(s.db, c.Args)
	if len(uses) == 0 {
		return s.applyKeyless(ctx, c.Args, err)
	}
	slot := hashslot.Of(uses[0].key)
	if !s.slots.Has(slot) {
		return nil // The slot is moving here, and will be copied anew.
	}
	db, wanted, err := s.targetDB(ctx, s.db)
	if err != nil {
		return err
	}
	// SORT reads keys that it does not name.
	direct, covered := wanted && command.Name != "sort", true
	for i, u := range uses {
		isAhead := len(s.ahead) > 0 && s.ahead[place{u.db, string(u.key)}] >= c.End
		covered = covered && (isAhead || !u.changes)
		direct = direct && !isAhead && u.db == s.db && (i == 0 || !s.target.clustered || hashslot.Of(u.key) == slot)
	}
	switch {
	case direct:
		s.batch.ops = append(s.batch.ops, op{db: db, slot: slot, request: c.Encoded})
		s.sent = append(s.sent, write{s.db, c.Args})
	case covered:
	case command.Name == "del" || command.Name == "unlink":
		s.split(db, wanted, c, "UNLINK", 1)
	case command.Name == "mset" || command.Name == "msetnx":
		s.split(db, wanted, c, "SET", 2)
	default:
		s.soil(slices.DeleteFunc(uses, func(u use) bool { return s.ahead[place{u.db, string(u.key)}] >= c.End }))
	}
	return nil
}

// split sends a command on many keys as one for each.
func (s *shard) split(db int, wanted bool, c *effects.Command, name string, stride int) {
	for args := range slices.Chunk(c.Args[1:], stride) {
		if wanted && s.ahead[place{s.db, string(args[0])}] < c.End {
			s.batch.add(db, name, args...)
			s.sent = append(s.sent, write{s.db, append([][]byte{[]byte(name)}, args...)})
		}
	}
}

var errResync = errors.New("a write cannot be repeated on the target, so the shard is copied again")

// applyKeyless takes a write that names no key. unknown is why it is none of the engine's.
func (s *shard) applyKeyless(ctx context.Context, args [][]byte, unknown error) error {
	s.flush(ctx)
	switch name := args[0]; {
	case engine.Is(name, "function") && len(args) > 1:
		return s.changeFunctions(ctx, args)
	case engine.Is(name, "flushall"):
		return s.flushTarget(ctx, everyDB)
	case engine.Is(name, "flushdb"):
		switch s.onlyDB {
		case everyDB:
			return s.flushTarget(ctx, s.db)
		case s.db:
			return s.flushTarget(ctx, 0)
		}
		return nil
	case engine.Is(name, "cluster") && len(args) > 1 && engine.Is(args[1], "syncslots"):
		return nil // Valkey's note that slots are moving.
	case engine.Is(name, "swapdb") && s.swapDatabases(ctx, args):
		return nil
	case engine.Is(name, "swapdb") || engine.Is(name, "trimslots") || engine.Is(name, "sflush") || engine.Is(name, "cluster"):
		s.position, s.expectsResync = psync.Position{}, true
		s.stage.Store(copying)
		return lostLink{errResync}
	}
	return fmt.Errorf("%s made a write that Shoal lacks, %.64q: %w", s, args[0], cmp.Or(unknown, errors.ErrUnsupported))
}

// swapDatabases reports whether the target could simply do the same.
func (s *shard) swapDatabases(ctx context.Context, args [][]byte) bool {
	if s.onlyDB != everyDB || s.target.clustered || s.target.shared || len(args) != 3 {
		return false
	}
	swap := []op{{request: resp.AppendCommand(nil, "SWAPDB", args[1:]...)}}
	s.writers[0].try(ctx, swap)
	for _, p := range slices.Collect(maps.Keys(s.ahead)) {
		for _, arg := range args[1:] {
			db, _ := strconv.Atoi(string(arg))
			s.markDirty(place{db, p.key})
		}
	}
	s.restartAudit()
	return swap[0].err == nil
}

func (s *shard) flushTarget(ctx context.Context, db int) error {
	if err := s.target.purge(ctx, &s.slots, db); err != nil {
		return fmt.Errorf("%s was flushed, but %w", s, err)
	}
	s.distrustCopies()
	return nil
}

// changeFunctions allows for every shard of a cluster making the same change.
func (s *shard) changeFunctions(ctx context.Context, args [][]byte) error {
	var err error
	switch verb, last := args[1], string(args[len(args)-1]); {
	case engine.Is(verb, "load"):
		return s.target.loadLibraries(ctx, []string{last}, s.replace)
	case engine.Is(verb, "restore") && len(args) > 2:
		var sources []string
		if sources, err = rdb.OpenLibraries(args[2]); err == nil && engine.Is([]byte(last), "flush") {
			err = s.target.dropLibraries(ctx, "")
		}
		if err == nil {
			err = s.target.loadLibraries(ctx, sources, s.replace)
		}
	case engine.Is(verb, "delete"):
		err = s.target.dropLibraries(ctx, last)
	default:
		err = s.target.dropLibraries(ctx, "")
	}
	return err
}

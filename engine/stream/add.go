package stream

import (
	"bytes"
	"math"

	"github.com/shoal/shoal/engine"
)

var addCommands = []engine.Command{
	{
		Name: "xadd", Arity: -5, Flags: engine.Write | engine.DenyOOM | engine.Fast, Keys: engine.OneKey(engine.RW | engine.Update), Tips: unstable,
		Syntax:  "key [NOMKSTREAM] [KEEPREF|DELREF|ACKED] [IDMPAUTO producer|IDMP producer token] [MAXLEN|MINID [=|~] threshold [LIMIT count]] *|id field value [field value ...]",
		Summary: "Appends an entry to a stream, and may trim it.", Run: cmdXAdd,
	},
	{
		Name: "xsetid", Arity: -3, Flags: engine.Write | engine.DenyOOM | engine.Fast, Keys: engine.OneKey(engine.RW | engine.Update),
		Syntax: "key last-id [ENTRIESADDED count] [MAXDELETEDID id]", Summary: "Sets a stream's last id and its counters.", Run: cmdXSetID,
	},
}

const unstable = "nondeterministic_output"

// addition is what XADD is asked for.
type addition struct {
	trimming
	clock
	existingOnly bool
	// producer is nil unless the addition is idempotent. So is token, if it is to be derived.
	producer, token []byte

	id                       entryID
	autoMillis, autoSequence bool
	fields                   [][]byte
}

func (r *addition) parse(c *engine.Call) (err error) {
	args := c.Args[2:]
	for taken := 1; len(args) > 0 && taken > 0; args = args[taken:] {
		switch {
		case len(args[0]) == 0 || args[0][0] <= '9':
			taken = 0
		case engine.Is(args[0], "nomkstream"):
			r.existingOnly, taken = true, 1
		case engine.Is(args[0], "idmpauto") && len(args) > 1:
			taken, err = 2, r.parseProducer("IDMPAUTO", args[1])
		case engine.Is(args[0], "idmp") && len(args) > 2:
			if taken, r.token, err = 3, args[2], r.parseProducer("IDMP", args[1]); err == nil && len(args[2]) == 0 {
				err = engine.Error("ERR syntax error, IDMP requires a non-empty idempotent ID")
			}
		case r.clock.parse(c, args):
			taken = 2
		default:
			taken, err = r.parseOption(args)
		}
		if err != nil {
			return err
		}
	}
	if len(args) > 0 {
		if r.fields, err = args[1:], r.parseID(args[0]); err != nil {
			return err
		}
	}
	switch err = r.finish(c.Limits); {
	case err != nil:
		return err
	case len(r.fields) == 0 || len(r.fields)%2 != 0:
		return engine.ErrArity("xadd")
	case !r.autoSequence && r.id == minID:
		return engine.Error("ERR The ID specified in XADD must be greater than 0-0")
	}
	return nil
}

func (r *addition) parseProducer(option string, name []byte) error {
	if r.producer != nil {
		return engine.Error("ERR syntax error, IDMP/IDMPAUTO specified multiple times")
	}
	if r.producer = name; len(name) == 0 {
		return engine.Errorf("ERR syntax error, %s requires a non-empty producer ID", option)
	}
	return nil
}

func (r *addition) parseID(arg []byte) (err error) {
	if string(arg) == "*" {
		r.autoMillis, r.autoSequence = true, true
		return nil
	}
	if arg, r.autoSequence = bytes.CutSuffix(arg, []byte("-*")); r.autoSequence && bytes.IndexByte(arg, '-') >= 0 {
		return errID
	}
	if r.id, err = parseID(arg, 0); err == nil && r.producer != nil && r.logged == 0 {
		return engine.Error("ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs")
	}
	return err
}

// idAfter returns the new entry's id.
func (r *addition) idAfter(c *engine.Call, last entryID) (entryID, error) {
	id := r.id
	switch {
	case last == maxID:
		return id, engine.Error("ERR The stream has exhausted the last possible ID, unable to add more items")
	case r.autoMillis:
		if id.Millis = uint64(r.now(c)); id.Millis <= last.Millis {
			id = last.next()
		}
	case r.autoSequence && id.Millis == last.Millis:
		id.Sequence = last.Sequence + 1
	}
	if !last.less(id) {
		return id, engine.Error("ERR The ID specified in XADD is equal or smaller than the target stream top item")
	}
	return id, nil
}

func cmdXAdd(c *engine.Call) error {
	var r addition
	if err := r.parse(c); err != nil {
		return err
	}
	k, s, err := forWriting(c, c.Args[1])
	if err != nil {
		return err
	}
	last, size := minID, 0
	if s.exists() {
		last = s.last
	} else if r.existingOnly {
		c.Reply.Null()
		return nil
	}
	var digest [16]byte
	token := r.token
	if r.producer != nil && token == nil {
		digest = digestOf(r.fields)
		token = digest[:]
	}
	if r.producer != nil && s.exists() {
		if id, found := s.recall(r.producer, token, r.now(c)); found {
			s.receipts.duplicates++
			k.Changed()
			if c.Logging {
				r.log(c, s, []byte("*"), token, false)
			}
			id.reply(c.Reply)
			return nil
		}
	}
	id, err := r.idAfter(c, last)
	if err != nil {
		return err
	}
	for _, text := range r.fields {
		size += len(text)
	}
	if size > maxEntryBytes {
		return engine.Error("ERR Elements are too large to be stored")
	}
	if !s.exists() {
		s = createConfigured(c, k)
	}
	k.Changed()
	s.add(id, r.fields, size, c.Limits)
	if r.producer != nil {
		s.forgetExpired(r.now(c))
		s.remember(r.producer, token, id)
	}
	trimmed := r.by != nothing && s.trim(&r.trimming) > 0
	if k.Notify(engine.StreamEvent, "xadd"); trimmed {
		k.Notify(engine.StreamEvent, "xtrim")
	}
	var buffer [idMaxText]byte
	text := id.append(buffer[:0])
	c.Reply.Bulk(text)
	if c.Logging {
		r.log(c, s, text, token, trimmed)
	}
	return nil
}

func (r *addition) log(c *engine.Call, s stream, id, token []byte, trimmed bool) {
	e := newEffect(c.Args[1])
	if r.producer != nil {
		e.addTime(r.now(c))
		e.addWord("IDMP")
		e.add(r.producer)
		e.addCopy(token)
	}
	if trimmed {
		e.addTrim(r.policy, s.length)
	}
	e.addCopy(id)
	e.add(r.fields...)
	e.log(c, "XADD")
}

func cmdXSetID(c *engine.Call) error {
	id, err := parseID(c.Args[2], 0)
	added, maxDeleted := int64(-1), minID
	for args := c.Args[3:]; len(args) > 0 && err == nil; args = args[2:] {
		switch {
		case len(args) > 1 && engine.Is(args[0], "entriesadded"):
			if added, err = engine.Int(args[1]); added < 0 {
				err = engine.Error("ERR entries_added must be positive")
			}
		case len(args) > 1 && engine.Is(args[0], "maxdeletedid"):
			if maxDeleted, err = parseID(args[1], 0); id.less(maxDeleted) {
				err = engine.Error("ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id")
			}
		default:
			return engine.ErrSyntax
		}
	}
	if err != nil {
		return err
	}
	k, s, err := forWriting(c, c.Args[1])
	switch {
	case err != nil:
		return err
	case !s.exists():
		return engine.ErrNoSuchKey
	case id.less(s.maxDeleted):
		return engine.Error("ERR The ID specified in XSETID is smaller than current max_deleted_entry_id")
	case id.less(s.topID()):
		return engine.Error("ERR The ID specified in XSETID is smaller than the target stream top item")
	case added >= 0 && added < s.length:
		return engine.Error("ERR The entries_added specified in XSETID is smaller than the target stream length")
	}
	if s.last = id; added >= 0 {
		s.added = added
	}
	if maxDeleted != minID {
		s.maxDeleted = maxDeleted
	}
	k.Changed()
	k.Notify(engine.StreamEvent, "xsetid")
	c.Reply.OK()
	return nil
}

// orAll turns a count that is not positive into no limit.
func orAll(count int64) int64 {
	if count <= 0 {
		return math.MaxInt64
	}
	return count
}

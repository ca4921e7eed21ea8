package keys

import (
	"bytes"
	"errors"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/rdb"
)

func fromTo(from, to engine.KeyFlags) []engine.KeySpec {
	return []engine.KeySpec{engine.KeyAt(1, from), engine.KeyAt(2, to)}
}

const takesValue = engine.RW | engine.Access | engine.Delete

var moveCommands = []engine.Command{
	{Name: "rename", Arity: 3, Flags: engine.Write, Keys: fromTo(takesValue, engine.OW|engine.Update), Run: cmdRename,
		Syntax: "key newkey", Summary: "Renames a key, replacing any of the new name."},
	{Name: "renamenx", Arity: 3, Flags: writeFast, Keys: fromTo(takesValue, engine.OW|engine.Insert), Run: cmdRenamenx,
		Syntax: "key newkey", Summary: "Renames a key unless the new name is taken."},
	{Name: "copy", Arity: -3, Flags: engine.Write | engine.DenyOOM, Keys: fromTo(engine.RO|engine.Access, engine.OW|engine.Update), Run: cmdCopy,
		Syntax: "source destination [DB index] [REPLACE]", Summary: "Copies a key's value and deadline."},
	{Name: "move", Arity: 3, Flags: writeFast, Keys: engine.OneKey(engine.RW | engine.Access | engine.Update), Run: cmdMove,
		Syntax: "key db", Summary: "Moves a key to another database."},
	{Name: "dump", Arity: 2, Flags: engine.ReadOnly, Keys: engine.OneKey(engine.RO | engine.Access), Tips: varies, Run: cmdDump,
		Syntax: "key", Summary: "Serializes a value for RESTORE."},
	{Name: "restore", Arity: -4, Flags: engine.Write | engine.DenyOOM, Categories: engine.InDangerous, Keys: engine.OneKey(engine.OW | engine.Update), Run: cmdRestore,
		Syntax: "key ttl payload [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]", Summary: "Makes a key from a DUMP payload."},
	{Name: "restore-asking", Arity: -4, Flags: engine.Write | engine.DenyOOM | engine.Asking, Categories: engine.InDangerous, Keys: engine.OneKey(engine.OW | engine.Update), Run: cmdRestore,
		Syntax: "key ttl payload [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]", Summary: "RESTORE into a slot that is being imported."},
}

const errSameKey engine.Error = "ERR source and destination objects are the same"

func rename(c *engine.Call, replace bool) (renamed bool, err error) {
	source, target := c.WriteAny(c.DB, c.Args[1]), c.WriteAny(c.DB, c.Args[2])
	if !source.Exists() {
		return false, engine.ErrNoSuchKey
	}
	if source == target || target.Exists() && !replace {
		return false, nil
	}
	held := target.Held()
	target.MoveFrom(source)
	source.Notify(engine.GenericEvent, "rename_from")
	target.Notify(engine.GenericEvent, "rename_to")
	target.NotifyReplaced(held)
	return true, nil
}

func cmdRename(c *engine.Call) error {
	_, err := rename(c, true)
	c.Reply.OK()
	return err
}

func cmdRenamenx(c *engine.Call) error {
	renamed, err := rename(c, false)
	c.Reply.Flag(renamed)
	return err
}

func cmdCopy(c *engine.Call) (err error) {
	db, replace := c.DB, false
	for i := 3; i < len(c.Args); i++ {
		switch {
		case engine.Is(c.Args[i], "replace"):
			replace = true
		case engine.Is(c.Args[i], "db") && i+1 < len(c.Args):
			i++
			if db, err = database(c, c.Args[i], "ERR Copying to another database is not allowed in cluster mode"); err != nil {
				return err
			}
		default:
			return engine.ErrSyntax
		}
	}
	if db == c.DB && bytes.Equal(c.Args[1], c.Args[2]) {
		return errSameKey
	}
	source, target := readAny(c, c.Args[1]), c.WriteAny(db, c.Args[2])
	copies := source.Exists() && (replace || !target.Exists())
	if c.Reply.Flag(copies); copies {
		held := target.Held()
		target.CopyFrom(source)
		target.Copied()
		target.Notify(engine.GenericEvent, "copy_to")
		target.NotifyReplaced(held)
	}
	return nil
}

func cmdMove(c *engine.Call) error {
	const errClustered = "ERR MOVE is not allowed in cluster mode"
	if c.Clustered {
		return engine.Error(errClustered)
	}
	db, err := database(c, c.Args[2], errClustered)
	if err != nil {
		return err
	}
	if db == c.DB {
		return errSameKey
	}
	source, target := c.WriteAny(c.DB, c.Args[1]), c.WriteAny(db, c.Args[1])
	moves := source.Exists() && !target.Exists()
	if c.Reply.Flag(moves); moves {
		target.MoveFrom(source)
		source.Notify(engine.GenericEvent, "move_from")
		target.Notify(engine.GenericEvent, "move_to")
	}
	return nil
}

func cmdDump(c *engine.Call) error {
	if k := readAny(c, c.Args[1]); k.Exists() {
		payload := k.AppendDump(c.Scratch[:0])
		c.Reply.Bulk(payload)
		c.Recycle(payload)
	} else {
		c.Reply.Null()
	}
	return nil
}

type restoreOptions struct {
	replace, absolute bool
	idle, frequency   int64 // negative unless given
}

func parseRestoreOptions(args [][]byte) (o restoreOptions, err error) {
	o.idle, o.frequency = -1, -1
	for i := 0; i < len(args) && err == nil; i++ {
		switch hasOperand := i+1 < len(args); {
		case engine.Is(args[i], "replace"):
			o.replace = true
		case engine.Is(args[i], "absttl"):
			o.absolute = true
		case engine.Is(args[i], "idletime") && hasOperand && o.frequency < 0:
			i++
			if o.idle, err = engine.Int(args[i]); o.idle < 0 {
				err = engine.Error("ERR Invalid IDLETIME value, must be >= 0")
			}
		case engine.Is(args[i], "freq") && hasOperand && o.idle < 0:
			i++
			if o.frequency, err = engine.Int(args[i]); o.frequency < 0 || o.frequency > 255 {
				err = engine.Error("ERR Invalid FREQ value, must be >= 0 and <= 255")
			}
		default:
			err = engine.ErrSyntax
		}
	}
	return o, err
}

func cmdRestore(c *engine.Call) error {
	o, err := parseRestoreOptions(c.Args[4:])
	if err != nil {
		return err
	}
	k := c.WriteAny(c.DB, c.Args[1])
	if k.Exists() && !o.replace {
		return engine.Error("BUSYKEY Target key name already exists.")
	}
	deadline, err := engine.Int(c.Args[2])
	if err != nil {
		return err
	}
	if deadline < 0 {
		return engine.Error("ERR Invalid TTL value, must be >= 0")
	}
	value, err := rdb.OpenDump(c.Args[3])
	if errors.Is(err, rdb.ErrDumpFooter) {
		return engine.Error("ERR DUMP payload version or checksum are wrong")
	}
	if deadline != 0 && !o.absolute {
		var fits bool
		if deadline, fits = num.Add(deadline, c.Now()); !fits {
			return c.ErrDeadline()
		}
	}
	held := k.Held()
	if err != nil || k.Restore(value, deadline) != nil {
		return engine.ErrBadData
	}
	if c.Reply.OK(); deadline != 0 && c.Passed(deadline) {
		if k.Delete(); held != engine.AnyType {
			k.NotifyIfGone()
		}
		c.Effect("DEL", c.Args[1])
		return nil
	}
	k.Notify(engine.GenericEvent, "restore")
	k.NotifyReplaced(held)
	if o.idle >= 0 {
		k.SetIdleSeconds(o.idle)
	}
	if o.frequency >= 0 {
		k.SetFrequency(uint8(o.frequency))
	}
	c.Effect("RESTORE", c.Args[1], c.Digits(deadline), c.Args[3], []byte("REPLACE"), []byte("ABSTTL"))
	return nil
}

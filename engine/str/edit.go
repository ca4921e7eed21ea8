package str

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/piecewise"
)

var editCommands = []engine.Command{
	{Name: "append", Arity: 3, Flags: growsFast, Keys: engine.OneKey(engine.RW | engine.Insert), Run: cmdAppend,
		Syntax: "key value", Summary: "Adds to the end of a string."},
	{Name: "setrange", Arity: 4, Flags: grows, Keys: engine.OneKey(engine.RW | engine.Update), Run: cmdSetrange,
		Syntax: "key offset value", Summary: "Overwrites part of a string, padding it with zero bytes to reach the offset."},
}

const errTooLong engine.Error = "ERR string exceeds maximum allowed size (proto-max-bulk-len)"

func cmdAppend(c *engine.Call) error {
	k, err := c.Write(c.Args[1], engine.String)
	if err != nil {
		return err
	}
	if k.Exists() {
		err = overwrite(c, k, int64(len(k.Bytes)), c.Args[2])
	} else {
		k.SetString(c.Args[2], 0)
	}
	if err == nil {
		k.Notify(engine.StringEvent, "append")
	}
	c.Reply.Int(len(k.Bytes))
	return err
}

func cmdSetrange(c *engine.Call) error {
	offset, err := engine.Int(c.Args[2])
	if err != nil {
		return err
	}
	if offset < 0 {
		return engine.Error("ERR offset is out of range")
	}
	k, err := c.Write(c.Args[1], engine.String)
	if err == nil && len(c.Args[3]) > 0 {
		if err = overwrite(c, k, offset, c.Args[3]); err == nil {
			k.Notify(engine.StringEvent, "setrange")
		}
	}
	c.Reply.Int(len(k.Bytes))
	return err
}

func overwrite(c *engine.Call, k *engine.Key, offset int64, text []byte) error {
	if offset > c.Limits.StringBytes-int64(len(text)) {
		return errTooLong
	}
	Extend(k, int(offset)+len(text))
	piecewise.Copy(k.Bytes[offset:], text)
	k.Changed()
	return nil
}

// Extend readies a string to be changed in place, creating it if need be, and
// pads it with zero bytes to at least size.
func Extend(k *engine.Key, size int) {
	if !k.Exists() {
		k.Create(engine.String, engine.Edited, 0)
	}
	if k.SetForm(engine.Edited); size > len(k.Bytes) {
		piecewise.Clear(k.Splice(len(k.Bytes), 0, size-len(k.Bytes)))
	}
}

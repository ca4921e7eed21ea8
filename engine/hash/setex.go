package hash

import (
	"slices"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
)

const expirySyntax = "EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds"

var setexCommands = []engine.Command{
	{Name: "hgetex", Arity: -5, Flags: collection.EditsFast, Keys: collection.Adjusts, Member: 6, Run: cmdHgetex,
		Syntax: "key [" + expirySyntax + "|PERSIST] " + fieldsSyntax, Summary: "Reads fields and changes when they expire."},
	{Name: "hsetex", Arity: -6, Flags: collection.GrowsFast, Keys: collection.Updates, Member: 6, Run: cmdHsetex,
		Syntax:  "key [FNX|FXX] [" + expirySyntax + "|KEEPTTL] FIELDS numfields field value [field value ...]",
		Summary: "Sets fields and when they expire."},
}

// options are those of HGETEX and HSETEX.
type options struct {
	// fields alternate with values in HSETEX, and start at the argument fieldsAt.
	fields   [][]byte
	fieldsAt int
	deadline int64
	// saidExpiry with no deadline is PERSIST or KEEPTTL.
	saidExpiry       bool
	onlyNew, onlyOld bool
}

func measureNamed(word []byte) (measure, bool) {
	switch {
	case engine.Is(word, "ex"):
		return inSeconds, true
	case engine.Is(word, "px"):
		return inMillis, true
	case engine.Is(word, "exat"):
		return atSecond, true
	}
	return atMilli, engine.Is(word, "pxat")
}

func (o *options) parse(c *engine.Call, sets bool) (err error) {
	stride, otherExpiry := int64(1), "persist"
	if sets {
		stride, otherExpiry = 2, "keepttl"
	}
	for args := c.Args[2:]; len(args) > 0 && err == nil; {
		word := args[0]
		m, measured := measureNamed(word)
		switch args = args[1:]; {
		case measured || engine.Is(word, otherExpiry):
			if o.saidExpiry {
				return engine.Errorf("ERR Only one of EX, PX, EXAT, PXAT or %s arguments can be specified", strings.ToUpper(otherExpiry))
			}
			if o.saidExpiry = true; measured && len(args) == 0 {
				return engine.Error("ERR missing expire time")
			}
			if measured {
				o.deadline, err = m.parse(c, args[0])
				args = args[1:]
			}
		case engine.Is(word, "fields"):
			if o.fields != nil {
				return errFieldsTwice
			}
			o.fieldsAt = len(c.Args) - len(args) + 1
			o.fields, args, err = cutFields(args, stride, "ERR invalid number of fields")
		case !sets || !engine.Is(word, "fnx") && !engine.Is(word, "fxx"):
			return errUnknown(word)
		case o.onlyNew || o.onlyOld:
			return engine.Error("ERR Only one of FXX or FNX arguments can be specified")
		default:
			o.onlyNew, o.onlyOld = engine.Is(word, "fnx"), engine.Is(word, "fxx")
		}
	}
	if err == nil && o.fields == nil {
		err = errNoFields
	}
	return err
}

func cmdHgetex(c *engine.Call) error {
	var o options
	k, err := c.Write(c.Args[1], Type)
	if err == nil {
		err = o.parse(c, false)
	}
	if err != nil {
		return err
	}
	r := startRetiming(c, k, o.fields, o.deadline)
	for _, field := range o.fields {
		if held, ok := find(&k.Value, field); !ok {
			c.Reply.Null()
		} else if c.Reply.Bulk(held.value); o.saidExpiry {
			r.apply(field, held)
		}
	}
	r.finish()
	return nil
}

var pxatWord = []byte("PXAT")

func cmdHsetex(c *engine.Call) error {
	var o options
	if err := o.parse(c, true); err != nil {
		return err
	}
	k, err := c.Write(c.Args[1], Type)
	if err != nil {
		return err
	}
	reapNamed(c, k, o.fields, 2)
	for i := 0; (o.onlyNew || o.onlyOld) && i < len(o.fields); i += 2 {
		if _, exists := find(&k.Value, o.fields[i]); exists == o.onlyNew {
			c.Reply.Int(0)
			return nil
		}
	}
	c.Reply.Int(1)
	putAll(c, k, o.fields, o.deadline, o.saidExpiry && o.deadline == 0)
	switch {
	case o.deadline == 0:
	case c.Passed(o.deadline):
		fields := everyOther(c, o.fields)
		for _, field := range fields {
			remove(k, field)
		}
		k.CountExpiredParts(len(fields))
		notifyRemoval(k, "hdel", fields)
		c.Effect("HDEL", slices.Concat(c.Args[1:2], fields)...)
	default:
		notifyPairs(c, k, "hexpire", o.fields)
		c.Words = append(append(c.Words[:0], k.Name(), pxatWord, c.Digits(o.deadline), fieldsWord, c.Args[o.fieldsAt-1]), o.fields...)
		c.Effect("HSETEX", c.Words...)
	}
	return nil
}

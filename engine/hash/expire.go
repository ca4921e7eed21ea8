package hash

import (
	"math"
	"slices"
	"strconv"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
)

const (
	fieldsSyntax    = "FIELDS numfields field [field ...]"
	conditionSyntax = " [NX|XX|GT|LT] " + fieldsSyntax
)

var expireCommands = []engine.Command{
	expirer("hexpire", inSeconds, "key seconds", "Makes fields expire in some seconds."),
	expirer("hpexpire", inMillis, "key milliseconds", "Makes fields expire in some milliseconds."),
	expirer("hexpireat", atSecond, "key unix-seconds", "Makes fields expire at a time in seconds."),
	expirer("hpexpireat", atMilli, "key unix-milliseconds", "Makes fields expire at a time in milliseconds."),
	teller("httl", inSeconds, collection.Varies, "Gives the seconds that fields have left."),
	teller("hpttl", inMillis, collection.Varies, "Gives the milliseconds that fields have left."),
	teller("hexpiretime", atSecond, "", "Gives fields' deadlines in Unix seconds."),
	teller("hpexpiretime", atMilli, "", "Gives fields' deadlines in Unix milliseconds."),
	{Name: "hpersist", Arity: -5, Flags: collection.EditsFast, Keys: collection.Updates, Member: 4, Run: cmdHpersist,
		Syntax: "key " + fieldsSyntax, Summary: "Stops fields from expiring."},
}

// What these commands say of each field.
const noField, noDeadline, refused, done, deleted = -2, -1, 0, 1, 2

// measure is a way of stating a deadline.
type measure struct {
	unitMillis int64
	fromNow    bool
}

var inSeconds, inMillis, atSecond, atMilli = measure{1000, true}, measure{1, true}, measure{1000, false}, measure{1, false}

func (m measure) base(c *engine.Call) int64 {
	if m.fromNow {
		return c.Now()
	}
	return 0
}

// parse returns a deadline that is never 0.
func (m measure) parse(c *engine.Call, arg []byte) (int64, error) {
	switch n, err := engine.Int(arg); {
	case err != nil:
		return 0, err
	case n < 0:
		return 0, engine.Error("ERR invalid expire time, must be >= 0")
	case n > (maxDeadline-m.base(c))/m.unitMillis:
		return 0, c.ErrDeadline()
	default:
		return max(1, m.base(c)+n*m.unitMillis), nil
	}
}

// trailingFields reads "key FIELDS numfields field [field ...]".
func trailingFields(c *engine.Call) ([][]byte, error) {
	if !engine.Is(c.Args[2], "fields") {
		return nil, engine.Error("ERR Mandatory argument FIELDS is missing or not at the right position")
	}
	count, err := engine.IntAtLeast(c.Args[3], 1, "ERR Number of fields must be a positive integer")
	if err == nil && count != int64(len(c.Args)-4) {
		err = engine.Error("ERR The `numfields` parameter must match the number of arguments")
	}
	return c.Args[4:], err
}

const (
	errFieldsTwice engine.Error = "ERR FIELDS keyword specified multiple times"
	errNoFields    engine.Error = "ERR missing FIELDS argument"
	errFewFields   engine.Error = "ERR wrong number of arguments"
)

func errUnknown(arg []byte) error {
	return engine.Error("ERR unknown argument: " + engine.Quotable(arg))
}

// cutFields takes "numfields" and that many fields of stride words off args.
func cutFields(args [][]byte, stride int64, errCount engine.Error) (fields, rest [][]byte, err error) {
	if len(args) == 0 {
		return nil, nil, errFewFields
	}
	count, err := engine.IntBetween(args[0], 1, math.MaxInt32)
	switch {
	case err != nil:
		return nil, nil, errCount
	case count*stride >= int64(len(args)):
		return nil, nil, errFewFields
	}
	return args[1 : 1+count*stride], args[1+count*stride:], nil
}

type condition uint8

const (
	ifNone condition = 1 << iota
	ifAny
	ifLater
	ifSooner
)

// allows counts no deadline as the latest of all.
func (when condition) allows(current, next int64) bool {
	if current == 0 {
		return when&(ifAny|ifLater) == 0
	}
	return when != ifNone && (when != ifLater || next > current) && (when != ifSooner || next < current)
}

func parseExpireOptions(args [][]byte) (when condition, fields [][]byte, err error) {
	for len(args) > 0 && err == nil {
		word := args[0]
		switch args = args[1:]; {
		case !engine.Is(word, "fields"):
			i := slices.IndexFunc([]string{"nx", "xx", "gt", "lt"}, func(name string) bool { return engine.Is(word, name) })
			if i < 0 {
				return 0, nil, errUnknown(word)
			}
			when |= 1 << i
		case fields != nil:
			err = errFieldsTwice
		case len(args) < 2:
			err = engine.Error("ERR FIELDS requires at least numfields and one field argument")
		default:
			fields, args, err = cutFields(args, 1, "ERR Parameter `numFields` should be greater than 0")
		}
	}
	switch {
	case err != nil:
	case fields == nil:
		err = errNoFields
	case when&(when-1) != 0:
		err = engine.Error("ERR Multiple condition flags specified")
	}
	return when, fields, err
}

func expirer(name string, m measure, syntax, summary string) engine.Command {
	return engine.Command{
		Name: name, Arity: -6, Flags: collection.EditsFast, Keys: collection.Updates, Member: 5, Syntax: syntax + conditionSyntax, Summary: summary,
		Run: func(c *engine.Call) error {
			k, err := c.Write(c.Args[1], Type)
			if err != nil {
				return err
			}
			deadline, err := m.parse(c, c.Args[2])
			if err != nil {
				return err
			}
			when, fields, err := parseExpireOptions(c.Args[3:])
			if err != nil {
				return err
			}
			r := startRetiming(c, k, fields, deadline)
			for _, field := range fields {
				switch held, ok := find(&k.Value, field); {
				case !ok:
					c.Reply.Int(noField)
				case !when.allows(held.deadline, deadline):
					c.Reply.Int(refused)
				default:
					c.Reply.Int(r.apply(field, held))
				}
			}
			r.finish()
			return nil
		},
	}
}

// retiming gives fields a deadline, or with 0 none. It gathers those that it
// changes in the call's Words, behind room for the start of its effect.
type retiming struct {
	c        *engine.Call
	k        *engine.Key
	deadline int64
	passed   bool
}

const effectWords = 4

var fieldsWord = []byte("FIELDS")

// startRetiming also starts the reply.
func startRetiming(c *engine.Call, k *engine.Key, fields [][]byte, deadline int64) retiming {
	reapNamed(c, k, fields, 1)
	c.Reply.Array(len(fields))
	c.Words = append(c.Words[:0], make([][]byte, effectWords)...)
	return retiming{c, k, deadline, deadline != 0 && c.Passed(deadline)}
}

func (r retiming) apply(field []byte, held content) int {
	if r.deadline == 0 && held.deadline == 0 {
		return noDeadline
	}
	if r.c.Words = append(r.c.Words, field); r.passed {
		remove(r.k, field)
		return deleted
	}
	setDeadline(r.c, r.k, field, held, r.deadline)
	return done
}

// finish logs and reports what was done.
func (r retiming) finish() {
	c, k, words := r.c, r.k, r.c.Words
	changed := words[effectWords:]
	if len(changed) == 0 {
		return
	}
	c.Scratch = strconv.AppendInt(c.Scratch[:0], int64(len(changed)), 10)
	switch words[2], words[3] = fieldsWord, c.Scratch; {
	case r.passed:
		words[3] = k.Name()
		c.Effect("HDEL", words[3:]...)
		k.CountExpiredParts(len(changed))
		notifyRemoval(k, "hdel", changed)
	case r.deadline == 0:
		words[1] = k.Name()
		c.Effect("HPERSIST", words[1:]...)
		k.NotifySubkeys(engine.HashEvent, "hpersist", changed)
	default:
		words[0], words[1] = k.Name(), c.Digits(r.deadline)
		c.Effect("HPEXPIREAT", words...)
		k.NotifySubkeys(engine.HashEvent, "hexpire", changed)
	}
}

func cmdHpersist(c *engine.Call) error {
	k, fields, err := openWithFields(c, c.Write)
	if err != nil {
		return err
	}
	r := startRetiming(c, k, fields, 0)
	for _, field := range fields {
		if held, ok := find(&k.Value, field); ok {
			c.Reply.Int(r.apply(field, held))
		} else {
			c.Reply.Int(noField)
		}
	}
	r.finish()
	return nil
}

func openWithFields(c *engine.Call, lookup func([]byte, engine.Type) (*engine.Key, error)) (k *engine.Key, fields [][]byte, err error) {
	if k, err = lookup(c.Args[1], Type); err == nil {
		fields, err = trailingFields(c)
	}
	return k, fields, err
}

func teller(name string, m measure, tips, summary string) engine.Command {
	return engine.Command{
		Name: name, Arity: -5, Flags: collection.ReadsFast, Keys: collection.Accesses, Member: 4, Tips: tips, Syntax: "key " + fieldsSyntax, Summary: summary,
		Run: func(c *engine.Call) error {
			k, fields, err := openWithFields(c, c.Read)
			if err != nil {
				return err
			}
			c.Reply.Array(len(fields))
			for _, field := range fields {
				switch held, ok := live(c, k, field); {
				case !ok:
					c.Reply.Int(noField)
				case held.deadline == 0:
					c.Reply.Int(noDeadline)
				default:
					c.Reply.Int64((held.deadline - m.base(c) + m.unitMillis - 1) / m.unitMillis)
				}
			}
			return nil
		},
	}
}

package effects

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/resp"
)

// Kind says what a command is for.
type Kind uint8

// The kinds. Those up to Exec belong in a log.
const (
	Write Kind = iota
	Select
	Multi
	Exec
	// Idle commands change no data.
	Idle
	// GetAck asks the replica to say how far it has come.
	GetAck
	// Publish and ShardPublish have a channel and a message.
	Publish
	ShardPublish
)

var errScript = errors.New("a script is to be run again in place of its effects; set lua-replicate-commands to yes there, and rewrite any append-only file")

// Is reports whether an argument is a word, in any letter case.
func Is(arg []byte, word string) bool { return bytes.EqualFold(arg, []byte(word)) }

// translate sets the command's Kind, and leaves it one that has the same
// outcome whenever it is run.
func (c *Command) translate(now int64) error {
	var room [16]byte
	name, args := room[:min(len(room), len(c.Args[0]))], c.Args
	for i := range name {
		name[i] = args[0][i] | 0x20
	}
	switch string(name) {
	case "select":
		c.Kind = Select
	case "multi":
		c.Kind = Multi
	case "exec":
		c.Kind = Exec
	case "ping", "script":
		c.Kind = Idle
	case "replconf":
		if c.Kind = Idle; len(args) > 1 && Is(args[1], "getack") {
			c.Kind = GetAck
		}
	case "publish", "spublish":
		if len(args) == 3 {
			if c.Kind = Publish; name[0] == 's' {
				c.Kind = ShardPublish
			}
		}
	case "eval", "evalsha":
		return errScript

	// Redis 6.2 sends replicas deadlines that count from now.
	case "set":
		for i := 3; i+1 < len(args); i++ {
			if unit := unitOf(args[i]); unit != 0 {
				args[i], args[i+1] = []byte("PXAT"), after(now, args[i+1], unit)
				c.rewrite(args)
				break
			}
			if len(args[i]) == 4 { // PXAT, IFEQ and their like have an operand.
				i++
			}
		}
	case "expire", "pexpire":
		if len(args) > 2 {
			unit := int64(1000)
			if name[0] == 'p' {
				unit = 1
			}
			args[0], args[2] = []byte("PEXPIREAT"), after(now, args[2], unit)
			c.rewrite(args)
		}
	case "restore", "restore-asking":
		if len(args) > 3 {
			if string(args[2]) != "0" && !slices.ContainsFunc(args[4:], func(arg []byte) bool { return Is(arg, "absttl") }) {
				args[2] = after(now, args[2], 1)
				args = append(args, []byte("ABSTTL"))
			}
			args[0] = []byte("RESTORE")
			c.rewrite(args)
		}
	case "xadd", "xtrim":
		c.translateAddition(now)
	}
	return nil
}

func (c *Command) rewrite(args [][]byte) {
	c.Args, c.Encoded = args, resp.AppendCommand(nil, string(args[0]), args[1:]...)
}

// unitOf returns the milliseconds in the unit of EX or PX, or 0 for another word.
func unitOf(word []byte) int64 {
	switch {
	case Is(word, "ex"):
		return 1000
	case Is(word, "px"):
		return 1
	}
	return 0
}

// after leaves alone what is no number, for the command to refuse.
func after(now int64, amount []byte, unit int64) []byte {
	const farthest = 1 << 62
	n, ok := num.ParseInt(amount)
	if !ok {
		return amount
	}
	return strconv.AppendInt(nil, now+min(max(n, 0), farthest/unit)*unit, 10)
}

// translateAddition mends two things that Redis takes only from a primary: LIMIT
// on an exact trim, which it ignores, and an idempotent addition with its id.
func (c *Command) translateAddition(now int64) {
	args, at := c.Args, 2
	var idempotent bool
	for ; at+1 < len(args) && len(args[at]) > 0 && args[at][0] > '9'; at++ {
		switch option := args[at]; {
		case Is(option, "idmp"):
			idempotent, at = true, at+2
		case Is(option, "idmpauto"):
			idempotent, at = true, at+1
		case Is(option, "maxlen") || Is(option, "minid"):
			if at++; string(args[at]) == "=" || string(args[at]) == "~" {
				at++
			}
		case Is(option, "limit"):
			args, at = slices.Delete(args, at, at+2), at-1
		}
	}
	if idempotent && at < len(args) {
		if string(args[at]) == "*" { // It was a duplicate, and added nothing.
			c.Kind = Idle
			return
		}
		millis, _, _ := bytes.Cut(args[at], []byte("-"))
		if added, ok := num.ParseInt(millis); ok && added > 0 {
			now = min(now, added)
		}
		args = slices.Insert(args, 2, []byte("NOW"), strconv.AppendInt(nil, now, 10))
	}
	if idempotent || len(args) != len(c.Args) {
		c.rewrite(args)
	}
}

// AppendLog appends the commands that belong in a log.
func AppendLog(log []byte, commands []Command, now int64) []byte {
	for i := range commands {
		switch c := &commands[i]; {
		case c.Kind > Exec:
		case Is(c.Args[0], "xclaim"):
			// The claim's time may not lie in the future, whatever the clocks say.
			at := now
			if len(c.Args) > 7 && Is(c.Args[6], "time") {
				claimed, _ := num.ParseInt(c.Args[7])
				at = max(now, claimed)
			}
			log = resp.AppendCommand(log, "XCLAIM", slices.Concat(c.Args[1:], [][]byte{[]byte("NOW"), strconv.AppendInt(nil, at, 10)})...)
		default:
			log = append(log, c.Encoded...)
		}
	}
	return log
}

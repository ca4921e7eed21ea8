// Package suggest is the dictionary behind auto-completion: FT.SUGADD and its
// family. A dictionary is an ordinary key, and has nothing to do with indexes.
package suggest

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
)

// MaxLength is the most characters in a suggestion or in a prefix.
const MaxLength = 255

const (
	defaultLimit = 5
	trimFactor   = 10 // TRIM drops what ranks this many times below the best.
)

// Category is the ACL category of every command of the search module.
var Category = engine.NewCategory("search")

func init() {
	read := engine.OneKey(engine.RO | engine.Access)
	extension.Register("search", 80800, engine.Family(Category, []engine.Command{
		{Name: "ft.sugadd", Arity: -4, Flags: engine.Write | engine.DenyOOM, Keys: engine.OneKey(engine.RW | engine.Update), Run: cmdAdd,
			Syntax: "key string score [INCR] [PAYLOAD payload]", Summary: "Adds a string to an auto-complete dictionary."},
		{Name: "ft.sugget", Arity: -3, Flags: engine.ReadOnly, Keys: read, Run: cmdGet,
			Syntax: "key prefix [FUZZY] [WITHSCORES] [WITHPAYLOADS] [MAX count] [TRIM]", Summary: "Gives the best completions of a prefix."},
		{Name: "ft.sugdel", Arity: 3, Flags: engine.Write, Keys: engine.OneKey(engine.RW | engine.Delete), Run: cmdDelete,
			Syntax: "key string", Summary: "Removes a string from an auto-complete dictionary."},
		{Name: "ft.suglen", Arity: 2, Flags: engine.ReadOnly, Keys: read, Run: cmdLen,
			Syntax: "key", Summary: "Counts the strings of an auto-complete dictionary."},
	})...)
}

func tooLong(s []byte) bool { return len(s) > MaxLength*utf8.UTFMax || utf8.RuneCount(s) > MaxLength }

func excerpt(arg []byte) string { return string(arg[:min(len(arg), 128)]) }

// cmdAdd ignores an empty string and a score of 0, as Redis does.
func cmdAdd(c *engine.Call) error {
	increment, payload := false, ""
	for i := 4; i < len(c.Args); i++ {
		switch option := excerpt(c.Args[i]); strings.ToUpper(option) {
		case "INCR":
			increment = true
		case "PAYLOAD":
			if i++; i == len(c.Args) {
				return engine.Error("Invalid payload: Expected an argument, but none provided")
			}
			payload = string(c.Args[i])
		default:
			return engine.Error("Unknown argument `" + option + "`")
		}
	}
	key, d, err := dictionaries.Write(c, c.Args[1])
	if err != nil {
		return err
	}
	parsed, ok := extension.ParseFloat(c.Args[3])
	switch {
	case !ok:
		return engine.Error("ERR invalid score")
	case tooLong(c.Args[2]):
		return engine.Error("ERR a suggestion has at most 255 characters")
	case d == nil:
		d = new(dictionary)
	}
	if n, score := nameOf(c.Args[2]), float32(parsed); score != 0 && n.text != "" {
		if increment {
			if e := d.find(n); e != nil {
				score += e.score
			}
		}
		if math.IsNaN(float64(score)) {
			return engine.Error("ERR resulting score is not a number (NaN)")
		}
		if d.put(n, score, payload); key.Exists() {
			dictionaries.Changed(key)
		} else {
			dictionaries.Set(key, d)
		}
		key.Notify(extension.Event, c.Command.Name)
	}
	c.Reply.Int(d.len)
	return nil
}

type getOptions struct {
	fuzzy, scores, payloads, trim bool
	limit                         int
}

func parseGetOptions(args [][]byte) (getOptions, error) {
	o := getOptions{limit: defaultLimit}
	for i := 0; i < len(args); i++ {
		switch option := excerpt(args[i]); strings.ToUpper(option) {
		case "FUZZY":
			o.fuzzy = true
		case "WITHSCORES":
			o.scores = true
		case "WITHPAYLOADS":
			o.payloads = true
		case "TRIM":
			o.trim = true
		case "OPTIMIZE": // It does nothing in Redis either.
		case "MAX":
			if i++; i == len(args) {
				return o, engine.Error("SEARCH_PARSE_ARGS MAX: Expected an argument, but none provided")
			}
			limit, ok := extension.ParseFloat(args[i])
			if !ok {
				return o, engine.Error("SEARCH_PARSE_ARGS MAX: Could not convert argument to expected type")
			}
			if limit < 1 || limit > math.MaxUint32 {
				return o, engine.Error("SEARCH_PARSE_ARGS MAX: Value is outside acceptable bounds")
			}
			o.limit = int(limit)
		default:
			return o, engine.Error("SEARCH_PARSE_ARGS Unrecognized argument: " + option)
		}
	}
	return o, nil
}

func cmdGet(c *engine.Call) error {
	if tooLong(c.Args[2]) {
		return engine.Error("Invalid query length")
	}
	o, err := parseGetOptions(c.Args[3:])
	if err != nil {
		return err
	}
	_, d, err := dictionaries.Read(c, c.Args[1])
	if err != nil {
		return err
	}
	var found []*candidate
	if d != nil {
		found, _ = d.complete(c.Args[2], o.fuzzy, o.limit)
	}
	for o.trim && len(found) > 1 && found[0].rank > 0 && found[len(found)-1].rank < found[0].rank/trimFactor {
		found = found[:len(found)-1]
	}
	width := 1
	if o.scores {
		width++
	}
	if o.payloads {
		width++
	}
	c.Reply.Array(width * len(found))
	for _, completion := range found {
		c.Reply.BulkString(completion.text)
		if o.scores {
			c.Reply.Double(float64(completion.rank))
		}
		switch {
		case !o.payloads:
		case completion.payload == "":
			c.Reply.Null()
		default:
			c.Reply.BulkString(completion.payload)
		}
	}
	return nil
}

func cmdDelete(c *engine.Call) error {
	key, d, err := dictionaries.Write(c, c.Args[1])
	if err != nil {
		return err
	}
	var e *entry
	if d != nil && !tooLong(c.Args[2]) {
		e = d.find(nameOf(c.Args[2]))
	}
	if e != nil {
		if d.len == 1 {
			key.Delete()
		} else {
			d.remove(e)
			dictionaries.Changed(key)
		}
		key.NotifyRemoval(extension.Event, c.Command.Name)
	}
	c.Reply.Flag(e != nil)
	return nil
}

func cmdLen(c *engine.Call) error {
	_, d, err := dictionaries.Read(c, c.Args[1])
	switch {
	case err != nil:
		return err
	case d == nil:
		c.Reply.Int(0)
	default:
		c.Reply.Int(d.len)
	}
	return nil
}

package sorting

import (
	"bytes"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
)

type options struct {
	descending, alpha, unsorted bool
	offset, count               int64
	by, store                   []byte // nil unless given
	gets                        [][]byte
}

// storeIndex returns the index of STORE's key, or 0.
func storeIndex(args [][]byte) (index int) {
	for i := 2; i+1 < len(args); i++ {
		switch {
		case engine.Is(args[i], "limit"):
			i += 2
		case engine.Is(args[i], "store"):
			i++
			index = i
		case engine.Is(args[i], "get") || engine.Is(args[i], "by"):
			i++
		}
	}
	return index
}

// patternOption names the first option that would read other keys.
func patternOption(args [][]byte) string {
	for i := 2; i+1 < len(args); i++ {
		switch {
		case engine.Is(args[i], "limit"):
			i += 2
		case engine.Is(args[i], "get"):
			return "GET"
		case engine.Is(args[i], "by") && bytes.ContainsRune(args[i+1], '*'):
			return "BY"
		case engine.Is(args[i], "store") || engine.Is(args[i], "by"):
			i++
		}
	}
	return ""
}

func parseOptions(c *engine.Call) (o options, err error) {
	o.count = -1
	for i := 2; i < len(c.Args) && err == nil; i++ {
		word, rest := c.Args[i], c.Args[i+1:]
		switch {
		case engine.Is(word, "asc") || engine.Is(word, "desc"):
			o.descending = engine.Is(word, "desc")
		case engine.Is(word, "alpha"):
			o.alpha = true
		case engine.Is(word, "limit") && len(rest) >= 2:
			if o.offset, err = engine.Int(rest[0]); err == nil {
				o.count, err = engine.Int(rest[1])
			}
			i += 2
		case len(rest) == 0:
			err = engine.ErrSyntax
		case engine.Is(word, "store") && c.Command.Flags&engine.Write != 0:
			o.store = append([]byte{}, rest[0]...)
			i++
		case engine.Is(word, "by"):
			if o.by = append([]byte{}, rest[0]...); bytes.ContainsRune(o.by, '*') {
				err = checkSlot(c, "BY", o.by)
			} else {
				o.unsorted = true
			}
			i++
		case engine.Is(word, "get"):
			if o.gets = append(o.gets, rest[0]); string(rest[0]) != "#" {
				err = checkSlot(c, "GET", rest[0])
			}
			i++
		default:
			err = engine.ErrSyntax
		}
	}
	return o, err
}

// checkSlot refuses, on a cluster, a pattern that could name a key elsewhere.
func checkSlot(c *engine.Call, option string, pattern []byte) error {
	fixed, _, wild := bytes.Cut(pattern, []byte("*"))
	if !c.Clustered || hashslot.Of(fixed) == hashslot.Of(c.Args[1]) && (!wild || len(hashslot.Tag(fixed)) > 0) {
		return nil
	}
	return engine.Errorf("ERR %s option of SORT denied in Cluster mode when keys formed by the pattern may be in different slots.", option)
}

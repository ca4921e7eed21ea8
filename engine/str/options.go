package str

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"

	"github.com/zeebo/xxh3"

	"github.com/shoal/shoal/engine"
)

const (
	expirySyntax     = "EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds"
	comparisonSyntax = "IFEQ value|IFNE value|IFDEQ digest|IFDNE digest"
)

type condition uint8

const (
	always condition = iota
	ifAbsent
	ifPresent
	ifEqual
	ifUnequal
	ifDigestEqual
	ifDigestUnequal
)

type expiry uint8

const (
	unsaid expiry = iota
	inSeconds
	inMillis
	atSeconds
	atMillis
	keep
	persist
)

func named(arg []byte, words ...string) int {
	for i, word := range words {
		if engine.Is(arg, word) {
			return i + 1
		}
	}
	return 0
}

func conditionNamed(arg []byte) condition {
	return condition(named(arg, "nx", "xx", "ifeq", "ifne", "ifdeq", "ifdne"))
}

func expiryNamed(arg []byte) expiry {
	return expiry(named(arg, "ex", "px", "exat", "pxat", "keepttl", "persist"))
}

// options are those of SET and its kin.
type options struct {
	// presence is NX or XX, and comparison one of the others.
	presence, comparison condition
	expiry               expiry
	get                  bool
	operand              []byte // of the comparison
	time                 []byte // of the expiry
}

// dialect says which options a command takes, beyond the four with a time.
type dialect uint8

const (
	takesPersist dialect = 1 << iota
	takesPresence
	takesComparison
)

// parse lets an option be repeated, but not contradicted.
func (o *options) parse(args [][]byte, d dialect) error {
	for i := 0; i < len(args); i++ {
		var operand *[]byte
		if e := expiryNamed(args[i]); e != unsaid {
			if o.expiry != unsaid && o.expiry != e || e >= keep && (e == persist) != (d&takesPersist != 0) {
				return engine.ErrSyntax
			}
			if o.expiry = e; e < keep {
				operand = &o.time
			}
		} else if cond := conditionNamed(args[i]); cond != always {
			// Redis takes NX or XX after a comparison, though not before one.
			field, allowed := &o.presence, d&takesPresence != 0
			if cond >= ifEqual {
				field, allowed, operand = &o.comparison, d&takesComparison != 0 && o.presence == always, &o.operand
			}
			if !allowed || *field != always && *field != cond {
				return engine.ErrSyntax
			}
			*field = cond
		} else if o.get = true; !engine.Is(args[i], "get") || d&takesComparison == 0 {
			return engine.ErrSyntax
		}
		if operand != nil {
			if i++; i == len(args) {
				return engine.ErrSyntax
			}
			*operand = args[i]
		}
	}
	return nil
}

// deadline returns the one that the options give, or 0.
func (o *options) deadline(c *engine.Call) (int64, error) {
	switch o.expiry {
	case inSeconds:
		return c.Deadline(o.time, 1000, c.Now())
	case inMillis:
		return c.Deadline(o.time, 1, c.Now())
	case atSeconds:
		return c.Deadline(o.time, 1000, 0)
	case atMillis:
		return c.Deadline(o.time, 1, 0)
	}
	return 0, nil
}

// allow tests the condition.
func (o *options) allow(k *engine.Key) (bool, error) {
	switch {
	case o.presence != always && k.Exists() != (o.presence == ifPresent):
		return false, nil
	case o.comparison == always:
		return true, nil
	case !k.Exists():
		return o.comparison == ifUnequal || o.comparison == ifDigestUnequal, nil
	case k.Type != engine.String:
		return false, engine.ErrWrongType
	case o.comparison < ifDigestEqual:
		return bytes.Equal(k.Bytes, o.operand) == (o.comparison == ifEqual), nil
	}
	sum := digest(k.Bytes)
	if len(o.operand) != len(sum) {
		return false, engine.Error("ERR must be exactly 16 hexadecimal characters")
	}
	return engine.Is(o.operand, string(sum[:])) == (o.comparison == ifDigestEqual), nil
}

func digest(value []byte) (text [16]byte) {
	var sum [8]byte
	binary.BigEndian.PutUint64(sum[:], xxh3.Hash(value))
	hex.Encode(text[:], sum[:])
	return text
}

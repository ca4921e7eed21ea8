package stream

import (
	"bytes"
	"math"
	"strconv"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/internal/resp"
)

type entryID rdb.StreamID

var minID, maxID = entryID{}, entryID{math.MaxUint64, math.MaxUint64}

const errID engine.Error = "ERR Invalid stream ID specified as stream command argument"

const idMaxText = 41

func (id entryID) less(other entryID) bool {
	return id.Millis < other.Millis || id.Millis == other.Millis && id.Sequence < other.Sequence
}

func (id entryID) compare(other entryID) int {
	if id == other {
		return 0
	} else if id.less(other) {
		return -1
	}
	return 1
}

// next and previous wrap around.
func (id entryID) next() entryID {
	if id.Sequence++; id.Sequence == 0 {
		id.Millis++
	}
	return id
}

func (id entryID) previous() entryID {
	if id.Sequence--; id.Sequence == math.MaxUint64 {
		id.Millis--
	}
	return id
}

func (id entryID) append(b []byte) []byte {
	return strconv.AppendUint(append(strconv.AppendUint(b, id.Millis, 10), '-'), id.Sequence, 10)
}

func (id entryID) reply(w *resp.Writer) {
	var text [idMaxText]byte
	w.Bulk(id.append(text[:0]))
}

// parsePart reads half of an id. Redis allows spaces, a plus and zeros in front.
func parsePart(text []byte) (n uint64, ok bool) {
	if len(text) > 0 && text[0] < '0' {
		text = bytes.TrimPrefix(bytes.TrimLeft(text, " \t\n\v\f\r"), []byte("+"))
	}
	for _, b := range text {
		digit := uint64(b - '0')
		if digit > 9 || n > math.MaxUint64/10 || n*10 > math.MaxUint64-digit {
			return 0, false
		}
		n = n*10 + digit
	}
	return n, len(text) > 0
}

// parseID reads an id whose sequence, if left out, is the given one.
func parseID(arg []byte, sequence uint64) (entryID, error) {
	const longest = 127
	text, ok := arg, true
	if dash := bytes.IndexByte(arg, '-'); dash >= 0 {
		text = arg[:dash]
		sequence, ok = parsePart(arg[dash+1:])
	}
	millis, sound := parsePart(text)
	if !ok || !sound || len(arg) > longest {
		return minID, errID
	}
	return entryID{millis, sequence}, nil
}

// checkIDs lets a command refuse a list before it acts on any of it.
func checkIDs(args [][]byte) error {
	for _, arg := range args {
		if _, err := parseID(arg, 0); err != nil {
			return err
		}
	}
	return nil
}

func checkedID(arg []byte) entryID {
	id, _ := parseID(arg, 0)
	return id
}

// parseBound is parseID that also takes - and +.
func parseBound(arg []byte, sequence uint64) (entryID, error) {
	switch string(arg) {
	case "-":
		return minID, nil
	case "+":
		return maxID, nil
	}
	return parseID(arg, sequence)
}

// parseStart returns the first id of a range.
func parseStart(arg []byte) (entryID, error) {
	if len(arg) < 2 || arg[0] != '(' {
		return parseBound(arg, 0)
	}
	id, err := parseID(arg[1:], 0)
	if id == maxID {
		err = engine.Error("ERR invalid start ID for the interval")
	}
	return id.next(), err
}

// parseRange returns the first and last ids of a range.
func parseRange(start, end []byte) (first, last entryID, err error) {
	if first, err = parseStart(start); err != nil {
		return first, last, err
	}
	if len(end) < 2 || end[0] != '(' {
		last, err = parseBound(end, math.MaxUint64)
	} else if last, err = parseID(end[1:], math.MaxUint64); err == nil {
		if last = last.previous(); last == maxID {
			err = engine.Error("ERR invalid end ID for the interval")
		}
	}
	return first, last, err
}

package str

import (
	"math/bits"
	"slices"

	"github.com/shoal/shoal/engine"
)

var lcsCommands = []engine.Command{
	{Name: "lcs", Arity: -3, Flags: engine.ReadOnly, Keys: []engine.KeySpec{engine.KeyRange(1, 2, 1, engine.RO|engine.Access)}, Run: cmdLCS,
		Syntax: "key1 key2 [LEN] [IDX] [MINMATCHLEN length] [WITHMATCHLEN]", Summary: "Finds the longest subsequence common to two strings."},
}

// lcsTable is the classic table of LCS lengths at one bit a cell: a clear bit
// j in row i means that the length for a[:i] grows from b[:j] to b[:j+1]. Each
// row follows from the one before by an addition, 64 cells at a time (Hyyrö).
type lcsTable struct {
	rows  []uint64
	words int
}

func newLCSTable(a, b []byte) lcsTable {
	words := (len(b) + 63) / 64
	var matches [256][]uint64
	for _, char := range a {
		if matches[char] == nil {
			matches[char] = make([]uint64, words)
		}
	}
	for j, char := range b {
		if matches[char] != nil {
			matches[char][j/64] |= 1 << (j % 64)
		}
	}
	t := lcsTable{make([]uint64, (len(a)+1)*words), words}
	for w := range words {
		t.rows[w] = ^uint64(0)
	}
	for i, char := range a {
		var carry uint64
		next := t.rows[(i+1)*words:]
		for w, match := range matches[char] {
			row := t.rows[i*words+w]
			next[w], carry = bits.Add64(row, row&match, carry)
			next[w] |= row &^ match
		}
	}
	return t
}

// grows reports whether b[j] lengthens the LCS with a[:i].
func (t lcsTable) grows(i, j int) bool { return t.rows[i*t.words+j/64]>>(j%64)&1 == 0 }

// lcsRun is a stretch that is contiguous in both strings.
type lcsRun struct{ a, b, length int }

// lcsRuns returns the runs of one LCS, last first. Of equally long ones it
// picks as Redis does, by dropping from b when in doubt.
func lcsRuns(a, b []byte) (runs []lcsRun, length int) {
	t := newLCSTable(a, b)
	for i, j := len(a), len(b); i > 0 && j > 0; {
		switch {
		case a[i-1] == b[j-1]:
			if last := len(runs) - 1; last >= 0 && runs[last].a == i && runs[last].b == j {
				runs[last] = lcsRun{i - 1, j - 1, runs[last].length + 1}
			} else {
				runs = append(runs, lcsRun{i - 1, j - 1, 1})
			}
			i, j, length = i-1, j-1, length+1
		case t.grows(i, j-1):
			i--
		default:
			j--
		}
	}
	return runs, length
}

func cmdLCS(c *engine.Call) error {
	first, err1 := c.Read(c.Args[1], engine.String)
	second, err2 := c.Read(c.Args[2], engine.String)
	if err1 != nil || err2 != nil {
		return engine.Error("ERR The specified keys must contain string values")
	}
	var onlyLength, indexes, withLengths bool
	var shortest int64
	for i := 3; i < len(c.Args); i++ {
		switch word := c.Args[i]; {
		case engine.Is(word, "len"):
			onlyLength = true
		case engine.Is(word, "idx"):
			indexes = true
		case engine.Is(word, "withmatchlen"):
			withLengths = true
		case engine.Is(word, "minmatchlen") && i+1 < len(c.Args):
			var err error
			if shortest, err = engine.Int(c.Args[i+1]); err != nil {
				return err
			}
			i++
		default:
			return engine.ErrSyntax
		}
	}
	if onlyLength && indexes {
		return engine.Error("ERR If you want both the length and indexes, please just use IDX.")
	}
	a, b := first.Bytes, second.Bytes
	if int64(len(a)+1) > c.Limits.StringBytes/4/int64(len(b)+1) {
		return engine.Error("ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len")
	}
	runs, length := lcsRuns(a, b)
	switch {
	case onlyLength:
		c.Reply.Int(length)
	case indexes:
		replyRuns(c, slices.DeleteFunc(runs, func(r lcsRun) bool { return int64(r.length) < shortest }), length, withLengths)
	default:
		text := make([]byte, 0, length)
		for _, run := range slices.Backward(runs) {
			text = append(text, a[run.a:][:run.length]...)
		}
		c.Reply.Bulk(text)
	}
	return nil
}

func replyRuns(c *engine.Call, runs []lcsRun, length int, withLengths bool) {
	w := c.Reply
	w.Map(2)
	w.BulkString("matches")
	w.Array(len(runs))
	for _, run := range runs {
		if withLengths {
			w.Array(3)
		} else {
			w.Array(2)
		}
		for _, start := range [...]int{run.a, run.b} {
			w.Array(2)
			w.Int(start)
			w.Int(start + run.length - 1)
		}
		if withLengths {
			w.Int(run.length)
		}
	}
	w.BulkString("len")
	w.Int(length)
}

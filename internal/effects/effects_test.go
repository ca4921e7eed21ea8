package effects

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/shoal/shoal/internal/remote"
)

func encode(lines ...string) (data []byte) {
	for _, line := range lines {
		data = remote.AppendRequest(data, strings.Fields(line)...)
	}
	return data
}

func TestTranslate(t *testing.T) {
	for line, want := range map[string]string{
		"SET k ex":                               "SET k ex",
		"set k v NX EX 2":                        "set k v NX PXAT 7000",
		"SET k v IFEQ ex GET":                    "SET k v IFEQ ex GET",
		"expire k 3":                             "PEXPIREAT k 8000",
		"PEXPIRE k 3":                            "PEXPIREAT k 5003",
		"RESTORE-ASKING k 9 payload":             "RESTORE k 5009 payload ABSTTL",
		"RESTORE k 9 payload ABSTTL":             "RESTORE k 9 payload ABSTTL",
		"XTRIM s MAXLEN = 2 LIMIT 10":            "XTRIM s MAXLEN = 2",
		"XADD s LIMIT 9 MINID = 2 3-0 limit 4":   "XADD s MINID = 2 3-0 limit 4",
		"XADD s IDMP p t 40-1 f v":               "XADD s NOW 40 IDMP p t 40-1 f v",
		"XADD s IDMPAUTO p * f v":                "",
		"XCLAIM s g c 0 1-1 TIME 6000 FORCE":     "XCLAIM s g c 0 1-1 TIME 6000 FORCE NOW 6000",
		"PUBLISH news hello":                     "",
		"SCRIPT LOAD return":                     "",
		"a-command-with-a-very-long-name k EX 1": "a-command-with-a-very-long-name k EX 1",
	} {
		c := Command{Args: bytes.Fields([]byte(line)), Encoded: encode(line)}
		err := c.translate(5000)
		if got := AppendLog(nil, []Command{c}, 5000); err != nil || want == "" && got != nil || want != "" && !bytes.Equal(got, encode(want)) {
			t.Errorf("%s: got %q, %v", line, got, err)
		}
	}
}

// readAll returns where each command lies, and checks that no batch splits a transaction.
func readAll(t *testing.T, data []byte, src io.Reader) (spans [][2]int64, err error) {
	r := NewReader(src, 0)
	for r.Annotated = true; ; {
		commands, err := r.Next()
		if err != nil {
			return spans, err
		}
		open := false
		for _, c := range commands {
			open = c.Kind == Multi || open && c.Kind != Exec
			spans = append(spans, [2]int64{c.Start, c.End})
			if Is(c.Args[0], "del") && !bytes.Equal(c.Encoded, data[c.Start:c.End]) {
				t.Fatalf("the command at %d was overwritten", c.Start)
			}
		}
		if AppendLog(nil, commands, 1); open {
			t.Fatal("a batch ends inside a transaction")
		}
	}
}

func TestTransactionsAndValuesLargerThanTheWindow(t *testing.T) {
	many := bytes.Repeat(encode("DEL k", "DEL other"), windowBytes/10)
	data := bytes.Join([][]byte{many, encode("MULTI"), many, encode("DEL "+strings.Repeat("x", 3*windowBytes), "EXEC"), many}, nil)
	if spans, err := readAll(t, data, iotest.HalfReader(bytes.NewReader(data))); !errors.Is(err, io.EOF) || len(spans) != windowBytes/10*6+3 {
		t.Errorf("got %d commands, %v", len(spans), err)
	}
}

func FuzzReader(f *testing.F) {
	f.Add(append([]byte("#TS:1\r\n"), encode("MULTI", "SET k v EX 1", "XADD s IDMP p t MAXLEN = 1 LIMIT 2 1-1 f v", "EXEC", "DEL k")...))
	f.Add(encode("XTRIM s LIMIT 1", "RESTORE k 1 p", "XCLAIM s g c 0 1 TIME 1", "EXPIRE k 1", "REPLCONF GETACK *", "EVAL s 0"))
	f.Fuzz(func(t *testing.T, data []byte) {
		whole, wholeErr := readAll(t, data, bytes.NewReader(data))
		pieces, piecesErr := readAll(t, data, iotest.OneByteReader(bytes.NewReader(data)))
		if !reflect.DeepEqual(whole, pieces) || errors.Is(wholeErr, io.EOF) != errors.Is(piecesErr, io.EOF) {
			t.Errorf("whole: %v, %v; in pieces: %v, %v", whole, wholeErr, pieces, piecesErr)
		}
	})
}

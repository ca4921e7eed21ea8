package resp

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/redcon"
)

// parseAll feeds input in pieces of the given size.
func parseAll(p Parser, input []byte, piece int) (requests []string, err error) {
	start := 0
	for end := 0; end < len(input); {
		end = min(end+piece, len(input))
		for {
			args, length, err := p.Parse(input[start:end], nil)
			if err != nil {
				return requests, err
			}
			if length == 0 {
				break
			}
			start += length
			requests = append(requests, fmt.Sprintf("%q", args))
		}
	}
	return requests, nil
}

func TestErrorsRecordedFromRedis(t *testing.T) {
	long := strings.Repeat("1", maxLineBytes+1)
	for input, want := range map[string]string{
		"*01\r\n":                          "invalid multibulk length",
		"*3000000000\r\n":                  "invalid multibulk length",
		"*1\r\n$-2\r\n":                    "invalid bulk length",
		"*1\r\n$04\r\n":                    "invalid bulk length",
		"*1\r\n$9223372036854775807\r\n":   "invalid bulk length",
		"*1\r\n$1048577\r\n":               "invalid bulk length",
		"*1\r\n:1\r\n":                     "expected '$', got ':'",
		"*" + long:                         "too big mbulk count string",
		"*1\r\n$" + long:                   "too big bulk count string",
		long:                               "too big inline request",
		"set \"a\r\n":                      "unbalanced quotes in request",
		"*11\r\n$1\r\n":                    "unauthenticated multibulk length",
		"*2\r\n$4\r\nAUTH\r\n$16385\r\n..": "unauthenticated bulk length",
	} {
		_, err := parseAll(Parser{MaxBulkBytes: 1 << 20, Stranger: true}, []byte(input), len(input))
		if err == nil || err.Error() != "ERR Protocol error: "+want {
			t.Errorf("%.30q: got %v, want %s", input, err, want)
		}
	}
}

func FuzzParserIgnoresHowInputIsCut(f *testing.F) {
	f.Add([]byte("*2\r\n$3\r\nGET\r\n$12\r\nhello\r\nworld\r\nPING 'a b'\r\n\r\n*0\r\n*-1\r\n*1\r\n$0\r\n\r\n"), uint8(0))
	f.Add([]byte("*1\r\n$-2\r\n"), uint8(3))
	f.Fuzz(func(t *testing.T, input []byte, piece uint8) {
		if len(input) > maxLineBytes {
			t.Skip()
		}
		p := Parser{MaxBulkBytes: 1 << 20}
		whole, wholeErr := parseAll(p, input, len(input))
		cut, cutErr := parseAll(p, input, int(piece)+1)
		if !slices.Equal(whole, cut) || fmt.Sprint(wholeErr) != fmt.Sprint(cutErr) {
			t.Fatalf("whole: %v, %v\ncut: %v, %v", whole, wholeErr, cut, cutErr)
		}
	})
}

// redconParse gives up on the input that makes redcon panic.
func redconParse(input []byte) (args [][]byte, length int) {
	defer func() { _ = recover() }()
	complete, args, _, rest, err := redcon.ReadNextCommand(input, nil)
	if !complete || err != nil {
		return nil, 0
	}
	return args, len(input) - len(rest)
}

func FuzzParserAgreesWithRedcon(f *testing.F) {
	f.Add(AppendCommand(nil, "SET", []byte("key"), bytes.Repeat([]byte("v"), 100), nil))
	f.Fuzz(func(t *testing.T, input []byte) {
		want, wantLength := redconParse(input)
		// redcon also takes spellings that Redis refuses, such as "$04".
		if len(want) == 0 || !bytes.Equal(AppendCommand(nil, string(want[0]), want[1:]...), input[:wantLength]) {
			return
		}
		p := Parser{MaxBulkBytes: math.MaxInt64}
		got, length, err := p.Parse(input, nil)
		if err != nil || length != wantLength || !slices.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("got %q, %d, %v; redcon has %q, %d", got, length, err, want, wantLength)
		}
	})
}

func TestRepliesInBothProtocols(t *testing.T) {
	for resp3, want := range map[bool]string{
		false: "*2\r\n$-1\r\n*-1\r\n*1\r\n$3\r\n1.5\r\n$2\r\nhi\r\n-ERR a  b\r\n",
		true:  "%1\r\n_\r\n_\r\n~1\r\n,1.5\r\n=6\r\ntxt:hi\r\n-ERR a  b\r\n",
	} {
		w := Writer{RESP3: resp3}
		w.Null()
		w.NullArray()
		w.Before(0, func() { w.Map(1) })
		w.Set(1)
		w.Double(1.5)
		w.Verbatim("hi")
		w.Error("ERR a\r\nb")
		if string(w.Buf) != want {
			t.Errorf("got %q, want %q", w.Buf, want)
		}
	}
}

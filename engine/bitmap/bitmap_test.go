package bitmap_test

import (
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/enginetest"
)

func TestCommands(t *testing.T) {
	enginetest.Script(t, `
		SETBIT a 9 1                   -> 0
		GET a                          -> "\x00@"
		GETBIT a 4294967295            -> 0
		SETBIT a 4294967296 1          -> -ERR bit offset is not an integer or out of range
		SET b "\xff\xc0\x0f"           -> OK
		BITCOUNT b 4 -3 BIT            -> 8
		BITPOS b 0                     -> 10
		BITPOS b 0 0 0                 -> -1
		BITOP ONE c a b b              -> 3
		GET c                          -> "\x00\x00\x00"
		BITOP DIFF c b a               -> 3
		GET c                          -> "\xff\x80\x0f"
		BITOP NOT c none               -> 0
		BITFIELD f SET i5 3 -3 GET u5 3 OVERFLOW SAT INCRBY i5 3 100 OVERFLOW FAIL INCRBY u2 #9 4 -> [0 29 15 nil]
		BITFIELD f SET i64 1 9223372036854775807 INCRBY i64 1 1 -> [2161727821137838080 -9223372036854775808]
		BITFIELD_RO f SET u8 0 1       -> -ERR BITFIELD_RO only supports the GET subcommand
	`)
}

func TestCountAndSearchMatchSingleBits(t *testing.T) {
	n := enginetest.New(t)
	rapid.Check(t, func(t *rapid.T) {
		var data, bits string
		for _, b := range rapid.SliceOfN(rapid.SampledFrom([]byte{0, 0xff, 0x10, 0xfe}), 1, 8).Draw(t, "bytes") {
			times := rapid.IntRange(1, 40).Draw(t, "times")
			data += strings.Repeat(string([]byte{b}), times)
			bits += strings.Repeat(strconv.FormatInt(256+int64(b), 2)[1:], times)
		}
		from := rapid.IntRange(0, len(bits)-1).Draw(t, "from")
		to := rapid.IntRange(from, len(bits)-1).Draw(t, "to")
		n.Do("SET", "k", data)
		expect := func(want int, request ...string) {
			if got := n.Do(append(request, strconv.Itoa(from), strconv.Itoa(to), "BIT")...).Text; got != strconv.Itoa(want) {
				t.Fatalf("%v gave %s, want %d", request, got, want)
			}
		}
		expect(strings.Count(bits[from:to+1], "1"), "BITCOUNT", "k")
		for _, bit := range []string{"0", "1"} {
			expect(strings.Index(strings.Repeat(" ", from)+bits[from:to+1], bit), "BITPOS", "k", bit)
		}
	})
}

func TestFieldCannotEndPastTheLongestString(t *testing.T) {
	n := enginetest.New(t)
	n.Limits.StringBytes = engine.MaxStringBytes
	enginetest.Converse(t, n.Do, "BITFIELD k SET i64 17179869175 1 -> -ERR bit offset is not an integer or out of range")
}

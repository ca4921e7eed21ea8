package hyperloglog_test

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

func TestCommands(t *testing.T) {
	enginetest.Script(t, `
		PFADD h a b     -> 1
		PFADD h b       -> 0
		GET h           -> "HYLL\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80q\xa6\x84K\xfb\x80BZ"
		PFCOUNT h       -> 2
		GETRANGE h 8 15 -> "\x02\x00\x00\x00\x00\x00\x00\x00"
		PFADD i b c     -> 1
		PFCOUNT h i no  -> 3
		PFMERGE h i     -> OK
		PFCOUNT h       -> 3
		APPEND i x      -> 25
		PFCOUNT i       -> -INVALIDOBJ Corrupted HLL object detected
		SET s x         -> OK
		PFADD s a       -> -WRONGTYPE Key is not a valid HyperLogLog string value.
	`)
}

func TestEstimatesStayClose(t *testing.T) {
	n := enginetest.New(t)
	for added, check := 1, 1; added <= 300_000; added++ {
		if n.Do("PFADD", "h", strconv.Itoa(added)); added == check {
			if got, _ := strconv.ParseFloat(n.Do("PFCOUNT", "h").Text, 64); math.Abs(got-float64(added)) > 4*0.0081*float64(added)+1 {
				t.Errorf("%v for %d elements", got, added)
			}
			check += 1 + check/2
		}
	}
	enginetest.Converse(t, n.Do, "STRLEN h -> 12304")
}

func FuzzAnyString(f *testing.F) {
	f.Add("q\xa6\x84K\xfb\x80BZ", true)
	f.Add("\x7f\xff\x7f", true)
	f.Add(strings.Repeat("\xff", 12288), false)
	f.Fuzz(func(t *testing.T, registers string, sparse bool) {
		n := enginetest.New(t)
		n.Do("SET", "h", "HYLL"+map[bool]string{true: "\x01", false: "\x00"}[sparse]+strings.Repeat("\xff", 11)+registers)
		sound := n.Do("PFCOUNT", "h").Kind == ':'
		for _, request := range [][]string{{"PFADD", "h", "a", registers}, {"PFMERGE", "copy", "h"}, {"PFCOUNT", "h", "copy"}} {
			if reply := n.Do(request...); (reply.Kind != '-') != sound {
				t.Fatalf("%s gave %v, though sound is %v", request[0], reply, sound)
			}
		}
	})
}

package suggest_test

import (
	"encoding/binary"
	"hash/crc64"
	"math"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

// dump wraps module fields as DUMP does.
func dump(version uint64, fields string) string {
	var id uint64
	for _, letter := range "trietype0" {
		id = id<<6 | uint64(strings.IndexRune("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_", letter))
	}
	b := append(binary.BigEndian.AppendUint64([]byte{7, 0x81}, id<<10|version), fields+"\x00\x09\x00"...)
	return string(binary.LittleEndian.AppendUint64(b, ^crc64.Update(math.MaxUint64, crc64.MakeTable(0x95ac9329ac4bc9b5), b)))
}

func TestLoadsEachVersion(t *testing.T) {
	const entry = "\x05\x06hello\x00" + "\x04\x00\x00\x00\x00\x00\x00\x10\x40" // Its score is 4.
	const payload = "\x05\x02p\x00"
	for version, c := range []struct{ fields, want string }{
		{entry, `["hello" "2" nil]`},
		{entry + payload, `["hello" "2" "p"]`},
		{entry + payload + "\x02\x00", `["hello" "2" "p"]`},
	} {
		n := enginetest.New(t)
		n.Do("RESTORE", "s", "0", dump(uint64(version), "\x02\x01"+c.fields))
		if got := n.Do("FT.SUGGET", "s", "he", "WITHSCORES", "WITHPAYLOADS").String(); got != c.want {
			t.Errorf("version %d: got %s, want %s", version, got, c.want)
		}
		if reply := n.Do("RESTORE", "short", "0", dump(uint64(version), "\x02\x3f"+c.fields)); reply.Kind != '-' {
			t.Errorf("version %d: a dump that lacks entries gave %s", version, reply)
		}
	}
}

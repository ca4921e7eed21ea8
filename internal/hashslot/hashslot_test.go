package hashslot

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"
)

func TestSlotsRecordedFromRedis(t *testing.T) {
	for key, want := range map[string]int{"": 0, "foo": 12182, "123456789": 12739, "{foo}.bar": 12182, "x{foo}{y}": 12182} {
		if got := Of([]byte(key)); got != want {
			t.Errorf("Of(%q) = %d, want %d", key, got, want)
		}
	}
}

func plainSlot(key []byte) int {
	if _, rest, ok := bytes.Cut(key, []byte("{")); ok {
		if tag, _, ok := bytes.Cut(rest, []byte("}")); ok && len(tag) > 0 {
			key = tag
		}
	}
	var crc uint16
	for _, b := range key {
		crc ^= uint16(b) << 8
		for range 8 {
			crc = crc<<1 ^ 0x1021*(crc>>15)
		}
	}
	return int(crc % Count)
}

func TestMatchesBitwiseChecksum(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := rapid.SliceOfN(rapid.OneOf(rapid.Byte(), rapid.SampledFrom([]byte("{}"))), 0, 70).Draw(t, "key")
		for i := range key {
			if got, want := Of(key[i:]), plainSlot(key[i:]); got != want {
				t.Fatalf("Of(%q) = %d, want %d", key[i:], got, want)
			}
		}
	})
}

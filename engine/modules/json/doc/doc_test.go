package doc

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"
	"testing"
)

// FuzzParse holds the parser to the standard library's, and each value to its text and its CBOR.
func FuzzParse(f *testing.F) {
	for _, text := range []string{`{"a":[1,-2.50,1e3,true,null],"b":{"a":"\u00e9\n","a":{}}}`, `"\ud83d\ude00 and some more"`, `-0`, `[0.00001,18446744073709551615]`} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var b Builder
		v, _, err := b.Parse(text, 0)
		var want, got any
		theirs := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &want)
		if err != nil {
			for _, stricter := range []string{"Couldn't parse", "lone leading", "recursion"} {
				if bytes.HasPrefix([]byte(err.Error()), []byte(stricter)) {
					return
				}
			}
		}
		if (err == nil) != (theirs == nil) {
			t.Fatalf("got %v, want %v", err, theirs)
		} else if err != nil {
			return
		}
		printed := v.AppendJSON(nil)
		if err := json.Unmarshal(printed, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("printed as %s: %v", printed, err)
		}
		var loaded Builder
		if err := loaded.loadCBOR(appendCBOR(nil, v)); err != nil || !loaded.since(0).Equal(v, true) || !bytes.Equal(loaded.since(0).AppendJSON(nil), printed) {
			t.Fatalf("CBOR changes it: %v", err)
		}
	})
}

func TestEveryHalfRoundsToItself(t *testing.T) {
	for _, h := range []half{halfOf(FP16), halfOf(BF16)} {
		for bits := range uint16(h.infinity()) {
			x := h.exact(bits | halfSign)
			if got, finite := h.round(x); got != bits|halfSign || !finite {
				t.Fatalf("%v: %x is %g, which rounds to %x", h, bits, x, got)
			}
			if h == halfOf(BF16) && -x != float64(math.Float32frombits(uint32(bits)<<16)) {
				t.Fatalf("%x is not %g", bits, -x)
			}
		}
	}
}

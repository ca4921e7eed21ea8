package piecewise

import (
	"bytes"
	"testing"
)

func TestMatchesTheBuiltIns(t *testing.T) {
	for _, size := range []int{0, 1, Bytes, Bytes + 1, 3*Bytes + 7} {
		data := bytes.Repeat([]byte("0123456"), size)[:size]
		b := Append([]byte("head"), data)
		if !bytes.Equal(b, append([]byte("head"), data...)) {
			t.Fatalf("Append of %d bytes differs", size)
		}
		if size > Bytes && cap(b)-len(b) < 4096 {
			t.Fatalf("Append of %d bytes left room for only %d", size, cap(b)-len(b))
		}
		if n := Copy(b, b[4:]); n != size || !bytes.Equal(b[:n], data) {
			t.Fatalf("moving %d bytes down differs", size)
		}
		if Clear(b); bytes.Count(b, []byte{0}) != len(b) {
			t.Fatalf("Clear of %d bytes left some", size)
		}
	}
}

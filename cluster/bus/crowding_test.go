package bus

import (
	"net"
	"testing"

	"github.com/shoal/shoal/internal/admission"
)

func TestSilentConnectionsKeepNoPeerOut(t *testing.T) {
	a, b := newEnd(t, "c", ""), newEnd(t, "c", "")
	for range admission.Available().Greetings {
		conn, err := net.Dial("tcp", b.address)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
	}
	if reply, err := a.Call(t.Context(), b.address, []byte("hi")); string(reply) != "hi" {
		t.Errorf("the call gave %q, %v", reply, err)
	}
}

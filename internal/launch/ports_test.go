package launch

import (
	"net"
	"testing"
)

func TestFreeRunStepsOverATakenPort(t *testing.T) {
	taken, err := FreePort()
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", address(taken))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if first, err := FreeRun(taken-2, 3); err != nil || first <= taken {
		t.Errorf("with %d taken, the run starts at %d, with %v", taken, first, err)
	}
}

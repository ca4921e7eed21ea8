package admission

import (
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestFloodPushesOutItsOwnFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lobby Lobby
		var expelled []string
		places := map[string]*Place{}
		for _, name := range []string{"a1", "b1", "b2", "b3", "b4", "c1"} {
			places[name] = lobby.Enter(&net.TCPAddr{IP: net.IPv4(192, 0, 2, name[0])}, func() { expelled = append(expelled, name) })
			time.Sleep(time.Millisecond)
		}
		places["b2"].Leave()
		places["b2"].Leave()
		if lobby.MakeRoom(time.Second) {
			t.Error("a newcomer was expelled")
		}
		time.Sleep(time.Second)
		for lobby.MakeRoom(time.Second) {
		}
		places["a1"].Leave()
		if !slices.Equal(expelled, []string{"b1", "b3", "a1", "b4", "c1"}) || lobby.size != 0 || len(lobby.hosts) != 0 {
			t.Errorf("expelled %v, leaving %d", expelled, lobby.size)
		}
	})
}

func TestConnectionsLeaveFilesOver(t *testing.T) {
	for files := 64; files < 20_000; files++ {
		if room := shareOut(files); files-room.Clients-room.Greetings-room.Viewers < min(512, files*2/5) {
			t.Fatalf("%d files are shared out as %+v", files, room)
		}
	}
}

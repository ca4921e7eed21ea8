package admission

import (
	"container/list"
	"net"
	"net/netip"
	"sync"
	"time"
)

// Lobby holds connections that may be closed to make room. Were the newest
// refused instead, whoever filled the places would keep them by doing nothing.
// The zero value is an empty lobby.
type Lobby struct {
	mu sync.Mutex
	// hosts has each address's places, oldest first.
	hosts map[netip.Addr]*list.List
	size  int
}

// Place is one connection's.
type Place struct {
	lobby *Lobby
	host  netip.Addr
	since time.Time
	expel func()
	// entry is nil once the place is given up.
	entry *list.Element
}

// Enter adds a connection, which expel closes.
func (l *Lobby) Enter(from net.Addr, expel func()) *Place {
	p := &Place{lobby: l, since: time.Now(), expel: expel}
	if tcp, ok := from.(*net.TCPAddr); ok {
		p.host = tcp.AddrPort().Addr()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.hosts == nil {
		l.hosts = map[netip.Addr]*list.List{}
	}
	if l.hosts[p.host] == nil {
		l.hosts[p.host] = list.New()
	}
	p.entry = l.hosts[p.host].PushBack(p)
	l.size++
	return p
}

// Seat is Enter for a lobby with a fixed number of places.
func (l *Lobby) Seat(conn net.Conn, places int) *Place {
	l.expel(places, 0)
	return l.Enter(conn.RemoteAddr(), func() { _ = conn.Close() })
}

// MakeRoom closes a connection that has been there for longer than grace, and reports whether it did.
func (l *Lobby) MakeRoom(grace time.Duration) bool { return l.expel(1, grace) }

// expel takes the oldest connection of the address that has most, so that one
// machine's flood pushes out only its own.
func (l *Lobby) expel(fullAt int, grace time.Duration) bool {
	l.mu.Lock()
	var chosen *Place
	if l.size >= fullAt {
		most := 0
		for _, places := range l.hosts {
			if oldest := places.Front().Value.(*Place); places.Len() > most || places.Len() == most && oldest.since.Before(chosen.since) {
				chosen, most = oldest, places.Len()
			}
		}
	}
	if chosen == nil || time.Since(chosen.since) < grace {
		l.mu.Unlock()
		return false
	}
	l.remove(chosen)
	l.mu.Unlock()
	chosen.expel()
	return true
}

// Leave gives the place up. It may be repeated, and does nothing to a nil one.
func (p *Place) Leave() {
	if p == nil {
		return
	}
	p.lobby.mu.Lock()
	defer p.lobby.mu.Unlock()
	if p.entry != nil {
		p.lobby.remove(p)
	}
}

func (l *Lobby) remove(p *Place) {
	places := l.hosts[p.host]
	if places.Remove(p.entry); places.Len() == 0 {
		delete(l.hosts, p.host)
	}
	p.entry = nil
	l.size--
}

package server

import (
	"net"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/internal/admission"
	"github.com/shoal/shoal/internal/launch"
)

func TestClientThatNeverLogsInGivesWay(t *testing.T) {
	n := start(t, "--maxclients", "2", "--requirepass", "sesame")
	member, stranger := n.dial(), n.dial()
	n.converse(member, "AUTH sesame -> OK")
	stranger.Do("PING")
	time.Sleep(loginGrace)
	n.converse(n.dial(), "AUTH sesame -> OK")
	n.expect(stranger, "")
	n.converse(member, "PING -> PONG")
	n.expect(n.dial(), "-ERR max number of clients reached", "")
}

func TestIdleConnectionsDoNotStarveProbes(t *testing.T) {
	port, err := launch.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	start(t, "--http-port", strconv.Itoa(port))
	address := "127.0.0.1:" + strconv.Itoa(port)
	for range 2 * admission.Available().Viewers {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
	}
	// Waiting for those to time out would take two rounds of five seconds.
	probe := http.Client{Timeout: 8 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := probe.Get("http://" + address + "/healthz")
	if err != nil {
		t.Fatal(err)
	}
	if response.Body.Close(); response.StatusCode != http.StatusOK {
		t.Errorf("the probe got %s", response.Status)
	}
}

func TestSettingTheClockMakesNobodyIdle(t *testing.T) {
	n := start(t, "--timeout", "600")
	c := n.dial()
	n.converse(c, "PING -> PONG")
	n.dropStalled(time.Now().Add(time.Hour))
	n.converse(c, "PING -> PONG\nPING -> PONG")
}

func TestHeapShrinksOnceAClientThatNeverReadHasLeft(t *testing.T) {
	const unread = 60 << 20
	await := func(what string, holds func() bool) {
		for began := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
			if time.Since(began) > 30*time.Second {
				t.Fatal("no " + what)
			}
		}
	}
	n := start(t, "--appendonly", "no")
	c := n.dial()
	n.converse(c, "SETRANGE k 999999 x -> 1000000")
	n.send(c, strings.Repeat("GET k\r\n", 100))
	await("unread replies", func() bool { return n.clientMemory.total.Load() > unread })
	runtime.GC()
	full, _ := goHeap()
	since := time.Now()
	await("sample", func() bool {
		n.stats.mu.Lock()
		defer n.stats.mu.Unlock()
		return n.stats.samples[0].at.After(since)
	})
	c.Close()
	await("collection", func() bool { live, _ := goHeap(); return live < full-unread/2 })
}

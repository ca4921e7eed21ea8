package launch

import (
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
)

// TestMain lets the test binary stand in for a server.
func TestMain(m *testing.M) {
	switch os.Getenv("STAND_IN") {
	case "":
		m.Run()
	case "broken":
		os.Stderr.WriteString("bad directive")
		os.Exit(1)
	default:
		terminated := make(chan os.Signal, 1)
		signal.Notify(terminated, syscall.SIGTERM)
		go serve(net.JoinHostPort(host, os.Args[2]))
		<-terminated
	}
}

func serve(addr string) {
	listener, err := net.Listen("tcp", addr)
	for reply := "-LOADING\r\n"; err == nil; reply = "+PONG\r\n" {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			os.Stdout.WriteString(reply)
			_, err = conn.Write([]byte(reply))
		}
	}
}

func TestLifeCycle(t *testing.T) {
	s, err := Start(Options{Binary: os.Args[0], Env: []string{"STAND_IN=server"}})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if !strings.Contains(s.LogTail(), "PONG") {
		t.Error("Start returned while the server was loading")
	}
	if _, err := Start(Options{Binary: os.Args[0], Port: s.Port}); err == nil {
		t.Error("a second server started on the same port")
	}
	first := s.PID()
	if err := s.Restart(); err != nil || s.PID() == first {
		t.Fatalf("Restart: %v, process %d after %d", err, s.PID(), first)
	}
	if err := s.Stop(); err != nil || s.answers() {
		t.Errorf("Stop: %v, still answers: %v", err, s.answers())
	}
	s.Close()
	if _, err := os.Stat(s.Dir); err == nil {
		t.Error("the folder outlived Close")
	}
}

func TestFailedStartShowsTheLog(t *testing.T) {
	_, err := Start(Options{Binary: os.Args[0], Env: []string{"STAND_IN=broken"}})
	if err == nil || !strings.Contains(err.Error(), "bad directive") {
		t.Errorf("got %v", err)
	}
}

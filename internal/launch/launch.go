// Package launch runs Shoal, Redis or Valkey as a child process on loopback,
// for benchmarks, tests and drills.
package launch

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	host         = "127.0.0.1"
	logName      = "server.log"
	startTimeout = 2 * time.Minute
	stopTimeout  = 30 * time.Second
	pollInterval = 2 * time.Millisecond
)

// Options describes a server to start.
type Options struct {
	Binary string   // A path, or a name on PATH.
	Port   int      // Zero picks a free one.
	Dir    string   // Empty makes a temporary folder, which Close removes.
	Args   []string // Flags after --port, --bind and --dir.
	Env    []string // NAME=value, added to ours.
	CPUs   []int    // Cores to pin the server to, on Linux.
}

// Server is a child process that can be stopped and started again with the same
// port and folder. On Linux it dies with its parent. It is for one goroutine's use.
type Server struct {
	// Options has Port and Dir filled in. A change applies at the next Restart.
	Options
	ownsDir bool
	cmd     *exec.Cmd
	exited  chan struct{}
}

// Start runs a server and waits until it has loaded its data and answers.
func Start(options Options) (*Server, error) {
	s := &Server{Options: options, ownsDir: options.Dir == ""}
	var err error
	if s.Port == 0 {
		if s.Port, err = FreePort(); err != nil {
			return nil, err
		}
	}
	if s.ownsDir {
		s.Dir, err = os.MkdirTemp("", "shoal-")
	} else {
		err = os.MkdirAll(s.Dir, 0o700)
	}
	if err != nil {
		return nil, err
	}
	if err := s.Restart(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Addr returns the server's host:port.
func (s *Server) Addr() string { return address(s.Port) }

// PID returns the id of the latest process.
func (s *Server) PID() int { return s.cmd.Process.Pid }

// Exited is closed when the latest process has ended.
func (s *Server) Exited() <-chan struct{} { return s.exited }

// Signal sends a signal, such as SIGSTOP or SIGCONT, to the server. On Linux, SIGSTOP has taken effect when it returns.
func (s *Server) Signal(signal os.Signal) error {
	err := s.cmd.Process.Signal(signal)
	if err == nil && signal == syscall.SIGSTOP {
		awaitStop(s.PID())
	}
	return err
}

// Restart kills the server if it still runs, starts it and waits until it answers.
func (s *Server) Restart() error {
	s.Kill()
	// Otherwise whatever holds the port would be taken for our server.
	if err := checkFree(s.Port); err != nil {
		return err
	}
	if err := s.spawn(); err != nil {
		return fmt.Errorf("start %s: %w", s.Binary, err)
	}
	for deadline := time.Now().Add(startTimeout); !s.answers(); {
		select {
		case <-s.exited:
			return fmt.Errorf("%s ended at start-up (%v):\n%s", s.Binary, s.cmd.ProcessState, s.LogTail())
		case <-time.After(pollInterval):
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%s did not answer within %v:\n%s", s.Binary, startTimeout, s.LogTail())
		}
	}
	return nil
}

func (s *Server) spawn() error {
	log, err := os.OpenFile(filepath.Join(s.Dir, logName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(s.Binary, append([]string{"--port", strconv.Itoa(s.Port), "--bind", host, "--dir", s.Dir}, s.Args...)...)
	cmd.Stdout, cmd.Stderr = log, log
	// A password meant for the user's own node must not lock us out of this one.
	cmd.Env = append(append(os.Environ(), "SHOAL_PASSWORD="), s.Env...)
	started, exited := make(chan error), make(chan struct{})
	go func() {
		defer close(exited)
		err := startChild(cmd, s.CPUs)
		started <- err
		if err == nil {
			_ = cmd.Wait() // The outcome is in cmd.ProcessState.
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	s.cmd, s.exited = cmd, exited
	return nil
}

// answers takes any reply but LOADING, since NOAUTH too shows that the server is up.
func (s *Server) answers() bool {
	conn, err := net.DialTimeout("tcp", s.Addr(), time.Second)
	if err != nil {
		return false
	}
	defer conn.Close()
	if conn.SetDeadline(time.Now().Add(time.Second)) != nil {
		return false
	}
	if _, err := conn.Write([]byte("*1\r\n$4\r\nPING\r\n")); err != nil {
		return false
	}
	reply, err := bufio.NewReader(conn).ReadString('\n')
	return err == nil && (reply[0] == '+' || reply[0] == '-') && !strings.HasPrefix(reply, "-LOADING")
}

// Stop sends SIGTERM and waits. It fails unless the server ends cleanly and in time.
func (s *Server) Stop() error {
	if err := s.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	select {
	case <-s.exited:
	case <-time.After(stopTimeout):
		s.Kill()
	}
	if !s.cmd.ProcessState.Success() {
		return fmt.Errorf("%s did not stop cleanly (%v):\n%s", s.Binary, s.cmd.ProcessState, s.LogTail())
	}
	return nil
}

// Kill ends the server and any child that it forked with SIGKILL, and waits.
func (s *Server) Kill() {
	if s.cmd == nil {
		return
	}
	select {
	case <-s.exited: // Its id may be someone else's by now.
	default:
		_ = syscall.Kill(-s.PID(), syscall.SIGKILL) // Fails only if it has just ended.
		<-s.exited
	}
}

// Wipe kills the server and empties its folder of all but what it has printed.
func (s *Server) Wipe() error {
	s.Kill()
	entries, err := os.ReadDir(s.Dir)
	for _, entry := range entries {
		if entry.Name() != logName {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.Dir, entry.Name())))
		}
	}
	return err
}

// Close kills the server and removes its folder, if that is temporary.
func (s *Server) Close() {
	s.Kill()
	if s.ownsDir {
		os.RemoveAll(s.Dir)
	}
}

// LogTail returns the end of what the server has printed, from the start of a panic if any.
func (s *Server) LogTail() string {
	const limit = 4096
	content, err := os.ReadFile(filepath.Join(s.Dir, logName))
	if err != nil {
		return err.Error()
	}
	log := string(content)
	for _, mark := range []string{"panic: ", "fatal error: "} {
		if at := strings.Index(log, mark); at >= 0 {
			return log[at:min(len(log), at+limit)]
		}
	}
	return cmp.Or(log[max(0, len(log)-limit):], "(it printed nothing)")
}

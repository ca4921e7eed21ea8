package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster"
	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/internal/rawsock"
)

const deniedReply = "-DENIED Redis is running in protected mode because protected mode is enabled and no password is set for the default user. " +
	"Only connections from the loopback interface are accepted. Set a password with requirepass or SHOAL_PASSWORD, " +
	"or, if nobody else can reach this node, set protected-mode to no.\r\n"

// loginGrace is how long a client that has not logged in keeps its place on a full node.
const loginGrace = time.Second

// listen opens every port but the bus's on every bind address, or none.
func (s *Server) listen(cfg *config.Config) error {
	for via, port := range []int{cluster.Internal: cfg.Port, cluster.External: cfg.ExternalPort, cluster.Secure: cfg.TLS.Port} {
		if err := s.listenEverywhere(cfg, port, func(listener net.Listener) { s.accept(listener, cluster.Listener(via)) }); err != nil {
			return err
		}
	}
	if cfg.UnixSocket != "" {
		listener, err := listenOnPath(cfg.Path(cfg.UnixSocket), cmp.Or(cfg.UnixSocketMode, 0o700))
		if err != nil {
			s.stopListening()
			return fmt.Errorf("unixsocket: %w", err)
		}
		s.take(listener, func(listener net.Listener) { s.accept(listener, cluster.Internal) })
	}
	if len(s.listeners) == 0 {
		return fmt.Errorf("nothing to listen on with port %d and bind %q", cfg.Port, strings.Join(cfg.Bind, " "))
	}
	return s.listenEverywhere(cfg, cfg.HTTPPort, s.web.Serve)
}

// listenEverywhere closes every listener if it fails.
func (s *Server) listenEverywhere(cfg *config.Config, port int, serve func(net.Listener)) error {
	if port == 0 {
		return nil
	}
	for _, bind := range cfg.Bind {
		host, optional := strings.CutPrefix(bind, "-")
		listener, err := listenOn(host, port)
		if optional && (errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT)) {
			continue
		}
		if err != nil {
			s.stopListening()
			return fmt.Errorf("cannot listen on port %d: %w", port, err)
		}
		s.take(listener, serve)
	}
	return nil
}

func listenOn(host string, port int) (net.Listener, error) {
	network := "tcp4"
	if strings.Contains(host, ":") {
		network = "tcp6"
	}
	options := net.ListenConfig{KeepAlive: -1}
	options.SetMultipathTCP(false)
	return options.Listen(context.Background(), network, net.JoinHostPort(strings.TrimSuffix(host, "*"), strconv.Itoa(port)))
}

// listenOnPath replaces a socket that a dead process has left, and no other file.
func listenOnPath(path string, mode fs.FileMode) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if conn, err := net.Dial("unix", path); err == nil {
			conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path)
		}
	}
	listener, err := net.Listen("unix", path)
	if err == nil {
		if err = os.Chmod(path, mode); err != nil {
			listener.Close()
		}
	}
	return listener, err
}

func (s *Server) take(listener net.Listener, serve func(net.Listener)) {
	s.listeners = append(s.listeners, listener)
	s.running.Go(func() { serve(listener) })
}

func (s *Server) stopListening() {
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
	s.listeners = nil
}

func (s *Server) accept(listener net.Listener, via cluster.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.log.Warn("cannot accept a client", zap.Error(err))
			time.Sleep(100 * time.Millisecond)
			continue
		}
		if refusal := s.admit(conn, via); refusal != "" {
			if s.stats.rejectedClients.Add(1); via != cluster.Secure {
				_, _ = conn.Write([]byte(refusal))
			}
			_ = conn.Close()
		}
	}
}

// admit starts serving a connection, or returns the reply that refuses it.
func (s *Server) admit(conn net.Conn, via cluster.Listener) (refusal string) {
	cfg := s.config.Load()
	c := &client{server: s, conn: conn, via: via, created: time.Now()}
	if tcp, ok := conn.(*net.TCPConn); !ok {
		c.local, c.unix, c.address = true, true, cfg.UnixSocket+":0"
		c.localAddress = c.address
	} else {
		c.local, c.address, c.localAddress = conn.RemoteAddr().(*net.TCPAddr).IP.IsLoopback(), conn.RemoteAddr().String(), conn.LocalAddr().String()
		if cfg.TCPKeepalive > 0 {
			_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: cfg.TCPKeepalive, Interval: max(time.Second, cfg.TCPKeepalive/3), Count: 3})
		}
	}
	if c.becomeDefault(); via != cluster.Secure && c.isShutOut() {
		return deniedReply
	}
	c.raw, _ = conn.(syscall.Conn).SyscallConn()
	c.socket = rawsock.Of(c.raw)
	c.session = s.keyspace.NewSession(&c.reply)
	c.session.User = actor{&c.user}
	c.publish()

	s.clientsMu.Lock()
	defer s.clientsMu.Unlock()
	if s.ctx.Err() != nil {
		return "-ERR the server is shutting down\r\n"
	}
	if len(s.clients) >= s.maxClients(cfg) && !s.strangers.MakeRoom(loginGrace) {
		return "-ERR max number of clients reached\r\n"
	}
	s.lastClientID++
	s.stats.acceptedClients.Add(1)
	c.id, s.clients[s.lastClientID] = s.lastClientID, c
	c.ctx, c.cancel = context.WithCancel(s.ctx)
	if !c.authenticated || via == cluster.Secure {
		c.place = s.strangers.Enter(conn.RemoteAddr(), c.kill)
	}
	s.running.Go(c.serve)
	return ""
}

// isShutOut reports whether protected mode refuses the client.
func (c *client) isShutOut() bool { return !c.local && c.server.isProtected() }

func (s *Server) isProtected() bool {
	return s.config.Load().ProtectedMode && s.users.Default.Rules().NoPassword
}

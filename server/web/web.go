// Package web serves a node's HTTP port: the dashboard, metrics and probes.
//
// Every request is a GET, and none changes the node. Only the probes' verdicts
// are given to someone who could not run INFO on the client port.
package web

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/internal/admission"
	"github.com/shoal/shoal/server/page"
)

const (
	maxHeaderBytes = 32 << 10
	// frameAge lets any number of viewers share the frames.
	frameAge = 200 * time.Millisecond
)

// Node is what the port tells of.
type Node interface {
	Guard
	// TLS is the client port's, or nil if there is none.
	TLS() *tls.Config
	// Ready says why the node, or else its whole cluster, does not serve.
	Ready(wholeCluster bool) error
	Figures() Figures
	// Members lists the node first, then the rest of its cluster.
	Members() []page.Member
}

// Server serves any number of listeners.
type Server struct {
	ctx     context.Context
	node    Node
	key     []byte
	watcher page.Watcher
	http    http.Server
	lobby   admission.Lobby
}

// New returns a server whose questions to other nodes end with ctx.
func New(ctx context.Context, node Node, log *zap.Logger) *Server {
	s := &Server{ctx: ctx, node: node, key: []byte(rand.Text()), watcher: page.Watcher{Members: node.Members}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.ready)
	mux.Handle("GET /metrics", s.guarded(metricsHandler(node.Figures)))
	mux.Handle("GET /{$}", s.guarded(http.HandlerFunc(s.page)))
	mux.HandleFunc("GET /state", s.state)
	quiet, _ := zap.NewStdLogAt(log, zap.DebugLevel) // It fails only for an unknown level.
	s.http = http.Server{
		Handler: s.checked(mux), ErrorLog: quiet, MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout: 5 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 30 * time.Second,
	}
	return s
}

// Key signs the tickets that this server accepts. It is for other nodes alone.
func (s *Server) Key() []byte { return s.key }

// Serve returns once the listener or the server is closed.
func (s *Server) Serve(listener net.Listener) {
	_ = s.http.Serve(secured{bounded{listener, &s.lobby, admission.Available().Viewers}, s.node})
}

// Close ends every connection.
func (s *Server) Close() { _ = s.http.Close() }

// bounded closes an old connection for each new one past its places, so that idle ones cannot starve a probe.
type bounded struct {
	net.Listener
	lobby  *admission.Lobby
	places int
}

func (l bounded) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return seated{conn, l.lobby.Seat(conn, l.places)}, nil
}

type seated struct {
	net.Conn
	place *admission.Place
}

func (c seated) Close() error {
	c.place.Leave()
	return c.Conn.Close()
}

// secured follows the node's certificates as they change.
type secured struct {
	net.Listener
	node Node
}

func (l secured) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	config := l.node.TLS()
	if err != nil || config == nil {
		return conn, err
	}
	// A probe has no certificate, so it is the guard that insists on one.
	if config.ClientAuth == tls.RequireAndVerifyClientCert {
		config = config.Clone()
		config.ClientAuth = tls.VerifyClientCertIfGiven
	}
	return tls.Server(conn, config), nil
}

func (s *Server) ready(w http.ResponseWriter, r *http.Request) {
	cause := s.node.Ready(r.URL.Query().Has("cluster"))
	if cause == nil {
		fmt.Fprintln(w, "ready")
	} else if _, refused := s.admit(r); refused != nil {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
	} else {
		http.Error(w, "not ready: "+cause.Error(), http.StatusServiceUnavailable)
	}
}

func (s *Server) page(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", page.LivePolicy(s.watcher.Frame(s.ctx, frameAge).Doors))
	_ = page.WriteLive(w) // The viewer has gone.
}

func (s *Server) state(w http.ResponseWriter, r *http.Request) {
	admit := s.admit
	if r.URL.Query().Has("ticket") {
		admit = s.admitByTicket
	}
	user, refused := admit(r)
	if refused != nil {
		refused.write(w)
		return
	}
	// Another site's script may read the answer only with a ticket, even where no password is needed.
	if origin := r.Header.Get("Origin"); origin != "" && r.URL.Query().Has("ticket") {
		w.Header().Set("Access-Control-Allow-Origin", origin)
		w.Header().Set("Access-Control-Allow-Credentials", "true")
	}
	update := page.Update{Frame: s.watcher.Frame(s.ctx, frameAge), From: s.node.Members()[0].Addr, Mirrors: []string{}}
	for _, door := range update.Doors {
		update.Mirrors = append(update.Mirrors, door.Origin+"/state?"+ticket(door.Key, user, time.Now().Add(ticketLife).Unix()).Encode())
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(update) // The viewer has gone.
}

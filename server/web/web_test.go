package web

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/server/acl"
	"github.com/shoal/shoal/server/page"
)

// stub is a protected node that is still loading. The server's tests cover a real one.
type stub struct {
	Node
	users *acl.Users
}

func (s stub) Users() *acl.Users      { return s.users }
func (s stub) Protected() bool        { return s.users.Default.Rules().NoPassword }
func (stub) TLS() *tls.Config         { return nil }
func (stub) Names() []string          { return nil }
func (stub) Forbids(*acl.User) string { return "" }
func (stub) Ready(bool) error         { return engine.Error("loading the data") }
func (stub) Members() []page.Member   { return nil }

func newStub(t *testing.T) (*Server, *acl.Users) {
	users := acl.NewUsers(engine.NewIndex(nil))
	return New(t.Context(), stub{users: users}, zap.NewNop()), users
}

func request(path, from string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, "http://localhost"+path, nil)
	r.RemoteAddr = from
	return r
}

func TestProtectedModeLeavesOtherMachinesOnlyTheVerdicts(t *testing.T) {
	s, _ := newStub(t)
	const stranger, local = "192.0.2.1:5000", "[::1]:5000"
	for _, c := range []struct {
		path, from string
		status     int
		body       string
	}{
		{"/", stranger, 403, "Protected mode"},
		{"/state", stranger, 403, "Protected mode"},
		{"/state?ticket=", stranger, 403, "Protected mode"},
		{"/metrics", stranger, 403, "Protected mode"},
		{"/healthz", stranger, 200, "ok\n"},
		{"/readyz", stranger, 503, "not ready\n"},
		{"/readyz", local, 503, "not ready: loading the data\n"},
	} {
		got := httptest.NewRecorder()
		s.http.Handler.ServeHTTP(got, request(c.path, c.from))
		if got.Code != c.status || !strings.HasPrefix(got.Body.String(), c.body) {
			t.Errorf("%s from %s got %d %q", c.path, c.from, got.Code, got.Body)
		}
	}
}

func TestTicketsHoldForOneNodeUserAndPassword(t *testing.T) {
	s, users := newStub(t)
	users.SetPassword("old")
	soon := time.Now().Add(time.Minute).Unix()
	admits := func(query string) bool {
		_, refused := s.admitByTicket(request("/state?"+query, "127.0.0.1:5000"))
		return refused == nil
	}
	good := ticket(s.Key(), users.Default, soon)
	if !admits(good.Encode()) {
		t.Fatal("a good ticket is refused")
	}
	extended := ticket(s.Key(), users.Default, soon)
	extended.Set("until", extended.Get("until")+"0")
	for name, query := range map[string]string{
		"empty":          "ticket=&user=default",
		"another node's": ticket([]byte("other"), users.Default, soon).Encode(),
		"expired":        ticket(s.Key(), users.Default, soon-120).Encode(),
		"extended":       extended.Encode(),
	} {
		if admits(query) {
			t.Errorf("a ticket that is %s is taken", name)
		}
	}
	if users.SetPassword("new"); admits(good.Encode()) {
		t.Error("a ticket outlives the password")
	}
}

func TestProbeNeedsNoHostButNoStrangeOne(t *testing.T) {
	s, _ := newStub(t)
	for host, status := range map[string]int{"": 200, "elsewhere.test": 421} {
		r, got := request("/healthz", "192.0.2.1:5000"), httptest.NewRecorder()
		r.Host = host
		if s.http.Handler.ServeHTTP(got, r); got.Code != status {
			t.Errorf("the host %q got %d", host, got.Code)
		}
	}
}

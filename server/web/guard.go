package web

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shoal/shoal/server/acl"
)

// ticketLife outlasts the minute for which a browser may rest a hidden tab.
const ticketLife = 3 * time.Minute

// Guard is the node's rules on who may look.
type Guard interface {
	// Names lists the host names that the node goes by.
	Names() []string
	// Protected reports whether protected mode refuses other machines.
	Protected() bool
	Users() *acl.Users
	// CertificatesNameUsers reports whether a certificate's common name logs in.
	CertificatesNameUsers() bool
	// Forbids returns a command behind the page that the user may not run, or "".
	Forbids(*acl.User) string
	// Denied is for ACL LOG.
	Denied(reason acl.Reason, object, user, address string)
}

type refusal struct {
	status int
	text   string
}

func (r *refusal) write(w http.ResponseWriter) {
	if r.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="Shoal", charset="UTF-8"`)
	}
	http.Error(w, r.text, r.status)
}

// checked is what every request goes through.
func (s *Server) checked(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		// A load balancer's HTTP/1.0 check sends no Host. A browser always does.
		if r.Host != "" && !s.goesBy((&url.URL{Host: r.Host}).Hostname()) {
			http.Error(w, "This node does not go by the name in the Host header. Use its IP address, or add the name to http-hosts.", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// goesBy keeps out a site that has pointed its own name at the node. It cannot do that with an address.
func (s *Server) goesBy(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	if host = strings.TrimSuffix(host, "."); host == "" {
		return false
	}
	if config := s.node.TLS(); config != nil && config.Certificates[0].Leaf.VerifyHostname(host) == nil {
		return true
	}
	return slices.ContainsFunc(append(s.node.Names(), "localhost"), func(name string) bool { return strings.EqualFold(strings.TrimSuffix(name, "."), host) })
}

func (s *Server) guarded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, refused := s.admit(r); refused != nil {
			refused.write(w)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// checkConnection applies the rules that hold whoever the user is.
func (s *Server) checkConnection(r *http.Request) *refusal {
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	switch config := s.node.TLS(); {
	case !from.Addr().IsLoopback() && s.node.Protected():
		return &refusal{http.StatusForbidden, "Protected mode refuses other machines until a password is set."}
	case config != nil && r.TLS == nil:
		return &refusal{http.StatusForbidden, "This port now speaks HTTPS."}
	case config != nil && config.ClientAuth == tls.RequireAndVerifyClientCert && len(r.TLS.VerifiedChains) == 0:
		return &refusal{http.StatusForbidden, "tls-auth-clients asks for a client certificate."}
	}
	return nil
}

// admit finds the user as the client port would: by password, by certificate, or else the default one.
func (s *Server) admit(r *http.Request) (*acl.User, *refusal) {
	if refused := s.checkConnection(r); refused != nil {
		return nil, refused
	}
	users := s.node.Users()
	if name, password, given := r.BasicAuth(); given {
		name = cmp.Or(name, acl.DefaultName)
		if user := users.Authenticate([]byte(name), []byte(password)); user != nil {
			return user, s.permit(r, user, http.StatusUnauthorized)
		}
		s.node.Denied(acl.Auth, "HTTP", name, r.RemoteAddr)
		return nil, &refusal{http.StatusUnauthorized, "The user name or password is wrong, or the user is disabled."}
	}
	if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 && s.node.CertificatesNameUsers() {
		if user := users.Find(r.TLS.VerifiedChains[0][0].Subject.CommonName); user != nil && user.Rules().Enabled {
			return user, s.permit(r, user, http.StatusUnauthorized)
		}
	}
	if users.Default.Rules().Open() && s.node.Forbids(users.Default) == "" {
		return users.Default, nil
	}
	return nil, &refusal{http.StatusUnauthorized, "Give a user name, or none for the default user, and a password."}
}

// permit refuses with a status. After Unauthorized, a browser offers to try another user.
func (s *Server) permit(r *http.Request, user *acl.User, status int) *refusal {
	command := s.node.Forbids(user)
	if command == "" {
		return nil
	}
	s.node.Denied(acl.Command, command, user.Name, r.RemoteAddr)
	return &refusal{status, fmt.Sprintf("The user may not run '%s', which this shows.", command)}
}

// ticket lets a user whom one node has admitted read /state on the node that has key, so that
// a page need not hold the password. It is void there unless the user's rules and passwords are the same.
func ticket(key []byte, user *acl.User, until int64) url.Values {
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%d %q %s", until, user.Name, user.Rules())
	return url.Values{"user": {user.Name}, "until": {strconv.FormatInt(until, 10)}, "ticket": {hex.EncodeToString(mac.Sum(nil))}}
}

func (s *Server) admitByTicket(r *http.Request) (*acl.User, *refusal) {
	if refused := s.checkConnection(r); refused != nil {
		return nil, refused
	}
	query := r.URL.Query()
	until, _ := strconv.ParseInt(query.Get("until"), 10, 64)
	user := s.node.Users().Find(query.Get("user"))
	if user == nil || !user.Rules().Enabled || time.Now().Unix() > until || !hmac.Equal([]byte(query.Get("ticket")), []byte(ticket(s.key, user, until).Get("ticket"))) {
		return nil, &refusal{http.StatusForbidden, "The ticket is not valid."}
	}
	return user, s.permit(r, user, http.StatusForbidden)
}

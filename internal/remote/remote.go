// Package remote turns what a user types to name a server into a connection:
// HOST:PORT, or redis://[USER[:PASSWORD]@]HOST[:PORT], or rediss:// for TLS.
package remote

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/pflag"
)

// Server is a server and how to get into it.
type Server struct {
	Address        string // HOST:PORT
	User, Password string
	// TLS is nil for a plain connection.
	TLS *tls.Config
}

// At returns another node of the same cluster.
func (s Server) At(address string) Server {
	s.Address = address
	return s
}

// String leaves out the password.
func (s Server) String() string { return s.Address }

// Options describe a client that fails fast and never repeats a command.
func (s Server) Options() *redis.Options {
	logging.Disable()
	return &redis.Options{
		Addr: s.Address, Username: s.User, Password: s.Password, TLSConfig: s.TLS, Protocol: 2, DisableIdentity: true,
		MaxRetries: -1, DialerRetries: 1, DialTimeout: time.Second, ReadTimeout: 2 * time.Second,
	}
}

// Connect returns a client with Options. It dials on first use.
func (s Server) Connect() *redis.Client { return redis.NewClient(s.Options()) }

// Flags holds what an address does not say. The zero value has no flags set.
type Flags struct {
	// PasswordVariable names an environment variable to try before
	// SHOAL_PASSWORD and REDISCLI_AUTH. Set but empty, it means no password.
	PasswordVariable string

	user, authority, certificate, key string
	tls                               bool
}

// Register adds --user, --tls, --cacert, --cert and --key, named as redis-cli's are, after a prefix.
func (f *Flags) Register(set *pflag.FlagSet, prefix string) {
	set.StringVar(&f.user, prefix+"user", "", "ACL user to log in as")
	set.BoolVar(&f.tls, prefix+"tls", false, "connect with TLS, as rediss:// does")
	set.StringVar(&f.authority, prefix+"cacert", "", "PEM file of the authority that signed the server's certificate")
	set.StringVar(&f.certificate, prefix+"cert", "", "PEM file of the client's certificate")
	set.StringVar(&f.key, prefix+"key", "", "PEM file of the client's private key")
}

// IsURL reports whether text starts with redis:// or rediss://.
func IsURL(text string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(text), "://")
	return found && (scheme == "redis" || scheme == "rediss")
}

// Parse reads an address. Its errors never quote it, since it may hold a password.
func (f *Flags) Parse(text string) (Server, error) {
	if !strings.Contains(text, "://") {
		text = "redis://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || !IsURL(text) || parsed.Hostname() == "" {
		return Server{}, errors.New("an address is HOST:PORT, redis://HOST:PORT or rediss://HOST:PORT")
	}
	if path := strings.TrimPrefix(parsed.Path, "/"); path != "" && path != "0" || parsed.RawQuery != "" || parsed.Fragment != "" {
		return Server{}, errors.New("an address names a whole server, with no database or options")
	}
	port := cmp.Or(parsed.Port(), "6379")
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return Server{}, errors.New("a port is a number from 1 to 65535")
	}
	server := Server{Address: net.JoinHostPort(parsed.Hostname(), port), User: cmp.Or(parsed.User.Username(), f.user)}
	var given bool
	if server.Password, given = parsed.User.Password(); !given {
		server.Password, given = os.LookupEnv(f.PasswordVariable)
	}
	if !given {
		server.Password = cmp.Or(os.Getenv("SHOAL_PASSWORD"), os.Getenv("REDISCLI_AUTH"))
	}
	if parsed.Scheme == "rediss" || f.tls || f.authority != "" || f.certificate != "" {
		server.TLS, err = f.loadTLS()
	}
	return server, err
}

func (f *Flags) loadTLS() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if f.certificate != "" {
		own, err := tls.LoadX509KeyPair(f.certificate, cmp.Or(f.key, f.certificate))
		if err != nil {
			return nil, fmt.Errorf("the client's certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{own}
	}
	if f.authority == "" {
		return config, nil // The system's authorities, and the host's name.
	}
	text, err := os.ReadFile(f.authority)
	if err != nil {
		return nil, err
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no certificate", f.authority)
	}
	return TrustChain(config, authorities), nil
}

// TrustChain makes a client check who signed a server's certificate but, as
// Redis does, not its name: a cluster's nodes are reached by their addresses.
func TrustChain(client *tls.Config, authorities *x509.CertPool) *tls.Config {
	client.InsecureSkipVerify = true
	client.VerifyConnection = func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: authorities, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
	return client
}

// Usage says how to name a server, for a subcommand's help.
const Usage = "An address is HOST:PORT, redis://[USER@]HOST:PORT or, for TLS, rediss://[USER@]HOST:PORT.\n" +
	"The password comes from SHOAL_PASSWORD or REDISCLI_AUTH."

// DefaultAddress is where a node listens unless it is told otherwise.
const DefaultAddress = "127.0.0.1:6379"

package config

import (
	"errors"
	"io/fs"
	"strconv"
	"strings"
)

// TLS holds the tls- settings. Resolve its files with Path.
type TLS struct {
	Port                 int
	Server, Client       KeyPair
	CAFile, CADir        string
	AuthClients          string
	UserField            string
	Protocols            string
	Replication, Cluster bool
	SessionCaching       bool
}

// KeyPair names a certificate and its key.
type KeyPair struct{ CertFile, KeyFile, KeyPass string }

var tlsTable = []*param{
	declare("tls-port", "0", mutable, port(func(c *Config) *int { return &c.TLS.Port }),
		"Port for clients that use TLS; 0 means none. `port 0` leaves only this one."),
	declare("tls-cert-file", "", mutable, text(func(c *Config) *string { return &c.TLS.Server.CertFile }),
		"The node's certificate and any intermediates, in PEM."),
	declare("tls-key-file", "", mutable, text(func(c *Config) *string { return &c.TLS.Server.KeyFile }),
		"Its private key, in PEM."),
	declare("tls-key-file-pass", "", secret, text(func(c *Config) *string { return &c.TLS.Server.KeyPass }),
		"That key's passphrase."),
	declare("tls-client-cert-file", "", mutable, text(func(c *Config) *string { return &c.TLS.Client.CertFile }),
		"Another certificate, for a standalone replica to show its primary."),
	declare("tls-client-key-file", "", mutable, text(func(c *Config) *string { return &c.TLS.Client.KeyFile }),
		"Its private key."),
	declare("tls-client-key-file-pass", "", secret, text(func(c *Config) *string { return &c.TLS.Client.KeyPass }),
		"That key's passphrase."),
	declare("tls-ca-cert-file", "", mutable, text(func(c *Config) *string { return &c.TLS.CAFile }),
		"Authorities that peers' certificates must come from."),
	declare("tls-ca-cert-dir", "", mutable, text(func(c *Config) *string { return &c.TLS.CADir }),
		"Folder of more such files."),
	declare("tls-auth-clients", "yes", mutable, enum("yes no optional", func(c *Config) *string { return &c.TLS.AuthClients }),
		"Whether a client must show a certificate."),
	declare("tls-auth-clients-user", "off", mutable, enum("off cn", func(c *Config) *string { return &c.TLS.UserField }),
		"With `cn`, a client is the user that its certificate's common name gives."),
	declare("tls-protocols", "", mutable, checked("TLSv1.2, TLSv1.3 or both", checkProtocols, func(c *Config) *string { return &c.TLS.Protocols }),
		"Versions to accept; by default both."),
	declare("tls-session-caching", "yes", mutable, boolean(func(c *Config) *bool { return &c.TLS.SessionCaching }),
		"Let clients resume sessions with tickets."),
	declare("tls-replication", "no", mutable, boolean(func(c *Config) *bool { return &c.TLS.Replication }),
		"A standalone replica reaches its primary over TLS."),
	declare("tls-cluster", "no", immutable, boolean(func(c *Config) *bool { return &c.TLS.Cluster }),
		"Insist that the bus is encrypted, count its default port from `tls-port`, and have MIGRATE use TLS."),
	declare("cluster-announce-tls-port", "0", immutable, port(func(c *Config) *int { return &c.ClusterAnnounceTLSPort }),
		"TLS port to announce; 0 means `tls-port`."),
	inertSwitch("tls-prefer-server-ciphers", "no", mutable),
	inertNumber("tls-session-cache-size", "20480", mutable, 0, maxInt32),
	inertNumber("tls-session-cache-timeout", "300", mutable, 0, maxInt32),
	inertText("tls-dh-params-file", "", mutable),
}

func checkProtocols(list string) error {
	for word := range strings.FieldsSeq(strings.ToLower(list)) {
		if word != "tlsv1.2" && word != "tlsv1.3" {
			return errors.New("the protocols are TLSv1.2 and TLSv1.3")
		}
	}
	return nil
}

var socketMode = scalar("octal", func(c *Config) *fs.FileMode { return &c.UnixSocketMode },
	func(word string) (fs.FileMode, error) {
		mode, err := strconv.ParseUint(word, 8, 9)
		if err != nil {
			return 0, errors.New("argument must be an octal number from 0 to 777")
		}
		return fs.FileMode(mode), nil
	},
	func(mode fs.FileMode) string { return strconv.FormatUint(uint64(mode), 8) })

package secure

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/youmark/pkcs8"

	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/internal/remote"
)

// Configs are a node's sides of TLS. Each is nil unless it is in use: Client is
// for replication, and Migration for MIGRATE.
type Configs struct{ Server, Client, Migration *tls.Config }

// Load reads the files that the settings name.
func Load(cfg *config.Config) (configs Configs, err error) {
	t := &cfg.TLS
	if t.Port == 0 && !t.Replication && !t.Cluster {
		return configs, nil
	}
	own, err := loadPair(cfg, "tls-", t.Server)
	if err != nil {
		return configs, err
	}
	authorities, err := loadAuthorities(cfg)
	if err != nil {
		return configs, err
	}
	if authorities == nil && (t.Replication || t.AuthClients != "no") {
		return configs, errors.New("checking peers' certificates needs tls-ca-cert-file or tls-ca-cert-dir; for clients, 'tls-auth-clients no' does without")
	}
	base := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{own}, SessionTicketsDisabled: !t.SessionCaching}
	if t.Protocols != "" {
		protocols := strings.Fields(strings.ToLower(t.Protocols))
		if !slices.Contains(protocols, "tlsv1.2") {
			base.MinVersion = tls.VersionTLS13
		} else if !slices.Contains(protocols, "tlsv1.3") {
			base.MaxVersion = tls.VersionTLS12
		}
	}
	if t.Port != 0 {
		configs.Server = base.Clone()
		configs.Server.ClientCAs, configs.Server.DynamicRecordSizingDisabled = authorities, true
		configs.Server.ClientAuth = map[string]tls.ClientAuthType{"yes": tls.RequireAndVerifyClientCert, "optional": tls.VerifyClientCertIfGiven}[t.AuthClients]
	}
	if t.Replication || t.Cluster {
		if t.Client.CertFile != "" {
			own, err = loadPair(cfg, "tls-client-", t.Client)
		}
		configs.Migration = remote.TrustChain(base.Clone(), authorities)
		configs.Migration.Certificates = []tls.Certificate{own}
	}
	if t.Replication {
		configs.Client = configs.Migration
	}
	return configs, err
}

// readPEM takes a file with a byte order mark or any line ends.
func readPEM(path string) ([]byte, error) {
	lines, err := config.ReadLines(path)
	return []byte(strings.Join(lines, "\n")), err
}

func loadPair(cfg *config.Config, prefix string, files config.KeyPair) (tls.Certificate, error) {
	if files.CertFile == "" || files.KeyFile == "" {
		return tls.Certificate{}, fmt.Errorf("TLS needs %[1]scert-file and %[1]skey-file", prefix)
	}
	chain, err := readPEM(cfg.Path(files.CertFile))
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("%scert-file: %w", prefix, err)
	}
	key, err := readPEM(cfg.Path(files.KeyFile))
	if err == nil {
		key, err = decrypt(key, files.KeyPass)
	}
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("%skey-file: %w", prefix, err)
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return pair, fmt.Errorf("%[1]scert-file and %[1]skey-file: %w", prefix, err)
	}
	return pair, nil
}

// decrypt returns a key file without its passphrase, in either form that OpenSSL writes.
func decrypt(file []byte, passphrase string) ([]byte, error) {
	const errPassphrase = "cannot decrypt the key; check its passphrase setting: %w"
	for block, rest := pem.Decode(file); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "ENCRYPTED PRIVATE KEY" {
			key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(passphrase))
			if err != nil {
				return nil, fmt.Errorf(errPassphrase, err)
			}
			plain, err := x509.MarshalPKCS8PrivateKey(key)
			return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: plain}), err
		}
		if block.Headers["DEK-Info"] != "" {
			plain, err := x509.DecryptPEMBlock(block, []byte(passphrase)) //nolint:staticcheck // Weak, but the operator's own file.
			if err != nil {
				return nil, fmt.Errorf(errPassphrase, err)
			}
			return pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: plain}), nil
		}
	}
	return file, nil
}

// loadAuthorities returns nil if none is set. The system's are never trusted.
func loadAuthorities(cfg *config.Config) (*x509.CertPool, error) {
	t := &cfg.TLS
	if t.CAFile == "" && t.CADir == "" {
		return nil, nil
	}
	pool, found := x509.NewCertPool(), false
	if t.CAFile != "" {
		content, err := readPEM(cfg.Path(t.CAFile))
		if err != nil {
			return nil, fmt.Errorf("tls-ca-cert-file: %w", err)
		}
		found = pool.AppendCertsFromPEM(content)
	}
	if t.CADir != "" {
		entries, err := os.ReadDir(cfg.Path(t.CADir))
		if err != nil {
			return nil, fmt.Errorf("tls-ca-cert-dir: %w", err)
		}
		for _, entry := range entries {
			content, _ := readPEM(filepath.Join(cfg.Path(t.CADir), entry.Name())) // A folder may hold anything.
			found = pool.AppendCertsFromPEM(content) || found
		}
	}
	if !found {
		return nil, fmt.Errorf("%s holds no certificate", cmp.Or(t.CAFile, t.CADir))
	}
	return pool, nil
}

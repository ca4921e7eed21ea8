package bus

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
)

// kdfRounds slows down guessing the secret from the public key, which anyone
// who can reach the port may learn.
const kdfRounds = 200_000

var errWrongSecret = errors.New("the peer has a different cluster secret")

// tlsFromSecret returns a TLS 1.3 setup for both ends. Every node derives the
// same key pair from the secret, and accepts only peers that prove to hold it.
func tlsFromSecret(secret string, rounds int) (*tls.Config, error) {
	seed, err := pbkdf2.Key(sha256.New, secret, []byte("shoal cluster bus 1"), rounds, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	private := ed25519.NewKeyFromSeed(seed)
	public := private.Public().(ed25519.PublicKey)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:   tls.RequireAnyClientCert,
		// Under one name, any node's ticket resumes with any other. That spares the
		// signatures, and still makes new keys.
		ServerName: "shoal", ClientSessionCache: tls.NewLRUClientSessionCache(1),
		// The pinned key below replaces the check of chain and host name.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errWrongSecret
			}
			return nil
		},
	}
	config.SetSessionTicketKeys([][32]byte{sha256.Sum256(append([]byte("tickets "), seed...))})
	return config, nil
}

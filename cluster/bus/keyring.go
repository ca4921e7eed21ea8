package bus

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"io"
	"net"
	"sync"
)

// keyring chooses the secret of each connection.
//
// Clients know the password too, so it must be possible to change it. Where it is the
// secret, it serves only to join: members prove themselves with their cluster's key.
type keyring struct {
	password func() string

	mu sync.Mutex
	// shared is made from secret, and members from key.
	secret, key     string
	shared, members *tls.Config
}

// keyID tells keys apart. The zero one stands for none.
type keyID [8]byte

func newKeyring(opts Options) (*keyring, error) {
	shared, err := tlsFromSecret(opts.Secret, kdfRounds)
	return &keyring{password: opts.Password, secret: opts.Secret, shared: shared}, err
}

// SetKey gives the bus its cluster's key. With a secret other than the password, it goes unused.
func (b *Bus) SetKey(key string) {
	if k := b.keys; k != nil && k.password != nil {
		k.mu.Lock()
		defer k.mu.Unlock()
		if key != k.key {
			k.key, k.members = key, nil
		}
	}
}

// agree trades the ids of the two ends' keys, and returns the setup that both will use.
func (k *keyring) agree(socket net.Conn) (*tls.Config, error) {
	ours, members, err := k.forMembers()
	if err != nil {
		return nil, err
	}
	var theirs keyID
	if _, err := socket.Write(ours[:]); err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(socket, theirs[:]); err != nil {
		return nil, err
	}
	if members != nil && theirs == ours {
		return members, nil
	}
	return k.forOthers()
}

func (k *keyring) forMembers() (id keyID, config *tls.Config, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.key == "" {
		return id, nil, nil
	}
	if k.members == nil {
		k.members, err = tlsFromSecret(k.key, 1) // It is too long to guess.
	}
	sum := sha256.Sum256([]byte("id " + k.key))
	return keyID(sum[:]), k.members, err
}

func (k *keyring) forOthers() (config *tls.Config, err error) {
	if k.password == nil {
		return k.shared, nil
	}
	password := k.password()
	k.mu.Lock()
	defer k.mu.Unlock()
	if password != k.secret {
		// With no password, a secret that nobody has lets both ends name the cause.
		if config, err = tlsFromSecret(cmp.Or(password, rand.Text()), kdfRounds); err != nil {
			return nil, err
		}
		k.secret, k.shared = password, config
	}
	return k.shared, nil
}

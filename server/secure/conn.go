// Package secure is TLS for client connections, and for a standalone replica's link.
//
// A client's goroutine reads and writes its socket without waiting, which
// crypto/tls does not expect. So Conn runs it as a codec: it reads from a socket
// that says "not now" in place of blocking, and writes to memory.
package secure

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"time"

	"github.com/shoal/shoal/internal/piecewise"
	"github.com/shoal/shoal/internal/rawsock"
)

const handshakeTimeout = 10 * time.Second

// Conn is the server's end of a connection. One goroutine uses it at a time.
type Conn struct {
	tls  *tls.Conn
	wire wire
}

// wire is what crypto/tls takes for the socket.
type wire struct {
	net.Conn
	raw rawsock.Socket
	// polling makes reads return at once, and drained spares the one that would find nothing.
	polling, drained bool
	// sealing makes writes gather in sealed.
	sealing bool
	sealed  []byte
}

func (w *wire) Read(into []byte) (n int, err error) {
	if !w.polling {
		return w.Conn.Read(into)
	}
	if !w.drained {
		n, w.drained, err = w.raw.Receive(into)
	}
	if n == 0 && err == nil {
		// A timeout is the one error after which crypto/tls can read on.
		return 0, os.ErrDeadlineExceeded
	}
	return n, err
}

func (w *wire) Write(data []byte) (int, error) {
	if !w.sealing {
		return w.Conn.Write(data)
	}
	w.sealed = piecewise.Append(w.sealed, data)
	return len(data), nil
}

// Accept waits for the handshake. It may close the socket if that fails.
func Accept(ctx context.Context, socket net.Conn, raw rawsock.Socket, config *tls.Config) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	c := &Conn{wire: wire{Conn: socket, raw: raw}}
	c.tls = tls.Server(&c.wire, config)
	err := c.tls.HandshakeContext(ctx)
	c.wire.sealing = true
	return c, err
}

// CommonName returns that of the client's verified certificate, or "".
func (c *Conn) CommonName() string {
	if chains := c.tls.ConnectionState().VerifiedChains; len(chains) > 0 {
		return chains[0][0].Subject.CommonName
	}
	return ""
}

// Receive is rawsock's, after decryption.
func (c *Conn) Receive(into []byte) (n int, drained bool, err error) {
	c.wire.polling, c.wire.drained = true, false
	for n < len(into) && err == nil {
		var more int
		more, err = c.tls.Read(into[n:])
		n += more
	}
	if c.wire.polling = false; errors.Is(err, os.ErrDeadlineExceeded) {
		return n, true, nil
	}
	if err == nil && len(c.wire.sealed) > maxOwedBytes {
		err = errors.New("the peer asks for new keys and reads nothing")
	}
	return n, false, err
}

// maxOwedBytes bounds what reading alone gives the connection to send.
const maxOwedBytes = 1 << 20

// Read waits for data, or for the socket's deadline.
func (c *Conn) Read(into []byte) (int, error) { return c.tls.Read(into) }

// Seal appends to buffer what must go on the socket for the peer to read plain.
func (c *Conn) Seal(buffer, plain []byte) ([]byte, error) {
	const overheadShare = 32
	owed := c.wire.sealed
	c.wire.sealed = append(piecewise.Grow(buffer, len(plain)+len(plain)/overheadShare+64), owed...)
	_, err := c.tls.Write(plain)
	buffer, c.wire.sealed = c.wire.sealed, nil
	return buffer, err
}

// Farewell returns what tells the peer that the stream was not cut short.
func (c *Conn) Farewell() []byte {
	_ = c.tls.CloseWrite()
	return c.wire.sealed
}

// Stream returns an ordinary connection, once all that was sealed has been sent.
func (c *Conn) Stream() net.Conn {
	c.wire.sealing = false
	return c.tls
}

package server

import (
	"net"

	"go.uber.org/zap"

	"github.com/shoal/shoal/server/acl"
	"github.com/shoal/shoal/server/secure"
)

// shakeHands reports whether a client of the TLS port may be served.
func (c *client) shakeHands() bool {
	s := c.server
	// CONFIG SET opens the port, and then stores its certificates.
	config := s.secured.Load().Server
	if config == nil {
		return false
	}
	conn, err := secure.Accept(c.ctx, c.conn, c.socket, config)
	if err != nil {
		s.log.Debug("a client's TLS handshake failed", zap.String("address", c.address), zap.Error(err))
		return false
	}
	if c.secure = conn; c.isShutOut() {
		s.stats.rejectedClients.Add(1)
		_, _ = c.socket.Send(c.seal(nil, []byte(deniedReply)))
		return false
	}
	if name := conn.CommonName(); name != "" && s.config.Load().TLS.UserField == "cn" {
		if user := s.users.Find(name); user != nil && user.Rules().Enabled {
			c.become(user, true, nil)
		} else {
			c.logDenial(acl.Certificate, "", name)
		}
	}
	if c.authenticated {
		c.place.Leave()
	}
	return true
}

func (c *client) receive(into []byte) (n int, drained bool, err error) {
	if c.secure != nil {
		return c.secure.Receive(into)
	}
	return c.socket.Receive(into)
}

// read waits for input.
func (c *client) read(into []byte) (int, error) {
	if c.secure != nil {
		return c.secure.Read(into)
	}
	return c.conn.Read(into)
}

// seal returns what to put on the socket, in buffer if it is not plain itself.
func (c *client) seal(buffer, plain []byte) []byte {
	if c.secure == nil {
		return plain
	}
	sealed, err := c.secure.Seal(buffer, plain)
	if err != nil {
		c.kill()
	}
	return sealed
}

func (c *client) sealReplies(plain []byte) []byte {
	sealed := c.seal(c.work.sealed[:0], plain)
	// The output queue keeps a huge one.
	if c.work.sealed = sealed; cap(sealed) > maxPooledBytes {
		c.work.sealed = nil
	}
	return sealed
}

// stream returns the connection for another package to use.
func (c *client) stream() net.Conn {
	if c.secure != nil {
		return c.secure.Stream()
	}
	return c.conn
}

package remote

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/tidwall/redcon"
)

// ErrUnknownCommand stands for that reply, which would repeat the arguments.
var ErrUnknownCommand = errors.New("it does not know the command")

// Dial returns a connection that has logged in, and has made the requests. Each
// must be answered by OK.
func (s Server) Dial(ctx context.Context, requests ...[]string) (net.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", s.Address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	conn := socket
	if s.TLS != nil {
		conn = tls.Client(socket, s.tlsConfig())
	}
	if s.Password != "" {
		requests = append([][]string{{"AUTH", cmp.Or(s.User, "default"), s.Password}}, requests...)
	}
	for _, request := range requests {
		if err := Call(conn, request...); err != nil {
			conn.Close()
			return nil, err
		}
	}
	return conn, nil
}

func (s Server) tlsConfig() *tls.Config {
	if s.TLS.InsecureSkipVerify {
		return s.TLS
	}
	named := s.TLS.Clone()
	named.ServerName, _, _ = net.SplitHostPort(s.Address)
	return named
}

// AppendRequest appends a command in RESP.
func AppendRequest(b []byte, args ...string) []byte {
	b = redcon.AppendArray(b, len(args))
	for _, arg := range args {
		b = redcon.AppendBulkString(b, arg)
	}
	return b
}

// Call runs a command whose reply should be OK, and reads nothing past that line.
func Call(conn io.ReadWriter, args ...string) error {
	if _, err := conn.Write(AppendRequest(nil, args...)); err != nil {
		return err
	}
	line, err := bufio.NewReader(byteByByte{conn}).ReadSlice('\n')
	if err != nil {
		return err
	}
	switch reply := strings.TrimSpace(string(line)); {
	case reply == "+OK":
		return nil
	case strings.HasPrefix(reply, "-ERR unknown command"):
		return fmt.Errorf("%w %s", ErrUnknownCommand, args[0])
	default:
		return &Refusal{args[0], reply}
	}
}

// Refusal is a reply that was not the one expected.
type Refusal struct{ Command, Reply string }

func (r *Refusal) Error() string {
	return fmt.Sprintf("it answered %s with %.200q", r.Command, r.Reply)
}

type byteByByte struct{ io.Reader }

func (r byteByByte) Read(into []byte) (int, error) { return r.Reader.Read(into[:1]) }

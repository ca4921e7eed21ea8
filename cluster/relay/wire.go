package relay

import (
	"errors"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/piecewise"
	"github.com/shoal/shoal/internal/resp"
)

// Both ends speak in RESP commands. A kind is one digit.
const (
	opWant    = "+" // kind name
	opUnwant  = "-" // kind name
	opVersion = "v" // version; from the listener, and echoed once in force
	opMessage = "m" // kind channel payload

	chunkBytes = 64 << 10
	// writeTimeout is how long the other end may take over a chunk.
	writeTimeout = 2 * time.Second
)

var errProtocol = errors.New("the peer does not speak the relay's protocol")

func (k Kind) encode() []byte { return []byte{'0' + byte(k)} }

func decodeKind(arg []byte) (Kind, bool) {
	if len(arg) != 1 {
		return 0, false
	}
	kind := Kind(arg[0] - '0')
	return kind, kind < Kinds
}

func appendVersion(out []byte, version int64) []byte {
	return resp.AppendCommand(out, opVersion, strconv.AppendInt(nil, version, 10))
}

func write(conn net.Conn, data []byte) error {
	for chunk := range slices.Chunk(data, chunkBytes) {
		_ = conn.SetWriteDeadline(time.Now().Add(writeTimeout))
		if _, err := conn.Write(chunk); err != nil {
			return err
		}
	}
	return nil
}

// read lends each command to handle until it rejects one or the link fails. It
// calls caughtUp after those that arrived together.
func read(conn net.Conn, handle func(op string, args [][]byte) bool, caughtUp func()) error {
	const idleBytes = 4 << 10
	parser := resp.Parser{MaxBulkBytes: engine.MaxStringBytes}
	var args [][]byte
	for in := make([]byte, 0, idleBytes); ; {
		n, err := conn.Read(in[len(in):cap(in)])
		if err != nil {
			return err
		}
		in = in[:len(in)+n]
		rest := in
		for len(rest) > 0 {
			var length int
			if args, length, err = parser.Parse(rest, args[:0]); err != nil {
				return err
			} else if length == 0 {
				break
			}
			if len(args) == 0 || !handle(string(args[0]), args[1:]) {
				return errProtocol
			}
			rest = rest[length:]
		}
		caughtUp()
		switch {
		case len(rest) == cap(in):
			in = piecewise.Grow(in, len(in))
		case len(in) == cap(in) && cap(in) < chunkBytes, len(rest) < idleBytes && cap(in) > piecewise.Bytes:
			in, args = append(make([]byte, 0, chunkBytes), rest...), nil
		case len(rest) < len(in):
			in = piecewise.Append(in[:0], rest)
		}
	}
}

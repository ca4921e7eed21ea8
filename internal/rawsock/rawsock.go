// Package rawsock reads and writes non-blocking sockets with as few system
// calls as the system allows. The caller keeps the descriptor open meanwhile.
package rawsock

import (
	"io"
	"syscall"
)

// Socket is a connection's descriptor.
type Socket struct {
	FD uintptr
	// counting is set if a read also tells how much is left.
	counting bool
}

// Of readies a connection.
func Of(conn syscall.RawConn) (s Socket) {
	_ = conn.Control(func(fd uintptr) { s = Socket{fd, prepare(fd)} })
	return s
}

// Receive reads what has arrived, without waiting. drained means that there
// is no more to read, not even the end of the stream, until the socket next
// becomes readable.
func (s Socket) Receive(into []byte) (n int, drained bool, err error) {
	for {
		switch n, drained, errno := s.receive(into); {
		case errno == syscall.EINTR:
		case errno == syscall.EAGAIN:
			return 0, true, nil
		case errno != 0:
			return 0, false, errno
		case n == 0:
			return 0, false, io.EOF
		default:
			return n, drained, nil
		}
	}
}

// Send writes as much as the socket takes without waiting.
func (s Socket) Send(data []byte) (int, error) {
	n, errno := send(s.FD, data)
	switch errno {
	case 0:
		return n, nil
	case syscall.EAGAIN, syscall.EINTR:
		return 0, nil
	}
	return 0, errno
}

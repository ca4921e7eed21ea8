// Package rawsock reads and writes non-blocking TCP sockets with as few system
// calls as the system allows. The caller keeps the descriptor open meanwhile.
package rawsock

import (
	"io"
	"syscall"
)

// Receive reads what has arrived, without waiting. drained means that there
// is no more to read, not even the end of the stream, until the socket next
// becomes readable.
func Receive(fd uintptr, into []byte) (n int, drained bool, err error) {
	for {
		switch n, drained, errno := receive(fd, into); {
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
func Send(fd uintptr, data []byte) (int, error) {
	n, errno := send(fd, data)
	switch errno {
	case 0:
		return n, nil
	case syscall.EAGAIN, syscall.EINTR:
		return 0, nil
	}
	return 0, errno
}

package bus

import (
	"net"

	"golang.org/x/sys/unix"
)

// failFast makes the kernel give up on data that stays unacknowledged. Its
// retransmissions back off, so a new connection heals a partition sooner.
func failFast(socket net.Conn) {
	if raw, err := socket.(*net.TCPConn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(writeTimeout.Milliseconds()))
		})
	}
}

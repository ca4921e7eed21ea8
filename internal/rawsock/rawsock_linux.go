package rawsock

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls never block, so they skip telling the scheduler: that would have
// it hand the processor to another thread whenever one ran a little long. The
// standard wrappers offer no way to, which is why this file needs unsafe.

// prepare makes each read report how much is left, which spares the read that
// would only return EAGAIN. The kernel counts a pending close as one byte.
func prepare(fd uintptr) bool {
	return unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_INQ, 1) == nil
}

func (s Socket) receive(into []byte) (n int, drained bool, errno syscall.Errno) {
	var control struct {
		unix.Cmsghdr
		left, _ int32
	}
	vector := unix.Iovec{Base: unsafe.SliceData(into)}
	vector.SetLen(len(into))
	message := unix.Msghdr{Iov: &vector, Iovlen: 1}
	if s.counting { // With room for them, a Unix socket would take a client's descriptors.
		message.Control = (*byte)(unsafe.Pointer(&control))
		message.SetControllen(int(unsafe.Sizeof(control)))
	}
	read, _, errno := syscall.RawSyscall(unix.SYS_RECVMSG, s.FD, uintptr(unsafe.Pointer(&message)), 0)
	return int(read), control.Type == unix.TCP_CM_INQ && control.left == 0, errno
}

func send(fd uintptr, data []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(unix.SYS_SENDTO, fd, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)), unix.MSG_NOSIGNAL, 0, 0)
	return int(n), errno
}

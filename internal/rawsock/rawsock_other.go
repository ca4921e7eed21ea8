//go:build !linux

package rawsock

import (
	"errors"
	"syscall"
)

func prepare(uintptr) bool { return false }

func (s Socket) receive(into []byte) (n int, drained bool, errno syscall.Errno) {
	n, err := syscall.Read(int(s.FD), into)
	errno, _ = errors.AsType[syscall.Errno](err)
	return n, false, errno
}

func send(fd uintptr, data []byte) (int, syscall.Errno) {
	n, err := syscall.Write(int(fd), data[:min(len(data), 1<<30)])
	errno, _ := errors.AsType[syscall.Errno](err)
	return n, errno
}

package folder

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"syscall"
	_ "unsafe" // for linkname
)

// BootID changes whenever the operating system starts. It is "" if unknown.
func BootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

func (f diskFile) Reserve(size int64) error {
	err := syscall.Fallocate(int(f.Fd()), 0, 0, size)
	if errors.Is(err, errors.ErrUnsupported) {
		return Fill(f, 0, size)
	}
	return f.wrap("fallocate", err)
}

func (f diskFile) Sync() error {
	defer runtime.KeepAlive(f)
	for {
		switch errno := blockingFdatasync(f.Fd()); errno {
		case 0:
			return nil
		case syscall.EINTR:
		default:
			return f.wrap("fdatasync", errno)
		}
	}
}

func (f diskFile) wrap(op string, err error) error {
	if err == nil {
		return nil
	}
	return &os.PathError{Op: op, Path: f.Name(), Err: err}
}

// blockingFdatasync gives up its processor first. An ordinary system call keeps
// it for up to 10 ms, which on one core would stop every other goroutine.
//
//go:nosplit
//go:norace
func blockingFdatasync(fd uintptr) syscall.Errno {
	entersyscallblock()
	_, _, errno := syscall.RawSyscall6(syscall.SYS_FDATASYNC, fd, 0, 0, 0, 0, 0)
	exitsyscall()
	return errno
}

// The runtime keeps these two reachable: go.dev/issue/67401.

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

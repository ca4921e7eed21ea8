package launch

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// startChild must be called on a goroutine that lasts as long as the child: the
// kernel kills the child when the thread that started it ends. The child
// inherits that thread's cores, so its runtime sizes itself for them.
func startChild(cmd *exec.Cmd, cpus []int) error {
	if err := PinThread(cpus); err != nil {
		return err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	return cmd.Start()
}

// PinThread gives the calling goroutine a thread of its own until it returns,
// and keeps that thread on the given cores, if any.
func PinThread(cpus []int) error {
	runtime.LockOSThread()
	if len(cpus) == 0 {
		return nil
	}
	var set unix.CPUSet
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	if err := unix.SchedSetaffinity(0, &set); err != nil {
		return fmt.Errorf("pin to cores %v: %w", cpus, err)
	}
	return nil
}

// awaitStop returns once every thread of a child has stopped, or it has ended.
func awaitStop(pid int) {
	for errors.Is(unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
	}
}

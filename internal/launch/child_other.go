//go:build !linux

package launch

import (
	"os/exec"
	"syscall"
)

func startChild(cmd *exec.Cmd, _ []int) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd.Start()
}

// PinThread does nothing: only Linux lets a program choose its cores.
func PinThread([]int) error { return nil }

func awaitStop(int) {}

//go:build !linux

package arena

import "golang.org/x/sys/unix"

func forbidHugePages([]byte)  {}
func allowHugePages([]byte)   {}
func faultHugePage([]byte)    {}
func collapseHugePage([]byte) {}

func release(memory []byte) { _ = unix.Madvise(memory, unix.MADV_FREE) }

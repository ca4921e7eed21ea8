package arena

import "golang.org/x/sys/unix"

// Huge pages are advice, so a kernel that declines them is no error. They stay
// forbidden between these calls; otherwise the kernel would gather released
// pages into huge ones again.

func forbidHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE) }

func allowHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }

func faultHugePage(chunk []byte) {
	allowHugePages(chunk)
	chunk[0] = 0
	forbidHugePages(chunk)
}

func collapseHugePage(chunk []byte) {
	allowHugePages(chunk)
	_ = unix.Madvise(chunk, unix.MADV_COLLAPSE)
	forbidHugePages(chunk)
}

func release(memory []byte) { _ = unix.Madvise(memory, unix.MADV_DONTNEED) }

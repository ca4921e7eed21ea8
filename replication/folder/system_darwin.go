package folder

import "golang.org/x/sys/unix"

// BootID changes whenever the operating system starts. It is "" if unknown.
func BootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}

func (f diskFile) Reserve(size int64) error { return Fill(f, 0, size) }

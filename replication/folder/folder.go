// Package folder is the little of a file system that storage needs, behind an
// interface so that tests can fill it, break it and cut its power.
package folder

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Folder is one directory of files that only their owner may read.
type Folder interface {
	// Path names a file for people.
	Path(name string) string
	// List returns the files' names. A folder that does not exist has none.
	List() ([]string, error)
	// Create makes an empty file, and the folder if need be.
	Create(name string) (File, error)
	// Open opens a file for reading, and Edit for writing too.
	Open(name string) (File, error)
	Edit(name string) (File, error)
	Rename(from, to string) error
	Remove(name string) error
	// Sync makes the names in the folder survive a power loss.
	Sync() error
}

// File is an open file.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	// Reserve grows the file to size, with room on the disk behind it.
	Reserve(size int64) error
	// Sync makes the content survive a power loss.
	Sync() error
}

// Reader reads all of f from its start.
func Reader(f File) (*io.SectionReader, error) {
	size, err := f.Size()
	return io.NewSectionReader(f, 0, size), err
}

// Fill writes zeros from offset up to size.
func Fill(f File, offset, size int64) error {
	// The page cache keeps what one write brought in as one unit, and each
	// small write later pays for the whole unit.
	zeros := make([]byte, 32<<10)
	for ; offset < size; offset += int64(len(zeros)) {
		if _, err := f.WriteAt(zeros[:min(int64(len(zeros)), size-offset)], offset); err != nil {
			return err
		}
	}
	return nil
}

// Disk is the Folder at a path.
type Disk string

func (d Disk) Path(name string) string { return filepath.Join(string(d), name) }

func (d Disk) List() ([]string, error) {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (d Disk) Create(name string) (File, error) {
	err := os.Mkdir(string(d), 0o700)
	if err == nil {
		err = Disk(filepath.Dir(string(d))).Sync()
	}
	if err != nil && !errors.Is(err, os.ErrExist) {
		return nil, err
	}
	return d.open(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
}

func (d Disk) Open(name string) (File, error) { return d.open(name, os.O_RDONLY) }
func (d Disk) Edit(name string) (File, error) { return d.open(name, os.O_RDWR) }

func (d Disk) open(name string, flags int) (File, error) {
	f, err := os.OpenFile(d.Path(name), flags, 0o600)
	if err != nil {
		return nil, err
	}
	return diskFile{f}, nil
}

func (d Disk) Rename(from, to string) error { return os.Rename(d.Path(from), d.Path(to)) }
func (d Disk) Remove(name string) error     { return os.Remove(d.Path(name)) }

func (d Disk) Sync() error {
	dir, err := os.Open(string(d))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// Lock makes the folder if need be, and keeps other processes out of it until
// the result is closed or this process ends.
func (d Disk) Lock() (io.Closer, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(string(d))
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		dir.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, fmt.Errorf("another process is using the data folder %s: give each node its own dir", d)
		}
		return nil, fmt.Errorf("locking %s: %w", d, err)
	}
	return dir, nil
}

type diskFile struct{ *os.File }

func (f diskFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

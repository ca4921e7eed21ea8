package folder

import (
	"crypto/rand"
	"strings"
)

const (
	draftPrefix = "shoal-draft-"
	// A draft is synced as it grows, since one flush of gigabytes at its end
	// would hold up the log's own syncs.
	draftSyncBytes = 32 << 20
)

// Draft is a file being written, which gets its real name only once it is whole.
type Draft struct {
	File
	folder  Folder
	name    string // "" once published or removed
	written int64
	synced  int64
	scratch bool
}

// NewDraft starts a file in dir.
func NewDraft(dir Folder) (*Draft, error) {
	name := draftPrefix + rand.Text()
	f, err := dir.Create(name)
	if err != nil {
		return nil, err
	}
	return &Draft{File: f, folder: dir, name: name}, nil
}

// NewScratch starts a file that has no name and is never synced.
func NewScratch(dir Folder) (*Draft, error) {
	d, err := NewDraft(dir)
	if err != nil {
		return nil, err
	}
	if err := dir.Remove(d.name); err != nil {
		d.Discard()
		return nil, err
	}
	d.name, d.scratch = "", true
	return d, nil
}

// Write appends to the file.
func (d *Draft) Write(p []byte) (int, error) {
	n, err := d.WriteAt(p, d.written)
	d.written += int64(n)
	if err == nil && !d.scratch && d.written-d.synced >= draftSyncBytes {
		err = d.Finish()
	}
	return n, err
}

// Written returns how many bytes Write has appended.
func (d *Draft) Written() int64 { return d.written }

// Finish syncs the content now, so that Publish will be quick.
func (d *Draft) Finish() error {
	if d.synced == d.written {
		return nil
	}
	if err := d.Sync(); err != nil {
		return err
	}
	d.synced = d.written
	return nil
}

// Publish durably gives the file its name, replacing any file of that name.
func (d *Draft) Publish(name string) error {
	if err := d.Finish(); err != nil {
		return err
	}
	if err := d.folder.Rename(d.name, name); err != nil {
		return err
	}
	d.name = ""
	return d.folder.Sync()
}

// Discard closes the file, and removes it unless it was published.
func (d *Draft) Discard() {
	d.Close()
	if d.name != "" {
		_ = d.folder.Remove(d.name) // or else RemoveDrafts will
	}
}

// RemoveDrafts removes the drafts that a crash left behind.
func RemoveDrafts(dir Folder) error {
	names, err := dir.List()
	for _, name := range names {
		if err == nil && strings.HasPrefix(name, draftPrefix) {
			err = dir.Remove(name)
		}
	}
	return err
}

// Package foldertest is a folder in memory that can fail, and lose power.
package foldertest

import (
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"

	"github.com/shoal/shoal/replication/folder"
)

// sectorBytes is the unit in which unsynced writes survive or not. It is small,
// so that small tests tear their records.
const sectorBytes = 16

// Op is a kind of change to the folder.
type Op string

// The changes. A write comes as two, so that it can stop halfway.
const (
	Create  Op = "create"
	Write   Op = "write"
	Reserve Op = "reserve"
	Sync    Op = "sync"
	Rename  Op = "rename"
	Remove  Op = "remove"
	SyncDir Op = "syncdir"
)

// Folder implements folder.Folder.
type Folder struct {
	mu      sync.Mutex
	before  func(Op, string) error
	names   map[string]*inode
	durable map[string]*inode
	moves   []move // since the last Sync
}

type inode struct{ data, durable []byte }

// move is an atomic change of names. Either may be empty.
type move struct {
	from, to string
	node     *inode
}

func (m move) apply(names map[string]*inode) {
	if names[m.from] == m.node {
		delete(names, m.from)
	}
	if m.to != "" {
		names[m.to] = m.node
	}
}

// New returns an empty folder.
func New() *Folder { return &Folder{names: map[string]*inode{}, durable: map[string]*inode{}} }

// Before sets a function that runs before each change, and may refuse it.
func (f *Folder) Before(hook func(op Op, name string) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.before = hook
}

func (f *Folder) change(op Op, name string, do func() error) error {
	f.mu.Lock()
	hook := f.before
	f.mu.Unlock()
	if hook != nil {
		if err := hook(op, name); err != nil {
			return &os.PathError{Op: string(op), Path: name, Err: err}
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return do()
}

// AfterKill returns a copy of the folder as the next process would find it.
func (f *Folder) AfterKill() *Folder {
	f.mu.Lock()
	defer f.mu.Unlock()
	copies := map[*inode]*inode{}
	clone := func(node *inode) *inode {
		if copies[node] == nil {
			copies[node] = &inode{slices.Clone(node.data), node.durable}
		}
		return copies[node]
	}
	next := New()
	for name, node := range f.names {
		next.names[name] = clone(node)
	}
	for name, node := range f.durable {
		next.durable[name] = clone(node)
	}
	for _, m := range f.moves {
		next.moves = append(next.moves, move{m.from, m.to, clone(m.node)})
	}
	return next
}

// AfterPowerLoss returns a copy in which each unsynced change of a name, a size
// or a sector has survived with the given probability.
func (f *Folder) AfterPowerLoss(random *rand.Rand, survival float64) *Folder {
	f.mu.Lock()
	defer f.mu.Unlock()
	names := maps.Clone(f.durable)
	for _, m := range f.moves {
		if random.Float64() < survival {
			m.apply(names)
		}
	}
	next := New()
	for _, name := range slices.Sorted(maps.Keys(names)) {
		node := names[name]
		data := slices.Clone(node.durable)
		if random.Float64() < survival {
			data = grow(data, len(node.data))
		}
		for at, end := 0, min(len(data), len(node.data)); at < end && survival > 0; at += sectorBytes {
			if random.Float64() < survival {
				copy(data[at:], node.data[at:min(at+sectorBytes, end)])
			}
		}
		next.names[name] = &inode{data, slices.Clone(data)}
	}
	next.durable = maps.Clone(next.names)
	return next
}

func grow(data []byte, size int) []byte { return append(data, make([]byte, max(0, size-len(data)))...) }

// Bytes returns a file's content, to be read or damaged in place.
func (f *Folder) Bytes(name string) []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.names[name].data
}

func (f *Folder) Path(name string) string { return "/data/" + name }

func (f *Folder) List() ([]string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(maps.Keys(f.names)), nil
}

func (f *Folder) move(m move) error {
	if m.node == nil {
		return &os.PathError{Op: "move", Path: m.from, Err: os.ErrNotExist}
	}
	m.apply(f.names)
	f.moves = append(f.moves, m)
	return nil
}

func (f *Folder) Create(name string) (folder.File, error) {
	node := &inode{}
	if err := f.change(Create, name, func() error { return f.move(move{"", name, node}) }); err != nil {
		return nil, err
	}
	return &file{f, name, node}, nil
}

func (f *Folder) Open(name string) (folder.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.names[name] == nil {
		return nil, &os.PathError{Op: "open", Path: name, Err: os.ErrNotExist}
	}
	return &file{f, name, f.names[name]}, nil
}

func (f *Folder) Edit(name string) (folder.File, error) { return f.Open(name) }

func (f *Folder) Rename(from, to string) error {
	return f.change(Rename, to, func() error { return f.move(move{from, to, f.names[from]}) })
}

func (f *Folder) Remove(name string) error {
	return f.change(Remove, name, func() error { return f.move(move{name, "", f.names[name]}) })
}

func (f *Folder) Sync() error {
	return f.change(SyncDir, "", func() error {
		f.durable, f.moves = maps.Clone(f.names), nil
		return nil
	})
}

type file struct {
	*Folder
	name string
	node *inode
}

func (f *file) Close() error { return nil }

func (f *file) Size() (int64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return int64(len(f.node.data)), nil
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := copy(p, f.node.data[min(offset, int64(len(f.node.data))):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *file) WriteAt(p []byte, offset int64) (written int, err error) {
	for _, end := range []int{len(p) / 2, len(p)} {
		err := f.change(Write, f.name, func() error {
			f.node.data = grow(f.node.data, int(offset)+end)
			written += copy(f.node.data[int(offset)+written:], p[written:end])
			return nil
		})
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (f *file) Reserve(size int64) error {
	return f.change(Reserve, f.name, func() error {
		f.node.data = grow(f.node.data, int(size))
		return nil
	})
}

func (f *file) Sync() error {
	return f.change(Sync, f.name, func() error {
		f.node.durable = slices.Clone(f.node.data)
		return nil
	})
}

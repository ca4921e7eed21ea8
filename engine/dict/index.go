package dict

import (
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/table"
)

// Index is a table of blocks, each holding a stored name and a stored
// value. The zero value is empty.
type Index struct{ table.Table }

// Entry views a block without its size, which its strings give.
func Entry(a *arena.Arena, ref arena.Ref) []byte { return a.Bytes(ref, 0, 1<<33) }

// EntryName is the index's table.KeyFunc.
func EntryName(a *arena.Arena, ref arena.Ref) []byte {
	name, _ := Cut(Entry(a, ref), 0)
	return name
}

// put reports whether the name is new, and returns the length of the value that it replaced.
func (x *Index) put(a *arena.Arena, name, value []byte) (added bool, oldBytes int) {
	hash, size := table.Hash(name), Pairs.size(name, value)
	cell := x.Find(a, hash, name, EntryName)
	if !cell.Found() {
		ref := a.Alloc(size)
		Pairs.write(a.Bytes(ref, 0, size), name, value)
		x.Insert(a, hash, ref, EntryName)
		return true, 0
	}
	block := Entry(a, cell.Ref())
	old, oldSize := Cut(block, Size(name))
	if arena.Round(size) == arena.Round(oldSize) {
		Put(block[Size(name):], value)
		return false, len(old)
	}
	a.Free(cell.Ref())
	cell.Set(a.Alloc(size))
	Pairs.write(a.Bytes(cell.Ref(), 0, size), name, value)
	return false, len(old)
}

// Remove reports whether the name was there.
func (x *Index) Remove(a *arena.Arena, name []byte) bool {
	hash := table.Hash(name)
	cell := x.Find(a, hash, name, EntryName)
	if cell.Found() {
		ref := cell.Ref()
		x.Delete(a, hash, cell, EntryName)
		a.Free(ref)
	}
	return cell.Found()
}

// Free releases the index and its entries.
func (x *Index) Free(a *arena.Arena) {
	for cell := range x.All(a) {
		a.Free(cell.Ref())
	}
	x.Table.Free(a)
}

func (x *Index) memoryUsage(a *arena.Arena, samples int) int {
	bytes, seen := 0, 0
	for cell := range x.All(a) {
		bytes += a.Size(cell.Ref())
		if seen++; seen == samples {
			break
		}
	}
	return x.MemoryUsage(a) + bytes*x.Len()/max(seen, 1)
}

package engine

import (
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/piecewise"
	"github.com/shoal/shoal/internal/table"
)

// Key is a name that has been looked up, whether or not it exists. It is valid
// until the command returns. Among the first four that a command has open,
// lookups of the same name share one Key, so each sees the other's changes.
//
// Only a Key from Write or WriteAny may be changed.
type Key struct {
	// Value has no Bytes if the key does not exist.
	Value

	record   record
	deadline int64

	call    *Call
	store   *Store
	db      *database
	table   *slotTable
	name    []byte
	hash    uint64
	slot    int
	dbIndex int
	// cell is stale once the store's reshapes has moved on.
	cell     table.Cell
	reshapes uint64

	users int32
	noted bool
}

// Exists reports whether the key has a value.
func (k *Key) Exists() bool { return k.record.ref != 0 }

// Name returns the key's name.
func (k *Key) Name() []byte { return k.name }

// Deadline returns when the key expires, in Unix milliseconds, or 0 if never.
func (k *Key) Deadline() int64 { return k.deadline }

// Changed notes a change made in place, to Bytes or to blocks that they refer
// to. The methods below note their own.
func (k *Key) Changed() {
	if k.noted {
		return
	}
	k.noted, k.call.changed = true, true
	k.store.Stats.Changes++
	if k.store.policy.Order == LeastModified && k.Exists() {
		k.setStamp(k.call.stamp)
	}
	k.notify(k.call)
}

func (k *Key) notify(by *Call) {
	if observer := k.store.Observer; observer != nil {
		observer.KeyChanged(k.dbIndex, k.name, by)
	}
	if k.store.mirror.followers != nil {
		k.store.mirror.note(k)
	}
}

// Create gives the key a value of size arbitrary bytes, which it returns, and
// no deadline. Any value that the key had is freed.
func (k *Key) Create(t Type, form Form, size int) []byte {
	k.freeValue()
	k.reshape(t, form, 0, 0, size, 0)
	return k.Bytes
}

// SetString replaces whatever the key holds. value must not lie in its record.
func (k *Key) SetString(value []byte, deadline int64) {
	if k.freeValue(); len(value) > 4 && len(value) <= maxDigits && value[0] <= '9' && k.setDigits(value, deadline) {
		return
	}
	k.reshape(String, 0, 0, 0, len(value), deadline)
	piecewise.Copy(k.Bytes, value)
}

// Reform changes the form of an existing value, and replaces its bytes with
// size arbitrary ones, which it returns. It frees nothing that they refer to.
func (k *Key) Reform(form Form, size int) []byte {
	k.reshape(k.Type, form, 0, 0, size, k.deadline)
	return k.Bytes
}

// SetForm changes the form of an existing value, and keeps its bytes.
func (k *Key) SetForm(form Form) {
	if form != k.Form {
		k.reshape(k.Type, form, len(k.Bytes), 0, 0, k.deadline)
	}
}

// Splice replaces the remove bytes of an existing value at an offset with
// insert arbitrary ones, which it returns.
func (k *Key) Splice(at, remove, insert int) []byte {
	k.reshape(k.Type, k.Form, at, len(k.Bytes)-at-remove, insert, k.deadline)
	return k.Bytes[at : at+insert]
}

// SetDeadline makes an existing key expire, or with 0 persist.
func (k *Key) SetDeadline(deadline int64) {
	if k.isSpelt() && k.setDigits(k.Bytes, deadline) {
		return
	}
	k.reshape(k.Type, k.Form, len(k.Bytes), 0, 0, deadline)
}

// Delete removes the key, if it exists.
func (k *Key) Delete() {
	if k.Exists() {
		k.Changed()
		k.freeValue()
		k.remove()
	}
}

// TableBytesPerKey is about what a key takes in its slot's table.
const TableBytesPerKey = 7

// MemoryUsage returns the bytes that an existing key takes, with its share of
// its slot's table.
func (k *Key) MemoryUsage(samples int) int { return memoryUsage(k.record.ref, k.Value, samples) }

func memoryUsage(record arena.Ref, v Value, samples int) int {
	return v.Arena.Size(record) + v.Type.Definition().MemoryUsage(v, samples) + TableBytesPerKey
}

func (k *Key) freeValue() {
	if k.Type != String {
		k.store.discard(k.Value)
	}
}

// forget makes the Key that of a name which does not exist.
func (k *Key) forget() {
	k.record.ref, k.Bytes, k.Type, k.Form, k.deadline = 0, nil, String, 0, 0
}

func (k *Key) currentCell() table.Cell {
	if k.reshapes != k.store.reshapes {
		k.cell, k.reshapes = k.table.Find(k.Arena, k.hash, k.name, recordName), k.store.reshapes
	}
	return k.cell
}

// remove takes out the record, but not what its value refers to.
func (k *Key) remove() {
	k.table.Delete(k.Arena, k.hash, k.currentCell(), recordName)
	k.store.reshapes++
	k.db.keys--
	if k.db.countDeadline(k.deadline, -1); k.perishes() {
		k.db.perishing--
	}
	k.Arena.Free(k.record.ref)
	k.forget()
}

// reshape is the one place where records are written. The new value is the
// first head bytes of the old one, a gap, and the last tail bytes.
func (k *Key) reshape(t Type, form Form, head, tail, gap int, deadline int64) {
	k.Changed()
	a, old, oldValue := k.Arena, k.record, k.Bytes
	if old.ref == 0 {
		k.db = k.store.openDatabase(k.dbIndex)
		k.table = k.store.tableOf(k.db.slots, k.slot)
	}
	next := record{newLayout(t, form, len(k.name), head+gap+tail, deadline != 0), old.ref}
	stamp := k.call.stamp
	if k.store.policy.Order > LeastRecent {
		stamp = k.writtenStamp()
	}
	next.header |= stamp | k.db.parity
	size := next.size()
	inPlace := old.ref != 0 && next.nameAt == old.nameAt && arena.Round(size) == arena.Round(old.size()) && (head == 0 || !k.isSpelt())
	if !inPlace {
		next.ref = a.Alloc(size)
	}
	block := a.Bytes(next.ref, 0, size)
	next.write(block, deadline)
	value := block[next.valueAt():]
	if tail > 0 {
		copy(value[head+gap:], oldValue[len(oldValue)-tail:])
	}
	if !inPlace {
		piecewise.Copy(block[next.nameAt:], k.name)
		piecewise.Copy(value, oldValue[:head])
		k.link(next.ref)
	}
	perished := k.perishes()
	k.record, k.Bytes, k.Type, k.Form = next, value, t, form
	if deadline != k.deadline || perished != k.perishes() {
		k.indexDeadline(deadline, perished)
	}
}

// link puts a new record in the table, in place of the key's old one.
func (k *Key) link(ref arena.Ref) {
	if k.Exists() {
		k.currentCell().Set(ref)
		k.Arena.Free(k.record.ref)
		return
	}
	k.store.tidy(k.db)
	k.cell = k.table.Insert(k.Arena, k.hash, ref, recordName)
	k.store.reshapes++
	k.reshapes = k.store.reshapes
	k.db.keys++
	k.notifyNew()
}

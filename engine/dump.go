package engine

import (
	"fmt"

	"github.com/shoal/shoal/internal/piecewise"
	"github.com/shoal/shoal/internal/rdb"
)

// AppendDump appends the value's DUMP payload.
func (v Value) AppendDump(b []byte) []byte {
	return rdb.AppendDumpFooter(v.AppendSaved(b), len(b))
}

// Versioned is a Definition that saves some values in a newer encoding than its Kind.
type Versioned interface {
	KindOf(v Value) rdb.Kind
}

func (v Value) kind() rdb.Kind {
	if versioned, ok := v.Type.Definition().(Versioned); ok {
		return versioned.KindOf(v)
	}
	return v.Type.Definition().Kind()
}

// Load gives a key that does not exist a stored value. It still does not exist
// after an error, or if the value is an empty collection.
func (k *Key) Load(from *rdb.Value, deadline int64) (err error) {
	k.quietly(func() { err = k.load(from, deadline, k.call.Limits) })
	return err
}

func (k *Key) load(from *rdb.Value, deadline int64, limits *Limits) error {
	for _, definition := range definitions {
		if definition.Kind() != from.Kind {
			continue
		}
		err := definition.Load(k, from, limits)
		if err == nil {
			err = from.Err()
		}
		if err != nil {
			k.Delete()
		} else if deadline != 0 && k.Exists() {
			k.SetDeadline(deadline)
		}
		if from.Kind.IsModule() {
			k.placed()
		}
		return err
	}
	return fmt.Errorf("no type reads values of kind %d", from.Kind)
}

// Filling speeds up the loading of a snapshot that has each slot's keys
// together, by sizing a slot's table like the one before. There is one for each Store.
type Filling struct {
	table         *slotTable
	run, previous int
}

// Loaded takes note of a key that has just been loaded.
func (f *Filling) Loaded(k *Key) {
	const sureRun = 3
	if k.table != f.table {
		if f.run >= sureRun {
			f.previous = f.run
		}
		f.table, f.run = k.table, 0
	}
	if f.run++; f.run == sureRun && k.Exists() {
		k.table.Reserve(k.Arena, k.table.Len()+f.previous, recordName)
		k.store.reshapes++
	}
}

// Restore replaces whatever the key holds with a stored value. After an error
// the key is as it was.
func (k *Key) Restore(from *rdb.Value, deadline int64) error {
	before, beforeDeadline := k.Value, k.deadline
	before.Bytes = piecewise.Append(nil, k.Bytes)
	existed, noted, changed := k.Exists(), k.noted, k.call.changed
	if existed {
		k.remove()
	}
	k.noted = true // Nobody hears of an attempt that fails.
	err := k.Load(from, deadline)
	if err == nil && !k.Exists() {
		err = ErrBadData
	}
	if err != nil && existed {
		k.quietly(func() { k.adopt(before, beforeDeadline) })
	}
	if k.noted, k.call.changed = noted, changed; err != nil {
		return err
	}
	if k.Changed(); !k.call.Passed(deadline) || deadline == 0 {
		k.notifyNew()
	}
	if existed {
		k.store.discard(before)
	}
	return nil
}

// adopt takes over a value, with any blocks of the same arena that it refers to.
func (k *Key) adopt(v Value, deadline int64) {
	k.freeValue()
	k.reshape(v.Type, v.Form, 0, 0, len(v.Bytes), deadline)
	if piecewise.Copy(k.Bytes, v.Bytes); k.perishes() {
		k.NoteDue(k.due())
	}
	k.placed()
	k.MayShrink()
}

// AppendSaved appends the value as DUMP would, without the footer.
func (v Value) AppendSaved(b []byte) []byte {
	return v.Type.Definition().Save(rdb.AppendKind(b, v.kind()), v)
}

// ExpectKeys sizes the table of a key that is its slot's first.
func (k *Key) ExpectKeys(count int) {
	if k.Exists() && k.table.Len() == 1 {
		k.table.Reserve(k.Arena, count, recordName)
		k.store.reshapes++
	}
}

package engine

import (
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/notify"
	"github.com/shoal/shoal/internal/table"
)

// Location is where a key's name leads.
type Location struct {
	Name []byte
	Hash uint64
	Slot int
}

// Locate hashes a name.
func (l *Location) Locate(name []byte) {
	l.Name, l.Hash, l.Slot = name, table.Hash(name), hashslot.Of(name)
}

// isOf reports whether name is the very slice that was located.
func (l *Location) isOf(name []byte) bool {
	return len(name) > 0 && len(name) == len(l.Name) && &name[0] == &l.Name[0]
}

// Read looks a key up for reading. It counts as a hit or a miss, and as a use
// of the key. It fails if the key exists with a type other than t.
func (c *Call) Read(name []byte, t Type) (*Key, error) {
	k := c.Peek(name)
	return k, k.use(t)
}

// Peek is Read for any type, except that it is not a use of the key.
func (c *Call) Peek(name []byte) *Key {
	k := c.Inspect(name)
	if !k.Exists() {
		k.Notify(notify.Miss, "keymiss")
	}
	return k
}

// Inspect is Peek that gives no event.
func (c *Call) Inspect(name []byte) *Key {
	k := c.find(c.DB, name)
	switch {
	case c.NoStats:
	case k.Exists():
		k.store.Stats.Hits++
	default:
		k.store.Stats.Misses++
	}
	return k
}

// Write looks a key up so that it can be created, changed or deleted. It fails
// if the key exists with a type other than t.
func (c *Call) Write(name []byte, t Type) (*Key, error) {
	k := c.find(c.DB, name)
	k.preserve()
	return k, k.use(t)
}

// Update is Write that also counts as a hit or a miss.
func (c *Call) Update(name []byte, t Type) (*Key, error) {
	k := c.Peek(name)
	k.preserve()
	return k, k.use(t)
}

// WriteAny is Write for any type, in a given database.
func (c *Call) WriteAny(db int, name []byte) *Key {
	k := c.find(db, name)
	k.preserve()
	_ = k.use(AnyType)
	return k
}

// Exists reports whether a key exists, and leaves no trace in the statistics.
func (c *Call) Exists(db int, name []byte) bool {
	k := c.find(db, name)
	defer k.Close()
	return k.Exists()
}

// TypeOf is Exists in the current database, with the key's type.
func (c *Call) TypeOf(name []byte) (t Type, exists bool) {
	k := c.find(c.DB, name)
	defer k.Close()
	return k.Type, k.Exists()
}

func (k *Key) use(t Type) error {
	if !k.Exists() {
		return nil
	}
	switch c := k.call; {
	case c.NoTouch && (c.Command == nil || c.Command.Name != "touch"):
	case k.store.policy.Order <= LeastRecent:
		k.setStamp(c.stamp)
	default:
		k.noteUse()
	}
	if k.Type != t && t != AnyType {
		return ErrWrongType
	}
	return nil
}

func (c *Call) find(db int, name []byte) *Key { return c.open(db, name, true) }

func (c *Call) open(db int, name []byte, spell bool) *Key {
	var hash uint64
	var slot int
	switch {
	case c.Located != nil && c.Located.isOf(name):
		hash, slot = c.Located.Hash, c.Located.Slot
	case len(c.Planned) > 0 && c.Planned[0].isOf(name):
		hash, slot, c.Planned = c.Planned[0].Hash, c.Planned[0].Slot, c.Planned[1:]
	default:
		hash, slot = table.Hash(name), hashslot.Of(name)
	}
	for i := range c.openKeys {
		if k := &c.keys[i]; k.hash == hash && k.dbIndex == db && string(k.name) == string(name) {
			k.users++
			return k
		}
	}
	var k *Key
	if c.openKeys < len(c.keys) {
		k = &c.keys[c.openKeys]
		c.openKeys++
	} else {
		k = new(Key)
	}
	s := c.Stores[slot&(len(c.Stores)-1)]
	k.call, k.store, k.Arena, k.name, k.hash, k.slot, k.dbIndex = c, s, s.arena, name, hash, slot, db
	k.users, k.noted = 1, false

	if k.db = s.dbs[db]; k.db != nil {
		k.table = s.tableOf(k.db.slots, slot)
		k.cell, k.reshapes = k.table.Find(s.arena, hash, name, recordName), s.reshapes
		if k.cell.Found() {
			k.record = readRecord(s.arena, k.cell.Ref())
			k.Type, k.Form = k.record.header.kind()
			k.Bytes = s.arena.Bytes(k.record.ref, k.record.valueAt(), int(k.record.valueBytes))
			if k.deadline = k.record.deadline(s.arena); c.Expired(k.deadline) {
				k.expire()
			} else if k.isBinary() && spell {
				k.spell(c.roomForDigits())
			}
			return k
		}
	}
	k.forget()
	return k
}

// Close ends one lookup of the key. Only a command that goes through many keys
// need call it, to keep them from being allocated.
func (k *Key) Close() {
	c := k.call
	if k.users--; k.users == 0 && c.openKeys > 0 && k == &c.keys[c.openKeys-1] {
		c.openKeys--
	}
}

// CloseAll ends every lookup. Whoever looks keys up outside Run calls it first.
func (c *Call) CloseAll() { c.openKeys = 0 }

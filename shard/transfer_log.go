package shard

import (
	"cmp"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/internal/resp"
)

// The commands by which a log carries slots in and out. No client can send them.
const (
	// LOADKEYS expected name deadline value [name deadline value ...] sets keys of
	// one slot, which is expected to get that many. A value is a DUMP payload without its footer.
	loadKeys = "loadkeys"
	// DROPKEYS name [name ...] deletes keys of one slot.
	dropKeys = "dropkeys"
	// SLOTSWHOLE bitmap follows the last key of the slots in a hashslot.Set.
	slotsWhole = "slotswhole"

	firstLoadedKey, argsPerLoadedKey = 2, 3
)

func (k *Keyspace) transferCommands() []engine.Command {
	return []engine.Command{
		{Name: loadKeys, Arity: -5, Flags: engine.Write, Run: k.loadKeys,
			Keys: []engine.KeySpec{engine.KeyRange(firstLoadedKey, firstLoadedKey+1, argsPerLoadedKey, engine.OW)}}, // The first stands for their slot.
		{Name: dropKeys, Arity: -2, Flags: engine.Write, Run: k.dropKeys, Keys: []engine.KeySpec{engine.KeyRange(1, -1, 1, engine.RM)}},
		{Name: slotsWhole, Arity: 2, Flags: engine.Write, Run: k.slotsWhole},
	}
}

func (k *Keyspace) loadKeys(c *engine.Call) error {
	expected, err := engine.Int(c.Args[1])
	if err != nil || (len(c.Args)-firstLoadedKey)%argsPerLoadedKey != 0 {
		return engine.ErrSyntax
	}
	k.noteHollow(c.Args[firstLoadedKey])
	wanted := c.Events.Wanted
	defer func() { c.Events.Wanted = wanted }()
	c.Events.Wanted = 0
	var value rdb.Value
	for args := range slices.Chunk(c.Args[firstLoadedKey:], argsPerLoadedKey) {
		c.CloseAll()
		key := c.WriteAny(c.DB, args[0])
		key.Delete()
		deadline, err := engine.Int(args[1])
		if content, plain := rdb.SavedString(args[2]); plain && err == nil {
			key.SetString(content, deadline)
		} else if err = cmp.Or(err, value.OpenSaved(args[2])); err == nil {
			err = key.Load(&value, deadline)
		}
		if err != nil {
			return engine.Errorf("ERR cannot load key %q: %v", engine.Quotable(args[0]), err)
		}
		key.ExpectKeys(int(expected))
	}
	return nil
}

func (k *Keyspace) dropKeys(c *engine.Call) error {
	k.noteHollow(c.Args[1])
	for _, name := range c.Args[1:] {
		c.CloseAll()
		c.WriteAny(c.DB, name).Delete()
	}
	return nil
}

// noteHollow keeps a replica from serving a slot that is only partly here. Its log
// may run ahead of its topology, or behind.
func (k *Keyspace) noteHollow(name []byte) {
	if k.gate.Follower && k.gate.Unavailable == nil {
		k.hollow[hashslot.Of(name)] = true
	}
}

func (k *Keyspace) slotsWhole(c *engine.Call) error {
	var slots hashslot.Set
	if err := slots.UnmarshalBinary(c.Args[1]); err != nil {
		return err
	}
	for slot := range slots.All() {
		k.hollow[slot] = false
	}
	return nil
}

// AppendPortable appends what a server without these commands needs in place of
// one, and reports whether args is one.
func AppendPortable(b []byte, args [][]byte) ([]byte, bool) {
	switch string(args[0]) {
	case loadKeys:
		for key := range slices.Chunk(args[firstLoadedKey:], argsPerLoadedKey) {
			b = resp.AppendCommand(b, "RESTORE", key[0], key[1], rdb.AppendDumpFooter(slices.Clip(key[2]), 0), []byte("REPLACE"), []byte("ABSTTL"))
		}
	case dropKeys:
		b = resp.AppendCommand(b, "DEL", args[1:]...)
	case slotsWhole, engine.Redefine, "SCRIPT":
	default:
		return b, false
	}
	return b, true
}

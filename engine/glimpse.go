package engine

import "github.com/shoal/shoal/internal/table"

// Glimpse looks a key up in database 0, and leaves no trace. One that has expired
// does not exist, unless the call ignores deadlines. The caller must Close it.
func (c *Call) Glimpse(name []byte) *Key {
	if c.openKeys == 0 {
		c.spelt = c.spelt[:0]
	}
	mode := c.Expiry
	if mode == Reap {
		c.Expiry = Hide
	}
	k := c.find(0, name)
	if c.Expiry = mode; !k.Exists() && k.users == 1 {
		k.dbIndex = -1 // A write must not share it, as it may hide a record.
	}
	return k
}

// LaneKeys counts a lane's keys in database 0, hidden and expired ones too.
func (c *Call) LaneKeys(lane int) int {
	if db := c.Stores[lane].dbs[0]; db != nil {
		return db.keys
	}
	return 0
}

// ScanLane visits a few dozen of those, and returns the next cursor, or 0 at the end. From
// 0 to 0 it visits each key that stays throughout exactly once. visit may Glimpse, and must change nothing.
func (c *Call) ScanLane(lane int, cursor uint64, visit func(name []byte)) (next uint64) {
	s, budget := c.Stores[lane], 32
	db := s.dbs[0]
	for index, position := int(cursor>>32), uint32(cursor); db != nil && index < s.slotCount(); {
		if t := s.tableAt(db.slots, index); t.Len() == 0 {
			position = 0
		} else if budget <= 0 {
			return uint64(index)<<32 | uint64(position)
		} else {
			position = t.Scan(s.arena, position, recordName, func(cell table.Cell) {
				budget--
				visit(recordName(s.arena, cell.Ref()))
			})
		}
		if position == 0 {
			index++
		}
	}
	return 0
}

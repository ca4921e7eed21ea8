package engine

// Perishable is a Definition whose values have parts, such as a hash's fields,
// with deadlines of their own. The sweep finds such values as it finds keys.
type Perishable interface {
	// Due returns a time no later than any deadline in a Perishing value.
	Due(v Value) int64
	// Reap deletes up to limit expired parts through Key.ExpireParts, and counts
	// them. If that is fewer than limit, Due has not passed afterwards.
	Reap(c *Call, k *Key, limit int) int
}

// Perishing is set in a Perishable type's form while any part has a deadline.
const Perishing Form = 1

// perishables has a bit for each Perishable type.
var perishables uint32

func (v *Value) perishes() bool { return perishables>>(v.Type&typeMask)&uint32(v.Form&Perishing) != 0 }

func (v *Value) due() int64 { return v.Type.Definition().(Perishable).Due(*v) }

// NoteDue must follow giving a part a deadline.
func (k *Key) NoteDue(deadline int64) { k.table.noteDeadline(deadline) }

// CountExpiredParts is for parts that a command deletes because the deadline
// that it gives them has passed.
func (k *Key) CountExpiredParts(count int) { k.store.Stats.ExpiredParts += int64(count) }

// ExpireParts has remove delete expired parts, which it counts, and logs a
// command that does the same. As with a key's expiry, this is no change by the
// command that is running, which may be a read. Call.Expiry must be Reap.
func (k *Key) ExpireParts(remove func() int, effect string, args [][]byte) {
	k.preserve()
	k.notify(k.call)
	noted := k.noted
	k.noted = true
	k.CountExpiredParts(remove())
	if k.noted = noted; k.call.Logging {
		k.call.Effects.Add(k.dbIndex, effect, args...)
	}
}

// reapParts deletes up to limit expired parts of the named keys, and counts them.
func (l *nameList) reapParts(c *Call, db, limit int) (reaped int) {
	for name := range l.drain {
		k := c.find(db, name)
		if k.perishes() && reaped < limit {
			count := k.Type.Definition().(Perishable).Reap(c, k, limit-reaped)
			k.store.Stats.SweptParts += int64(count)
			reaped += count
		}
		if k.perishes() {
			k.NoteDue(k.due())
		}
		k.Close()
	}
	return reaped
}

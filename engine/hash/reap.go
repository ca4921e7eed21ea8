package hash

import (
	"bytes"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/dict"
)

// dueBytes holds a time no later than any deadline, if there is a deadline.
func dueBytes(v *engine.Value) []byte {
	if v.Form == ordered {
		return orderOf(v).due[:]
	}
	return v.Bytes
}

func (definition) Due(v engine.Value) int64 { return readDeadline(dueBytes(&v)) }

// mayHaveExpired is false if no field has expired.
func mayHaveExpired(c *engine.Call, v *engine.Value) bool {
	return v.Form&engine.Perishing != 0 && c.Expired(readDeadline(dueBytes(v)))
}

// live is find for a field that has not expired.
func live(c *engine.Call, k *engine.Key, field []byte) (content, bool) {
	if held, ok := find(&k.Value, field); !c.Expired(held.deadline) {
		return held, ok
	}
	return content{}, false
}

// Get returns the value of a field, and whether the hash has the field.
func Get(c *engine.Call, k *engine.Key, field []byte) ([]byte, bool) {
	if isPlain(&k.Value) {
		return dict.Pairs.Get(&k.Value, field)
	}
	reapNamed(c, k, [][]byte{field}, 1)
	held, ok := live(c, k, field)
	return held.value, ok
}

// reapNamed deletes those of every stride'th field that have expired.
func reapNamed(c *engine.Call, k *engine.Key, fields [][]byte, stride int) {
	if k.Form&engine.Perishing == 0 || c.Expiry != engine.Reap || !mayHaveExpired(c, &k.Value) {
		return
	}
	var expired [][]byte
	for i := 0; i < len(fields); i += stride {
		if held, _ := find(&k.Value, fields[i]); c.Expired(held.deadline) {
			expired = append(expired, fields[i])
		}
	}
	expire(k, expired)
}

func expire(k *engine.Key, fields [][]byte) {
	if len(fields) == 0 {
		return
	}
	k.ExpireParts(func() int {
		// A command may have named a field twice.
		fields = slices.DeleteFunc(fields, func(field []byte) bool { return !remove(k, field) })
		return len(fields)
	}, "HDEL", slices.Concat([][]byte{k.Name()}, fields))
	notifyRemoval(k, "hexpired", fields)
}

func (definition) Reap(c *engine.Call, k *engine.Key, limit int) int {
	var expired [][]byte
	due := int64(maxDeadline)
	take := func(field []byte, deadline int64) (taken bool) {
		if taken = len(expired) < limit && c.Expired(deadline); taken {
			expired = append(expired, bytes.Clone(field))
		} else if deadline != 0 {
			due = min(due, deadline)
		}
		return taken
	}
	if k.Form == ordered {
		for t := range orderOf(&k.Value).byDeadline.From(k.Arena, nil) {
			if !take(dict.EntryName(k.Arena, t.block), t.deadline()) {
				break
			}
		}
	} else {
		for field, held := range (entries{&k.Value}).all {
			take(field, held.deadline)
		}
	}
	if expire(k, expired); k.Form&engine.Perishing != 0 {
		writeDeadline(dueBytes(&k.Value), due)
	}
	return len(expired)
}

// notifyRemoval reports fields that have gone, if any have.
func notifyRemoval(k *engine.Key, event string, fields [][]byte) {
	if len(fields) > 0 {
		k.NotifySubkeys(engine.HashEvent, event, fields)
		k.NotifyIfGone()
	}
}

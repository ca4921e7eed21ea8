package engine

import (
	"iter"

	"github.com/shoal/shoal/internal/notify"
)

// The classes of the events that commands report. The engine reports misses,
// new keys and expiry by itself.
const (
	GenericEvent   = notify.Generic
	StringEvent    = notify.String
	ListEvent      = notify.List
	SetEvent       = notify.Set
	HashEvent      = notify.Hash
	SortedSetEvent = notify.SortedSet
	StreamEvent    = notify.Stream
	ArrayEvent     = notify.Array
)

// Notify reports what the command has done to the key, as a keyspace event.
func (k *Key) Notify(class notify.Flags, event string) {
	if k.call.Events.Wanted&class != 0 {
		k.report(event)
	}
}

// NotifyRemoval is Notify for a removal of elements. It also reports the key's
// deletion, if they were its last.
func (k *Key) NotifyRemoval(class notify.Flags, event string) {
	if k.call.Events.Wanted != 0 {
		k.Notify(class, event)
		k.NotifyIfGone()
	}
}

// NotifyIfGone reports the deletion of a key that existed, if it no longer does.
func (k *Key) NotifyIfGone() {
	if !k.Exists() {
		k.Notify(GenericEvent, "del")
	}
}

// NotifySubkeys is Notify for an event that names parts of the value.
func (k *Key) NotifySubkeys(class notify.Flags, event string, subkeys [][]byte) {
	if e := &k.call.Events; e.Wanted&class != 0 {
		e.add(k.dbIndex, k.name, event, subkeys)
	}
}

// Held returns the key's type, or AnyType if it does not exist.
func (k *Key) Held() Type {
	if !k.Exists() {
		return AnyType
	}
	return k.Type
}

// NotifyReplaced reports that the key's value has taken the place of another,
// if Held said that there was one.
func (k *Key) NotifyReplaced(held Type) {
	if k.call.Events.Wanted != 0 && held != AnyType {
		if k.Notify(notify.Overwritten, "overwritten"); held != k.Type {
			k.Notify(notify.TypeChanged, "type_changed")
		}
	}
}

// Store deletes the key and has fill make it anew, or leave it deleted. It
// reports the outcome as the commands that store a result do.
func (k *Key) Store(class notify.Flags, event string, fill func()) {
	held := k.Held()
	k.Delete()
	if k.quietly(fill); held == AnyType && k.Exists() {
		k.notifyNew()
	}
	if k.Exists() {
		k.NotifyReplaced(held)
		k.Notify(class, event)
	} else if held != AnyType {
		k.NotifyIfGone()
	}
}

// quietly makes a change that gives no event of its own.
func (k *Key) quietly(change func()) {
	e := &k.call.Events
	wanted := e.Wanted
	e.Wanted = 0
	change()
	e.Wanted = wanted
}

func (k *Key) notifyNew() { k.Notify(notify.New, "new") }

func (k *Key) report(event string) { k.call.Events.add(k.dbIndex, k.name, event, nil) }

// Events is a list of keyspace events.
type Events struct {
	// Wanted has the classes to gather. It is 0 if no channel would take them.
	Wanted notify.Flags

	list []event
	// text holds each event's key and subkeys, and ends where each of them ends.
	text []byte
	ends []int
}

type event struct {
	name    string
	db      int32
	subkeys int32
}

func (e *Events) add(db int, key []byte, name string, subkeys [][]byte) {
	if e.Wanted&notify.SubkeyChannels == 0 {
		subkeys = nil
	}
	e.list = append(e.list, event{name, int32(db), int32(len(subkeys))})
	e.addText(key)
	for _, subkey := range subkeys {
		e.addText(subkey)
	}
}

func (e *Events) addText(text []byte) {
	e.text = append(e.text, text...)
	e.ends = append(e.ends, len(e.text))
}

// Empty reports whether there are no events.
func (e *Events) Empty() bool { return len(e.list) == 0 }

// Bytes returns about how much memory the events take.
func (e *Events) Bytes() int { return len(e.text) + 8*len(e.ends) + 24*len(e.list) }

// MoveTo empties the list onto the end of another, which takes on its Wanted.
func (e *Events) MoveTo(to *Events) {
	for _, end := range e.ends {
		to.ends = append(to.ends, len(to.text)+end)
	}
	to.Wanted, to.list, to.text = e.Wanted, append(to.list, e.list...), append(to.text, e.text...)
	e.Clear()
}

// Clear empties the list.
func (e *Events) Clear() {
	const keepBytes = 64 << 10
	if e.Bytes() > keepBytes {
		e.list, e.text, e.ends = nil, nil, nil
	}
	e.list, e.text, e.ends = e.list[:0], e.text[:0], e.ends[:0]
}

// All yields the events in order. Each is valid until the next.
func (e *Events) All() iter.Seq[*notify.Event] {
	return func(yield func(*notify.Event) bool) {
		var out notify.Event
		start, ends := 0, e.ends
		next := func() (text []byte) {
			text, start, ends = e.text[start:ends[0]], ends[0], ends[1:]
			return text
		}
		for _, event := range e.list {
			out.Name, out.DB, out.Key, out.Subkeys = event.name, int(event.db), next(), out.Subkeys[:0]
			for range event.subkeys {
				out.Subkeys = append(out.Subkeys, next())
			}
			if !yield(&out) {
				return
			}
		}
	}
}

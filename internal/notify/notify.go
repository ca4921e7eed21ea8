// Package notify has the vocabulary of keyspace notifications: the flags of
// notify-keyspace-events, and the messages that an event becomes.
package notify

// Flags is a set of classes of events, and of kinds of channel to send them on.
type Flags uint32

// The classes, and then the channels.
const (
	Generic Flags = 1 << iota
	String
	List
	Set
	Hash
	SortedSet
	Expired
	Evicted
	Stream
	Module
	Array
	New
	Overwritten
	TypeChanged
	Miss

	Keyspace
	Keyevent
	Subkeyspace
	Subkeyevent
	SubkeyspaceItem
	SubkeyspaceEvent
)

// Groups of flags.
const (
	SubkeyChannels = Subkeyspace | Subkeyevent | SubkeyspaceItem | SubkeyspaceEvent
	Channels       = Keyspace | Keyevent | SubkeyChannels
)

// Event is something that has happened to a key.
type Event struct {
	Name    string
	DB      int
	Key     []byte
	Subkeys [][]byte
}

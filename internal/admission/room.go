// Package admission keeps connections that have proved nothing from crowding
// out the others, or taking the descriptors that the node's files need.
package admission

import (
	"math"
	"syscall"
)

// Room is how many connections of each kind may be open at once.
type Room struct {
	Clients int
	// Greetings are the bus's connections that have yet to prove themselves.
	Greetings int
	// Viewers are the HTTP port's.
	Viewers int
}

// Available shares out the process's limit on open files.
func Available() Room {
	limit := syscall.Rlimit{Cur: math.MaxInt32}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // It fails only for an unknown resource.
	return shareOut(int(min(limit.Cur, math.MaxInt32)))
}

func shareOut(files int) Room {
	// own is for the log, snapshots, listeners and the links with other nodes.
	const own = 512
	room := Room{Greetings: min(max(files/16, 4), 512), Viewers: min(max(files/32, 2), 128)}
	room.Clients = max(files-own-room.Greetings-room.Viewers, files/2)
	return room
}

// Package history judges what a drill's clients saw.
//
// Every key is a list. A write pushes a token that no other write uses and
// learns its position; a read fetches the last token. The lists as they stand
// at the end therefore say which writes happened and in what order, which
// settles the writes whose outcome no client learned and leaves the
// linearizability check almost nothing to search.
package history

import "time"

// Token names one write. Zero stands for an empty list.
type Token int64

// Kind is what an operation did, and so what it was promised.
type Kind uint8

const (
	// Write was acknowledged.
	Write Kind = iota
	// UnknownWrite got no reply. It may take effect at any later time, or never.
	UnknownWrite
	// Read is promised the latest token.
	Read
	// ReplicaRead followed READONLY. It may be stale, but it never shows a write
	// that is later lost, and never goes back on one connection.
	ReplicaRead
)

// Op is one operation on a key. Refused writes and failed reads are left out:
// they must have had no effect.
type Op struct {
	Kind Kind
	// Client tells connections apart.
	Client int32
	// Position is the list's length after an acknowledged write.
	Position int32
	// Token is what was written or read.
	Token        Token
	Call, Return time.Duration
}

// Key is all that is known of one list.
type Key struct {
	Name string
	// Ops has each client's operations in the order that it made them.
	Ops []Op
	// Final is the list once every client had stopped.
	Final []Token
}

// positions returns where each token ended up, counting from one.
func (k Key) positions() map[Token]int32 {
	positions := make(map[Token]int32, len(k.Final))
	for i, token := range k.Final {
		positions[token] = int32(i + 1)
	}
	return positions
}

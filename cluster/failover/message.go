package failover

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/replication"
)

// Kind says what a message is for.
type Kind uint8

const (
	// Beat is a primary's heartbeat. It asks for a lease.
	Beat Kind = iota
	// Grant answers the Beat that it echoes with a lease.
	Grant
	// Ask wants a Beat from a primary and a Report from anyone else.
	Ask
	// Report answers an Ask.
	Report
)

// Header is the fixed-size part of a message.
type Header struct {
	Kind Kind
	// Boot is the sender's boot nonce, and Sent its clock.
	Boot uint64
	Sent time.Duration
	// EchoBoot and Echo repeat those of the addressee's latest message. They
	// show that this one was sent later, and that the sender can hear.
	EchoBoot uint64
	Echo     time.Duration
	// Lease is the length asked for or granted.
	Lease time.Duration

	// Version and Epoch are those of the shard, as the sender has applied it.
	Version, Epoch uint64
	Position       replication.Position
	Short          bool
	DiskFailed     bool
	// Quorum is set by a node that is in touch with a Raft leader.
	Quorum bool
	// Leaving is set by a node that is shutting down.
	Leaving bool
	// Serving is set by a primary that has begun to answer clients.
	Serving bool
	// Handover, from a replica, asks to become primary. In a Beat it says that
	// the primary has given up its leases, and the addressee should take over.
	Handover bool
	// Counted, in a Beat, says that the addressee is in the in-sync set and that
	// its removal has not been proposed.
	Counted bool
}

// Message passes between two nodes of a shard. It may be lost, repeated,
// delayed or overtaken.
type Message struct {
	Header
	Shard topology.ShardID
}

// Encode returns the message as it travels.
func (m Message) Encode() []byte {
	data, err := binary.Append(nil, binary.BigEndian, &m.Header)
	if err != nil {
		panic(err)
	}
	return append(data, m.Shard...)
}

// DecodeMessage reverses Encode.
func DecodeMessage(data []byte) (Message, error) {
	var m Message
	n, err := binary.Decode(data, binary.BigEndian, &m.Header)
	if err != nil {
		return m, fmt.Errorf("failover message: %w", err)
	}
	if m.Kind > Report || m.Lease < 0 || m.Lease > maxLease {
		return m, fmt.Errorf("failover message of kind %d with a lease of %v", m.Kind, m.Lease)
	}
	m.Shard = topology.ShardID(data[n:])
	return m, nil
}

package topology

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net"
	"strconv"
	"strings"
)

// Ids are 40 hexadecimal digits, as in Redis.
type (
	NodeID    string
	ShardID   string
	ClusterID string
)

const (
	idDigits = 40
	// maxNameBytes bounds a host or zone name.
	maxNameBytes = 255
)

// NewID returns a random id.
func NewID[ID NodeID | ShardID | ClusterID]() ID {
	var raw [idDigits / 2]byte
	rand.Read(raw[:])
	return ID(hex.EncodeToString(raw[:]))
}

func isID(s string) bool { return len(s) == idDigits && strings.Trim(s, "0123456789abcdef") == "" }

// Valid reports whether id is well formed.
func (id NodeID) Valid() bool { return isID(string(id)) }

// RaftID returns the number that Raft knows the node by. It is never zero, nor
// one of the highest values, which Raft keeps for itself.
func (id NodeID) RaftID() uint64 {
	n, _ := strconv.ParseUint(string(id[:min(len(id), 15)]), 16, 64)
	return n + 1
}

// Address is where a node can be reached. Host is empty until it is known.
type Address struct {
	Host          string
	Port, BusPort int
	// Either Port or TLSPort may be 0.
	TLSPort int `json:",omitempty"`
	// ExternalHost and ExternalPort belong to the second client listener.
	ExternalHost string `json:",omitempty"`
	ExternalPort int    `json:",omitempty"`
}

// ClientPort returns the plain port, or else the TLS one.
func (a Address) ClientPort() int { return cmp.Or(a.Port, a.TLSPort) }

// Bus returns the address of the node's bus, or "" if its host is unknown.
func (a Address) Bus() string {
	if a.Host == "" {
		return ""
	}
	return net.JoinHostPort(a.Host, strconv.Itoa(a.BusPort))
}

// Node is one server.
type Node struct {
	ID NodeID
	Address
	Zone  string `json:",omitempty"`
	Shard ShardID
	// Automatic lets the cluster make a spare into a replica.
	Automatic bool `json:",omitempty"`
	// Displaced is set once a new node has joined at this one's address.
	Displaced bool `json:",omitempty"`
}

// Domain names what the node is likely to fail together with.
func (n Node) Domain() string { return cmp.Or(n.Zone, n.Host) }

// Check refuses names that would not stay one word in a reply line.
func (n Node) Check() error {
	if !n.ID.Valid() {
		return fmt.Errorf("%q is not a node id", n.ID)
	}
	for _, host := range []string{n.Host, n.ExternalHost} {
		if len(host) > maxNameBytes || strings.ContainsFunc(host, func(r rune) bool { return r <= ' ' || r > '~' || r == '@' || r == ',' }) {
			return fmt.Errorf("%q is not a host name or address", host)
		}
	}
	if len(n.Zone) > maxNameBytes {
		return fmt.Errorf("the zone's name is longer than %d bytes", maxNameBytes)
	}
	for _, port := range []int{n.Port, n.BusPort, n.TLSPort, n.ExternalPort} {
		if port < 0 || port > 65535 {
			return fmt.Errorf("port %d is out of range", port)
		}
	}
	return nil
}

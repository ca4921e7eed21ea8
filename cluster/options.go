package cluster

import (
	"context"
	"net"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/catalog"
	"github.com/shoal/shoal/cluster/relay"
	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/replication"
	"github.com/shoal/shoal/shard"
)

// BusPortOffset is how far above its client port a node's bus is by default.
const BusPortOffset = 10000

// Options say how a node takes part in a cluster. They are fixed at Start.
type Options struct {
	// Dir is the node's data folder. The cluster keeps one file there.
	Dir string
	// Bind lists the addresses that the bus listens on, as in Redis's bind:
	// "*" and "::*" mean all, and one that starts with "-" may be unavailable.
	// The default is 127.0.0.1.
	Bind []string
	// Port is the client port. BusPort defaults to Port plus BusPortOffset.
	Port, BusPort int

	// AnnounceHost, AnnouncePort and AnnounceBusPort override the address that
	// peers and clients are given. The default host is the one peers see.
	AnnounceHost                  string
	AnnouncePort, AnnounceBusPort int
	// TLSPort is the announced port for clients that use TLS, if there is one.
	TLSPort int
	// ExternalHost and ExternalPort are the announced address of the second
	// client listener, if there is one. The host defaults to the first's.
	ExternalHost string
	ExternalPort int

	// Seeds lists the founding nodes as host:port or host:port@busport.
	// Without seeds the node starts as a cluster of one.
	Seeds []string
	// Replicas is how many replicas each shard should have.
	Replicas int
	// Zone names the node's failure domain.
	Zone string
	// Secret authenticates and encrypts the bus. Without one, only loopback
	// peers are accepted.
	Secret string
	// Password is set if Secret is the password. It returns the one that lets a node join now, or "".
	Password func() string

	Settings    Settings
	Logger      *zap.Logger
	Replication replication.Control
	Keyspace    Keyspace
	// Catalog may be nil on a node that keeps no definitions. Brought has those
	// of a node that has been in no cluster yet.
	Catalog *catalog.Catalog
	Brought map[topology.Kind]topology.Definitions
	// Guarded, if set, reports whether clients need a password.
	Guarded func() bool
	// Fail is told why the node cannot go on. It must not wait.
	Fail func(error)
	// Relay and Subscribers are both nil on a node without pub/sub.
	Relay       *relay.Relay
	Subscribers Subscribers
	// EndImports returns once no MIGRATE that has begun can still add keys to slot.
	EndImports func(ctx context.Context, slot int) error
	// AnswerQuery gives the node's part in a query. An engine.Error is the reply to the client.
	AnswerQuery func(Query) (shard.Answer, error)
	// ServeStatus, if set, answers a node that has called DialStatus, until the link breaks.
	ServeStatus func(net.Conn)
	// OpenTap is that of replication.Node.
	OpenTap func(context.Context) (*replication.Tap, context.Context, error)

	// fresh is set after a reset, which leaves no lease worth waiting out.
	fresh bool
}

// Settings are the options that may change while the node runs. Their defaults
// are in internal/config.
type Settings struct {
	// FailoverTimeout is the silence after which a primary is replaced or a
	// replica leaves the in-sync set. Less risks needless failovers.
	FailoverTimeout time.Duration
	// NodeTimeout is the silence after which CLUSTER NODES flags a node.
	NodeTimeout time.Duration
	// RequireFullCoverage stops every shard while any slot is unserved.
	RequireFullCoverage bool
	// ReplicaAck makes commits wait for the in-sync replicas. Without it a
	// failover may lose acknowledged writes.
	ReplicaAck bool
	// MinReplicasToWrite is how many in-sync replicas a primary needs to take
	// writes.
	MinReplicasToWrite int
	// HandoffLagBytes and HandoffTimeout are a migration's transfer.Limits.
	HandoffLagBytes int64
	HandoffTimeout  time.Duration
}

// Keyspace is the node's data as the cluster sees it.
type Keyspace interface {
	// SetSlots names the slots that the node may serve now. It may block for long.
	SetSlots(slots *shard.Slots)
	// SetWriteRefusal makes err the reply to every write, until it is called
	// with nil. It may block for long.
	SetWriteRefusal(err error)
	// KeyCount returns how many keys the node holds.
	KeyCount() int64

	// The rest are those of shard.Keyspace.
	Flush() error
	SlotKeys(slot, limit int) ([][]byte, error)
	Discard(slot int, names [][]byte) error
	Doubt(slot int) (doubt uint64, busy bool)
	Resolve(slot int, doubt uint64)
	Room() (bytes int64, limited bool)
	SlotSizes(slots []int, weigh bool) (keys, bytes []int64)
	Trim(slots *hashslot.Set, may func(slot int) error) error
	BeginOutflow(name string, tail shard.Tail) (*shard.Outflow, error)
	BeginInflow(name string) (*shard.Inflow, error)
}

// Listener says which of a node's client listeners was asked, and so which
// addresses the answer uses.
type Listener int

// The client listeners.
const (
	Internal Listener = iota
	External
	Secure
)

// FailoverMode is the option of CLUSTER FAILOVER.
type FailoverMode int

const (
	// FailoverHandover asks the primary to hand over.
	FailoverHandover FailoverMode = iota
	// FailoverForce takes over without the primary, but loses nothing.
	FailoverForce
	// FailoverTakeover promotes the node whatever its log lacks.
	FailoverTakeover
)

// SlotRange is the slots from First to Last, both included.
type SlotRange = topology.Range

// NodeInfo describes a node in CLUSTER SLOTS and CLUSTER SHARDS.
type NodeInfo struct {
	ID string
	// Host is both the endpoint and the ip.
	Host string
	// Port suits the listener that was asked. PlainPort or TLSPort may be 0.
	Port, PlainPort, TLSPort int
	// Role is "master" or "replica".
	Role              string
	ReplicationOffset int64
	// Health is "online", "loading" or "fail".
	Health string
}

// SlotsEntry is one element of CLUSTER SLOTS. The primary is the first node.
type SlotsEntry struct {
	SlotRange
	Nodes []NodeInfo
}

// ShardInfo is one element of CLUSTER SHARDS.
type ShardInfo struct {
	Slots []SlotRange
	Nodes []NodeInfo
}

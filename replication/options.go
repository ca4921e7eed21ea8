// Package replication keeps what a node acknowledges: it takes the keyspace's
// effects into one log, writes that to disk and to replicas, and tells replies
// when they may leave.
//
// Invariants:
//   - The keyspace is the log applied up to an entry's end. Outside a replica's
//     stream, that is the whole log.
//   - An offset that has committed in a term stays committed.
//   - No goroutine waits for a lane, a disk or a peer while it holds Node.mu.
//
// It imports shard, but not cluster or server. The texts of the errors that
// stand for commands' replies are whole Redis errors.
package replication

import (
	"crypto/tls"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/shard"
)

// Options are fixed at Open.
type Options struct {
	// Dir is the data folder. It is made if need be.
	Dir      string
	Keyspace *shard.Keyspace
	Logger   *zap.Logger
	// Cluster leaves the node idle after Load, for Control to steer. Otherwise
	// it leads, or follows ReplicaOf if that is set.
	Cluster   bool
	ReplicaOf Address
	// Salvage lets Load give up the part of a damaged log that follows the damage.
	Salvage     bool
	Settings    Settings
	Inheritance Inheritance
	// Publish, if set, borrows each message that comes from a Redis primary.
	Publish func(sharded bool, channel, payload []byte)
}

// Fsync is a value of appendfsync.
type Fsync string

const (
	// FsyncAuto syncs a commit unless a replica holds it too.
	FsyncAuto     Fsync = "auto"
	FsyncAlways   Fsync = "always"
	FsyncEverySec Fsync = "everysec"
	FsyncNo       Fsync = "no"
)

// SavePoint asks for a dump file once both After has passed and Changes were made.
type SavePoint struct {
	After   time.Duration
	Changes int64
}

// Settings may change while the node runs. Their defaults are in internal/config.
type Settings struct {
	AppendOnly  bool
	AppendFsync Fsync
	// The log is cut back once it has RewriteMinBytes, and has reached
	// RewritePercent of its snapshot's size. Zero percent means never.
	RewritePercent  int
	RewriteMinBytes int64

	DBFilename string
	Save       []SavePoint
	// StopWritesOnSaveError refuses writes while scheduled saves fail.
	StopWritesOnSaveError bool

	// BacklogBytes is how much of the log stays in memory for replicas that
	// reconnect, once there has been a replica.
	BacklogBytes int64
	// BacklogLimitBytes is how far a reader may lag before writers wait for it.
	BacklogLimitBytes int64
	// Timeout closes a silent link.
	Timeout time.Duration

	// The rest are for standalone nodes. Port is the client port.
	Port                   int
	MasterUser, MasterAuth string
	// TLS, if set, secures the link to a primary.
	TLS *tls.Config
	// Writes need MinReplicasToWrite replicas heard within MinReplicasMaxLag.
	MinReplicasToWrite int
	MinReplicasMaxLag  time.Duration
}

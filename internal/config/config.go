// Package config reads a node's settings from a redis.conf, from flags and from
// CONFIG SET, all through the one table in table.go.
//
// A Config is never modified once it is shared: With returns a changed copy, so
// a server may publish it through an atomic pointer and read it without locks.
package config

import (
	"fmt"
	"io/fs"
	"maps"
	"net"
	"path/filepath"
	"strconv"
	"time"

	"github.com/shoal/shoal/internal/notify"
)

// BusPortOffset is how far above its client port a node's bus port lies by default.
const BusPortOffset = 10000

// Config holds every setting. Enumerations are in lower case.
type Config struct {
	// File is the absolute path of the file that was loaded, if any.
	File string
	// PassedOver names the directives that were given and have no meaning here.
	PassedOver []string

	Port                   int
	Bind                   []string // As written; a leading '-' marks an address that may be missing.
	UnixSocket             string   // Resolve with Path.
	UnixSocketMode         fs.FileMode
	TLS                    TLS
	ProtectedMode          bool
	HTTPPort               int
	HTTPHosts              string
	RequirePass            string
	Dir                    string // Absolute.
	DBFilename             string
	Databases              int
	LogLevel               string
	LogFile                string // Resolve with Path; empty means standard output.
	PIDFile                string // Resolve with Path.
	MaxClients             int
	Timeout                time.Duration
	TCPKeepalive           time.Duration
	ProtoMaxBulkLen        int64
	ClientQueryBufferLimit int64
	OutputLimits           OutputLimits
	EnableDebugCommand     Permission
	EnableProtectedConfigs Permission
	TrackingTableMaxKeys   int

	Users            []User
	ACLFile          string // Resolve with Path.
	ACLPubSubDefault string
	ACLLogMaxLen     int

	BusyReplyThreshold time.Duration
	LuaMemoryLimit     int64

	SlowlogThreshold   time.Duration // Negative logs nothing.
	SlowlogMaxLen      int
	SlowlogMaxArgs     int
	SlowlogMaxArgBytes int
	LatencyThreshold   time.Duration
	LatencyTracking    bool
	LatencyPercentiles []float64

	MaxMemory              int64
	MaxMemoryClients       Portion
	MaxMemorySamples       int
	EvictionTenacity       int
	LFULogFactor           int
	LFUDecayMinutes        int
	MaxMemoryPolicy        string
	HashMaxListpackEntries int
	HashMaxListpackValue   int
	SetMaxIntsetEntries    int
	SetMaxListpackEntries  int
	SetMaxListpackValue    int
	ZSetMaxListpackEntries int
	ZSetMaxListpackValue   int
	ListMaxListpackSize    int
	HLLSparseMaxBytes      int
	StreamNodeMaxEntries   int
	StreamNodeMaxBytes     int
	StreamIdmpDuration     int
	StreamIdmpMaxSize      int
	NotifyKeyspaceEvents   notify.Flags

	Save                     []SavePoint
	AppendOnly               bool
	AppendFsync              string
	AutoAOFRewritePercentage int
	AutoAOFRewriteMinSize    int64
	StopWritesOnBgsaveError  bool
	LogSalvage               bool
	Inherit                  Inherit

	ReplicaOf          Endpoint // Zero on a primary.
	MasterUser         string
	MasterAuth         string
	ReplBacklogSize    int64
	ReplBacklogLimit   int64
	ReplTimeout        time.Duration
	ReplicaAck         bool
	MinReplicasToWrite int
	MinReplicasMaxLag  time.Duration

	ClusterEnabled             bool
	ClusterPort                int // Zero stands for the default; see BusPort.
	ClusterSeeds               []Seed
	ClusterReplicas            int
	ClusterZone                string
	ClusterSecret              string
	ClusterSecretFile          string // Resolve with Path.
	ClusterAnnounceIP          string
	ClusterAnnouncePort        int
	ClusterAnnounceTLSPort     int
	ClusterAnnounceBusPort     int
	ExternalPort               int
	ExternalAnnounceHost       string
	ExternalAnnouncePort       int
	ClusterNodeTimeout         time.Duration
	ClusterRequireFullCoverage bool
	HandoffLagBytes            int64
	HandoffTimeout             time.Duration
	ClusterSlotStats           SlotStats
	FailoverTimeout            time.Duration

	// Extended has the modules' settings, by the numbers that Extend was given.
	Extended map[int]int64

	inert   map[string]string // Values of the knobs that do nothing, by name.
	origins map[string]string // Where each value that is not a default came from, by name.
}

// User is a user line, whose rules have yet to be checked.
type User struct {
	Origin, Name string
	Rules        []string

	included bool
}

// Permission says who may use a dangerous feature: "no", "yes" or "local".
type Permission string

// Allows reports whether a client may, given whether it connected over loopback.
func (p Permission) Allows(local bool) bool { return p == "yes" || p == "local" && local }

// OutputLimit bounds a client's unsent replies. A zero size is no bound.
type OutputLimit struct {
	HardBytes int64
	SoftBytes int64
	SoftFor   time.Duration // How long a client may stay above SoftBytes.
}

// OutputLimits holds the bound of each class of client.
type OutputLimits struct{ Normal, Replica, PubSub OutputLimit }

// SavePoint asks for a snapshot once both After has passed and Changes were made.
type SavePoint struct {
	After   time.Duration
	Changes int64
}

// Endpoint is where a node takes clients.
type Endpoint struct {
	Host string
	Port int
}

// Addr returns the endpoint as host:port.
func (e Endpoint) Addr() string { return net.JoinHostPort(e.Host, strconv.Itoa(e.Port)) }

// Seed is a founding node of a cluster.
type Seed struct {
	Endpoint
	BusPort int // Always set.
}

// Default returns the settings of a node that was given none.
func Default() *Config {
	c := &Config{Extended: map[int]int64{}, inert: map[string]string{}, origins: map[string]string{}}
	for _, p := range table {
		if err := p.assign(c, p.initial); err != nil {
			panic(fmt.Sprintf("config: default of %s: %v", p.name, err))
		}
	}
	return c
}

// BusPort returns the port that the cluster bus listens on.
func (c *Config) BusPort() int {
	if c.ClusterPort != 0 {
		return c.ClusterPort
	}
	if c.TLS.Port != 0 && (c.TLS.Cluster || c.Port == 0) {
		return c.TLS.Port + BusPortOffset
	}
	return c.Port + BusPortOffset
}

// Path resolves a file name against Dir, which is Redis's working directory.
func (c *Config) Path(name string) string {
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(c.Dir, name)
}

// Origin says where a parameter got its value: "redis.conf:12", "flag --port",
// "CONFIG SET" or "SHOAL_PASSWORD". It is empty for a default.
func (c *Config) Origin(name string) string {
	if p := lookup(name); p != nil {
		return c.origins[p.name]
	}
	return ""
}

// PasswordFromEnvironment reports whether RequirePass is SHOAL_PASSWORD's.
func (c *Config) PasswordFromEnvironment() bool { return c.origins["requirepass"] == passwordVariable }

// SecretIsPassword reports whether a cluster's bus has no secret of its own.
func (c *Config) SecretIsPassword() bool { return c.ClusterSecret == "" && c.ClusterSecretFile == "" }

// WithPrimary returns a config that says whom the node follows now.
func (c *Config) WithPrimary(primary Endpoint) *Config {
	if primary == c.ReplicaOf {
		return c
	}
	next := *c
	next.ReplicaOf, next.origins = primary, maps.Clone(c.origins)
	next.origins["replicaof"] = "REPLICAOF"
	return &next
}

// Weakened returns a sentence for each setting under which an acknowledged
// write can be lost, naming the line or flag to remove.
func (c *Config) Weakened() []string {
	var sentences []string
	report := func(name, risk string) {
		sentences = append(sentences, fmt.Sprintf("'%s %s' (%s) weakens durability: %s. Remove it to keep every acknowledged write.",
			name, lookup(name).get(c), c.origins[name], risk))
	}
	if !c.AppendOnly {
		report("appendonly", "a restart forgets the writes since the last snapshot")
	}
	if c.AppendFsync == "everysec" || c.AppendFsync == "no" {
		report("appendfsync", "a power cut can lose writes that were not yet synced")
	}
	if !c.ReplicaAck {
		report("replica-ack", "a failover can lose writes that had not reached a replica")
	}
	return sentences
}

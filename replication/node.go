package replication

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/replication/backlog"
	"github.com/shoal/shoal/replication/disklog"
	"github.com/shoal/shoal/replication/folder"
	"github.com/shoal/shoal/replication/lineage"
	"github.com/shoal/shoal/shard"
)

// LogFolder is the log's own folder, inside the data folder.
const LogFolder = "shoal-log"

var errClosed = errors.New("ERR the node is shutting down")

// Node is one node's log, with its disk and its links.
type Node struct {
	opts   Options
	keys   *shard.Keyspace
	logger *zap.Logger
	id     string // names this run to a standalone primary
	dir    folder.Folder
	store  *disklog.Store
	lock   io.Closer

	ctx           context.Context // ends with Close
	stop          context.CancelFunc
	tasks         sync.WaitGroup
	feeding       sync.WaitGroup // counts the feeds' goroutines
	kick, changed signal

	backlog backlog.Backlog
	// Flush wakes readers unless the log still ends at flushed.
	readers atomic.Pointer[[]signal]
	flushed atomic.Int64
	// visible bounds what a follower has applied, and applied trails it.
	visible, applied atomic.Int64
	syncEach         atomic.Bool  // commits wait for fdatasync
	progress         atomic.Int64 // bytes loaded
	tending          atomic.Bool

	// The locks, in the order they are taken. The lanes come just before mu.
	turn         sync.Mutex // a change of role
	configuring  sync.Mutex // starting or stopping the log on disk
	snapshotting chan struct{}
	storing      sync.Mutex // changing disk or line, or cutting the log's end
	playing      sync.Mutex
	player       *player // nil while leading
	leadDB       int     // the stream's database when leading began
	casting      sync.Mutex
	role         shard.Role // as the keyspace has it

	mu       sync.Mutex
	settings Settings
	line     lineage.Lineage
	short    bool
	handover handover
	commitState
	diskState
	saveState
	loadState
	linkState
}

var _ Control = (*Node)(nil)

// signal is a wake-up that is remembered but not counted.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Open locks the data folder and makes the keyspace answer LOADING. Until Load
// has returned, only Close and the methods that report state may be called.
func Open(opts Options) (*Node, error) {
	dir := folder.Disk(opts.Dir)
	lock, err := dir.Lock()
	if err != nil {
		return nil, err
	}
	n, err := open(opts, dir, folder.Disk(dir.Path(LogFolder)), folder.BootID())
	if err != nil {
		lock.Close()
		return nil, err
	}
	n.lock = lock
	return n, nil
}

func open(opts Options, dir, logDir folder.Folder, bootID string) (*Node, error) {
	store, err := disklog.Open(logDir, bootID)
	if err != nil {
		return nil, withRemedy(err, logDir.Path(""), false)
	}
	n := &Node{
		opts: opts, keys: opts.Keyspace, logger: opts.Logger, id: lineage.NewID(), dir: dir, store: store,
		kick: newSignal(), changed: newSignal(), snapshotting: make(chan struct{}, 1),
		settings: opts.Settings, line: lineage.New(),
	}
	if n.logger == nil {
		n.logger = zap.NewNop()
	}
	n.ctx, n.stop = context.WithCancel(context.Background())
	n.readers.Store(new([]signal))
	n.term = n.newTerm(false)
	n.lastSave = time.Now()
	n.startLoading()
	return n, nil
}

// Close ends the node's role and leaves the log marked as cleanly shut down. It
// writes no dump file.
func (n *Node) Close() error {
	n.locked(n.stop)
	n.turn.Lock()
	defer n.turn.Unlock()
	n.stepDown()
	n.tasks.Wait()
	n.configuring.Lock()
	defer n.configuring.Unlock()
	n.storing.Lock()
	defer n.storing.Unlock()
	var err error
	if d := n.currentDisk(); d != nil {
		if err = n.writeOut(d, true); err == nil {
			err = n.store.Update(func(m *disklog.Manifest) { m.Closed, m.ClosedAt = true, d.log.End() })
		}
		n.closeDisk()
	}
	if n.lock != nil {
		n.lock.Close()
	}
	return err
}

// locked runs f under mu.
func (n *Node) locked(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
}

// spawn runs a task that Close waits for, unless it is too late. It needs mu.
func (n *Node) spawn(task func()) bool {
	if n.ctx.Err() != nil {
		return false
	}
	n.tasks.Go(task)
	return true
}

// Settings returns the settings in force.
func (n *Node) Settings() Settings {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.settings
}

// Configure changes the settings, or after an error none of them. Turning
// AppendOnly on returns once the data is on disk.
func (n *Node) Configure(next Settings) error {
	was := n.Settings().AppendOnly
	if next.AppendOnly != was {
		n.configuring.Lock()
		defer n.configuring.Unlock()
		switchLog := n.retireLog
		if next.AppendOnly {
			switchLog = n.enableLog
		}
		if err := switchLog(); err != nil {
			return err
		}
	}
	n.locked(func() {
		n.settings = next
		n.reconsider()
	})
	n.refreshRole()
	if was && !next.AppendOnly {
		n.kick.raise() // to save the dump file that replaces the log
	}
	return nil
}

// The refusals that a Role can carry.
const (
	errLoading    engine.Error = "LOADING Redis is loading the dataset in memory"
	errMasterDown engine.Error = "MASTERDOWN Link with MASTER is down and this node cannot tell which of its writes were committed."
	errNoReplicas engine.Error = "NOREPLICAS Not enough good replicas to write."
)

// misconf is comparable, so that an unchanged Role is not set again.
type misconf struct{ what, cause string }

func (m misconf) Error() string { return fmt.Sprintf("MISCONF %s: %s", m.what, m.cause) }

// refreshRole tells the keyspace what the node's state now allows.
func (n *Node) refreshRole() {
	n.casting.Lock()
	defer n.casting.Unlock()
	n.mu.Lock()
	role := n.wantedRole()
	unlogged := !role.Follower && role.Journal == nil
	if n.unlogged && role.Journal != nil && n.term.leading {
		// The data has moved on without the log, so no replica may continue.
		end := n.backlog.End()
		n.line = n.line.Unlogged().Begin(n.line.At(end).Epoch, end)
	} else if n.unlogged && role.Follower {
		n.line = n.line.Unlogged()
	}
	n.unlogged = n.unlogged || unlogged
	n.mu.Unlock()

	if role != n.role {
		n.role = role
		n.keys.SetRole(role)
	}
	n.locked(func() { n.unlogged = unlogged })
}

func (n *Node) wantedRole() shard.Role {
	t := n.term
	if !t.leading {
		role := shard.Role{Follower: true}
		switch {
		case !n.loaded || !n.started:
			role.Unavailable = errLoading
		case !n.opts.Cluster: // a standalone primary sends only what has committed
		case n.upstream != nil && n.upstream.streamed:
			role.Journal = t
		case n.committed < n.backlog.End():
			role.Unavailable = errMasterDown
		}
		return role
	}
	var role shard.Role
	if n.logging || n.enabling || n.linked || len(n.rule.Replicas) > 0 || !t.leased {
		role.Journal = t
	}
	switch err := n.diskErr(); {
	case n.reloading:
		role.Unavailable = errLoading
	case n.paused:
		role.Refusal = shard.ErrPaused
	case err != nil:
		role.Refusal = misconf{"Errors writing to the AOF file", rootCause(err)}
	case n.saveErr != nil && n.settings.StopWritesOnSaveError && len(n.settings.Save) > 0:
		role.Refusal = misconf{"Writes are disabled because snapshots cannot be saved (stop-writes-on-bgsave-error)", rootCause(n.saveErr)}
	case n.lacksReplicas():
		role.Refusal = errNoReplicas
	}
	return role
}

// rootCause leaves out file names, which are for the log and not for clients.
func rootCause(err error) string {
	for next := err; next != nil; next = errors.Unwrap(err) {
		err = next
	}
	return err.Error()
}

package failover

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/internal/bootclock"
	"github.com/shoal/shoal/replication"
)

// Host is the rest of the node, as a Driver needs it. Only Admit may wait, and
// none may call back into the Driver.
type Host interface {
	Send(to topology.NodeID, message Message)
	Propose(command topology.Command)
	Quorum() bool
	// Source says how to reach the primary of term.
	Source(term Term) replication.Source
	Admit(gate Gate)
	// Publish is told of each new State.
	Publish(state State)
}

// Driver runs a Machine. Each event is stepped on the goroutine that brings it,
// under a lock that is never held across a wait, so a heartbeat is answered
// without a trip through the scheduler.
type Driver struct {
	host   Host
	log    replication.Control
	logger *zap.Logger
	tasks  chan Task
	stop   context.CancelFunc
	wg     sync.WaitGroup

	mu      sync.Mutex
	machine *Machine
	view    View
	state   State
	timer   *time.Timer
	closed  bool
}

// NewDriver starts a driver for a node that has no shard yet. The arguments
// before host are those of NewMachine.
func NewDriver(self topology.NodeID, boot uint64, fresh bool, settings Settings, host Host, log replication.Control, logger *zap.Logger) *Driver {
	ctx, stop := context.WithCancel(context.Background())
	d := &Driver{host: host, log: log, logger: logger, tasks: make(chan Task, 1), stop: stop}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.machine = NewMachine(self, boot, fresh, bootclock.Now(), settings, actions{host, log, d.tasks})
	d.timer = time.AfterFunc(0, d.Wake)
	d.wg.Go(func() { d.work(ctx) })
	d.wg.Go(func() {
		for {
			select {
			case <-log.Changed():
				d.Wake()
			case <-ctx.Done():
				return
			}
		}
	})
	return d
}

// actions carries out a machine's decisions.
type actions struct {
	Host
	replication.Control
	tasks chan<- Task
}

func (a actions) Begin(task Task) { a.tasks <- task }

// Do lets event tell the machine something, then steps it.
func (d *Driver) Do(event func(*Machine)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return
	}
	event(d.machine)
	in := Input{Log: d.log.Status(), Quorum: d.host.Quorum()}
	in.Now = bootclock.Now()
	d.timer.Reset(d.machine.Step(in, d.view) - in.Now)
	if state := d.machine.State(); state != d.state {
		d.state = state
		d.host.Publish(state)
	}
}

// Wake steps the machine.
func (d *Driver) Wake() { d.Do(func(*Machine) {}) }

// SetView tells the machine of a new topology.
func (d *Driver) SetView(view View) { d.Do(func(*Machine) { d.view = view }) }

// Close stops the machine and leaves replication idle.
func (d *Driver) Close() {
	d.mu.Lock()
	d.closed = true
	d.timer.Stop()
	d.mu.Unlock()
	d.stop()
	d.wg.Wait()
	d.log.Idle()
	d.log.Pause(false)
}

func (d *Driver) work(ctx context.Context) {
	var lastFailure string
	for {
		select {
		case task := <-d.tasks:
			err := d.run(task)
			if err != nil && err.Error() != lastFailure {
				lastFailure = err.Error()
				d.logger.Error("The log cannot be written, so this node cannot change its role", zap.Error(err))
			}
			d.Do(func(m *Machine) { m.Done(err) })
		case <-ctx.Done():
			return
		}
	}
}

func (d *Driver) run(task Task) error {
	switch task.Kind {
	case Lead:
		return d.log.Lead(task.Term.Epoch, task.Rule)
	case Sync:
		return d.log.Sync()
	case ClearShort:
		return d.log.ClearShort()
	case Follow:
		d.log.Follow(d.host.Source(task.Term))
	case Idle:
		d.log.Idle()
	case Pause, Resume:
		d.log.Pause(task.Kind == Pause)
	case Admit:
		d.host.Admit(task.Gate)
	}
	return nil
}

// Package cluster makes a node part of a cluster.
package cluster

import (
	"context"
	"errors"
)

var errUnwired = errors.New("ERR the control plane is not wired yet")

// Cluster is one node's part in a cluster. All methods may run concurrently.
// Errors from the CLUSTER methods are whole Redis error lines. Those that take
// []string want the arguments after the subcommand, with arity already checked.
type Cluster struct{}

func Start(opts Options) (*Cluster, error) { return nil, errUnwired }

func (c *Cluster) ID() string                            { return "" }
func (c *Cluster) Configure(Settings)                    {}
func (c *Cluster) Shutdown(ctx context.Context) error    { return errUnwired }
func (c *Cluster) Close() error                          { return errUnwired }
func (c *Cluster) Redirect(slot int, via Listener) error { return errUnwired }
func (c *Cluster) Ready() error                          { return errUnwired }

// Block drops bus traffic from the nodes in from and to those in to, in place
// of any earlier call. Block(nil, nil) heals.
func (c *Cluster) Block(from, to []string) {}

func (c *Cluster) Info() string                                       { return "" }
func (c *Cluster) Nodes(via Listener) string                          { return "" }
func (c *Cluster) Slots(via Listener) []SlotsEntry                    { return nil }
func (c *Cluster) Shards(via Listener) []ShardInfo                    { return nil }
func (c *Cluster) ShardID() string                                    { return "" }
func (c *Cluster) Replicas(id string, via Listener) ([]string, error) { return nil, errUnwired }
func (c *Cluster) Meet(args []string) error                           { return errUnwired }
func (c *Cluster) AddSlots(args []string) error                       { return errUnwired }
func (c *Cluster) AddSlotsRange(args []string) error                  { return errUnwired }
func (c *Cluster) DelSlots(args []string) error                       { return errUnwired }
func (c *Cluster) DelSlotsRange(args []string) error                  { return errUnwired }
func (c *Cluster) SetConfigEpoch(epoch string) error                  { return errUnwired }
func (c *Cluster) Replicate(id string) error                          { return errUnwired }
func (c *Cluster) Failover(mode FailoverMode) error                   { return errUnwired }
func (c *Cluster) Forget(id string) error                             { return errUnwired }

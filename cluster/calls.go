package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/shoal/shoal/cluster/topology"
)

// errBusy asks the caller to try again.
var errBusy = errors.New("the node is busy forming or joining a cluster")

// request is a call between nodes that may not be in one cluster yet. With no
// field set, it only asks who is there.
type request struct {
	// Promise asks the node to let nobody but that one found its cluster.
	Promise topology.NodeID `json:",omitempty"`
	// Admit asks to be let into Cluster.
	Admit   *topology.Join     `json:",omitempty"`
	Cluster topology.ClusterID `json:",omitempty"`
	// Brought has the definitions of the node that asks.
	Brought  map[topology.Kind]topology.Definitions `json:",omitempty"`
	Recovery *recoveryRequest                       `json:",omitempty"`
	// Invite asks the node to join through that bus address.
	Invite string `json:",omitempty"`
	// Founded makes an Invite the founder's, rather than CLUSTER MEET's.
	Founded bool `json:",omitempty"`
	// Weigh asks a primary of Cluster for the size of those slots.
	Weigh []topology.Range `json:",omitempty"`
	// Move is for a member of Cluster that has reached Revision.
	Move     *moveRequest `json:",omitempty"`
	Revision uint64       `json:",omitempty"`
}

// response describes the node that answered, after it did what was asked.
type response struct {
	// Guarded is set if the node's clients need a password.
	Guarded bool `json:",omitempty"`
	Node    topology.Node
	// Cluster is empty until the node is a member. Size counts its nodes.
	Cluster topology.ClusterID
	Size    int
	// Seeds is the node's list, sorted.
	Seeds []string
	// Topology answers Admit.
	Topology *topology.Topology `json:",omitempty"`
	Move     moveResponse       `json:",omitzero"`
	Bytes    int64              `json:",omitempty"`
	Standing *standing          `json:",omitempty"`
	// Refusal is final; after Busy the call may be made again.
	Refusal string `json:",omitempty"`
	Busy    bool   `json:",omitempty"`
}

// call returns a topology.Refusal if there is no use in trying again.
func (c *Cluster) call(ctx context.Context, address string, req request) (resp response, err error) {
	data, err := json.Marshal(req)
	if err == nil {
		data, err = c.bus.Call(ctx, address, data)
	}
	return decodeResponse(data, err)
}

func decodeResponse(data []byte, err error) (resp response, _ error) {
	if err == nil {
		err = json.Unmarshal(data, &resp)
	}
	switch {
	case err != nil:
		return resp, err
	case resp.Refusal != "":
		return resp, topology.Refusal(resp.Refusal)
	case resp.Busy:
		return resp, errBusy
	}
	return resp, resp.Node.Check()
}

func (h handler) Call(ctx context.Context, data []byte) []byte {
	var req request
	var resp response
	err := json.Unmarshal(data, &req)
	switch {
	case err != nil:
	case req.Promise != "":
		err = h.promise(req.Promise)
	case req.Admit != nil:
		resp.Topology, err = h.admit(ctx, req.Cluster, req.Admit, req.Brought)
	case req.Recovery != nil:
		err = h.answerRecovery(req.Recovery, &resp)
	case req.Move != nil && req.Cluster != h.seen.Load().Cluster:
		err = errBusy
	case req.Move != nil:
		resp.Move, err = h.answerMove(ctx, req.Revision, req.Move)
	case req.Weigh != nil:
		resp.Bytes, err = h.weigh(req.Cluster, req.Weigh)
	case req.Founded:
		select {
		case h.invitations <- req.Invite:
		default:
		}
	case req.Invite != "":
		err = h.meet(ctx, req.Invite, false)
	}
	if resp.Busy = err != nil && !isFinal(err); err != nil && !resp.Busy {
		resp.Refusal = err.Error()
	}
	resp.Node, resp.Guarded, resp.Seeds = h.applicant(), h.guarded(), slices.Sorted(slices.Values(h.seeds))
	if s := h.seen.Load(); s.member {
		resp.Cluster, resp.Size = s.Cluster, len(s.Nodes)
	}
	data, _ = json.Marshal(resp)
	return data
}

// applicant describes this node to a cluster that it might enter through its
// seeds. One that holds keys must not be made a replica, which would drop them.
func (c *Cluster) applicant() topology.Node {
	node := c.self()
	node.Automatic = !c.seen.Load().member && c.opts.Keyspace.KeyCount() == 0
	return node
}

// lock takes joining.
func (c *Cluster) lock(ctx context.Context) error {
	select {
	case c.joining <- struct{}{}:
		return nil
	case <-ctx.Done():
	case <-c.ctx.Done():
	}
	return errBusy
}

// tryLock takes joining if it is free. A node that serves a call must not wait
// for it, since its holder may be waiting for the caller.
func (c *Cluster) tryLock() bool {
	select {
	case c.joining <- struct{}{}:
		return true
	default:
		return false
	}
}

func (c *Cluster) unlock() { <-c.joining }

// admit adds a node to this cluster, and returns a topology that lists it.
func (c *Cluster) admit(ctx context.Context, cluster topology.ClusterID, join *topology.Join, brought map[topology.Kind]topology.Definitions) (*topology.Topology, error) {
	// A cluster of one could itself be about to dissolve into another.
	if len(c.seen.Load().Nodes) == 1 {
		if !c.tryLock() {
			return nil, errBusy
		}
		defer c.unlock()
	}
	s, raft := c.seen.Load(), c.raft.Load()
	if raft == nil || s.Cluster != cluster {
		return nil, errBusy
	}
	if _, listed := s.Nodes[join.Node.ID]; !listed {
		if err := raft.Submit(ctx, topology.Command{Join: join}); err != nil {
			return nil, err
		}
	}
	if err := c.welcome(ctx, brought); err != nil {
		return nil, err
	}
	return c.seen.Load().Topology, nil
}

// join enters cluster through the member at address. The caller holds joining,
// and this node is in no cluster or in one of its own.
func (c *Cluster) join(ctx context.Context, address string, cluster topology.ClusterID) error {
	shard, _ := c.seen.Load().ShardOf(c.id)
	resp, err := c.call(ctx, address, request{Cluster: cluster, Admit: &topology.Join{Node: c.applicant(), Shard: shard}, Brought: c.seen.Load().Definitions})
	if err != nil {
		return err
	}
	if resp.Topology == nil || resp.Topology.Nodes[c.id].ID != c.id {
		return errBusy
	}
	c.bus.Suggest(resp.Node.ID, address)
	return c.restartRaft(func() error { return c.store.Join(resp.Topology) })
}

package replication

import (
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/replication/lineage"
	"github.com/shoal/shoal/replication/link"
)

// SyncCommand is what a standalone replica sends, with no arguments, to turn a
// client connection into a link. It waits for the reply before it says more.
const SyncCommand = "shoalsync"

const (
	errReplicaOfInCluster  engine.Error = "ERR REPLICAOF not allowed in cluster mode."
	errReplicaOfInFailover engine.Error = "ERR REPLICAOF not allowed while failing over."
)

// Address is where a node takes clients.
type Address struct {
	Host string
	Port int
}

func (a Address) String() string { return net.JoinHostPort(a.Host, strconv.Itoa(a.Port)) }

// ReplicaOf is REPLICAOF; the zero Address is NO ONE. It reports whether the node
// was following that address already.
func (n *Node) ReplicaOf(primary Address) (already bool, err error) {
	if n.opts.Cluster {
		return false, errReplicaOfInCluster
	}
	n.turn.Lock()
	defer n.turn.Unlock()
	var leading bool
	n.locked(func() {
		up := n.upstream
		leading, already = n.term.leading, up != nil && !up.guarded && Address{up.Host, up.Port} == primary
		if n.failover != nil {
			err = errReplicaOfInFailover
		}
	})
	switch {
	case err != nil || already:
		return already, err
	case primary == Address{} && leading:
		return false, nil
	case primary == Address{}:
		return false, n.takeOver()
	}
	// The order is consent to take whatever that primary has.
	n.stepDown()
	n.locked(func() { n.line.Upstream = "" })
	n.followAddress(primary, false)
	return false, nil
}

// leadAlone needs turn. A standalone node has nobody to agree with on whose copy
// counts, so its commits wait for its own disk and never for a replica.
func (n *Node) leadAlone(begin beginning) error {
	var epoch uint64
	n.locked(func() { epoch = n.line.At(noLimit).Epoch })
	return n.lead(begin, epoch+1, Rule{Sync: true})
}

// followAddress needs turn.
func (n *Node) followAddress(primary Address, promote bool) *upstream {
	up := &upstream{promote: promote, Source: Source{
		Host: primary.Host, Port: primary.Port,
		Dial: func(ctx context.Context) (net.Conn, error) { return n.Dial(ctx, primary, SyncCommand) },
	}}
	n.follow(up)
	return up
}

// Dial logs in to a primary, and makes any request, whose reply must be OK.
func (n *Node) Dial(ctx context.Context, primary Address, request ...string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	settings := n.Settings()
	server := remote.Server{Address: primary.String(), User: settings.MasterUser, Password: settings.MasterAuth, TLS: settings.TLS}
	if len(request) == 0 {
		return server.Dial(ctx)
	}
	return server.Dial(ctx, request)
}

// ServeSync answers SyncCommand, and feeds the replica until the link breaks.
// It closes conn.
func (n *Node) ServeSync(conn net.Conn) {
	defer conn.Close()
	if n.opts.Cluster {
		_, _ = io.WriteString(conn, "-ERR a cluster's nodes replicate over the cluster bus\r\n")
		return
	}
	if _, err := io.WriteString(conn, "+OK\r\n"); err != nil {
		return
	}
	framed, hello, err := greet(conn)
	if err != nil {
		n.logger.Debug("a replica did not say hello", zap.Error(err))
		return
	}
	switch {
	case hello.ID == n.id:
		err = errors.New("a node cannot be its own replica")
	case hello.Promote:
		err = n.acceptPromotion(hello)
	}
	if err != nil {
		refuse(framed, err)
		return
	}
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	n.serve(framed, Peer{ID: hello.ID, Host: host, Port: hello.Port}, hello)
}

func (n *Node) acceptPromotion(hello link.Hello) error {
	n.turn.Lock()
	defer n.turn.Unlock()
	var leading, follows bool
	n.locked(func() {
		leading = n.term.leading && n.line.History == hello.Lineage.History
		follows = n.upstream != nil && n.line.At(noLimit) == hello.Lineage.At(hello.End)
	})
	switch {
	case leading: // the answer to an earlier request was lost
		return nil
	case !follows:
		return errors.New("it is not a replica of this node")
	}
	return n.leadAlone(lineage.Lineage.Promote)
}

// goodReplicas needs mu.
func (n *Node) goodReplicas() int {
	count := 0
	for _, f := range n.feeds {
		if f.streaming() && time.Since(f.heard).Truncate(time.Second) <= n.settings.MinReplicasMaxLag {
			count++
		}
	}
	return count
}

func (n *Node) lacksReplicas() bool {
	s := &n.settings
	return !n.opts.Cluster && s.MinReplicasToWrite > 0 && s.MinReplicasMaxLag > 0 && n.goodReplicas() < s.MinReplicasToWrite
}

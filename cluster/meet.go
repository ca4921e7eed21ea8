package cluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/bus"
	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/internal/num"
)

// maxMeetings bounds the MEETs that are still trying.
const maxMeetings = 256

// Meet implements CLUSTER MEET ip port [busport]. As in Redis, it succeeds even
// if nobody answers yet, and goes on trying for the node timeout. Unlike Redis,
// it says so when the other node answers and cannot be met.
func (c *Cluster) Meet(args []string) error {
	if len(args) < 2 || len(args) > 3 {
		return reply("ERR unknown subcommand or wrong number of arguments for 'meet'. Try CLUSTER HELP.")
	}
	port, ok := num.ParseInt([]byte(args[1]))
	if !ok {
		return reply("ERR Invalid base port specified: " + printable(args[1]))
	}
	busPort := port + BusPortOffset
	if len(args) == 3 {
		if busPort, ok = num.ParseInt([]byte(args[2])); !ok {
			return reply("ERR Invalid bus port specified: " + printable(args[2]))
		}
	}
	if _, err := netip.ParseAddr(args[0]); err != nil || port <= 0 || port > maxPort || busPort <= 0 || busPort > maxPort {
		return reply("ERR Invalid node address specified: " + printable(args[0]+":"+args[1]))
	}
	address := net.JoinHostPort(args[0], strconv.FormatInt(busPort, 10))

	if c.meetings.Add(1) > maxMeetings {
		c.meetings.Add(-1)
		return reply("ERR Too many handshakes in progress")
	}
	answered := make(chan error, 1)
	go func() {
		defer c.meetings.Add(-1)
		c.keepMeeting(address, answered)
	}()
	select {
	case err := <-answered:
		return asReply(err)
	case <-time.After(time.Second):
		return nil
	}
}

// keepMeeting sends to answered as soon as there is no use in the client waiting.
func (c *Cluster) keepMeeting(address string, answered chan<- error) {
	ctx, cancel := context.WithTimeout(c.ctx, max(c.settings.Load().NodeTimeout, bus.CallTimeout))
	defer cancel()
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := c.meet(ctx, address, true)
		over := err == nil || isFinal(err) || ctx.Err() != nil
		if answered != nil && (over || !errors.Is(err, errBusy)) {
			if isFinal(err) {
				answered <- err
			} else {
				answered <- nil
			}
			answered = nil
		}
		if over && err != nil && c.ctx.Err() == nil {
			c.logger.Warn("CLUSTER MEET failed", zap.String("bus", address), zap.Error(err))
		}
		if over || !c.sleep(pause+rand.N(pause)) {
			return
		}
	}
}

func isFinal(err error) bool {
	var refusal topology.Refusal
	return errors.As(err, &refusal) || bus.Misconfigured(err)
}

// meet makes one attempt to bring this node and the one at address into one
// cluster. A cluster of one joins the other side; of two, the higher id joins.
// If that is the other node, mayInvite allows asking it to.
func (c *Cluster) meet(ctx context.Context, address string, mayInvite bool) error {
	other, err := c.call(ctx, address, request{})
	if err != nil {
		return err
	}
	s := c.seen.Load()
	alone, yields := len(s.Nodes) == 1, c.id > other.Node.ID
	if c.guarded() != other.Guarded {
		yields = other.Guarded // The one that joins takes the other's users.
	}
	switch {
	case !s.member || other.Cluster == "":
		return errBusy
	case other.Cluster == s.Cluster:
		// This is how nodes without seeds find each other at new addresses.
		c.bus.Suggest(other.Node.ID, address)
		c.notify()
		return nil
	case !alone && other.Size > 1:
		return topology.Refusal("Both nodes are in clusters of several nodes, and those cannot be merged")
	case alone && (other.Size > 1 || yields):
		if !c.tryLock() {
			return errBusy
		}
		defer c.unlock()
		if len(c.seen.Load().Nodes) > 1 {
			return errBusy
		}
		return c.join(ctx, address, other.Cluster)
	case !mayInvite:
		return errBusy
	}
	if _, err = c.call(ctx, address, request{Invite: c.self().Bus()}); err != nil {
		return err
	}
	if c.seen.Load().Nodes[other.Node.ID].ID == "" {
		return errBusy
	}
	return nil
}

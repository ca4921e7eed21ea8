package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/topology"
)

const (
	maxPort = 65535
	// Up to fewSeeds are all asked at once. Of more, a node asks only sampledSeeds,
	// or the calls would grow with the square of the nodes.
	fewSeeds, sampledSeeds = 8, 2
)

// someSeeds returns those to ask in one round. The first founds the cluster.
func (c *Cluster) someSeeds() []string {
	if len(c.seeds) <= fewSeeds {
		return c.seeds
	}
	some := []string{slices.Min(c.seeds)}
	for _, i := range rand.Perm(len(c.seeds))[:sampledSeeds] {
		some = append(some, c.seeds[i])
	}
	return some
}

// rollCall asks the seeds that are not yet in present, and returns every seed's answer.
func (c *Cluster) rollCall(present map[string]answer) []answer {
	absent := slices.DeleteFunc(slices.Clone(c.seeds), func(seed string) bool { a, asked := present[seed]; return asked && a.err == nil })
	for _, a := range c.callAll(absent, request{}, isMember) {
		present[a.address] = a
	}
	answers := make([]answer, len(c.seeds))
	for i, seed := range c.seeds {
		answers[i] = present[seed]
	}
	return answers
}

func isMember(a answer) bool { return a.err == nil && a.Cluster != "" }

// parseSeeds returns the seeds' bus addresses, in order and without repeats.
func parseSeeds(seeds []string) ([]string, error) {
	var addresses []string
	for _, seed := range seeds {
		client, busText, hasBus := strings.Cut(strings.ToLower(strings.TrimSpace(seed)), "@")
		host, portText, err := net.SplitHostPort(client)
		port, portErr := strconv.ParseUint(portText, 10, 16)
		port += BusPortOffset
		if hasBus && portErr == nil {
			port, portErr = strconv.ParseUint(busText, 10, 16)
		}
		if err != nil || portErr != nil || host == "" || port == 0 || port > maxPort {
			return nil, fmt.Errorf("the seed %q is not host:port or host:port@busport, with a bus port up to %d", seed, maxPort)
		}
		if address := net.JoinHostPort(host, strconv.FormatUint(port, 10)); !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses, nil
}

// answer is one seed's reply to a call.
type answer struct {
	address string
	response
	err error
}

// callAll makes the same call to each address at once. If enough accepts an
// answer, the others are not waited for.
func (c *Cluster) callAll(addresses []string, req request, enough func(answer) bool) []answer {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	answers := make([]answer, len(addresses))
	var wg sync.WaitGroup
	for i, address := range addresses {
		wg.Go(func() {
			a := &answers[i]
			a.address = address
			if a.response, a.err = c.call(ctx, address, req); a.err == nil && enough != nil && enough(*a) {
				cancel()
			}
		})
	}
	wg.Wait()
	return answers
}

// form runs until the node is in a cluster. It joins any that a seed is in.
// Failing that, the seed whose address sorts first founds one, once every seed
// has promised itself; the others wait to be invited.
func (c *Cluster) form() {
	started, complained := time.Now(), time.Now()
	var invited []string
	present := map[string]answer{}
	for !c.seen.Load().member {
		asked := c.someSeeds()
		if invited != nil {
			asked = invited
		}
		answers := c.callAll(asked, request{}, isMember)
		founder := answers[slices.Index(asked, slices.Min(asked))].Node.ID == c.id
		if founder && len(c.seeds) > fewSeeds && !slices.ContainsFunc(answers, isMember) {
			answers = c.rollCall(present)
		}
		pause, err := 200*time.Millisecond, missingSeeds(answers)
		if i := slices.IndexFunc(answers, isMember); i >= 0 {
			if err = c.lock(c.ctx); err == nil {
				err = c.join(c.ctx, answers[i].address, answers[i].Cluster)
				c.unlock()
			}
			clear(present)
			pause /= 10
		} else if founder {
			if err == nil {
				err = c.found(answers)
				clear(present)
			}
			pause /= 5
		} else if len(c.seeds) > fewSeeds {
			pause = time.Second // The founder's invitation cuts this short.
		}
		if err != nil && time.Since(complained) > min(2*time.Second+time.Since(started)/2, time.Minute) {
			complained = time.Now()
			c.logger.Warn("Still waiting to form or join a cluster", zap.Error(err))
		}
		select {
		case address := <-c.invitations:
			invited = []string{address}
		case <-time.After(min(pause+time.Since(started)/20, time.Second)):
			invited = nil
		case <-c.ctx.Done():
			return
		}
	}
}

func missingSeeds(answers []answer) (err error) {
	for _, a := range answers {
		if a.err != nil {
			err = errors.Join(err, fmt.Errorf("seed %s: %w", a.address, a.err))
		}
	}
	return err
}

// found makes a cluster of the seeds, which have all answered.
func (c *Cluster) found(answers []answer) error {
	for _, a := range answers {
		if !slices.Equal(a.Seeds, slices.Sorted(slices.Values(c.seeds))) {
			return fmt.Errorf("seed %s has a different cluster-seeds list, %q", a.address, a.Seeds)
		}
	}
	answers = c.callAll(c.seeds, request{Promise: c.id}, nil)
	if err := missingSeeds(answers); err != nil {
		return err
	}
	var nodes []topology.Node
	for _, a := range answers {
		if !slices.ContainsFunc(nodes, func(n topology.Node) bool { return n.ID == a.Node.ID }) {
			nodes = append(nodes, a.Node)
		}
	}
	t, err := topology.Found(nodes, c.opts.Replicas)
	if err != nil {
		return err
	}
	t.Definitions = c.opts.Brought
	if err := c.lock(c.ctx); err != nil {
		return err
	}
	if !c.seen.Load().member {
		if err = c.store.Found(t); err == nil {
			err = c.startRaft()
		}
	}
	c.unlock()
	if err == nil {
		c.callAll(c.seeds, request{Founded: true, Invite: cmp.Or(c.self().Bus(), slices.Min(c.seeds))}, nil)
	}
	return err
}

func (c *Cluster) promise(founder topology.NodeID) error {
	if !c.tryLock() {
		return errBusy
	}
	defer c.unlock()
	if c.seen.Load().member {
		return errBusy
	}
	if err := c.store.PromiseTo(founder); err != nil {
		return topology.Refusal(err.Error())
	}
	return nil
}

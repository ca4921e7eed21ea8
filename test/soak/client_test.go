package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/drill/traffic"
	"github.com/shoal/shoal/internal/remote"
)

// patience is far longer than any fault lasts, so whatever takes as long has stalled.
const patience = time.Minute

// passing are the errors that a fault or a migration may cause. They say that nothing happened.
var passing = []string{"MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN", "LOADING", "MASTERDOWN", "UNBLOCKED"}

// errUnknown says that a node closed the connection, so a write may have happened or not.
var errUnknown = errors.New("the outcome is unknown")

type command []string

// request is one command, or a pipeline that its last reply speaks for, as EXEC's does.
type request []command

func (r request) String() string { return fmt.Sprintf("%.600s", fmt.Sprint([]command(r))) }

func words(text string) request { return request{strings.Fields(text)} }

// reply is a RESP2 value as go-redis gives it, with nil for a null and a redis.Error for an error.
type reply any

func connect(addr string) *redis.Client {
	options := remote.Server{Address: addr}.Options()
	options.ReadTimeout, options.WriteTimeout, options.PoolSize = patience, patience, 1
	return redis.NewClient(options)
}

// exchange fails only if the connection does.
func exchange(ctx context.Context, node *redis.Client, commands request) ([]reply, error) {
	pipeline, sent := node.Pipeline(), make([]*redis.Cmd, len(commands))
	for i, c := range commands {
		args := make([]any, len(c))
		for i, word := range c {
			args[i] = word
		}
		sent[i] = pipeline.Do(ctx, args...)
	}
	if _, err := pipeline.Exec(ctx); err != nil && !traffic.IsReply(err) {
		return nil, err
	}
	replies := make([]reply, len(sent))
	for i, c := range sent {
		switch err := c.Err(); {
		case err == nil || errors.Is(err, redis.Nil):
			replies[i] = c.Val()
		case traffic.IsReply(err):
			replies[i] = err
		default:
			return nil, err
		}
	}
	return replies, nil
}

// client is a cluster client that never repeats what may have happened. It is for one goroutine.
type client struct {
	addrs []string
	nodes map[string]*redis.Client
	// owners has the last known address for each hash tag.
	owners map[string]string
}

func newClient(addrs []string) *client {
	return &client{addrs, map[string]*redis.Client{}, map[string]string{}}
}

func (c *client) close() {
	for _, node := range c.nodes {
		node.Close()
	}
	clear(c.nodes)
}

// do sends a request on the keys of one hash tag until some node takes it.
func (c *client) do(ctx context.Context, tag string, r request) (reply, error) {
	var asked string
	var refusal error
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if c.owners[tag] == "" {
			c.owners[tag] = pick(c.addrs...)
		}
		addr, sent := c.owners[tag], r
		if asked != "" {
			addr, sent, asked = asked, asking(r), ""
		}
		replies, err := c.send(ctx, addr, sent)
		if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
			refusal = err
		} else if errors.Is(err, os.ErrDeadlineExceeded) {
			return nil, fmt.Errorf("stall: %s did not answer %v", addr, r)
		} else if err != nil {
			return nil, fmt.Errorf("%w: %w", errUnknown, err)
		} else if refusal = passingError(replies); refusal == nil {
			return replies[len(replies)-1], nil
		}
		pause := time.Millisecond
		if target, ok := redis.IsAskError(refusal); ok {
			asked = target
		} else if c.owners[tag], ok = redis.IsMovedError(refusal); !ok {
			pause = rand.N(100 * time.Millisecond)
		}
		if !traffic.Sleep(ctx, pause) {
			return nil, ctx.Err()
		}
	}
	return nil, fmt.Errorf("stall: no node took %v; the last said %w", r, refusal)
}

func (c *client) send(ctx context.Context, addr string, r request) ([]reply, error) {
	if c.nodes[addr] == nil {
		c.nodes[addr] = connect(addr)
	}
	node := c.nodes[addr]
	defer context.AfterFunc(ctx, func() { node.Close() })()
	replies, err := exchange(ctx, node, r)
	if err != nil {
		node.Close()
		delete(c.nodes, addr)
	}
	return replies, err
}

// insist is do for a request that may be repeated, and that must get no error.
func (c *client) insist(ctx context.Context, tag string, r request) (reply, error) {
	for deadline := time.Now().Add(patience); ; {
		got, err := c.do(ctx, tag, r)
		if err == nil && errorIn(got) != nil {
			return nil, fmt.Errorf("%v got %v", r, got)
		}
		if !errors.Is(err, errUnknown) || time.Now().After(deadline) || !traffic.Sleep(ctx, 10*time.Millisecond) {
			return got, err
		}
	}
}

// asking puts ASKING before each command, or before a transaction as a whole.
func asking(r request) (sent request) {
	for i, c := range r {
		if sent = append(sent, command{"ASKING"}, c); c[0] == "MULTI" {
			return append(sent, r[i+1:]...)
		}
	}
	return sent
}

// passingError returns the reason to try again, if there is one.
func passingError(replies []reply) error {
	for _, r := range slices.Backward(replies) {
		err, failed := r.(error)
		if !failed && r != "QUEUED" {
			break
		}
		if failed && slices.Contains(passing, strings.Fields(err.Error())[0]) {
			return err
		}
	}
	return nil
}

// errorIn looks inside arrays too.
func errorIn(r reply) error {
	items, _ := r.([]any)
	for _, item := range items {
		if err := errorIn(item); err != nil {
			return err
		}
	}
	err, _ := r.(error)
	return err
}

func pick[T any](choices ...T) T { return choices[rand.IntN(len(choices))] }

package drill

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/drill/history"
)

// catchUp is how long a replica has to apply the last writes.
const catchUp = 5 * time.Second

// lists is the drill's keys on one node.
type lists map[string][]history.Token

// readBack returns each shard's keys from its primary, and compares its replicas with that.
func (r *run) readBack(ctx context.Context) ([]lists, error) {
	// After a failed scenario the old layout may name the wrong primaries.
	if err := poll(ctx, catchUp, func() error { return r.survey(ctx) }); err != nil {
		return nil, fmt.Errorf("cannot read the data back: %w", err)
	}
	all, equal := make([]lists, len(r.layout)), true
	for i, shard := range r.layout {
		// The primary is read again too, since a write that got no reply may land late.
		err := poll(ctx, catchUp, func() (err error) {
			if all[i], err = r.dump(ctx, shard.primary); err != nil {
				return err
			}
			return r.compare(ctx, shard.replicas, all[i])
		})
		if all[i] == nil {
			return nil, fmt.Errorf("cannot read the data back: %w", err)
		}
		equal = equal && err == nil
		r.result.complain(err)
	}
	r.result.ReplicasEqual = &equal
	return all, nil
}

func (r *run) compare(ctx context.Context, replicas []member, want lists) error {
	for _, replica := range replicas {
		got, err := r.dump(ctx, replica)
		if err != nil {
			return err
		}
		for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(want)), maps.Keys(got)) {
			if !slices.Equal(got[key], want[key]) {
				return fmt.Errorf("%v, differs in %s: it has %d tokens and its primary %d", replica, key, len(got[key]), len(want[key]))
			}
		}
	}
	return nil
}

func (r *run) dump(ctx context.Context, node member) (lists, error) {
	return with(r.access.At(node.addr), func(client *redis.Client) (lists, error) {
		conn := client.Conn()
		defer conn.Close()
		if !node.primary {
			if err := conn.ReadOnly(ctx).Err(); err != nil {
				return nil, err
			}
		}
		found := lists{}
		// The pattern leaves out the ballast.
		keys := conn.Scan(ctx, 0, r.traffic.Prefix+"*[0-9]", 1000).Iterator()
		for key := range keys.Vals(ctx) {
			var numbers []int64
			if err := conn.LRange(ctx, key, 0, -1).ScanSlice(&numbers); err != nil {
				return nil, err
			}
			tokens := make([]history.Token, len(numbers))
			for i, number := range numbers {
				tokens[i] = history.Token(number)
			}
			found[key] = tokens
		}
		if keys.Err() != nil {
			return nil, keys.Err()
		}
		return found, nil
	})
}

// removeKeys leaves a cluster that outlives the run as we found it.
func (r *run) removeKeys(ctx context.Context, all []lists) error {
	for i, shard := range r.layout {
		command := []any{"del"}
		for key := range all[i] {
			command = append(command, key)
		}
		if err := r.send(ctx, shard.primary.addr, command...); err != nil {
			return fmt.Errorf("remove the drill's keys: %w", err)
		}
	}
	return nil
}

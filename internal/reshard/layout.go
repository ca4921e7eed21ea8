package reshard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/remote"
)

// shard is a primary and its replicas. One with neither slots nor replicas is a spare.
type shard struct {
	primary  remote.Member
	replicas []remote.Member
	// slots are in order.
	slots []int
}

// layout is the cluster at one moment.
type layout struct {
	view   remote.View
	shards []*shard
	// keys and bytes are each slot's.
	keys, bytes [hashslot.Count]int64
}

// survey waits for any migrations under way, and refuses a cluster that is not whole.
func (c *Cluster) survey(ctx context.Context) (l *layout, err error) {
	if _, err := c.view(ctx); err != nil {
		return nil, err
	}
	return l, c.persist(ctx, func() error {
		view, err := c.view(ctx)
		if err != nil {
			return err
		}
		if l, err = arrange(view); err != nil {
			return final{err}
		}
		for _, s := range l.shards {
			if s.primary.Failed {
				continue
			}
			if err := c.weigh(ctx, s, l); err != nil {
				return fmt.Errorf("%s: %w", s.primary.Addr, err)
			}
		}
		return nil
	})
}

func arrange(view remote.View) (*layout, error) {
	l, owned := &layout{view: view}, 0
	for _, member := range view {
		if member.Follows != "" {
			continue
		}
		s := &shard{primary: member, replicas: slices.DeleteFunc(slices.Clone(view), func(m remote.Member) bool { return m.Follows != member.ID })}
		for _, r := range member.Slots {
			for slot := max(r[0], 0); slot <= min(r[1], hashslot.Count-1); slot++ {
				s.slots = append(s.slots, slot)
			}
		}
		if owned += len(s.slots); member.Failed && len(s.slots) > 0 {
			return nil, fmt.Errorf("%s serves slots and is out of reach; bring it back, or promote a replica", member.Addr)
		}
		l.shards = append(l.shards, s)
	}
	if owned != hashslot.Count {
		return nil, fmt.Errorf("%d slots have no owner; assign them with CLUSTER ADDSLOTS or redis-cli --cluster fix", hashslot.Count-owned)
	}
	slices.SortFunc(l.shards, func(a, b *shard) int { return cmp.Compare(a.primary.Addr, b.primary.Addr) })
	return l, nil
}

// weigh also checks that the primary agrees with the layout, and is at rest.
func (c *Cluster) weigh(ctx context.Context, s *shard, l *layout) error {
	node := c.at(s.primary.Addr)
	info, infoErr := node.ClusterInfo(ctx).Result()
	view, err := remote.Ask(ctx, node)
	switch self := view.Self(); {
	case len(s.slots) == 0 && infoErr != nil:
		s.primary.Failed = true // It is about to be flagged.
		return nil
	case infoErr != nil || err != nil:
		return cmp.Or(infoErr, err)
	case !strings.Contains(info, "cluster_ready:"):
		return final{errors.New("it is not a Shoal node; use redis-cli --cluster")}
	case len(self.Open) > 0:
		return final{errors.New("a slot is half moved; finish that with redis-cli --cluster fix")}
	case !strings.Contains(info, "cluster_slot_migration_active_tasks:0"):
		return workingIfReady(info)
	case self.Follows != "" || !slices.Equal(self.Slots, s.primary.Slots):
		return errors.New("it disagrees with the other nodes about its slots")
	}
	stats, err := node.Do(ctx, "cluster", "slot-stats", "slotsrange", 0, hashslot.Count-1, "withmemory").Slice()
	for _, entry := range stats {
		if pair, _ := entry.([]any); len(pair) == 2 {
			slot, _ := pair[0].(int64)
			fields := remote.FieldsOf(pair[1])
			l.keys[slot&(hashslot.Count-1)] = fields.Int("key-count")
			l.bytes[slot&(hashslot.Count-1)] = fields.Int("memory-bytes")
		}
	}
	return err
}

// serving lists the shards that have slots.
func (l *layout) serving() []*shard {
	return slices.DeleteFunc(slices.Clone(l.shards), func(s *shard) bool { return len(s.slots) == 0 })
}

// usualReplicas is the median over the shards, so that one which has lost a replica sets no example.
func (l *layout) usualReplicas() int {
	var counts []int
	for _, s := range l.serving() {
		counts = append(counts, len(s.replicas))
	}
	slices.Sort(counts)
	return counts[len(counts)/2]
}

// domainOf names what a node is likely to fail together with.
func (c *Cluster) domainOf(ctx context.Context, node remote.Member) string {
	host, _, _ := net.SplitHostPort(node.Addr)
	return cmp.Or(c.at(node.Addr).ConfigGet(ctx, "cluster-zone").Val()["cluster-zone"], host)
}

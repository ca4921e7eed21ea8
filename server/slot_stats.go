package server

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/shoal/shoal/cluster"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/server/pubsub"
	"github.com/shoal/shoal/shard"
)

// slotCosts is what each slot's commands have cost.
type slotCosts [hashslot.Count]struct{ nanos, bytesIn, bytesOut atomic.Int64 }

// chargeSlot counts a request that has run against the slot of its keys.
func (s *Server) chargeSlot(r *shard.Request, wanted config.SlotStats) {
	for name := range r.Command.KeysIn(r.Args) {
		if s.slotCosts.Load() == nil {
			s.slotCosts.CompareAndSwap(nil, new(slotCosts))
		}
		costs := &s.slotCosts.Load()[hashslot.Of(name)]
		if wanted&config.SlotCPU != 0 {
			costs.nanos.Add(int64(r.Took))
		}
		if wanted&config.SlotNet != 0 {
			costs.bytesIn.Add(int64(r.Bytes()))
			costs.bytesOut.Add(int64(r.ReplyBytes))
		}
		break
	}
}

// keepSlotCosts zeroes those of the other slots.
func (s *Server) keepSlotCosts(keep func(slot int) bool) {
	all := s.slotCosts.Load()
	for slot := 0; all != nil && slot < len(all); slot++ {
		if costs := &all[slot]; costs.nanos.Load()|costs.bytesIn.Load() != 0 && !keep(slot) {
			costs.nanos.Store(0)
			costs.bytesIn.Store(0)
			costs.bytesOut.Store(0)
		}
	}
}

// slotUsers are all in the server that must hear of a slot leaving.
type slotUsers struct {
	*pubsub.Registry
	server *Server
}

func (u slotUsers) KeepSlots(keep func(slot int) bool) {
	u.Registry.KeepSlots(keep)
	u.server.keepSlotCosts(keep)
}

// slotMetric is one figure, for each slot in a list.
type slotMetric struct {
	name   string
	values []int64
}

func (s *Server) slotMetrics(slots []int, wanted config.SlotStats) []slotMetric {
	keys, bytes := s.keyspace.SlotSizes(slots, wanted&config.SlotMemory != 0)
	micros, in, out := make([]int64, len(slots)), make([]int64, len(slots)), make([]int64, len(slots))
	if all := s.slotCosts.Load(); all != nil {
		for i, slot := range slots {
			micros[i], in[i], out[i] = all[slot].nanos.Load()/1000, all[slot].bytesIn.Load(), all[slot].bytesOut.Load()
		}
	}
	metrics := []slotMetric{{"key-count", keys}}
	if wanted&config.SlotMemory != 0 {
		metrics = append(metrics, slotMetric{"memory-bytes", bytes})
	}
	if wanted&config.SlotCPU != 0 {
		metrics = append(metrics, slotMetric{"cpu-usec", micros})
	}
	if wanted&config.SlotNet != 0 {
		metrics = append(metrics, slotMetric{"network-bytes-in", in}, slotMetric{"network-bytes-out", out})
	}
	return metrics
}

func (c *client) clusterSlotStats(args [][]byte) error {
	node, err := c.server.joined()
	if err != nil {
		return err
	}
	wanted := c.server.config.Load().ClusterSlotStats
	var slots []int
	if len(args) == 6 && engine.Is(args[2], "slotsrange") && engine.Is(args[5], "withmemory") {
		args, wanted = args[:5], wanted|config.SlotMemory
	}
	switch {
	case len(args) == 5 && engine.Is(args[2], "slotsrange"):
		first, firstErr := cluster.ParseSlot(string(args[3]))
		last, lastErr := cluster.ParseSlot(string(args[4]))
		if err = cmp.Or(firstErr, lastErr); err == nil && first > last {
			err = engine.Errorf("ERR Start slot number %d is greater than end slot number %d", first, last)
		}
		slots = ownSlots(node, first, last)
	case engine.Is(args[2], "orderby"):
		slots, err = c.server.rankSlots(ownSlots(node, 0, hashslot.Count-1), wanted, args[3], args[4:])
	default:
		err = errSubcommandArgs(args)
	}
	if err != nil {
		return err
	}
	metrics := c.server.slotMetrics(slots, wanted)
	c.reply.Array(len(slots))
	for i, slot := range slots {
		c.reply.Array(2)
		c.reply.Int(slot)
		c.reply.Map(len(metrics))
		for _, metric := range metrics {
			c.replyIntField(metric.name, metric.values[i])
		}
	}
	return nil
}

func ownSlots(node *cluster.Cluster, first, last int) (slots []int) {
	for _, owned := range node.OwnSlots() {
		for slot := max(first, owned.First); slot <= min(last, owned.Last); slot++ {
			slots = append(slots, slot)
		}
	}
	return slots
}

func (s *Server) rankSlots(slots []int, wanted config.SlotStats, by []byte, options [][]byte) ([]int, error) {
	named := func(m slotMetric) bool { return engine.Is(by, m.name) }
	if !slices.ContainsFunc(s.slotMetrics(nil, wanted), named) {
		return nil, engine.Error("ERR Unrecognized sort metric for ORDERBY.")
	}
	limit, sign := int64(hashslot.Count), -1
	var limits, orders int
	for i := 0; i < len(options); i++ {
		switch {
		case engine.Is(options[i], "limit") && i+1 < len(options):
			var err error
			i, limits = i+1, limits+1
			if limit, err = intWithin(options[i], 1, hashslot.Count, "ERR Limit has to lie in between 1 and 16384 (maximum number of slots)."); err != nil {
				return nil, err
			}
		case engine.Is(options[i], "asc"):
			sign, orders = 1, orders+1
		case engine.Is(options[i], "desc"):
			orders++
		default:
			return nil, engine.ErrSyntax
		}
		if limits > 1 || orders > 1 {
			return nil, engine.Error("ERR Multiple filters of the same type are disallowed.")
		}
	}
	if !engine.Is(by, "memory-bytes") {
		wanted &^= config.SlotMemory // Weighing reads every key.
	}
	metrics, values := s.slotMetrics(slots, wanted), make([]int64, hashslot.Count)
	for i, value := range metrics[slices.IndexFunc(metrics, named)].values {
		values[slots[i]] = value
	}
	slices.SortStableFunc(slots, func(a, b int) int { return sign * cmp.Compare(values[a], values[b]) })
	return slots[:min(len(slots), int(limit))], nil
}

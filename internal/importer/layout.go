package importer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/internal/sleep"
)

// part is a primary and its slots. A standalone server has them all.
type part struct {
	address string
	slots   hashslot.Set
}

func everySlot() (slots hashslot.Set) {
	for slot := range hashslot.Count {
		slots.Add(slot)
	}
	return slots
}

// deployment is a server, or the cluster that it belongs to.
type deployment struct {
	remote.Server
	clustered bool
	info      info
	// known has the nodes to ask for the layout, the last that answered first.
	known []string
}

func discover(ctx context.Context, server remote.Server) (*deployment, error) {
	client := server.Connect()
	defer client.Close()
	fields, err := askInfo(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", server, err)
	}
	return &deployment{Server: server, clustered: fields["cluster_enabled"] == "1", info: fields, known: []string{server.Address}}, nil
}

// layout is for one goroutine at a time.
func (d *deployment) layout(ctx context.Context) (parts []part, err error) {
	if !d.clustered {
		return []part{{d.Address, everySlot()}}, nil
	}
	for _, address := range d.known {
		client := d.At(address).Connect()
		var ranges []redis.ClusterSlot
		ranges, err = client.ClusterSlots(ctx).Result() //nolint:staticcheck // Redis 6.2 lacks CLUSTER SHARDS.
		if client.Close(); err == nil && len(ranges) > 0 {
			return d.learn(address, ranges), nil
		} else if err == nil {
			err = errors.New("its cluster serves no slot")
		}
		err = fmt.Errorf("%s: %w", address, err)
	}
	return nil, err
}

func (d *deployment) learn(asked string, ranges []redis.ClusterSlot) (parts []part) {
	d.known = []string{asked}
	askedHost, _, _ := net.SplitHostPort(asked)
	slices.SortFunc(ranges, func(a, b redis.ClusterSlot) int { return a.Start - b.Start })
	for _, r := range ranges {
		for i, node := range r.Nodes {
			address := node.Addr
			if host, port, _ := net.SplitHostPort(address); host == "" || host == "?" {
				address = net.JoinHostPort(askedHost, port)
			}
			if !slices.Contains(d.known, address) {
				d.known = append(d.known, address)
			}
			if i > 0 {
				continue
			}
			at := slices.IndexFunc(parts, func(p part) bool { return p.address == address })
			if at < 0 {
				at, parts = len(parts), append(parts, part{address: address})
			}
			for slot := max(r.Start, 0); slot <= min(r.End, hashslot.Count-1); slot++ {
				parts[at].slots.Add(slot)
			}
		}
	}
	return parts
}

// movesSlots reports whether a primary has a slot open for MIGRATE.
func (d *deployment) movesSlots(ctx context.Context, parts []part) bool {
	return d.clustered && slices.ContainsFunc(parts, func(p part) bool {
		client := d.At(p.address).Connect()
		defer client.Close()
		nodes := client.ClusterNodes(ctx).Val()
		return strings.Contains(nodes, "->-") || strings.Contains(nodes, "-<-")
	})
}

func sameSlots(a, b []part) bool {
	return slices.EqualFunc(a, b, func(a, b part) bool { return a.slots == b.slots })
}

// settledLayout waits for one that has not changed for a second, with no slot open.
func (d *deployment) settledLayout(ctx context.Context) ([]part, error) {
	var last []part
	for changed := time.Now(); ; {
		parts, err := d.layout(ctx)
		switch {
		case err == nil && !sameSlots(parts, last):
			last, changed = parts, time.Now()
		case err == nil && !d.movesSlots(ctx, parts):
			return parts, nil
		case time.Since(changed) > patience && err != nil:
			return nil, err
		case time.Since(changed) > patience:
			return nil, errors.New("a slot of the source stays open for migration; finish that, as 'redis-cli --cluster fix' does")
		}
		if err := sleep.For(ctx, time.Second); err != nil {
			return nil, err
		}
	}
}

// info holds the fields of INFO.
type info map[string]string

func askInfo(ctx context.Context, client *redis.Client) (info, error) {
	text, err := client.Info(ctx).Result()
	return parseInfo(text), err
}

func parseInfo(text string) info {
	fields := info{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[name] = value
		}
	}
	return fields
}

func (i info) number(name string) int64 {
	n, _ := strconv.ParseInt(i[name], 10, 64)
	return n
}

func (i info) offset() int64 { return i.number("master_repl_offset") }

// expiring counts a database's keys that have a deadline, or a field with one.
func (i info) expiring(db int) (count int64) {
	for field := range strings.SplitSeq(i["db"+strconv.Itoa(db)], ",") {
		if name, value, _ := strings.Cut(field, "="); name == "expires" || name == "subexpiry" || name == "keys_with_volatile_items" {
			n, _ := strconv.ParseInt(value, 10, 64)
			count += n
		}
	}
	return count
}

// keys counts the keys of each database that has any.
func (i info) keys() map[int]int64 {
	counts := map[int]int64{}
	for name, value := range i {
		var db int
		var keys int64
		if _, err := fmt.Sscanf(name+":"+value, "db%d:keys=%d", &db, &keys); err == nil && keys > 0 {
			counts[db] = keys
		}
	}
	return counts
}

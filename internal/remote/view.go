package remote

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Member is a line of CLUSTER NODES.
type Member struct {
	ID, Addr string
	// Follows is the id of a replica's primary, and otherwise empty.
	Follows string
	Myself  bool
	// Failed is set for a node that is flagged as failed, or has no address.
	Failed bool
	// Doubted is set for a node that is out of reach, even if it is not flagged yet.
	Doubted bool
	// Open has, on the asked node's own line, the slots that it moves key by key.
	Open  []OpenSlot
	Epoch uint64
	// Slots has the first and last slot of each range.
	Slots [][2]int
}

// OpenSlot is a slot on its way between the nodes with two ids.
type OpenSlot struct {
	Slot     int
	From, To string
}

// Owns reports whether the member is the primary of a slot.
func (m Member) Owns(slot int) bool {
	return slices.ContainsFunc(m.Slots, func(r [2]int) bool { return r[0] <= slot && slot <= r[1] })
}

// View is one node's picture of the cluster.
type View []Member

// Ask returns a node's view.
func Ask(ctx context.Context, node *redis.Client) (View, error) {
	text, err := node.ClusterNodes(ctx).Result()
	if err != nil {
		return nil, err
	}
	return ParseView(text)
}

// ParseView reads the text of CLUSTER NODES.
func ParseView(text string) (view View, err error) {
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) < 8 {
			return nil, fmt.Errorf("CLUSTER NODES has a short line: %q", line)
		}
		flags := strings.Split(fields[2], ",")
		member := Member{ID: fields[0], Follows: strings.TrimPrefix(fields[3], "-"), Myself: slices.Contains(flags, "myself")}
		member.Addr, _, _ = strings.Cut(fields[1], "@")
		member.Failed = slices.Contains(flags, "fail") || slices.Contains(flags, "noaddr") || strings.HasPrefix(member.Addr, ":")
		if i := strings.LastIndexByte(member.Addr, ':'); i > 0 {
			member.Addr = net.JoinHostPort(member.Addr[:i], member.Addr[i+1:]) // An IPv6 address comes without brackets.
		}
		member.Doubted = member.Failed || slices.Contains(flags, "fail?") || fields[7] == "disconnected"
		if member.Epoch, err = strconv.ParseUint(fields[6], 10, 64); err != nil {
			return nil, fmt.Errorf("CLUSTER NODES has a bad epoch: %q", line)
		}
		for _, span := range fields[8:] {
			var first, last int
			var peer string
			if _, err := fmt.Sscanf(strings.TrimSuffix(span, "]"), "[%d->-%s", &first, &peer); err == nil {
				member.Open = append(member.Open, OpenSlot{first, member.ID, peer})
			} else if _, err := fmt.Sscanf(strings.TrimSuffix(span, "]"), "[%d-<-%s", &first, &peer); err == nil {
				member.Open = append(member.Open, OpenSlot{first, peer, member.ID})
			} else if scanned, _ := fmt.Sscanf(span, "%d-%d", &first, &last); scanned > 0 {
				member.Slots = append(member.Slots, [2]int{first, max(first, last)})
			}
		}
		view = append(view, member)
	}
	return view, nil
}

// Self returns the line of the node that was asked.
func (v View) Self() Member { return v.find(func(m Member) bool { return m.Myself }) }

// Owner returns a slot's primary, or the zero Member.
func (v View) Owner(slot int) Member { return v.find(func(m Member) bool { return m.Owns(slot) }) }

// PrimaryOf returns the primary of a node's shard, or the zero Member.
func (v View) PrimaryOf(id string) Member {
	id = cmp.Or(v.find(func(m Member) bool { return m.ID == id }).Follows, id)
	return v.find(func(m Member) bool { return m.ID == id })
}

// Holds reports whether the node that was asked is a slot's primary or a replica of it.
func (v View) Holds(slot int) bool {
	self, owner := v.Self(), v.Owner(slot)
	return owner.ID != "" && (owner.ID == self.ID || owner.ID == self.Follows)
}

func (v View) find(match func(Member) bool) Member {
	if i := slices.IndexFunc(v, match); i >= 0 {
		return v[i]
	}
	return Member{}
}

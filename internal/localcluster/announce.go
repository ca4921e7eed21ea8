package localcluster

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/shoal/shoal/internal/health"
	"github.com/shoal/shoal/internal/terminal"
)

// announcement describes a cluster that has become ready.
type announcement struct {
	Shards    []shard `json:"shards"`
	Dir       string  `json:"dir"`
	Dashboard string  `json:"dashboard,omitempty"`
	firstPort int
}

type shard struct {
	Slots    [][2]int64 `json:"slots"`
	Primary  process    `json:"primary"`
	Replicas []process  `json:"replicas"`
}

type process struct {
	Address string `json:"address"`
	PID     int    `json:"pid"`
}

func (p process) String() string {
	if p.PID == 0 {
		return p.Address // It was started by other means.
	}
	return fmt.Sprintf("%s (pid %d)", p.Address, p.PID)
}

func (c *Cluster) describe(ctx context.Context, options Options, announce func(announcement) error) error {
	client := health.ConnectWith(c.Nodes[0].Addr(), c.password)
	defer client.Close()
	listing, err := client.ClusterShards(ctx).Result()
	if err != nil {
		return err
	}
	pids := map[int64]int{}
	for _, node := range c.Nodes {
		pids[int64(node.Port)] = node.PID()
	}
	a := announcement{Dir: options.Dir, firstPort: c.Nodes[0].Port}
	if options.HTTPPort != 0 {
		a.Dashboard = fmt.Sprintf("http://127.0.0.1:%d", options.HTTPPort)
	}
	for _, listed := range listing {
		s := shard{Slots: [][2]int64{}, Replicas: []process{}}
		for _, slots := range listed.Slots {
			s.Slots = append(s.Slots, [2]int64{slots.Start, slots.End})
		}
		for _, node := range listed.Nodes {
			if p := (process{fmt.Sprintf("%s:%d", node.IP, node.Port), pids[node.Port]}); node.Role == "master" {
				s.Primary = p
			} else {
				s.Replicas = append(s.Replicas, p)
			}
		}
		a.Shards = append(a.Shards, s)
	}
	return announce(a)
}

func (a announcement) writeTable(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "SLOTS\tPRIMARY\tREPLICAS")
	for _, s := range a.Shards {
		var ranges, replicas []string
		for _, slots := range s.Slots {
			ranges = append(ranges, fmt.Sprintf("%d-%d", slots[0], slots[1]))
		}
		for _, replica := range s.Replicas {
			replicas = append(replicas, replica.String())
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", strings.Join(ranges, ","), terminal.Clean(s.Primary.String()), terminal.Clean(strings.Join(replicas, ", ")))
	}
	fmt.Fprintf(table, "\nThe cluster is ready. Connect with: redis-cli -c -p %d\n", a.firstPort)
	if a.Dashboard != "" {
		fmt.Fprintf(table, "Watch it at %s, and kill a node to see a failover.\n", a.Dashboard)
	}
	terminal.Linef(table, "Data and logs are in %s. Ctrl-C stops every node.", a.Dir)
	return table.Flush()
}

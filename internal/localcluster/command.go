package localcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/internal/health"
)

// httpPortOffset gives 8101 by default, since many other tools take 8001.
const httpPortOffset = 1100

// Command returns the cluster subcommand.
func Command() *cobra.Command {
	var options Options
	var port, shards int
	command := &cobra.Command{
		Use:   "cluster [flags] [-- --name value ...]",
		Short: "Run a sharded, replicated cluster on this machine",
		Long: "Runs a cluster as child processes on 127.0.0.1 until interrupted. Its data stays in the folder for\n" +
			"the next run. Settings after -- go to every node, and SHOAL_PASSWORD gives them a password.",
		Example: "  shoal cluster\n  shoal cluster --shards 4 --replicas 2 --dir /tmp/big -- --maxmemory 1gb",
		RunE: func(command *cobra.Command, args []string) (err error) {
			if len(args) > 0 && command.ArgsLenAtDash() != 0 {
				return fmt.Errorf("unexpected argument %q; the nodes' settings go after --", args[0])
			}
			if options.Ports, err = ports(port, shards, options.Replicas); err != nil {
				return err
			}
			if !command.Flags().Changed("http-port") {
				options.HTTPPort = port + httpPortOffset
			} else if last := 65536 - len(options.Ports); options.HTTPPort < 0 || options.HTTPPort > last {
				return fmt.Errorf("--http-port must be from 0 to %d", last)
			}
			if options.Binary, err = os.Executable(); err != nil {
				return err
			}
			options.Args = args
			return run(command.Context(), options, fmt.Sprintf("--port %d --shards %d --replicas %d", port, shards, options.Replicas), command.OutOrStdout())
		},
	}
	flags := command.Flags()
	flags.IntVar(&port, "port", 7001, "the first node's port; the others follow it")
	flags.IntVar(&options.HTTPPort, "http-port", 0, "the first node's port for the dashboard and metrics, or 0 for none (default --port plus "+strconv.Itoa(httpPortOffset)+")")
	flags.StringVar(&options.Dir, "dir", "shoal-cluster", "folder for the nodes' data and logs")
	flags.IntVar(&shards, "shards", 3, "number of shards")
	flags.IntVar(&options.Replicas, "replicas", 1, "replicas for each shard")
	return command
}

func run(ctx context.Context, options Options, layout string, out io.Writer) error {
	// Starting only some of a folder's nodes would look like losing data.
	layoutFile, layoutLine := filepath.Join(options.Dir, "layout"), "v1 "+layout
	stored, err := os.ReadFile(layoutFile)
	if was := strings.TrimSpace(string(stored)); err == nil && was != layoutLine {
		return fmt.Errorf("%s holds a cluster made with %s; give those flags, or another --dir", options.Dir, strings.TrimPrefix(was, "v1 "))
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	cluster, err := Start(ctx, options)
	if err != nil {
		return err
	}
	if err = os.WriteFile(layoutFile, []byte(layoutLine+"\n"), 0o600); err == nil {
		err = cluster.describe(ctx, options, out)
	}
	if err == nil {
		err = cluster.watch(ctx, out)
	}
	return errors.Join(err, cluster.Stop())
}

func (c *Cluster) describe(ctx context.Context, options Options, out io.Writer) error {
	client := health.ConnectWith(c.Nodes[0].Addr(), c.password)
	defer client.Close()
	shards, err := client.ClusterShards(ctx).Result()
	if err != nil {
		return err
	}
	pids := map[int64]int{}
	for _, node := range c.Nodes {
		pids[int64(node.Port)] = node.PID()
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "SLOTS\tPRIMARY\tREPLICAS")
	for _, shard := range shards {
		var ranges []string
		for _, slots := range shard.Slots {
			ranges = append(ranges, fmt.Sprintf("%d-%d", slots.Start, slots.End))
		}
		byRole := map[string][]string{}
		for _, node := range shard.Nodes {
			if pid, ours := pids[node.Port]; ours {
				byRole[node.Role] = append(byRole[node.Role], fmt.Sprintf("%s:%d (pid %d)", node.IP, node.Port, pid))
			}
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", strings.Join(ranges, ","), strings.Join(byRole["master"], ""), strings.Join(byRole["replica"], ", "))
	}
	fmt.Fprintf(table, "\nThe cluster is ready. Connect with: redis-cli -c -p %d\n", c.Nodes[0].Port)
	if options.HTTPPort != 0 {
		fmt.Fprintf(table, "Watch it at http://127.0.0.1:%d, and kill a node to see a failover.\n", options.HTTPPort)
	}
	fmt.Fprintf(table, "Data and logs are in %s. Ctrl-C stops every node.\n", options.Dir)
	return table.Flush()
}

// watch leaves a node that has ended alone, since killing one is how people
// try a failover.
func (c *Cluster) watch(ctx context.Context, out io.Writer) error {
	ended := make(chan int, len(c.Nodes))
	for i, node := range c.Nodes {
		go func() {
			<-node.Exited()
			ended <- i
		}()
	}
	for range c.Nodes {
		select {
		case <-ctx.Done():
			return nil
		case i := <-ended:
			fmt.Fprintf(out, "The node at %s has ended. Its log is in %s.\n", c.Nodes[i].Addr(), c.Nodes[i].Dir)
		}
	}
	return errors.New("every node has ended")
}

package localcluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/internal/launch"
	"github.com/shoal/shoal/internal/terminal"
)

// httpPortOffset gives 8101 by default, since many other tools take 8001.
const httpPortOffset = 1100

// Command returns the cluster subcommand.
func Command() *cobra.Command {
	var options Options
	var port, shards int
	var asJSON bool
	command := &cobra.Command{
		Use:   "cluster [flags] [-- --name value ...]",
		Short: "Run a sharded, replicated cluster on this machine",
		Long: "Runs a cluster as child processes on 127.0.0.1 until interrupted. Its data stays in the folder for\n" +
			"the next run. Settings after -- go to every node, and SHOAL_PASSWORD gives them a password.",
		Example:           "  shoal cluster\n  shoal cluster --shards 4 --replicas 2 --dir /tmp/big -- --maxmemory 1gb",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) (err error) {
			if len(args) > 0 && command.ArgsLenAtDash() != 0 {
				return fmt.Errorf("unexpected argument %q; the nodes' settings go after --", args[0])
			}
			for _, arg := range args {
				if slices.Contains([]string{"--port", "--http-port", "--dir"}, strings.ToLower(arg)) {
					return fmt.Errorf("each node needs its own %s; give it before --, and theirs follow from it", arg)
				}
			}
			if options.Ports, err = ports(port, shards, options.Replicas); err != nil {
				return err
			}
			if !command.Flags().Changed("http-port") {
				// Nobody asked for these ports, so a taken one must not stop a node.
				if options.HTTPPort, err = launch.FreeRun(port+httpPortOffset, len(options.Ports)); err != nil {
					return fmt.Errorf("for the dashboard, %w; give --http-port, or 0 for none", err)
				}
			} else if last := 65536 - len(options.Ports); options.HTTPPort < 0 || options.HTTPPort > last {
				return fmt.Errorf("--http-port must be from 0 to %d", last)
			}
			if options.Binary, err = os.Executable(); err != nil {
				return err
			}
			options.Args = args
			announce, events := func(a announcement) error { return a.writeTable(command.OutOrStdout()) }, command.OutOrStdout()
			if asJSON {
				announce, events = func(a announcement) error { return json.NewEncoder(command.OutOrStdout()).Encode(a) }, command.ErrOrStderr()
			}
			return run(command.Context(), options, fmt.Sprintf("--port %d --shards %d --replicas %d", port, shards, options.Replicas), announce, events)
		},
	}
	flags := command.Flags()
	flags.IntVar(&port, "port", 7001, "the first node's port; the others follow it")
	flags.IntVar(&options.HTTPPort, "http-port", 0, "the first node's port for the dashboard and metrics, or 0 for none (default --port plus "+strconv.Itoa(httpPortOffset)+", or the next free ones)")
	flags.StringVar(&options.Dir, "dir", "shoal-cluster", "folder for the nodes' data and logs")
	flags.IntVar(&shards, "shards", 3, "number of shards")
	flags.IntVar(&options.Replicas, "replicas", 1, "replicas for each shard")
	flags.BoolVar(&asJSON, "json", false, "print one line of JSON once the cluster is ready")
	_ = command.MarkFlagDirname("dir")
	return command
}

func run(ctx context.Context, options Options, layout string, announce func(announcement) error, events io.Writer) error {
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
		err = cluster.describe(ctx, options, announce)
	}
	if err == nil {
		err = cluster.watch(ctx, events)
	}
	return errors.Join(err, cluster.Stop())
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
			terminal.Linef(out, "The node at %s has ended. Its log is in %s.", c.Nodes[i].Addr(), c.Nodes[i].Dir)
		}
	}
	return errors.New("every node has ended")
}

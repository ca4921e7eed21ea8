package reshard

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/internal/terminal"
)

// options are the command line.
type options struct {
	access         remote.Flags
	by             string
	dryRun, asJSON bool
	replicas       int
	timeout        time.Duration
}

// RebalanceCommand returns the rebalance subcommand.
func RebalanceCommand() *cobra.Command {
	o := new(options)
	command := o.command(cobra.Command{
		Use: "rebalance HOST:PORT", Short: "Turn spare nodes into shards, and even out the slots", Args: cobra.ExactArgs(1),
		Long: "Turns spare nodes into shards, and moves slots until the shards are even. Clients go on meanwhile.",
		Example: `  shoal rebalance 127.0.0.1:7001 --dry-run
  shoal rebalance 127.0.0.1:7001 --by memory
  SHOAL_PASSWORD=secret shoal rebalance rediss://db:6379 --replicas 2`,
	}, func(ctx context.Context, j *job, _ []string) error { return j.rebalance(ctx) })
	command.Flags().IntVar(&o.replicas, "replicas", -1, "replicas for each new shard; -1 is as many as most shards have")
	return command
}

// RemoveCommand returns the remove subcommand.
func RemoveCommand() *cobra.Command {
	return new(options).command(cobra.Command{
		Use: "remove HOST:PORT NODE", Short: "Drain a node and take it out of the cluster", Args: cobra.ExactArgs(2),
		Long: "Moves a primary's slots to the other shards, and then has the cluster forget the node.\n" +
			"NODE is its address as in CLUSTER NODES, or at least 8 digits of its id.",
		Example: `  shoal remove 127.0.0.1:7001 127.0.0.1:7004 --dry-run
  shoal remove 127.0.0.1:7001 3f2a9c41`,
	}, func(ctx context.Context, j *job, args []string) error { return j.remove(ctx, args[1]) })
}

func (o *options) command(command cobra.Command, do func(context.Context, *job, []string) error) *cobra.Command {
	command.Long += "\nIt is safe to interrupt, and to run again.\n\n" + remote.Usage
	command.ValidArgsFunction = cobra.NoFileCompletions
	command.RunE = func(command *cobra.Command, args []string) error {
		seed, err := o.access.Parse(args[0])
		if err != nil {
			return err
		} else if o.by != "count" && o.by != "memory" {
			return fmt.Errorf("--by is count or memory, not %q", o.by)
		}
		j, ctx := &job{Cluster: Connect(seed, o.timeout), options: *o, out: command.OutOrStdout(), bar: command.ErrOrStderr()}, command.Context()
		defer j.Close()
		if o.asJSON {
			j.out = j.bar
		}
		if j.layout, err = j.survey(ctx); err == nil {
			err = do(ctx, j, args)
		}
		if err == nil && o.dryRun {
			fmt.Fprintln(j.out, "That was a dry run: nothing has changed.")
		} else if err != nil && ctx.Err() != nil {
			return errors.New("interrupted; the cluster finishes the batches under way, and the same command does the rest")
		}
		if err == nil && o.asJSON {
			return terminal.WriteJSON(command.OutOrStdout(), outcome{o.dryRun, append([]step{}, j.steps...)})
		}
		return err
	}
	flags := command.Flags()
	o.access.Register(flags, "")
	flags.StringVar(&o.by, "by", "count", "what to even out: the count of slots, or their memory")
	flags.BoolVar(&o.dryRun, "dry-run", false, "print the plan and change nothing")
	flags.DurationVar(&o.timeout, "timeout", time.Minute, "how long to keep trying a node that fails")
	flags.BoolVar(&o.asJSON, "json", false, "print the steps as one JSON document at the end, and the text on standard error")
	_ = command.RegisterFlagCompletionFunc("by", cobra.FixedCompletions([]string{"count", "memory"}, cobra.ShellCompDirectiveNoFileComp))
	return &command
}

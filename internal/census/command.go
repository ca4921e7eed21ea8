package census

import (
	"errors"
	"fmt"
	"io"
	"math"
	"runtime/debug"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/internal/terminal"
)

const deepest = 16

// request is the command line.
type request struct {
	options
	access           remote.Flags
	asJSON           bool
	rows             int
	oldPath, machine string
}

// Command returns the census subcommand.
func Command() *cobra.Command {
	var r request
	command := &cobra.Command{
		Use: "census [HOST:PORT]", Short: "Count every key, and advise on memory, eviction and costly commands",
		Long: "Looks at every key of every shard, at a bounded rate, and reports keys and memory by type, encoding and\n" +
			"prefix, with advice. It changes nothing, counts as no use of a key, and works on Redis and Valkey too.\n\n" + remote.Usage,
		Example: `  shoal census 127.0.0.1:7001
  shoal census 127.0.0.1:7001 --json > monday.json
  shoal census 127.0.0.1:7001 --compare monday.json
  SHOAL_PASSWORD=secret shoal census rediss://db:6379 --replicas --rate 10000`,
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions, RunE: r.run,
	}
	flags := command.Flags()
	r.access.Register(flags, "")
	flags.BoolVar(&r.asJSON, "json", false, "print one JSON document")
	flags.StringVar(&r.oldPath, "compare", "", "also show what has changed since this output of --json")
	flags.IntVar(&r.rate, "rate", 0, fmt.Sprintf("keys a second from each node, or 0 for no limit (default %d on Shoal, else %d)", shoalRate, redisRate))
	flags.BoolVar(&r.onReplicas, "replicas", false, "read each shard's keys from a replica")
	flags.IntVar(&r.rows, "top", 10, "rows in each table")
	flags.StringVar(&r.Separator, "separator", ":", "what divides the parts of a key's name")
	flags.IntVar(&r.Depth, "depth", 6, "parts of a name that count toward its prefix")
	flags.StringVar(&r.machine, "machine-memory", "", "memory of each machine or container, such as 8GiB (default what the nodes report)")
	_ = command.MarkFlagFilename("compare", "json")
	return command
}

func (r *request) run(command *cobra.Command, args []string) error {
	seed, err := r.access.Parse(append(args, remote.DefaultAddress)[0])
	if err == nil {
		err = r.configure(command.Flags().Changed)
	}
	if err != nil {
		return err
	}
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // Little lives long, so the default collects all the time.
	report, err := take(command.Context(), seed, r.options, command.ErrOrStderr())
	out := command.OutOrStdout()
	switch {
	case command.Context().Err() != nil:
		return errors.New("interrupted")
	case err != nil:
		return err
	case r.asJSON:
		return terminal.WriteJSON(out, report)
	}
	page := terminal.NewPage(out)
	report.render(page, r.rows)
	_, err = io.WriteString(out, page.String())
	return err
}

func (r *request) configure(given func(flag string) bool) (err error) {
	if r.oldPath != "" {
		if r.old, err = loadReport(r.oldPath); err != nil {
			return fmt.Errorf("--compare: %w", err)
		}
		if (given("separator") && r.Separator != r.old.Separator) || (given("depth") && r.Depth != r.old.Depth) {
			return fmt.Errorf("%s was made with --separator %q --depth %d, and prefixes must be grouped alike", r.oldPath, r.old.Separator, r.old.Depth)
		}
		r.Grouping = r.old.Grouping
	}
	if r.machine != "" {
		size, err := humanize.ParseBytes(r.machine)
		if err != nil || size == 0 || size > math.MaxInt64 {
			return fmt.Errorf("--machine-memory is a size such as 8GiB, not %q", r.machine)
		}
		r.machineBytes = int64(size)
	}
	switch {
	case r.rate < 0:
		return errors.New("--rate cannot be negative")
	case r.rows < 1:
		return errors.New("--top must be at least 1")
	case r.Separator == "":
		return errors.New("--separator cannot be empty")
	case r.Depth < 1 || r.Depth > deepest:
		return fmt.Errorf("--depth must be from 1 to %d", deepest)
	case !given("rate"):
		r.rate = -1
	}
	return nil
}

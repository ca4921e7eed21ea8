// Package status is `shoal status`, which shows a cluster to a person, and
// `shoal health`, which answers a probe.
package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/internal/health"
	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/internal/terminal"
)

const shortestInterval = 100 * time.Millisecond

var errUnhealthy = errors.New("not healthy")

// reading is one look at the cluster.
type reading struct {
	Time time.Time `json:"time"`
	health.State
}

// Command returns the status subcommand.
func Command() *cobra.Command {
	var access remote.Flags
	var watching, asJSON bool
	var interval time.Duration
	command := &cobra.Command{
		Use: "status [HOST:PORT]", Short: "Show a cluster's shards, and what needs attention",
		Long: "Asks every node of a cluster, or one standalone node, and says what needs attention. It exits with 1\n" +
			"if anything is worse than a notice. It works on Redis and Valkey too.\n\n" + remote.Usage,
		Example: "  shoal status 127.0.0.1:7001\n  shoal status 127.0.0.1:7001 --watch\n  SHOAL_PASSWORD=secret shoal status rediss://db:6379 --json",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			seed, err := access.Parse(append(args, remote.DefaultAddress)[0])
			if err != nil {
				return err
			} else if interval < shortestInterval {
				return fmt.Errorf("--interval must be at least %v", shortestInterval)
			}
			ctx, out := command.Context(), command.OutOrStdout()
			reports, err := health.Gather(ctx, seed)
			if err != nil {
				return err
			}
			now := reading{time.Now(), health.Assess(reports)}
			switch {
			case watching || command.Flags().Changed("interval"):
				now, err = watch(ctx, seed, now, interval, screen(out, asJSON))
			case asJSON:
				err = terminal.WriteJSON(out, now)
			default:
				_, err = io.WriteString(out, render(out, now, nil))
			}
			if err == nil && !now.Healthy {
				err = errUnhealthy
			}
			return err
		},
	}
	flags := command.Flags()
	access.Register(flags, "")
	flags.BoolVar(&watching, "watch", false, "look again until interrupted")
	flags.DurationVar(&interval, "interval", time.Second, "how often to look again; implies --watch")
	flags.BoolVar(&asJSON, "json", false, "print one JSON document, or with --watch one on each line")
	return command
}

// screen returns what shows each reading under --watch.
func screen(out io.Writer, asJSON bool) func(now reading, before *reading) error {
	return func(now reading, before *reading) error {
		if asJSON {
			return json.NewEncoder(out).Encode(now)
		}
		text := now.Time.Format(time.DateTime) + "\n" + render(out, now, before) + "\n"
		if terminal.Is(out) {
			const home, clearRest, clearBelow = "\x1b[H", "\x1b[K", "\x1b[J"
			text = home + strings.ReplaceAll(text, "\n", clearRest+"\n") + clearBelow
		}
		_, err := io.WriteString(out, text)
		return err
	}
}

// watch returns the last reading. It outlives the node that the user named.
func watch(ctx context.Context, seed remote.Server, now reading, interval time.Duration, show func(reading, *reading) error) (reading, error) {
	var before *reading
	known := []string{seed.Address}
	for ticks := time.Tick(interval); ; {
		if err := show(now, before); err != nil {
			return now, err
		}
		for node := range now.Nodes() {
			if now.Clustered && node.Figures != nil && !slices.Contains(known, node.Addr) {
				known = append(known, node.Addr)
			}
		}
		select {
		case <-ctx.Done():
			return now, nil
		case <-ticks:
		}
		state := look(ctx, seed, known)
		if ctx.Err() != nil {
			return now, nil
		}
		before, now = new(now), reading{time.Now(), state}
	}
}

// look moves the first node that knows the cluster to the front, so that a silent one delays it only once.
func look(ctx context.Context, seed remote.Server, known []string) health.State {
	var alone []health.Report
	var failure error
	for i, address := range known {
		reports, err := health.Gather(ctx, seed.At(address))
		switch {
		case err != nil:
			failure = err
		case len(reports) > 1:
			known[0], known[i] = known[i], known[0]
			return health.Assess(reports)
		case alone == nil: // Unless it is the only node, it is loading, or has left.
			alone = reports
		}
	}
	if alone != nil {
		return health.Assess(alone)
	}
	return health.State{Shards: []health.Shard{}, Migrations: []health.Migration{},
		Findings: []health.Finding{{Severity: health.Critical, Code: "unreachable", Text: fmt.Sprintf("No node can be asked (%v).", failure)}}}
}

package drill

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/internal/terminal"
)

// maxFaults bounds a run's history, which takes two or three megabytes for each fault.
const maxFaults = 500

const examples = `  shoal drill crash
  shoal drill crash --report crash.html
  shoal drill freeze --runs 5 --json
  shoal drill chaos --faults 50 --seed 7 --keep
  shoal drill partition -- --failover-timeout 300
  shoal drill restart --server /usr/bin/redis-server
  shoal drill attach --addr 127.0.0.1:7001 --inject './stop-node $DRILL_PORT' --heal './start-node $DRILL_PORT'`

// series is the runs that one command asks for.
type series struct {
	options
	runs   int
	seed   uint64
	asJSON bool
	login  remote.Flags
}

// Command returns the drill subcommand.
func Command() *cobra.Command {
	var s series
	long := "Starts a throwaway cluster of three shards with a replica each, runs checked traffic, injects a fault\n" +
		"and prints what the clients saw. It fails if an acknowledged write is lost, the history is not\n" +
		"linearizable, a replica differs or the cluster does not recover. Settings after -- go to every node.\n\nScenarios:"
	var names []string
	for _, scenario := range scenarios {
		names = append(names, scenario.name)
		long += fmt.Sprintf("\n  %-16s %s", scenario.name, scenario.summary)
	}
	command := &cobra.Command{
		Use: "drill SCENARIO [flags] [-- --name value ...]", Short: "Break a cluster, and check what its clients see",
		Long: long, Example: examples, ValidArgs: names,
		RunE: func(command *cobra.Command, args []string) error {
			if err := s.configure(command, args); err != nil {
				return err
			}
			return s.run(command.Context(), command.OutOrStdout())
		},
	}
	flags := command.Flags()
	flags.BoolVar(&s.asJSON, "json", false, "print one JSON document")
	flags.StringVar(&s.reportPath, "report", "", "also draw the drill in this HTML file")
	flags.IntVar(&s.runs, "runs", 1, "times to run the scenario")
	flags.IntVar(&s.faults, "faults", 20, "chaos, migrate and migrate-keys: faults in each run")
	flags.Uint64Var(&s.seed, "seed", 0, "picks their faults; each further run adds one (default random)")
	flags.StringVar(&s.server, "server", "", "drill this redis-server, valkey-server or shoal instead")
	flags.BoolVar(&s.keep, "keep", false, "keep the nodes' logs and folders even if the run passes")
	flags.DurationVar(&s.patience, "timeout", time.Minute, "how long the cluster may take to recover")
	flags.StringVar(&s.addr, "addr", "", "attach: any node, as HOST:PORT, redis://... or rediss://...; the password comes from SHOAL_PASSWORD")
	s.login.Register(flags, "")
	flags.StringVar(&s.inject, "inject", "", "attach: shell command that breaks the node in $DRILL_HOST, $DRILL_PORT and $DRILL_ID")
	flags.StringVar(&s.heal, "heal", "", "attach: shell command that mends it")
	return command
}

func (s *series) configure(command *cobra.Command, args []string) (err error) {
	if dash := command.ArgsLenAtDash(); dash >= 0 {
		args, s.settings = args[:dash], args[dash:]
	}
	names := command.ValidArgs
	switch {
	case len(args) == 0:
		return fmt.Errorf("name a scenario: %s", strings.Join(names, ", "))
	case !slices.Contains(names, args[0]):
		return fmt.Errorf("there is no scenario %q; choose from %s", args[0], strings.Join(names, ", "))
	case len(args) > 1:
		return fmt.Errorf("unexpected argument %q; the nodes' settings go after --", args[1])
	}
	s.scenario = scenarios[slices.Index(names, args[0])]
	given, attach := command.Flags().Changed, s.scenario.name == outside.name
	switch {
	case s.runs < 1:
		return errors.New("--runs must be at least 1")
	case s.faults < 1 || s.faults > maxFaults:
		return fmt.Errorf("--faults must be from 1 to %d; use --runs for more", maxFaults)
	case s.patience <= 0:
		return errors.New("--timeout must be positive")
	case given("faults") && s.scenario.name != "chaos" && !strings.HasPrefix(s.scenario.name, "migrate"):
		return errors.New("--faults is for chaos, migrate and migrate-keys; repeat another scenario with --runs")
	case attach && (s.addr == "" || s.inject == ""):
		return errors.New("attach needs --addr and --inject")
	case attach && (s.server != "" || len(s.settings) > 0):
		return errors.New("attach starts no nodes, so it takes neither --server nor settings")
	case !attach && (s.addr+s.inject+s.heal != "" || s.login != remote.Flags{}):
		return errors.New("--addr, --inject, --heal, --user and the TLS flags are for attach")
	}
	if !given("seed") {
		s.seed = rand.Uint64N(1_000_000)
	}
	if s.access.Password = os.Getenv("SHOAL_PASSWORD"); attach {
		s.access, err = s.login.Parse(s.addr)
		s.addr = s.access.Address
	}
	return err
}

// name finds the server to drill, and returns what to call it.
func (s *series) name(ctx context.Context) (name string, err error) {
	if s.addr != "" {
		return s.addr, nil
	}
	if s.server == "" {
		if s.server, err = os.Executable(); err != nil {
			return "", err
		}
	}
	if name, s.peer, err = identify(ctx, s.server); s.peer && s.scenario.shoalOnly {
		return "", fmt.Errorf("%s needs Shoal's DEBUG PARTITION, so it cannot run on %s", s.scenario.name, name)
	}
	return name, err
}

func (s *series) run(ctx context.Context, out io.Writer) error {
	name, err := s.name(ctx)
	if err != nil {
		return err
	}
	// A path that cannot be written is better found now than after a long drill.
	var drawing *renameio.PendingFile
	if s.reportPath != "" {
		if drawing, err = renameio.NewPendingFile(s.reportPath, renameio.WithTempDir(filepath.Dir(s.reportPath)), renameio.WithPermissions(0o644)); err != nil {
			return fmt.Errorf("--report: cannot write %s: %w", s.reportPath, err)
		}
		defer drawing.Cleanup() //nolint:errcheck // It only removes an unfinished file.
	}
	text := out
	if s.asJSON {
		text = io.Discard
	}
	all, failed := report{Scenario: s.scenario.name, Server: name}, 0
	for i := range s.runs {
		fmt.Fprintf(text, "Drill %s on %s, run %d of %d\n", all.Scenario, name, i+1, s.runs)
		result, err := perform(ctx, s.options, s.seed+uint64(i))
		if err != nil {
			return err
		}
		fmt.Fprintln(text, result)
		if all.Runs = append(all.Runs, result); !result.Passed {
			failed++
		}
	}
	all.sumUp()
	fmt.Fprint(text, all)
	if s.asJSON {
		err = terminal.WriteJSON(out, all)
	}
	if drawing != nil && err == nil {
		if err = all.recording().Write(drawing); err == nil {
			err = drawing.CloseAtomicallyReplace()
		}
	}
	if failed > 0 {
		err = errors.Join(err, fmt.Errorf("the drill failed in %d of %d runs", failed, s.runs))
	}
	return err
}

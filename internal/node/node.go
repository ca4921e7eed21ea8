// Package node is the body of the command that runs one node.
package node

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/internal/version"
	"github.com/shoal/shoal/server"
)

var versionFlags = []string{"-v", "--version"}

// IsSetting reports whether a first argument starts a node's settings.
func IsSetting(arg string) bool {
	return strings.HasPrefix(arg, "--") && arg != "--help"
}

// Command returns the root command.
func Command() *cobra.Command {
	return &cobra.Command{
		Use:   "shoal [redis.conf] [--name value ...]",
		Short: "A clustered in-memory data-structure server for Redis clients",
		Long: "Runs one Shoal node, configured as redis-server is: by a file, by flags, or both.\n" +
			"The node is standalone unless cluster-enabled is yes.",
		Example: `  shoal --version
  shoal --port 6379 --dir data
  shoal redis.conf --maxmemory 4gb
  shoal --port 7001 --cluster-enabled yes --cluster-replicas 1 --cluster-seeds 127.0.0.1:7001,127.0.0.1:7002`,
		Args: cobra.ArbitraryArgs, DisableFlagParsing: true, DisableFlagsInUseLine: true, SilenceUsage: true, SilenceErrors: true,
		SuggestionsMinimumDistance: 2, ValidArgsFunction: completeSettings,
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case slices.Contains(args, "--help") || slices.Equal(args, []string{"-h"}):
				return command.Help()
			case len(args) == 1 && slices.Contains(versionFlags, args[0]):
				fmt.Fprintln(command.OutOrStdout(), version.Line())
				return nil
			}
			if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
				_, missing := os.Stat(args[0])
				if alike := command.SuggestionsFor(args[0]); missing != nil && len(alike) > 0 {
					return fmt.Errorf("%q is neither a subcommand nor a config file; did you mean %s?", args[0], strings.Join(alike, " or "))
				}
			}
			settings, err := config.FromArgs(args)
			if err != nil {
				return err
			}
			return Run(command.Context(), settings, os.Stdout, func() {})
		},
	}
}

// completeSettings leaves any other word to the shell, which offers files.
func completeSettings(_ *cobra.Command, _ []string, typed string) (flags []string, _ cobra.ShellCompDirective) {
	if !strings.HasPrefix(typed, "-") {
		return nil, cobra.ShellCompDirectiveDefault
	}
	for pair := range slices.Chunk(append(config.Default().Get([]string{"*"}), "version", ""), 2) {
		if strings.HasPrefix("--"+pair[0], typed) {
			flags = append(flags, "--"+pair[0])
		}
	}
	return flags, cobra.ShellCompDirectiveNoFileComp
}

// Run serves until ctx ends or a client sends SHUTDOWN. It logs to output unless the
// settings name a logfile, and calls ready once the node takes commands.
func Run(ctx context.Context, settings *config.Config, output io.Writer, ready func()) error {
	if err := os.MkdirAll(settings.Dir, 0o700); err != nil {
		return fmt.Errorf("cannot use the folder %s: %w", settings.Dir, err)
	}
	if settings.LogFile != "" {
		file, err := os.OpenFile(settings.Path(settings.LogFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return fmt.Errorf("cannot open the logfile: %w", err)
		}
		defer file.Close()
		output = file
	}
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime, format.EncodeLevel, format.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.CapitalLevelEncoder, zapcore.StringDurationEncoder
	level := zap.NewAtomicLevel()
	log := zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(format), zapcore.Lock(zapcore.AddSync(output)), level))

	node, err := server.Start(settings, log, level)
	if err != nil {
		return err
	}
	if len(settings.PassedOver) > 0 {
		log.Info("passing over Redis settings that have no meaning here", zap.Strings("names", settings.PassedOver))
	}
	if path := settings.Path(settings.PIDFile); path != "" {
		if err := os.WriteFile(path, []byte(strconv.Itoa(os.Getpid())+"\n"), 0o644); err != nil {
			log.Warn("cannot write the pidfile", zap.Error(err))
		}
		defer os.Remove(path)
	}
	ended := make(chan error)
	go func() { ended <- node.Run(ctx) }()
	select {
	case err = <-ended:
	case <-node.Ready():
		ready()
		err = <-ended
	}
	return err
}

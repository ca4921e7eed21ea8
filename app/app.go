// Package app is the shoal command, for Shoal's own binary and for those that add extensions.
package app

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/internal/census"
	"github.com/shoal/shoal/internal/drill"
	"github.com/shoal/shoal/internal/importer"
	"github.com/shoal/shoal/internal/localcluster"
	"github.com/shoal/shoal/internal/node"
	"github.com/shoal/shoal/internal/reshard"
	"github.com/shoal/shoal/internal/settings"
	"github.com/shoal/shoal/internal/status"
	"github.com/shoal/shoal/internal/terminal"
)

// Main runs the command line, with every extension that the program has registered.
func Main() {
	root := node.Command()
	subcommands := []*cobra.Command{
		localcluster.Command(), status.Command(), status.HealthCommand(), census.Command(), reshard.RebalanceCommand(), reshard.RemoveCommand(),
		importer.Command(), settings.Command(), drill.Command(),
	}
	// Only the first argument can name a subcommand: later ones are settings,
	// and a folder may well be called "cluster".
	if len(os.Args) < 2 || !node.IsSetting(os.Args[1]) {
		root.AddCommand(subcommands...)
		addCompletion(root)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "shoal:", terminal.CleanLines(err.Error()))
		os.Exit(1)
	}
}

func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Short = "Print the script with which a shell completes these commands"
	completion.Example = `  source <(shoal completion bash)
  shoal completion zsh > "${fpath[1]}/_shoal"
  shoal completion fish > ~/.config/fish/completions/shoal.fish`
}

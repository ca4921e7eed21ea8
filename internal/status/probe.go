package status

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/internal/health"
	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/internal/terminal"
)

type readiness struct {
	Address string `json:"address"`
	Ready   bool   `json:"ready"`
	Reason  string `json:"reason,omitempty"`
}

// HealthCommand returns the health subcommand.
func HealthCommand() *cobra.Command {
	var access remote.Flags
	var nodeOnly, asJSON bool
	command := &cobra.Command{
		Use: "health [HOST:PORT]", Short: "Exit with 0 if a node serves",
		Long: "Exits with 0 if the node has loaded its data and, on a cluster, is serving or in sync with every\n" +
			"slot served. Otherwise it says why not.\n\n" + remote.Usage,
		Example: "  shoal health\n  shoal health 127.0.0.1:7001 --node\n  shoal health rediss://db:6379 --cacert ca.pem --json",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			server, err := access.Parse(append(args, remote.DefaultAddress)[0])
			if err != nil {
				return err
			}
			client, check := server.Connect(), health.Check
			defer client.Close()
			if nodeOnly {
				check = health.CheckNode
			}
			answer := readiness{Address: server.Address, Ready: true}
			if err = check(command.Context(), client); err != nil {
				answer.Ready, answer.Reason = false, err.Error()
				err = fmt.Errorf("%s is not ready: %w", server, err)
			}
			if asJSON {
				return errors.Join(err, terminal.WriteJSON(command.OutOrStdout(), answer))
			} else if err == nil {
				terminal.Linef(command.OutOrStdout(), "%s is ready", server)
			}
			return err
		},
	}
	flags := command.Flags()
	access.Register(flags, "")
	flags.BoolVar(&nodeOnly, "node", false, "judge only this node, whatever the state of other shards and the voters")
	flags.BoolVar(&asJSON, "json", false, "print one JSON document")
	return command
}

package health

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/shoal/shoal/internal/remote"
)

// Command returns the health subcommand.
func Command() *cobra.Command {
	var nodeOnly bool
	command := &cobra.Command{
		Use:   "health [HOST:PORT]",
		Short: "Exit with 0 if a node serves",
		Long: "Exits with 0 if the node has loaded its data and, on a cluster, is serving or in sync with every\n" +
			"slot served. Otherwise it says why not. The password comes from SHOAL_PASSWORD.",
		Example: "  shoal health\n  shoal health 127.0.0.1:7001",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			address := append(args, "127.0.0.1:6379")[0]
			client := Connect(address)
			defer client.Close()
			field := "cluster_ready"
			if nodeOnly {
				field = "cluster_my_ready"
			}
			if err := check(command.Context(), client, field); err != nil {
				return fmt.Errorf("%s is not ready: %w", address, err)
			}
			command.Println(address, "is ready")
			return nil
		},
	}
	command.Flags().BoolVar(&nodeOnly, "node", false, "judge only this node, whatever the state of other shards and the voters")
	return command
}

// Connect is ConnectWith the environment's password.
func Connect(address string) *redis.Client { return ConnectWith(address, os.Getenv("SHOAL_PASSWORD")) }

// ConnectWith returns a client that fails fast.
func ConnectWith(address, password string) *redis.Client {
	return remote.Server{Address: address, Password: password}.Connect()
}

// Check returns why the node is not ready, or nil.
func Check(ctx context.Context, client *redis.Client) error {
	return check(ctx, client, "cluster_ready")
}

func check(ctx context.Context, client *redis.Client, field string) error {
	if err := client.Ping(ctx).Err(); err != nil {
		return err
	}
	info, err := client.ClusterInfo(ctx).Result()
	if redis.HasErrorPrefix(err, "This instance has cluster support disabled") {
		return nil
	}
	if err != nil {
		return err
	}
	_, state, _ := strings.Cut(info, field+":")
	if state, _, _ = strings.Cut(state, "\r\n"); state != "yes" {
		return errors.New(strings.TrimPrefix(state, "no, "))
	}
	return nil
}

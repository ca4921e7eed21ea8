// Package settings is the body of `shoal config`, which gives a setting one value
// on every node of a cluster.
package settings

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/internal/remote"
)

// session is one run of a subcommand.
type session struct {
	server remote.Server
	client *redis.Client
	out    io.Writer
}

// Command returns the config subcommand.
func Command() *cobra.Command {
	command := &cobra.Command{
		Use:   "config",
		Short: "Change a setting on every node of a cluster",
		Long: "A value set here holds on every node, on those that join later, and across restarts. It comes before\n" +
			"a node's config file and flags. CONFIG SET still changes one node. The password comes from SHOAL_PASSWORD.",
		Example: "  shoal config set 127.0.0.1:7001 maxmemory 4gb\n  shoal config list 127.0.0.1:7001\n  shoal config unset 127.0.0.1:7001 maxmemory",
		Args:    cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(
		subcommand("set HOST:PORT NAME VALUE", "Give every node a value", (*session).set),
		subcommand("unset HOST:PORT NAME", "Give each node its own value again", (*session).unset),
		subcommand("list HOST:PORT", "Show what is set, and the nodes that differ", (*session).list),
	)
	return command
}

func subcommand(use, short string, run func(*session, context.Context, []string) error) *cobra.Command {
	var flags remote.Flags
	name, operands, _ := strings.Cut(use, " ")
	command := &cobra.Command{Use: name + " [flags] " + operands, Short: short}
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) != len(strings.Fields(operands)) {
			return fmt.Errorf("usage: %s", command.UseLine())
		}
		server, err := flags.Parse(args[0])
		if err != nil {
			return err
		}
		options := server.Options()
		options.ReadTimeout = 15 * time.Second // A node explains a missing majority only after a wait.
		s := &session{server, redis.NewClient(options), command.OutOrStdout()}
		defer s.client.Close()
		return run(s, command.Context(), args[1:])
	}
	flags.Register(command.Flags(), "")
	command.Flags().SetInterspersed(false) // A value may be -1.
	return command
}

func (s *session) set(ctx context.Context, args []string) error {
	if err := s.client.Do(ctx, "config", "cluster-set", args[0], args[1]).Err(); err != nil {
		return err
	}
	values, err := s.values(ctx)
	if err != nil {
		return err
	}
	name := config.Canonical(args[0])
	differing, err := s.show(ctx, map[string]string{name: values[name]})
	if err == nil && differing > 0 {
		err = fmt.Errorf("%s is set, but %d of the nodes could not take it; their logs say why", name, differing)
	}
	return err
}

func (s *session) unset(ctx context.Context, args []string) error {
	wasSet, err := s.client.Do(ctx, "config", "cluster-unset", args[0]).Bool()
	if wasSet {
		fmt.Fprintf(s.out, "Each node has its own %s again.\n", args[0])
	} else if err == nil {
		fmt.Fprintf(s.out, "%s was not set for the cluster.\n", args[0])
	}
	return err
}

func (s *session) list(ctx context.Context, _ []string) error {
	values, err := s.values(ctx)
	if len(values) > 0 {
		_, err = s.show(ctx, values)
	}
	return err
}

func (s *session) values(ctx context.Context) (map[string]string, error) {
	command := redis.NewMapStringStringCmd(ctx, "config", "cluster-list")
	_ = s.client.Process(ctx, command) // Result has the error.
	return command.Result()
}

// show prints the values, and counts the times that a node has another.
func (s *session) show(ctx context.Context, values map[string]string) (differing int, err error) {
	listing, err := s.client.ClusterNodes(ctx).Result()
	var addresses []string
	for line := range strings.Lines(listing) {
		address, _, _ := strings.Cut(strings.Fields(line)[1], "@")
		addresses = append(addresses, address)
	}
	slices.Sort(addresses)
	actual, failures := make([]map[string]string, len(addresses)), make([]error, len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() {
			colon := strings.LastIndexByte(address, ':')
			client := s.server.At(net.JoinHostPort(address[:colon], address[colon+1:])).Connect()
			defer client.Close()
			actual[i], failures[i] = client.ConfigGet(ctx, "*").Result()
		})
	}
	asking.Wait()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		fmt.Fprintf(s.out, "%s %q\n", name, values[name])
		for i, address := range addresses {
			if value, known := actual[i][name]; known && value != values[name] {
				fmt.Fprintf(s.out, "  but %s has %q\n", address, value)
				differing++
			}
		}
	}
	for i, failure := range failures {
		if failure != nil {
			fmt.Fprintf(s.out, "Could not check %s: %v\n", addresses[i], failure)
		}
	}
	return differing, err
}

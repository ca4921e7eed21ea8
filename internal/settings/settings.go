// Package settings is the body of `shoal config`, which gives a setting one value
// on every node of a cluster.
package settings

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/internal/terminal"
)

// session is one run of a subcommand.
type session struct {
	server remote.Server
	client *redis.Client
	out    io.Writer
	asJSON bool
}

// Command returns the config subcommand.
func Command() *cobra.Command {
	command := &cobra.Command{
		Use:   "config",
		Short: "Change a setting on every node of a cluster",
		Long: "A value set here holds on every node, on those that join later, and across restarts. It comes before\n" +
			"a node's config file and flags. CONFIG SET still changes one node.\n\n" + remote.Usage,
		Example: "  shoal config set 127.0.0.1:7001 maxmemory 4gb\n  shoal config list 127.0.0.1:7001\n  shoal config unset 127.0.0.1:7001 maxmemory",
		Args:    cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(
		subcommand("set HOST:PORT NAME VALUE", "Give every node a value", "127.0.0.1:7001 maxmemory 4gb", (*session).set),
		subcommand("unset HOST:PORT NAME", "Give each node its own value again", "127.0.0.1:7001 maxmemory", (*session).unset),
		subcommand("list HOST:PORT", "Show what is set, and the nodes that differ", "127.0.0.1:7001 --json", (*session).list),
	)
	return command
}

func subcommand(use, short, example string, run func(*session, context.Context, []string) error) *cobra.Command {
	var flags remote.Flags
	var asJSON bool
	name, operands, _ := strings.Cut(use, " ")
	command := &cobra.Command{Use: name + " [flags] " + operands, Short: short, Long: short + ".\n\n" + remote.Usage, Example: "  shoal config " + name + " " + example}
	wanted := len(strings.Fields(operands))
	command.ValidArgsFunction = func(_ *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		for pair := range slices.Chunk(config.Default().Get([]string{typed + "*"}), 2) {
			if len(args) == 1 && wanted > 1 && config.CheckShared(pair[0]) == nil {
				names = append(names, pair[0])
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := command.Flags().Parse(slices.Clone(args[min(wanted, len(args)):])); err != nil {
			return err
		} else if command.Flags().Changed("help") {
			return command.Help()
		} else if len(args) < wanted || len(args) > wanted && command.Flags().NArg() > 0 {
			return fmt.Errorf("usage: %s", command.UseLine())
		}
		server, err := flags.Parse(args[0])
		if err != nil {
			return err
		}
		options := server.Options()
		options.ReadTimeout = 15 * time.Second // A node explains a missing majority only after a wait.
		s := &session{server, redis.NewClient(options), command.OutOrStdout(), asJSON}
		defer s.client.Close()
		return run(s, command.Context(), args[1:wanted])
	}
	flags.Register(command.Flags(), "")
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON document")
	command.Flags().SetInterspersed(false) // A value may be -1, so flags go before the operands or after them all.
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
	switch {
	case err != nil:
	case s.asJSON:
		err = terminal.WriteJSON(s.out, struct {
			Name   string `json:"name"`
			WasSet bool   `json:"was_set"`
		}{args[0], wasSet})
	case wasSet:
		terminal.Linef(s.out, "Each node has its own %s again.", args[0])
	default:
		terminal.Linef(s.out, "%s was not set for the cluster.", args[0])
	}
	return err
}

func (s *session) list(ctx context.Context, _ []string) error {
	values, err := s.values(ctx)
	if err == nil && (len(values) > 0 || s.asJSON) {
		_, err = s.show(ctx, values)
	}
	return err
}

func (s *session) values(ctx context.Context) (map[string]string, error) {
	command := redis.NewMapStringStringCmd(ctx, "config", "cluster-list")
	_ = s.client.Process(ctx, command) // Result has the error.
	return command.Result()
}

// listing is what --json prints.
type listing struct {
	Settings []setting `json:"settings"`
	// Unchecked says, by address, why a node could not be asked.
	Unchecked map[string]string `json:"unchecked"`
}

type setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Differing has other values, by address.
	Differing map[string]string `json:"differing"`
}

// show prints the values, and counts the times that a node has another.
func (s *session) show(ctx context.Context, values map[string]string) (differing int, err error) {
	view, err := remote.Ask(ctx, s.client)
	if err != nil {
		return 0, err
	}
	l := listing{[]setting{}, map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		l.Settings = append(l.Settings, setting{name, values[name], map[string]string{}})
	}
	answers := make([]*redis.MapStringStringCmd, len(view))
	var asking sync.WaitGroup
	for i, member := range view {
		asking.Go(func() {
			client := s.server.At(member.Addr).Connect()
			defer client.Close()
			answers[i] = client.ConfigGet(ctx, "*")
		})
	}
	asking.Wait()
	for i, member := range view {
		if err := answers[i].Err(); err != nil {
			l.Unchecked[member.Addr] = err.Error()
		}
		for _, shared := range l.Settings {
			if value, known := answers[i].Val()[shared.Name]; known && value != shared.Value {
				shared.Differing[member.Addr] = value
				differing++
			}
		}
	}
	if s.asJSON {
		return differing, terminal.WriteJSON(s.out, l)
	}
	l.writeText(s.out)
	return differing, nil
}

func (l listing) writeText(out io.Writer) {
	for _, shared := range l.Settings {
		terminal.Linef(out, "%s %q", shared.Name, shared.Value)
		for _, address := range slices.Sorted(maps.Keys(shared.Differing)) {
			terminal.Linef(out, "  but %s has %q", address, shared.Differing[address])
		}
	}
	for _, address := range slices.Sorted(maps.Keys(l.Unchecked)) {
		terminal.Linef(out, "Could not check %s: %s", address, l.Unchecked[address])
	}
}

package importer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/builtin"
	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/internal/terminal"
)

// outcome is what --json prints. It leaves out the writes that were followed.
type outcome struct {
	Copied   int64   `json:"copied_keys"`
	Expired  int64   `json:"expired_keys"`
	Recopied int64   `json:"recopied_keys"`
	Seconds  float64 `json:"seconds"`
}

// Command returns the import subcommand.
func Command() *cobra.Command {
	im := new(importer)
	var to string
	var asJSON bool
	sourceFlags, targetFlags := remote.Flags{PasswordVariable: "SHOAL_SOURCE_PASSWORD"}, remote.Flags{}
	command := &cobra.Command{
		Use:   "import FILE|redis://HOST:PORT --to HOST:PORT",
		Short: "Copy a file, a Redis server or a Redis Cluster into Shoal",
		Long: "Copies an RDB file, Redis's append-only folder or file, a Redis or Valkey server, or the whole\n" +
			"cluster that the server belongs to, with deadlines and functions. Then it reads every key back.\n" +
			"\n" + remote.Usage + "\nThe source's may be in SHOAL_SOURCE_PASSWORD instead.",
		Example: "  shoal import dump.rdb --to 127.0.0.1:7001\n  shoal import rediss://old.example.com:6379 --to 127.0.0.1:7001 --follow",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			target, err := targetFlags.Parse(to)
			if err != nil {
				return fmt.Errorf("--to: %w", err)
			}
			if im.onlyDB < 0 && command.Flags().Changed("db") {
				return errors.New("--db takes the number of a database")
			}
			im.out = command.ErrOrStderr()
			path, source, began := args[0], remote.Server{}, time.Now()
			if strings.Contains(path, "://") {
				if source, err = sourceFlags.Parse(path); err != nil {
					return fmt.Errorf("the source: %w", err)
				}
				path = ""
			}
			if err = im.run(command.Context(), target, path, source); err != nil || !asJSON {
				return err
			}
			return terminal.WriteJSON(command.OutOrStdout(), outcome{im.sum(copied), im.sum(expired), im.recopied.Load(), time.Since(began).Round(time.Millisecond).Seconds()})
		},
	}
	flags := command.Flags()
	flags.StringVar(&to, "to", "", "any node of the target")
	flags.BoolVar(&im.follows, "follow", false, "go on applying the source's writes until interrupted")
	flags.BoolVar(&im.replace, "replace", false, "allow a target that has keys, and replace those of the same names")
	flags.IntVar(&im.onlyDB, "db", everyDB, "import only this database, as database 0")
	flags.Lookup("db").DefValue = "0" // Help leaves out a zero.
	flags.BoolVar(&im.truncated, "allow-truncated", false, "take an append-only file whose last write is unfinished")
	flags.BoolVar(&asJSON, "json", false, "print one JSON document at the end")
	targetFlags.Register(flags, "")
	sourceFlags.Register(flags, "source-")
	_ = command.MarkFlagRequired("to")
	return command
}

// run imports from a path or else a server. The end of interrupted asks it to stop.
func (im *importer) run(interrupted context.Context, to remote.Server, path string, from remote.Server) (err error) {
	if im.follows && from.Address == "" {
		return errors.New("--follow needs a server as the source, such as redis://HOST:PORT")
	}
	// Once it has begun, an import that follows outlives the interrupt, to catch up.
	ctx, fail := context.WithCancelCause(context.WithoutCancel(interrupted))
	defer fail(nil)
	begun := context.AfterFunc(interrupted, func() { fail(errors.New("interrupted")) })
	im.fail, im.commands = fail, engine.NewIndex(builtin.All()...)
	im.begin("", 0, "")
	defer func() { im.bar.Load().Close() }()
	if im.target, err = openTarget(ctx, to); err != nil {
		return err
	}
	if im.target.shared && !im.replace {
		return fmt.Errorf("%s already has keys; empty it, or pass --replace to replace those that the source has too", to)
	}
	im.resaver.commands = im.commands
	defer im.resaver.close()
	defer im.stopShards()
	if from.Address != "" {
		if im.source, err = discover(ctx, from); err == nil {
			err = im.startServers(ctx)
		}
		if err != nil {
			return err
		}
	} else {
		file, err := im.openFile(ctx, path)
		if err != nil {
			return err
		}
		defer file.Close()
		s := im.newShard(part{path, everySlot()})
		im.start(ctx, s, func(ctx context.Context) error { return s.importFile(ctx, file) })
	}
	begun()
	return im.supervise(ctx, interrupted.Done())
}

package aof

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/shoal/shoal/internal/effects"
	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/shard"
)

// ErrTornTail means that the last file ends inside a command or transaction, as
// it may after a crash. Everything before that has been loaded.
var ErrTornTail = errors.New("its last write is unfinished")

// Load adds the log's data to keys, in which nothing may expire meanwhile. Each
// file is read through watch.
func (f Files) Load(keys *shard.Keyspace, watch func(io.Reader) io.Reader) error {
	for i, path := range f.Paths {
		err := loadFile(keys, path, watch)
		if torn, ok := errors.AsType[*effects.Error](err); ok && errors.Is(err, effects.ErrTruncated) && i == len(f.Paths)-1 {
			err = &effects.Error{Offset: torn.Offset, Err: ErrTornTail}
		}
		if err != nil {
			return fmt.Errorf("cannot load %s: %w", path, err)
		}
	}
	return nil
}

// StartsWithSnapshot reports whether a file starts as an RDB file does.
func StartsWithSnapshot(file io.ReaderAt) bool {
	var magic [5]byte
	_, _ = file.ReadAt(magic[:], 0)
	return string(magic[:]) == "REDIS" || string(magic[:]) == "VALKE"
}

func loadFile(keys *shard.Keyspace, path string, watch func(io.Reader) io.Reader) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var offset int64
	if StartsWithSnapshot(file) {
		snapshot, err := rdb.NewReader(watch(file))
		if err == nil {
			err = keys.Load(snapshot)
		}
		if err != nil {
			return err
		}
		if offset, err = file.Seek(snapshot.Offset(), io.SeekStart); err != nil {
			return err
		}
	} else if strings.HasSuffix(path, ".rdb") {
		return errors.New("it is empty, or does not start as an RDB file does")
	}
	reader, applier := effects.NewReader(watch(file), offset), keys.NewApplier(0)
	reader.Annotated = true
	var log []byte
	for {
		commands, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			log, _, err = Apply(applier, commands, log[:0], 0)
		}
		if err != nil {
			return err
		}
	}
}

// Apply runs Redis's commands, and appends to an empty log, which starts at an
// offset, those that have run. After an error that is up to the failed command's
// transaction, though the part of that before it has run too.
func Apply(applier *shard.Applier, commands []effects.Command, log []byte, offset int64) (_ []byte, done int, err error) {
	now := time.Now().UnixMilli()
	log = effects.AppendLog(log, commands, now)
	used, err := applier.Apply(log, offset)
	if err == nil {
		return log, len(commands), nil
	}
	for log = log[:0]; len(log) < used || commands[done].Kind > effects.Exec; done++ {
		log = effects.AppendLog(log, commands[done:done+1], now)
	}
	return log, done, &effects.Error{Offset: commands[done].Start, Err: errors.Unwrap(err)}
}

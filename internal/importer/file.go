package importer

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/replication/aof"
	keyspace "github.com/shoal/shoal/shard"
)

// replayDatabases is the most that an append-only file may use.
const replayDatabases = 1024

// openFile returns an RDB file with the data of a path.
func (im *importer) openFile(ctx context.Context, path string) (*os.File, error) {
	files, err := aof.Open(path)
	if err != nil {
		return nil, err
	}
	if files.Bytes == 0 {
		return nil, fmt.Errorf("%s is empty", path)
	}
	if len(files.Paths) == 1 {
		file, err := os.Open(files.Paths[0])
		if err != nil {
			return nil, err
		}
		if isOnlySnapshot(file, files.Bytes) {
			return file, nil
		}
		file.Close()
	}
	return im.replay(ctx, files)
}

// isOnlySnapshot tells an RDB file from an append-only file that starts with one.
func isOnlySnapshot(file *os.File, size int64) bool {
	if !aof.StartsWithSnapshot(file) {
		return false
	}
	survey, err := rdb.Check(fromStart(file))
	return err != nil || survey.Bytes == size
}

// replay works out in memory what append-only files add up to. Their commands
// may span slots, and undo one another.
func (im *importer) replay(ctx context.Context, files aof.Files) (*os.File, error) {
	keys, err := keyspace.New(keyspace.Options{Databases: replayDatabases, Warn: func(warning string) { im.say("%s", warning) }})
	if err != nil {
		return nil, err
	}
	defer keys.Close()
	keys.SetRole(keyspace.Role{Follower: true})
	im.begin("reading", files.Bytes, "bytes")
	var read int64
	err = files.Load(keys, func(r io.Reader) io.Reader {
		return readerFunc(func(into []byte) (int, error) {
			n, err := r.Read(into)
			read += int64(n)
			im.bar.Load().Set(read)
			return n, cmp.Or(context.Cause(ctx), err)
		})
	})
	switch torn := errors.Is(err, aof.ErrTornTail); {
	case torn && im.truncated:
		im.say("left out the end of the file: %v", errors.Unwrap(err))
	case torn:
		return nil, fmt.Errorf("%w; --allow-truncated imports the writes before it", err)
	case err != nil:
		return nil, err
	}
	file, err := tempFile()
	if err != nil {
		return nil, err
	}
	snapshot, out := keys.BeginSnapshot(func() {}), bufio.NewWriterSize(file, linkBytes)
	defer snapshot.Close()
	if err := errors.Join(rdb.WriteFile(out, snapshot), out.Flush()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(into []byte) (int, error) { return f(into) }

package replication

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"go.uber.org/zap"

	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/replication/aof"
	"github.com/shoal/shoal/replication/folder"
)

// originalSuffix names a link to Redis's dump file, which SAVE will replace.
const originalSuffix = ".before-shoal"

// Inheritance says how to take over a folder that Redis has used.
type Inheritance struct {
	// DirName and FileName are appenddirname and appendfilename.
	DirName, FileName string
	// Chosen is set if appendonly was given, and so may be Redis's own setting.
	Chosen bool
	// LoadTruncated accepts an append-only file whose last write is unfinished.
	LoadTruncated bool
}

// dumpHeader returns nil for a dump file that is missing or damaged.
func dumpHeader(dump folder.File) *rdb.Reader {
	if dump == nil {
		return nil
	}
	content, err := folder.Reader(dump)
	if err != nil {
		return nil
	}
	header, _ := rdb.NewReader(content)
	return header
}

// findRedisLog returns Redis's append-only files if they are to be loaded in place
// of the dump file, which may be nil.
func (n *Node) findRedisLog(dump folder.File) (aof.Files, error) {
	how := n.opts.Inheritance
	if how.FileName == "" {
		return aof.Files{}, nil
	}
	files, err := aof.Find(n.dir.Path(""), how.DirName, how.FileName)
	if err == nil && files.Paths == nil {
		return files, nil
	}
	var cause string
	if !n.Settings().AppendOnly {
		cause = "appendonly is off"
	} else if header := dumpHeader(dump); header != nil && err == nil && (!how.Chosen || header.Aux(originAux) != "") {
		// Redis leaves the files behind when its appendonly is turned off.
		made, _ := strconv.ParseInt(header.Aux("ctime"), 10, 64)
		if written := files.Modified.Unix(); made > written || made == written && header.Aux(originAux) != "" {
			cause = "the dump file is newer"
		}
	}
	if cause != "" {
		n.logger.Warn("not loading Redis's append-only files, since " + cause)
		return aof.Files{}, nil
	}
	return files, err
}

func (n *Node) loadRedisLog(ctx context.Context, files aof.Files) error {
	n.locked(func() { n.loadBytes += files.Bytes })
	err := files.Load(n.keys, func(r io.Reader) io.Reader { return progressReader{ctx, n, r} })
	if errors.Is(err, aof.ErrTornTail) {
		if !n.opts.Inheritance.LoadTruncated {
			return fmt.Errorf("%w. Nothing was changed. A crash of Redis can do that; start with --aof-load-truncated yes to load the writes before it", err)
		}
		n.logger.Warn("left out the end of Redis's append-only file", zap.NamedError("cause", errors.Unwrap(err)))
	} else if err != nil {
		return err
	}
	n.logger.Info("loaded Redis's append-only files, which stay as they are", zap.Strings("files", files.Paths))
	return nil
}

// keepOriginal gives a dump file that Redis wrote a second name.
func (n *Node) keepOriginal(dump folder.File, path string) {
	if header := dumpHeader(dump); header == nil || header.Aux("redis-ver")+header.Aux("valkey-ver") == "" {
		return
	}
	if err := os.Link(path, path+originalSuffix); err == nil {
		n.logger.Info("kept Redis's dump file under a second name", zap.String("file", path+originalSuffix))
	} else if !errors.Is(err, os.ErrExist) {
		n.logger.Warn("cannot keep Redis's dump file, which the next save will replace", zap.Error(err))
	}
}

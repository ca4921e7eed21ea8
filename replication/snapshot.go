package replication

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"strconv"
	"time"

	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/replication/disklog"
	"github.com/shoal/shoal/replication/lineage"
)

const (
	// originAux is the RDB field that holds an origin, in its first format.
	originAux = "shoal-origin-1"

	snapshotBufferBytes = 256 << 10
)

// origin says which part of which log a snapshot equals.
type origin struct {
	disklog.Mark
	Lineage lineage.Lineage `json:"lineage"`

	term *term
}

// beginSnapshots waits for the right to make or load snapshots. Only one at a
// time has it, and gives it up with endSnapshots.
func (n *Node) beginSnapshots(ctx context.Context) error {
	select {
	case n.snapshotting <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (n *Node) endSnapshots() { <-n.snapshotting }

// writeSnapshot writes the keyspace as an RDB file. If pin is set, it is called
// with the snapshot's offset while the log still holds it.
func (n *Node) writeSnapshot(ctx context.Context, w io.Writer, pin func(offset int64)) (origin, error) {
	var from origin
	var whole bool
	n.playing.Lock()
	snapshot := n.keys.BeginSnapshot(func() {
		from.Mark = n.mark()
		n.locked(func() {
			from.Lineage, from.term, whole = n.line, n.term, n.whole
			if n.unlogged {
				from.Lineage = n.line.Unlogged()
			}
		})
		if pin != nil {
			pin(from.Offset)
		}
	})
	n.playing.Unlock()
	defer snapshot.Close()
	if !whole {
		return from, errLoading
	}
	described, err := json.Marshal(from)
	if err != nil {
		return from, err
	}
	out := bufio.NewWriterSize(cancellableWriter{ctx, n.ctx, w}, snapshotBufferBytes)
	err = rdb.WriteFile(out, snapshot,
		rdb.Aux{Name: "redis-bits", Value: "64"},
		rdb.Aux{Name: "ctime", Value: strconv.FormatInt(time.Now().Unix(), 10)},
		rdb.Aux{Name: originAux, Value: string(described)})
	if err == nil {
		err = out.Flush()
	}
	return from, err
}

type cancellableWriter struct {
	call, node context.Context
	w          io.Writer
}

func (c cancellableWriter) Write(p []byte) (int, error) {
	if c.node.Err() != nil {
		return 0, errClosed
	}
	if err := c.call.Err(); err != nil {
		return 0, err
	}
	return c.w.Write(p)
}

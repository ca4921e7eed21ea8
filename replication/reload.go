package replication

import (
	"context"
	"errors"
	"fmt"

	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/replication/folder"
)

// Reloading are the options of Reload.
type Reloading struct {
	// FromLog reads the log, if there is one, in place of the dump file.
	FromLog bool
	// These may change the data behind the log's back, so they need a node that has
	// no log: the dump file is read as it is, over the data, and replacing what it names.
	NoSave, NoFlush, Merge bool
}

// Reload proves that the node's files hold its data, by replacing the keyspace
// with what it reads from them. Clients get LOADING meanwhile.
func (n *Node) Reload(ctx context.Context, how Reloading) (err error) {
	n.turn.Lock()
	defer n.turn.Unlock()
	n.locked(func() {
		switch {
		case !n.term.leading || n.opts.Cluster || !n.whole:
			err = errors.New("only a standalone primary reloads")
		case !n.unlogged && (how.NoSave || how.NoFlush):
			err = errors.New("NOSAVE and NOFLUSH need a node with no log and no replicas")
		default:
			n.reloading = true
		}
	})
	if err != nil {
		return err
	}
	n.refreshRole()
	defer n.refreshRole()
	defer n.locked(func() { n.reloading = !n.whole })

	fromLog := how.FromLog && n.Settings().AppendOnly
	if !fromLog && !how.NoSave {
		if err := n.SaveForShutdown(ctx); err != nil {
			return err
		}
	}
	if err := n.beginSnapshots(ctx); err != nil {
		return err
	}
	defer n.endSnapshots()
	if fromLog {
		return n.reloadLog()
	}
	dump, err := n.dir.Open(n.Settings().DBFilename)
	if err != nil {
		return err
	}
	if how.NoFlush {
		return n.overlay(dump, how.Merge)
	}
	return n.refill(dump, func() error { return nil })
}

// overlay closes the file.
func (n *Node) overlay(dump folder.File, merge bool) error {
	defer dump.Close()
	content, err := folder.Reader(dump)
	if err != nil {
		return err
	}
	reader, err := rdb.NewReader(content)
	if err != nil {
		return err
	}
	if merge {
		return n.keys.Merge(reader)
	}
	return n.keys.Load(reader)
}

func (n *Node) reloadLog() error {
	d := n.currentDisk()
	if d == nil {
		return errNoLog
	}
	if err := n.Sync(); err != nil {
		return err
	}
	snapshot, _, err := n.store.OpenSnapshot()
	if err != nil {
		return err
	}
	return n.refill(snapshot, func() error {
		from := n.store.Manifest().Mark
		p := player{applier: n.keys.NewApplier(from.DB), mark: from}
		for at, end := from.Offset, n.backlog.End(); at < end; {
			before := at
			err := d.log.Read(at, end, func(data []byte) error {
				at += int64(len(data))
				return p.play(data)
			})
			if err != nil || at == before {
				return errors.Join(fmt.Errorf("the log cannot be read past offset %d", at), err)
			}
		}
		return nil
	})
}

// refill closes the file. After an error the keyspace is neither served nor saved.
func (n *Node) refill(snapshot folder.File, then func() error) error {
	defer snapshot.Close()
	n.startLoading()
	n.keys.Clear()
	_, err := n.loadSnapshot(n.ctx, snapshot)
	if err == nil {
		err = then()
	}
	if err != nil {
		return fmt.Errorf("%w; restart the node", err)
	}
	n.finishLoading()
	return nil
}

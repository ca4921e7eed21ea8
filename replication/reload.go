package replication

import (
	"context"
	"errors"
	"fmt"

	"github.com/shoal/shoal/replication/folder"
)

// Reload proves that the node's files hold its data, by replacing the keyspace
// with what it reads from them: from the log if it has one, or else from a dump file that it
// writes first. Clients get LOADING meanwhile. It is for a standalone primary.
func (n *Node) Reload(ctx context.Context, fromLog bool) error {
	n.turn.Lock()
	defer n.turn.Unlock()
	var allowed bool
	n.locked(func() {
		allowed = n.term.leading && !n.opts.Cluster && n.whole
		n.reloading = n.reloading || allowed
	})
	if !allowed {
		return errors.New("only a standalone primary reloads")
	}
	n.refreshRole()
	defer n.refreshRole()
	defer n.locked(func() { n.reloading = !n.whole })

	if fromLog = fromLog && n.Settings().AppendOnly; !fromLog {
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
	return n.refill(dump, func() error { return nil })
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

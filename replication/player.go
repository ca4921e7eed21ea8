package replication

import (
	"github.com/shoal/shoal/internal/piecewise"
	"github.com/shoal/shoal/replication/backlog"
	"github.com/shoal/shoal/replication/disklog"
	"github.com/shoal/shoal/shard"
)

// maxIdlePendingBytes is the most buffer that outlives a large entry.
const maxIdlePendingBytes = 4 << 20

// player applies a log that arrives in pieces of any size.
type player struct {
	applier *shard.Applier
	// mark is the end of the last whole entry, and pending what has come since.
	mark    disklog.Mark
	pending []byte
}

// setPlayer says that the keyspace holds the log up to at. It needs playing.
func (n *Node) setPlayer(at disklog.Mark) {
	n.player = &player{applier: n.keys.NewApplier(at.DB), mark: at}
	n.visible.Store(at.Offset)
	n.applied.Store(at.Offset)
}

// play applies the next piece of the log.
func (n *Node) play(data []byte) error {
	n.playing.Lock()
	defer n.playing.Unlock()
	p := n.player
	n.visible.Store(p.mark.Offset + int64(len(p.pending)+len(data)))
	err := p.play(data)
	n.visible.Store(p.mark.Offset)
	n.applied.Store(p.mark.Offset)
	return err
}

func (p *player) play(data []byte) error {
	joined := len(p.pending) > 0
	if joined {
		p.pending = piecewise.AppendTowards(p.pending, data, p.applier.Needed())
		data = p.pending
	}
	used, err := p.applier.Apply(data, p.mark.Offset)
	p.mark = disklog.Mark{Offset: p.mark.Offset + int64(used), DB: p.applier.DB()}
	if used > 0 || !joined {
		if cap(p.pending) > maxIdlePendingBytes {
			p.pending = nil
		}
		p.pending = append(p.pending[:0], data[used:]...)
	}
	return err
}

// mark returns how much of the log the keyspace holds. It needs playing, and on
// a primary that no write is running.
func (n *Node) mark() disklog.Mark {
	if n.player != nil {
		return n.player.mark
	}
	at := disklog.Mark{Offset: n.backlog.End(), DB: n.backlog.DB()}
	if at.DB == backlog.NoDB {
		at.DB = n.leadDB
	}
	return at
}

// dropPending forgets an entry that has only partly arrived, and returns the
// end of the one before.
func (n *Node) dropPending() int64 {
	n.playing.Lock()
	defer n.playing.Unlock()
	n.setPlayer(n.player.mark)
	return n.player.mark.Offset
}

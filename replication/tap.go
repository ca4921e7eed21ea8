package replication

import "context"

// Tap reads a primary's log as it is written, committed or not.
type Tap struct {
	export
	term *term
}

// OpenTap starts at the log's end. Once the context that it returns is done, the
// tap must be closed at once.
func (n *Node) OpenTap(ctx context.Context) (*Tap, context.Context, error) {
	n.locked(func() { n.linked = true })
	n.refreshRole()
	t := &Tap{export: export{n: n}}
	t.ctx, t.hangUp = context.WithCancelCause(ctx)
	n.locked(func() {
		if t.term = n.term; t.term.leading && !n.reloading {
			t.hold(n.backlog.End())
		}
	})
	if t.cursor == nil {
		t.hangUp(nil)
		return nil, nil, errRoleChanged
	}
	return t, t.ctx, nil
}

// Drain passes all that has been logged since the last call, in pieces that are
// valid only meanwhile. The last ends an entry.
func (t *Tap) Drain(take func([]byte) error) error {
	for end := t.n.backlog.End(); t.cursor.Offset() < end; {
		data := t.cursor.Peek(end)
		var ended bool
		if t.n.locked(func() { ended = t.term.ended }); ended {
			return errRoleChanged
		}
		if err := take(data); err != nil {
			return err
		}
		t.cursor.Skip(len(data))
	}
	return nil
}

// Close lets go of the log.
func (t *Tap) Close() {
	t.hangUp(nil)
	t.unpin()
}

package page

import (
	"context"
	"encoding/gob"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/shoal/shoal/internal/health"
)

// Serve answers another node's Links until the connection breaks.
func Serve(conn net.Conn, tell func(after time.Time) Sheet) {
	for to, from := gob.NewEncoder(conn), gob.NewDecoder(conn); ; {
		var after time.Time
		if from.Decode(&after) != nil || to.Encode(new(tell(after))) != nil {
			return
		}
	}
}

// Links keeps a connection to each node while somebody watches. Its zero value is ready.
type Links struct{ idle sync.Map }

type link struct {
	net.Conn
	to     *gob.Encoder
	from   *gob.Decoder
	expiry *time.Timer
}

// Ask returns a node's sheet, which names any failure. Calls for one node must not overlap.
func (l *Links) Ask(ctx context.Context, id string, dial func(context.Context) (net.Conn, error), after time.Time) Sheet {
	if kept, found := l.idle.LoadAndDelete(id); found && kept.(*link).expiry.Stop() {
		if sheet, err := l.exchange(ctx, id, kept.(*link), after); err == nil {
			return sheet
		}
	}
	var sheet Sheet
	conn, err := dial(ctx)
	if err == nil {
		sheet, err = l.exchange(ctx, id, &link{Conn: conn, to: gob.NewEncoder(conn), from: gob.NewDecoder(conn)}, after)
	}
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return Sheet{Report: health.Report{Failure: "connection refused"}}
	case err != nil:
		return Sheet{Report: health.Report{Failure: "out of reach"}}
	}
	return sheet
}

func (l *Links) exchange(ctx context.Context, id string, open *link, after time.Time) (sheet Sheet, err error) {
	defer context.AfterFunc(ctx, func() { open.Close() })()
	if err = open.to.Encode(after); err == nil {
		err = open.from.Decode(&sheet)
	}
	if err != nil {
		open.Close()
		return sheet, err
	}
	open.expiry = time.AfterFunc(stale, func() {
		l.idle.CompareAndDelete(id, open)
		open.Close()
	})
	l.idle.Store(id, open)
	return sheet, nil
}

package server

import (
	"bufio"
	"context"
	"errors"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/shoal/shoal/internal/resp"
	"github.com/shoal/shoal/shard"
)

// delivery is the part of a MIGRATE that talks to the target.
type delivery struct {
	migration
	*shard.Shipment
	client  *client
	address string
	db      int64
	timeout time.Duration

	// arrived lists the keys that the target has acknowledged. unsure is set if it
	// was sent others and gave no answer.
	arrived [][]byte
	unsure  bool
}

// linkError is a failure to talk to the target.
type linkError struct {
	doing string
	cause error
}

func (e linkError) Error() string { return "IOERR error or timeout " + e.doing }

const reading, writing = "reading to target instance", "writing to target instance"

func (d *delivery) run() error {
	links := &d.client.server.migrations
	key := linkKey{d.address, string(resp.AppendCommand(nil, "AUTH", d.credentials...))}
	for link := links.take(key); ; link = nil {
		reused := link != nil
		if !reused {
			var err error
			if link, err = d.client.server.dialTarget(d.client.ctx, d.address, d.timeout); err != nil {
				return linkError{"connecting to the client", err}
			}
		}
		interrupt := context.AfterFunc(d.client.ctx, func() { _ = link.Close() })
		link.timeout = d.timeout
		err := d.prepare(link)
		if err == nil {
			if err = d.Confirm(); err != nil {
				d.client.abort()
			} else {
				err = d.send(link)
			}
		}
		failure, broken := errors.AsType[linkError](err)
		if interrupt() && !broken {
			links.keep(key, link)
			return err
		}
		// A link that was kept may have been closed at the other end meanwhile.
		if _ = link.Close(); !broken || !reused || d.unsure || errors.Is(failure.cause, os.ErrDeadlineExceeded) {
			return err
		}
	}
}

// prepare has its commands answered before any key is sent. So no key lands in
// the wrong database, a dead link is found while trying again is safe, and the
// target can end the link by its name.
func (d *delivery) prepare(link *targetLink) error {
	var request []byte
	count := 1
	if d.credentials != nil {
		request, count = resp.AppendCommand(request, "AUTH", d.credentials...), 2
	}
	request = resp.AppendCommand(request, "SELECT", strconv.AppendInt(nil, d.db, 10))
	if d.Open {
		request, count = resp.AppendCommand(request, "CLIENT", []byte("SETNAME"), []byte(importName(d.Slot))), count+1
	}
	if _, err := link.Write(request); err != nil {
		return linkError{writing, err}
	}
	return link.readReplies(count, func(int) {})
}

func (d *delivery) send(link *targetLink) error {
	name := "RESTORE"
	if d.client.server.config.Load().ClusterEnabled {
		name = "RESTORE-ASKING"
	}
	// The replies are read meanwhile, since a target may stop reading until they are.
	written := make(chan error, 1)
	go func() {
		w := bufio.NewWriterSize(link, 16<<10)
		var request []byte
		for _, parcel := range d.Parcels {
			var ttl int64
			if parcel.Deadline != 0 {
				ttl = max(1, parcel.Deadline-time.Now().UnixMilli())
			}
			args := [][]byte{parcel.Name, strconv.AppendInt(nil, ttl, 10), parcel.Payload}
			if d.replace {
				args = append(args, []byte("REPLACE"))
			}
			request = resp.AppendCommand(request[:0], name, args...)
			_, _ = w.Write(request) // Flush has the error.
		}
		written <- w.Flush()
	}()
	err := link.readReplies(len(d.Parcels), func(i int) { d.arrived = append(d.arrived, d.Parcels[i].Name) })
	if _, d.unsure = errors.AsType[linkError](err); d.unsure {
		_ = link.Close()
	}
	if failed := <-written; failed != nil && !errors.Is(failed, net.ErrClosed) {
		d.unsure = true
		return linkError{writing, failed}
	}
	return err
}

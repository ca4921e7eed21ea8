package importer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/internal/sleep"
)

const (
	batchOps   = 4096
	batchBytes = 1 << 20
	linkBytes  = 128 << 10
)

// refusal is an error reply.
type refusal string

func (r refusal) Error() string { return string(r) }

// passes reports whether an op that has failed may succeed later.
func passes(err error) bool {
	if _, refused := errors.AsType[*remote.Refusal](err); refused {
		return false
	}
	reply, refused := errors.AsType[refusal](err)
	code, _, _ := strings.Cut(string(reply), " ")
	switch code {
	case "MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN", "LOADING", "MASTERDOWN", "NOREPLICAS", "BUSY":
		return true
	}
	return !refused
}

// writer has a connection to each of the target's primaries, for one goroutine.
type writer struct {
	target *target
	links  map[string]*link
}

func (w *writer) close() {
	for _, l := range w.links {
		l.close()
	}
}

// try runs each op once, those of one slot in order. Replies are valid until the next call.
func (w *writer) try(ctx context.Context, ops []op) {
	routes := w.target.routes.Load()
	byPart := make([]*link, len(routes.parts))
	for i := range ops {
		o := &ops[i]
		owner := routes.owners[o.slot]
		if byPart[owner] == nil {
			byPart[owner] = w.link(routes.parts[owner].address)
		}
		l := byPart[owner]
		if o.asking != "" {
			l = w.link(o.asking)
		}
		l.ops = append(l.ops, o)
	}
	var running sync.WaitGroup
	for address, l := range w.links {
		if len(l.ops) > 0 {
			running.Go(func() { l.run(ctx, w.target.At(address)) })
		}
	}
	running.Wait()
}

func (w *writer) link(address string) *link {
	if w.links[address] == nil {
		w.links[address] = new(link)
	}
	return w.links[address]
}

// insist runs ops that may be repeated, in any order, until each has succeeded.
func (w *writer) insist(ctx context.Context, ops []op) error {
	w.try(ctx, ops)
	for began, pause := time.Now(), time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		var failed []op
		var places []int
		for i := range ops {
			if o := &ops[i]; o.err != nil {
				if !passes(o.err) || time.Since(began) > patience {
					return fmt.Errorf("the target did not take key %.200q: %w", o.key, o.err)
				}
				failed, places = append(failed, *o), append(places, i)
			}
		}
		if len(failed) == 0 {
			return nil
		}
		for i := range ops {
			ops[i].reply = bytes.Clone(ops[i].reply)
		}
		for i := range failed {
			if failed[i].asking = ""; strings.HasPrefix(failed[i].err.Error(), "ASK ") {
				words := strings.Fields(failed[i].err.Error())
				failed[i].asking = words[len(words)-1]
			}
		}
		if err := sleep.For(ctx, pause); err != nil {
			return err
		}
		w.target.refresh(ctx)
		w.try(ctx, failed)
		for i, place := range places {
			ops[place] = failed[i]
		}
	}
}

var importSource = []string{"CLIENT", "IMPORT-SOURCE", "ON"}

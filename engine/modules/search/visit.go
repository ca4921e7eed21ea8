package search

import (
	"errors"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/document"
	"github.com/shoal/shoal/engine/modules/search/index"
	"github.com/shoal/shoal/engine/modules/search/schema"
)

const (
	errTimeout engine.Error = "SEARCH_TIMEOUT Timeout limit was reached"
	errDropped engine.Error = "SEARCH_INDEX_DROPPED_BG The index was dropped before the query could be executed"
)

// visitor takes one command through an index on this node. It is the index.Host of its views.
type visitor struct {
	*engine.Call
	node  *node
	x     *liveIndex
	lanes engine.Lanes
	began time.Time
	// timeout is 0 for none.
	timeout time.Duration
	// only, if set, has the keys that may be found.
	only  map[string]bool
	style document.Style
	// lastField is the greatest number of a field that the command needs complete, or -1 if it waits for no scan.
	lastField int

	// lane is the one that is held, or -1.
	lane int
	// whole is set if no key of the lane is in any other node's answer.
	whole   bool
	viewing bool
	key     *engine.Key
}

// visit finds the index that a command's first argument names.
func visit(c *engine.Call) (visitor, error) {
	n := nodes.Of(c)
	x, err := n.catalog.Load().find(c.Args[1])
	return visitor{Call: c, node: n, x: x, began: time.Now(), timeout: time.Duration(timeoutMillis.Get(c)) * time.Millisecond, lane: -1}, err
}

func (v *visitor) checkTime() error {
	if v.timeout > 0 && time.Since(v.began) > v.timeout {
		return errTimeout
	}
	return nil
}

func (v *visitor) enter(lane int) error {
	v.closeKey()
	if err := v.lanes.Enter(lane); err != nil {
		v.lane = -1
		return err
	}
	if v.lane = lane; v.x.dropped {
		return errDropped
	}
	return nil
}

func (v *visitor) leave() {
	v.closeKey()
	v.lanes.Leave()
	v.lane = -1
}

// Pause implements index.Host.
func (v *visitor) Pause() error {
	v.closeKey()
	if err := v.lanes.Pause(); err != nil {
		if v.lane = -1; v.viewing {
			panic(lostLane{err})
		}
		return err
	} else if v.x.dropped {
		return errDropped
	}
	return v.checkTime()
}

// open returns the lane's reader on a key, or nil if the key is gone. That lasts until the next open or pause.
func (v *visitor) open(name string) *document.Reader {
	v.closeKey()
	state := &v.node.lanes[v.lane]
	state.name = append(state.name[:0], name...)
	v.key = v.Glimpse(state.name)
	if state.reader.Style = v.style; !state.reader.Open(v.x.Index, v.key, v.Now()) {
		return nil
	}
	return &state.reader
}

func (v *visitor) closeKey() {
	if v.key != nil {
		v.key.Close()
		v.key = nil
	}
}

// Vectors implements index.Host.
func (v *visitor) Vectors(to []float64, name string, field int) []float64 {
	if reader := v.open(name); reader != nil {
		return reader.Vectors(to, v.x.Fields[field])
	}
	return to
}

// Payload implements index.Host.
func (v *visitor) Payload(name string) []byte { return v.text(name, v.x.PayloadField) }

func (v *visitor) text(name string, source *schema.Source) []byte {
	if reader := v.open(name); reader != nil {
		return reader.Text(source)
	}
	return nil
}

// eachView shows the documents that are this node's to answer for, and the user's to read.
func (v *visitor) eachView(visit func(index.View) error) error {
	defer v.leave()
	for lane := range v.node.lanes {
		if err := v.enter(lane); err != nil {
			return err
		}
		if err := v.catchUp(); err != nil {
			return err
		}
		if err := v.view(visit); err != nil {
			return err
		}
	}
	return nil
}

// lostLane unwinds a view at once, since writers may be changing what it would read next.
type lostLane struct{ err error }

func (v *visitor) view(visit func(index.View) error) (err error) {
	view := v.x.parts[v.lane].View(v)
	defer func() {
		v.viewing = false
		if view.Close(v.lane >= 0); v.lane < 0 {
			err = recover().(lostLane).err
		}
	}()
	v.viewing = true
	if err := view.Narrow(v.shown()); err != nil {
		return err
	}
	return visit(view)
}

// catchUp does the background work that the lane still owes, so that no answer lacks a key.
func (v *visitor) catchUp() error {
	for {
		p := v.x.parts[v.lane]
		building := p.scan != nil && p.scan.firstField <= v.lastField
		if !v.node.catchUp(v.Call, v.lane, p, building) {
			return nil
		}
		if err := v.Pause(); building && errors.Is(err, errTimeout) {
			return errTimeout + " while the index is still being built; FT.INFO shows its progress"
		} else if err != nil {
			return err
		}
	}
}

func (v *visitor) shown() func(index.Segment, uint16) bool {
	v.whole = v.lanes.AllWhole()
	servesAll, readsAll := v.whole, v.MayReadAll()
	if servesAll && readsAll && v.only == nil {
		return nil
	}
	var name []byte
	return func(s index.Segment, doc uint16) bool {
		if !servesAll && v.lanes.Share(s.Slot(doc)) == engine.NotServed || v.only != nil && !v.only[s.Name(doc)] {
			return false
		} else if readsAll {
			return true
		}
		name = append(name[:0], s.Name(doc)...)
		return v.MayRead(name)
	}
}

// isSplit reports whether another node may answer for a document too.
func (v *visitor) isSplit(s index.Segment, doc uint16) bool {
	return v.lanes.Share(s.Slot(doc)) == engine.Split
}

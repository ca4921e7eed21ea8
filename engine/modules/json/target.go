package json

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/json/doc"
)

// target is a match that a write may change.
type target struct {
	location []doc.Step
	// value is the match until anything is changed. Then it is the result, from
	// the request's builder, or zero for null.
	value doc.Value
	rank  int32 // among the path's matches
	// A target is idle if it is of the wrong kind, and a twin if it repeats the one before.
	idle, twin bool
}

// locate appends the path's matches to the targets, in an order in which a change to
// one moves none that follows: the deepest, and the highest index, first.
func (r *request) locate() ([]target, error) {
	matches, err := r.finder.Locate(&r.path, r.root)
	if err != nil {
		return nil, err
	}
	start := len(r.targets)
	r.targets = slices.Grow(r.targets, len(matches))
	for i, m := range slices.Backward(matches) {
		r.targets = append(r.targets, target{location: r.finder.Location(m), value: m.Value, rank: int32(i)})
	}
	targets := r.targets[start:]
	slices.SortFunc(targets, func(a, b target) int { return compareLocations(a.location, b.location) })
	for i := 1; i < len(targets); i++ {
		targets[i].twin = compareLocations(targets[i-1].location, targets[i].location) == 0
	}
	return targets, nil
}

func compareLocations(a, b []doc.Step) int {
	for i := range min(len(a), len(b)) {
		if order := cmp.Or(cmp.Compare(b[i].Index, a[i].Index), bytes.Compare(a[i].Name, b[i].Name)); order != 0 {
			return order
		}
	}
	return len(b) - len(a)
}

// locateOutermost is locate without the matches that repeat another, or lie within one.
func (r *request) locateOutermost() ([]target, error) {
	targets, err := r.locate()
	kept := len(targets)
	for _, t := range slices.Backward(targets) {
		if kept < len(targets) {
			if outer := targets[kept].location; len(outer) <= len(t.location) && compareLocations(outer, t.location[:len(outer)]) == 0 {
				continue
			}
		}
		kept--
		targets[kept] = t
	}
	return targets[kept:], err
}

// update is a change to each of the path's matches that suits it.
type update struct {
	event string
	suits func(doc.Kind) bool
	// none is the reply to a legacy path with no match that suits.
	none engine.Error
	// bytes is what it adds to each.
	bytes int
	// quotes says that a result may be as large as its match.
	quotes bool
}

// edit is what an update does. It is apart from that so that its closures stay on the stack.
type edit struct {
	// check, if set, sees every target before any is changed. It may replace the value.
	check func(t *target) error
	// change is given what the editor stands on. It returns the result, and whether it changed anything.
	change func(t *target, v doc.Value) (result doc.Value, changed bool)
}

// apply returns the targets in the path's order. For a legacy path it returns the last that suited.
func (r *request) apply(u *update, e *edit) ([]target, error) {
	if !r.root.Exists() {
		return nil, errNoKey
	}
	targets, err := r.locate()
	if err != nil {
		return nil, err
	}
	suited := 0
	for i := range targets {
		t := &targets[i]
		if t.idle = !u.suits(t.value.Kind()); t.twin && u.quotes {
			r.readable -= t.value.Size()
		}
		if t.idle || t.twin {
			continue
		}
		if suited++; e.check != nil {
			if err := e.check(t); err != nil {
				return nil, err
			}
		}
	}
	if r.path.Legacy && suited == 0 {
		return nil, u.none
	}
	if r.readable < 0 && !r.replaying() {
		return nil, errLargeReply
	}
	if u.bytes > 0 {
		if err := r.reserve(suited, u.bytes); err != nil {
			return nil, err
		}
	}
	anyChanged := false
	for i := range targets {
		switch t := &targets[i]; {
		case t.idle:
			t.value = doc.Value{}
		case t.twin:
			t.value = targets[i-1].value
		default:
			var changed bool
			t.value, changed = e.change(t, r.editor.Seek(r.key, t.location))
			anyChanged = anyChanged || changed
		}
	}
	if anyChanged {
		r.notify(u.event)
	}
	slices.SortFunc(targets, func(a, b target) int { return int(a.rank - b.rank) })
	for r.path.Legacy && len(targets) > 1 {
		if last := len(targets) - 1; targets[last].idle {
			targets = targets[:last]
		} else {
			targets = targets[last:]
		}
	}
	return targets, nil
}

// applyAndReply is apply with the usual reply.
func (r *request) applyAndReply(u *update, e *edit, f format) error {
	targets, err := r.apply(u, e)
	if err != nil {
		return err
	}
	if r.plainText(); !r.path.Legacy {
		r.Reply.Array(len(targets))
	}
	for _, t := range targets {
		if t.value.Exists() {
			r.replyValue(t.value, f)
		} else {
			r.Reply.Null()
		}
	}
	return nil
}

package doc

import (
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
)

// place says where a value's bytes are: in a chunk of a box or, without one, in the key's record.
type place struct {
	owner     *box
	chunk     int
	start, at int  // start is that of its name, if it has one
	inside    bool // its parent is packed
}

// Editor changes the document in a key. It stands on one value, and after each
// change it must Seek again. The values that it is given come from a Builder.
type Editor struct {
	key *engine.Key
	// trail leads from the root to the value: first boxed containers, then packed ones.
	trail   []place
	stored  []byte
	builder Builder
}

// Footprint returns the bytes that the Editor holds on to.
func (e *Editor) Footprint() int { return cap(e.stored) + e.builder.Footprint() }

// Set gives a key a whole document, and keeps any deadline.
func (e *Editor) Set(k *engine.Key, v Value) {
	b := v.b
	if b[0] >= tagWideArray {
		e.stored = appendStored(e.stored[:0], v, k.Arena)
		b = e.stored
	}
	if k.Exists() && !Of(k.Value).isBoxed() {
		copy(k.Reform(0, len(b)), b)
		return
	}
	deadline := k.Deadline()
	if copy(k.Create(Type, 0, len(b)), b); deadline != 0 {
		k.SetDeadline(deadline)
	}
}

// Seek goes to a location in a document, and returns what is there, if anything.
func (e *Editor) Seek(k *engine.Key, location []Step) Value {
	e.key, e.trail = k, append(e.trail[:0], place{})
	v := Of(k.Value)
	for level, step := range location {
		e.trail = append(e.trail, e.trail[level])
		p := &e.trail[level+1]
		contentAt := p.at + packedHead
		b := v.find(step, p)
		if b == nil {
			return Value{}
		}
		child := valueAt(b[p.at:], v.arena)
		if p.inside = !v.isBoxed(); p.inside {
			p.start, p.at = p.start+contentAt, p.at+contentAt
		} else {
			p.owner = v.box()
		}
		v = child
	}
	return v
}

func (e *Editor) holder(p *place) []byte {
	if p.owner == nil {
		return e.key.Bytes
	}
	return p.owner.directory(e.key.Arena)[p.chunk].entries(e.key.Arena)
}

func (e *Editor) here() *place { return &e.trail[len(e.trail)-1] }

func (e *Editor) valueIn(p *place) Value { return valueAt(e.holder(p)[p.at:], e.key.Arena) }

func (e *Editor) up() { e.trail = e.trail[:len(e.trail)-1] }

// Replace puts a value in place of this one.
func (e *Editor) Replace(v Value) {
	if old := e.valueIn(e.here()); len(old.b) == len(v.b) && !old.isBoxed() && v.b[0] < tagWideArray {
		copy(old.b, v.b)
		e.key.Changed()
		return
	}
	before := e.key.Arena.Used()
	e.replace(v)
	e.settle(before, nil)
}

func (e *Editor) replace(v Value) {
	p, a := *e.here(), e.key.Arena
	old := e.valueIn(&p)
	switch {
	case p.inside:
		e.up()
		e.splicePacked(p.at, len(old.b), v.b)
	case p.owner == nil:
		e.Set(e.key, v)
	default:
		freeValues(old.b, a)
		e.stored = appendStored(e.stored[:0], v, a)
		p.owner.directory(a)[p.chunk].splice(a, p.at, len(old.b), e.stored)
	}
}

// splicePacked replaces entries of this packed container, at an offset in its holder.
func (e *Editor) splicePacked(at, remove int, insert []byte) {
	top := len(e.trail) - 1
	for e.trail[top].inside {
		top--
	}
	p, growth := &e.trail[top], len(insert)-remove
	b := e.holder(p)
	if lengthOf(b[p.at:])+growth <= packedHead+maxPacked {
		for _, parent := range e.trail[top:] {
			appendHead(b[:parent.at], b[parent.at]&^15, lengthOf(b[parent.at:])-packedHead+growth)
		}
		if p.owner == nil {
			copy(e.key.Splice(at, remove, len(insert)), insert)
		} else {
			p.owner.directory(e.key.Arena)[p.chunk].splice(e.key.Arena, at, remove, insert)
		}
		return
	}
	// The outermost packed container has outgrown its form, and is built anew.
	out := &e.builder
	starts := make([]int, 0, 8)
	for i, parent := range e.trail[top:] {
		end := at
		if next := top + i + 1; next < len(e.trail) {
			end = e.trail[next].at
		}
		starts = append(starts, out.open())
		out.b = append(out.b, b[parent.at+packedHead:end]...)
	}
	out.b = append(out.b, insert...)
	from := at + remove
	for i, parent := range slices.Backward(e.trail[top:]) {
		end := parent.at + lengthOf(b[parent.at:])
		out.b, from = append(out.b, b[from:end]...), end
		out.close(starts[i], b[parent.at]&^15)
	}
	e.trail = e.trail[:top+1]
	e.replace(out.since(starts[0]))
}

// settle counts a change in the boxes above it, and in this one if it is given.
// It packs the outermost that has become small.
func (e *Editor) settle(usedBefore int64, this *box) {
	e.key.Changed()
	e.builder.Reset()
	growth, small := e.key.Arena.Used()-usedBefore, -1
	count := func(x *box, level int) {
		if x.bytes += growth; small < 0 && (x.bytes < maxPacked/2 || x.count == 0) {
			small = level
		}
	}
	for level, p := range e.trail[1:] {
		if !p.inside {
			count(p.owner, level)
		}
	}
	if this != nil {
		count(this, len(e.trail)-1)
	}
	if small >= 0 {
		e.trail = e.trail[:small+1]
		e.Replace(e.builder.Copy(e.valueIn(e.here())))
	}
}

// Append adds UTF-8 text to this string, and returns its new length.
func (e *Editor) Append(text []byte) int {
	v, a := e.valueIn(e.here()), e.key.Arena
	length := len(v.Text())
	if !v.isBoxed() {
		e.Replace(e.builder.String(v.Text(), text))
		e.builder.Reset()
		return length + len(text)
	}
	before, ref := a.Used(), v.ref()
	spliceBlock(a, &ref, lengthBytes+length, lengthBytes+length, 0, len(text))
	copy(a.Bytes(ref, lengthBytes+length, len(text)), text)
	*extension.At[uint32](a, ref) += uint32(len(text))
	v.setRef(ref)
	e.settle(before, nil)
	return length + len(text)
}

// Add appends a member to this object, which lacks that name.
func (e *Editor) Add(name []byte, v Value) {
	p, a := e.here(), e.key.Arena
	object, before, key := e.valueIn(p), a.Used(), e.builder.String(name, nil)
	if !object.isBoxed() {
		e.builder.Copy(v)
		e.splicePacked(p.at+len(object.b), 0, e.builder.b)
		e.settle(before, nil)
		return
	}
	e.stored = appendStored(appendStored(e.stored[:0], key, a), v, a)
	object.box().addMember(a, e.stored)
	e.settle(before, object.box())
}

// Splice replaces remove elements of this array, from an index on, with some values.
func (e *Editor) Splice(index, remove int, values ...Value) {
	p, a := e.here(), e.key.Arena
	array, before := e.valueIn(p), a.Used()
	if !array.isBoxed() {
		for _, v := range values {
			e.builder.Copy(v)
		}
		from := skip(array.content(), index)
		e.splicePacked(p.at+packedHead+from, skip(array.content()[from:], remove), e.builder.b)
		e.settle(before, nil)
		return
	}
	e.stored = e.stored[:0]
	for _, v := range values {
		e.stored = appendStored(e.stored, v, a)
	}
	array.box().spliceElements(a, index, remove, e.stored, len(values))
	e.settle(before, array.box())
}

// Remove takes this value, which is not the root, out of its container. last is the step that led to it.
func (e *Editor) Remove(last Step) {
	p, a := *e.here(), e.key.Arena
	before, end := a.Used(), p.at+len(e.valueIn(&p).b)
	switch e.up(); {
	case p.inside:
		e.splicePacked(p.start, end-p.start, nil)
		e.settle(before, nil)
		return
	case last.Named:
		p.owner.removeMember(a, last.Name)
	case last.Index < 0:
		p.owner.spliceElements(a, max(0, int(p.owner.count)+int(last.Index)), 1, nil, 0)
	default:
		p.owner.spliceElements(a, int(last.Index), 1, nil, 0)
	}
	e.settle(before, p.owner)
}

// Merge applies a patch, as RFC 7396 has it, to the value at a location. It may append to location.
func (e *Editor) Merge(k *engine.Key, location []Step, patch Value) {
	target := e.Seek(k, location)
	k.Changed() // Even an empty patch counts as a write.
	if patch.Kind() != Object {
		e.Replace(patch)
		return
	}
	if target.Kind() != Object {
		e.Replace(EmptyObject)
	}
	for it := patch.Items(); it.Next(); {
		step := Name(it.Key.Text())
		member := append(location, step)
		location = member[:len(location)]
		switch exists, kind := e.Seek(k, member).Exists(), it.Value.Kind(); {
		case kind == Null && exists:
			e.Remove(step)
		case kind == Null:
		case exists && kind != Object:
			e.Replace(it.Value)
		case exists:
			e.Merge(k, member, it.Value)
		case kind != Object:
			e.up()
			e.Add(step.Name, it.Value)
		default:
			e.up()
			e.Add(step.Name, EmptyObject)
			e.Merge(k, member, it.Value)
		}
	}
}

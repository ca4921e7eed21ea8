package arena

// Object is a value in Go's heap that an arena keeps, and counts as its own.
type Object interface {
	// Size returns the heap bytes that it takes, in constant time.
	Size() int
}

// Handle names an Object, and may lie in a block.
type Handle uint32

type objects struct {
	kept  []keptObject
	free  []Handle
	bytes int64
	// locals has each extension's state for the lane.
	locals map[*int]any
}

type keptObject struct {
	Object
	counted int
}

// KeptBytes is what keeping an Object adds to its size.
const KeptBytes = 24

// Keep holds an object until Release or Reset.
func (a *Arena) Keep(object Object) (h Handle) {
	o := &a.objects
	if last := len(o.free) - 1; last >= 0 {
		h, o.free = o.free[last], o.free[:last]
	} else {
		h, o.kept = Handle(len(o.kept)), append(o.kept, keptObject{})
	}
	o.kept[h].Object = object
	a.Recount(h)
	return h
}

// Object returns what was kept.
func (a *Arena) Object(h Handle) Object { return a.objects.kept[h].Object }

// Recount follows a change in an object's size.
func (a *Arena) Recount(h Handle) {
	kept := &a.objects.kept[h]
	size := kept.Size() + KeptBytes
	a.objects.bytes, kept.counted = a.objects.bytes+int64(size-kept.counted), size
}

// Release lets go of an object.
func (a *Arena) Release(h Handle) {
	o := &a.objects
	o.bytes -= int64(o.kept[h].counted)
	if o.kept[h], o.free = (keptObject{}), append(o.free, h); len(o.free) == len(o.kept) {
		o.kept, o.free = nil, nil
	}
}

// Local returns the arena's T for a key. It starts as zero, and again after a Reset.
func Local[T any](a *Arena, key *int) *T {
	local, exists := a.objects.locals[key].(*T)
	if !exists {
		if a.objects.locals == nil {
			a.objects.locals = map[*int]any{}
		}
		local = new(T)
		a.objects.locals[key] = local
	}
	return local
}

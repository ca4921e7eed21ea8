package json

import (
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/json/doc"
)

const (
	errNotAtRoot  engine.Error = "ERR new objects must be created at the root"
	errIndefinite engine.Error = "Err wrong static path"
	errNoElement  engine.Error = "ERR array index out of range"
)

// assignment is a value, and the places that it will go to.
type assignment struct {
	onlyNew, onlyExisting bool // NX and XX
	precision             doc.Precision
	// merging leaves in the targets that lie within others.
	merging bool
	// alone says that it will be carried out straight after it is planned.
	alone bool

	value   doc.Value
	targets []target
	// adding says that the one target does not exist yet.
	adding bool
	// found says that the editor already stands on the one target.
	found bool
}

func (a *assignment) parseOptions(args [][]byte) error {
	for i := 0; i < len(args); i++ {
		conditional := a.merging || a.onlyNew || a.onlyExisting
		switch arg, valued := args[i], i+1 < len(args); {
		case !conditional && engine.Is(arg, "nx"):
			a.onlyNew = true
		case !conditional && engine.Is(arg, "xx"):
			a.onlyExisting = true
		case valued && engine.Is(arg, "format"):
			if i++; string(args[i]) != "JSON" && string(args[i]) != "STRING" {
				return engine.Error("ERR wrong format")
			}
		case valued && !a.merging && engine.Is(arg, "fpha"):
			i++
			known := slices.IndexFunc([]string{"fp64", "fp32", "fp16", "bf16"}, func(name string) bool { return engine.Is(args[i], name) })
			if known < 0 {
				return engine.Error("ERR invalid FPHA type")
			}
			a.precision = [...]doc.Precision{doc.FP64, doc.FP32, doc.FP16, doc.BF16}[known]
		default:
			return engine.ErrSyntax
		}
	}
	return nil
}

// plan opens the key at an index, and takes the path and the value after it. It changes nothing.
func (r *request) plan(a *assignment, at int) (err error) {
	if err = r.opened(r.Write(r.Args[at], doc.Type)); err != nil {
		return err
	}
	if err = r.parsePath(at + 1); err != nil {
		return err
	}
	var depth int
	if a.value, depth, err = r.builder.Parse(r.Args[at+2], a.precision); err != nil {
		return err
	}
	if err = r.findPlaces(a); err != nil {
		return err
	}
	for _, t := range a.targets {
		if len(t.location)+depth > doc.MaxDepth {
			return errDeep
		}
	}
	if r.path.IsRoot() && !a.merging {
		r.root = doc.Value{} // It takes no room from what replaces it.
	}
	return r.reserve(len(a.targets), a.value.Size())
}

func (r *request) findPlaces(a *assignment) (err error) {
	steps, definite := r.path.Definite()
	switch {
	case !r.root.Exists() && a.onlyExisting:
		return nil
	case !r.root.Exists() && !r.path.IsRoot():
		return errNotAtRoot
	case !r.root.Exists():
		a.targets, a.adding = r.soleTarget(nil), true
		return nil
	case a.merging:
		a.targets, err = r.locate()
	case a.alone && definite && r.editor.Seek(r.key, steps).Exists():
		a.targets, a.found = r.soleTarget(steps), true
	default:
		a.targets, err = r.locateOutermost()
	}
	switch {
	case err != nil:
		return err
	case a.onlyNew && !definite:
		return errIndefinite
	case len(a.targets) > 0 && a.onlyNew:
		a.targets = nil
	case len(a.targets) > 0 || a.onlyExisting:
	case !definite:
		return errIndefinite
	case !steps[len(steps)-1].Named:
		return errNoElement
	default:
		if parent := r.editor.Seek(r.key, steps[:len(steps)-1]); parent.Exists() && parent.Kind() == doc.Object {
			a.targets, a.adding = r.soleTarget(slices.Clone(steps)), true
		}
	}
	return nil
}

func (r *request) soleTarget(location []doc.Step) []target {
	r.targets = append(r.targets, target{location: location})
	return r.targets[len(r.targets)-1:]
}

// assign carries a plan out on the open key, and reports whether it found a place.
// Within JSON.MSET, an earlier assignment may have taken a place away or filled it.
func (r *request) assign(a *assignment) (assigned bool) {
	for _, t := range a.targets {
		switch last := len(t.location) - 1; {
		case t.twin && a.merging:
		case a.merging && !a.adding:
			r.editor.Merge(r.key, t.location, a.value)
		case last < 0:
			r.editor.Set(r.key, a.value)
		case a.found || r.editor.Seek(r.key, t.location).Exists():
			r.editor.Replace(a.value)
		default:
			parent := r.editor.Seek(r.key, t.location[:last])
			if !a.adding || !parent.Exists() || parent.Kind() != doc.Object {
				continue
			}
			r.editor.Add(t.location[last].Name, a.value)
		}
		assigned = true
	}
	return assigned
}

func set(r *request) error   { return r.setOrMerge("json.set", false) }
func merge(r *request) error { return r.setOrMerge("json.merge", true) }

func (r *request) setOrMerge(event string, merging bool) error {
	a := assignment{merging: merging, alone: true}
	if err := a.parseOptions(r.Args[4:]); err != nil {
		return err
	}
	if err := r.plan(&a, 1); err != nil {
		return err
	}
	if !r.assign(&a) {
		return r.null()
	}
	r.notify(event)
	r.Reply.OK()
	return nil
}

// mset finds every path in the documents as they were before it, as Redis does.
func mset(r *request) error {
	if len(r.Args)%3 != 1 {
		return engine.ErrArity(r.Command.Name)
	}
	assignments := make([]assignment, len(r.Args)/3)
	for i := range assignments {
		if err := r.plan(&assignments[i], 1+3*i); err != nil {
			return err
		}
		r.key.Close()
	}
	for i := range assignments {
		r.key = r.WriteAny(r.DB, r.Args[1+3*i])
		if r.assign(&assignments[i]) {
			r.notify("json.mset")
		}
		r.key.Close()
	}
	r.Reply.OK()
	return nil
}

// del also deletes a key whose root it leaves empty, as Redis does.
func del(r *request) error {
	if err := r.write(2); err != nil {
		return err
	}
	var targets []target
	if r.root.Exists() {
		var err error
		if targets, err = r.locateOutermost(); err != nil {
			return err
		}
	}
	if len(targets) > 0 {
		if !r.path.IsRoot() {
			for _, t := range targets {
				r.editor.Seek(r.key, t.location)
				r.editor.Remove(t.location[len(t.location)-1])
			}
		}
		if r.path.IsRoot() || doc.Of(r.key.Value).Len() == 0 {
			r.key.Delete()
		}
		r.notify("json.del")
	}
	r.Reply.Int(len(targets))
	return nil
}

func clearValues(r *request) error {
	if err := r.atMost(3); err != nil {
		return err
	}
	if err := r.write(2); err != nil {
		return err
	}
	cleared := 0
	r.path.Legacy = false
	_, err := r.apply(&update{
		event: "json.clear",
		suits: func(k doc.Kind) bool { return k.IsNumber() || k.IsContainer() },
	}, &edit{
		change: func(_ *target, v doc.Value) (doc.Value, bool) {
			blank := doc.Zero
			switch v.Kind() {
			case doc.Array:
				blank = doc.EmptyArray
			case doc.Object:
				blank = doc.EmptyObject
			}
			if blank.Equal(v, false) {
				return blank, false
			}
			r.editor.Replace(blank)
			cleared++
			return blank, true
		},
	})
	if err == nil {
		r.Reply.Int(cleared)
	}
	return err
}

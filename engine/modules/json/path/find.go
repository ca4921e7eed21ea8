package path

import (
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/json/doc"
)

// A step is about the work of visiting one value. A Finder may take baseSteps, and
// stepsPerByte more for each byte of the documents that it is given.
const (
	baseSteps    = 4_000_000
	stepsPerByte = 16
	bytesPerStep = 128

	maxMatches = 4_000_000
	// maxLocated bounds the sum of the depths of the matches whose locations are kept.
	maxLocated = 4 * maxMatches
)

// The refusals of a path that is valid.
const (
	ErrTooCostly engine.Error = "ERR the path takes too much work for a document of this size"
	ErrTooMany   engine.Error = "ERR the path matches too many values"
)

// Match is a value that a path leads to.
type Match struct {
	doc.Value
	from, to int32
}

// Finder evaluates paths, within one allowance of work. It must be Reset before use.
type Finder struct {
	work    int
	bounded bool
	err     error

	root    doc.Value
	matches []Match
	// While filtering, what is found goes to operands.
	filtering int
	operands  []doc.Value
	patterns  map[string]pattern

	locating  bool
	trail     []doc.Step
	copied    int // how much of the trail has its names in names
	names     []byte
	locations []doc.Step
}

// Reset forgets all matches and locations, and renews the allowance. The work that a
// path takes depends on how a node has laid the document out, so a command from the
// log must not be bounded.
func (f *Finder) Reset(bounded bool) {
	f.work, f.bounded, f.err, f.patterns = baseSteps, bounded, nil, nil
	f.matches, f.names, f.locations = f.matches[:0], f.names[:0], f.locations[:0]
	if !bounded {
		f.work = math.MaxInt / 2
	}
}

// Footprint returns about how many bytes the Finder holds on to.
func (f *Finder) Footprint() int {
	return 40*(cap(f.matches)+cap(f.operands)+cap(f.locations)) + cap(f.names)
}

// Admit adds a document's share to the allowance.
func (f *Finder) Admit(root doc.Value) { f.work += stepsPerByte * root.Size() }

// Spend takes steps from the allowance, and reports whether it held out.
func (f *Finder) Spend(steps int) bool {
	f.work -= steps
	return f.work >= 0
}

// Find returns a path's matches in order. They are valid until Reset, and their
// values until the document changes.
func (f *Finder) Find(p *Path, root doc.Value) ([]Match, error) { return f.find(p, root, false) }

// Locate is Find that keeps each match's Location.
func (f *Finder) Locate(p *Path, root doc.Value) ([]Match, error) { return f.find(p, root, true) }

// Location returns the steps to a match from Locate. No index is negative, and changes
// to the document leave them intact.
func (f *Finder) Location(m Match) []doc.Step { return f.locations[m.from:m.to:m.to] }

func (f *Finder) find(p *Path, root doc.Value, locating bool) ([]Match, error) {
	start := len(f.matches)
	f.root, f.locating = root, locating
	if f.visit(p.segments, root); f.err == nil && f.work < 0 {
		f.err = ErrTooCostly
	}
	return f.matches[start:], f.err
}

func (f *Finder) found(v doc.Value) {
	switch {
	case f.bounded && (len(f.matches)+len(f.operands) >= maxMatches || len(f.locations) >= maxLocated):
		f.err, f.work = ErrTooMany, -1
	case f.filtering > 0:
		f.operands = append(f.operands, v)
	default:
		for ; f.copied < len(f.trail); f.copied++ {
			step := &f.trail[f.copied]
			f.names = append(f.names, step.Name...)
			step.Name = f.names[len(f.names)-len(step.Name):]
			f.Spend(len(step.Name) / 4)
		}
		from := len(f.locations)
		f.locations = append(f.locations, f.trail...)
		f.matches = append(f.matches, Match{v, int32(from), int32(len(f.locations))})
		f.Spend(2 + len(f.trail))
	}
}

func (f *Finder) tracking() bool { return f.locating && f.filtering == 0 }

func (f *Finder) leave() {
	f.trail = f.trail[:len(f.trail)-1]
	f.copied = min(f.copied, len(f.trail))
}

// visitItem goes on from the value on which it stands.
func (f *Finder) visitItem(segments []segment, it *doc.Items, index int) {
	if !f.tracking() {
		f.visit(segments, it.Value)
		return
	}
	if it.Key.Exists() {
		f.trail = append(f.trail, doc.Name(it.Key.Text()))
	} else {
		f.trail = append(f.trail, doc.Step{Index: int32(index)})
	}
	f.visit(segments, it.Value)
	f.leave()
}

func (f *Finder) visitChild(segments []segment, v doc.Value, step doc.Step) {
	f.Spend(1 + (v.SearchBytes()+len(step.Name))/bytesPerStep)
	child := v.Child(step)
	if !child.Exists() {
		return
	}
	if !f.tracking() {
		f.visit(segments, child)
		return
	}
	if step.Index < 0 {
		step.Index = int32(bound(step.Index, v.Len()))
	}
	f.trail = append(f.trail, step)
	f.visit(segments, child)
	f.leave()
}

func bound(index int32, length int) int {
	if index < 0 {
		return max(0, length+int(index))
	}
	return min(int(index), length)
}

func (f *Finder) visit(segments []segment, v doc.Value) {
	if !f.Spend(1) {
		return
	}
	if len(segments) == 0 {
		f.found(v)
		return
	}
	if !v.Kind().IsContainer() {
		return
	}
	s, rest := &segments[0], segments[1:]
	switch s.selector {
	case selectOne:
		f.visitChild(rest, v, s.step)
	case selectUnion:
		for i := 0; i < len(s.union) && f.work >= 0; i++ {
			f.visitChild(rest, v, s.union[i])
		}
	case selectSlice:
		f.visitSlice(s, rest, v)
	default:
		it := v.Items()
		for i := 0; f.work >= 0 && it.Next(); i++ {
			if s.filter == nil || f.passes(s.filter, it.Value) {
				f.visitItem(rest, &it, i)
			}
		}
	}
	if s.descend {
		it := v.Items()
		for i := 0; f.work >= 0 && it.Next(); i++ {
			f.visitItem(segments, &it, i)
		}
	}
}

func (f *Finder) visitSlice(s *segment, rest []segment, v doc.Value) {
	if v.Kind() != doc.Array {
		return
	}
	f.Spend(v.SearchBytes() / bytesPerStep)
	length := v.Len()
	start, end := bound(s.start, length), bound(s.end, length)
	it := v.ItemsFrom(start)
	for i := start; i < end && f.Spend(1) && it.Next(); i++ {
		if (i-start)%int(s.stride) == 0 {
			f.visitItem(rest, &it, i)
		}
	}
}

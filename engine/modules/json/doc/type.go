package doc

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"unicode/utf8"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
)

// The versions of RedisJSON's format. It never saved a version 1.
const (
	versionNodes       = 0
	versionIndexedText = 2
	versionText        = 3
	versionCBOR        = 4
)

// Type is that of the keys that hold documents.
var Type engine.Type

func init() {
	Type = extension.NewType(extension.Type{
		Name: "ReJSON-RL", Version: versionCBOR, Save: save, Load: load, Follow: follow,
		Free:    func(v engine.Value) { freeValues(v.Bytes, v.Arena) },
		Size:    func(v engine.Value) int { return Of(v).Size() - len(v.Bytes) },
		Compact: func(v engine.Value, at extension.Cursor) bool { return !Of(v).isBoxed() || Of(v).compact(at) },
	})
}

// Of returns the root of the document in a value of Type.
func Of(v engine.Value) Value { return Value{v.Bytes, v.Arena} }

// follow prefetches the part of a packed document that the engine leaves, or a box.
func follow(t *engine.Trail, _ int, _ []byte) (more bool) {
	const lineBytes, prefetched = 64, 448
	head := *extension.Glance[[wideHead]byte](t.Arena, t.Ref, t.Offset)
	if v := (Value{b: head[:]}); v.isBoxed() {
		t.Arena.Prefetch(v.ref(), 0)
		return false
	}
	for at, end := prefetched, min(lengthOf(head[:]), maxPacked); at < end+lineBytes-1; at += lineBytes {
		t.Arena.Prefetch(t.Ref, t.Offset+uint32(at))
	}
	return false
}

// transfer is the memory that saving or loading one document uses.
type transfer struct {
	builder Builder
	editor  Editor
}

var transfers = sync.Pool{New: func() any { return new(transfer) }}

func (t *transfer) release() {
	if t.builder.Reset(); t.builder.Footprint()+t.editor.Footprint() <= 1<<20 {
		transfers.Put(t)
	}
}

func save(to *extension.Encoder, v engine.Value) {
	t := transfers.Get().(*transfer)
	defer t.release()
	t.builder.b = appendCBOR(t.builder.b, Of(v))
	to.Bytes(t.builder.b)
}

var (
	errDamaged = errors.New("the JSON document is damaged")
	errDeep    = fmt.Errorf("the JSON document nests more than %d levels deep", MaxDepth)
	errLarge   = engine.Error("ERR the JSON document is too large")
)

func load(from *extension.Decoder, k *engine.Key) (err error) {
	t := transfers.Get().(*transfer)
	defer t.release()
	b := &t.builder
	switch b.depth = 0; from.Version() {
	case versionNodes:
		err = b.loadNode(from)
	case versionIndexedText, versionText:
		_, _, err = b.Parse(from.Bytes(), 0)
		if from.Version() == versionIndexedText && from.Uint() > 0 {
			from.Bytes() // An index and a field of a search feature that was withdrawn.
			from.Bytes()
		}
	case versionCBOR:
		err = b.loadCBOR(from.Bytes())
	default:
		err = fmt.Errorf("version %d of the JSON format is not supported", from.Version())
	}
	if err == nil {
		t.editor.Set(k, b.since(0))
	}
	return err
}

func (b *Builder) loadString(text []byte) error {
	if b.String(text, nil); !utf8.Valid(text) {
		return errDamaged
	}
	return nil
}

// loadFloat takes what JSON cannot express for null, as Redis does.
func (b *Builder) loadFloat(x float64, p Precision) {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		b.b = append(b.b, tagNull)
	} else {
		b.rounded(x, p)
	}
}

// loadContainer calls entry for each of a claimed number of elements or members.
func (b *Builder) loadContainer(kind Kind, count uint64, entry func() error) error {
	if b.depth == MaxDepth {
		return errDeep
	}
	start := b.open()
	for range count {
		if err := entry(); err != nil {
			return err
		}
		if len(b.b) > maxBuilt {
			return errLarge
		}
	}
	if kind == Object {
		b.closeObject(start, int(count))
	} else {
		b.close(start, tagArray)
	}
	return nil
}

// loadNode reads the format of RedisJSON 1, which has fields for each value.
func (b *Builder) loadNode(from *extension.Decoder) error {
	const (
		null = 1 << iota
		text
		float
		integer
		boolean
		object
		array
		member
	)
	switch from.Uint() {
	case null:
		b.b = append(b.b, tagNull)
	case text:
		return b.loadString(from.Bytes())
	case float:
		b.loadFloat(from.Float64(), FP64)
	case integer:
		b.Int(from.Int())
	case boolean:
		if flag := from.Bytes(); len(flag) > 0 && flag[0] == '1' {
			b.Copy(True)
		} else {
			b.Copy(False)
		}
	case object:
		return b.loadContainer(Object, from.Uint(), func() error {
			if from.Uint() != member || b.loadString(from.Bytes()) != nil {
				return errDamaged
			}
			return b.loadNode(from)
		})
	case array:
		return b.loadContainer(Array, from.Uint(), func() error { return b.loadNode(from) })
	default:
		return errDamaged
	}
	return nil
}

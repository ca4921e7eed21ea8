package rdb

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
)

// A module's value is an id, which packs the nine letters of its type's name
// and a version, and then tagged fields up to an end tag.
const (
	moduleLetters     = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	moduleNameLength  = 9
	moduleVersionBits = 10

	firstModuleKind Kind = 0x80
)

// FieldTag says what a field of a module's value holds.
type FieldTag uint8

// The tags. An Item has a float in Score and a string in Member.
const (
	FieldEnd FieldTag = iota
	FieldSigned
	FieldUnsigned
	FieldFloat
	FieldDouble
	FieldString
)

// IsModule reports whether RegisterModule gave the kind.
func (k Kind) IsModule() bool { return k >= firstModuleKind }

// ModuleName returns what a module's kind was registered as, or "".
func (k Kind) ModuleName() string {
	if !k.IsModule() {
		return ""
	}
	return moduleNames[k-firstModuleKind]
}

var moduleNames []string

// RegisterModule returns the Kind of a module's type, such as "ReJSON-RL", whose
// values are refused until then. Call it while packages are being initialized.
func RegisterModule(name string) Kind {
	if len(name) != moduleNameLength || strings.Trim(name, moduleLetters) != "" || slices.Contains(moduleNames, name) {
		panic(fmt.Sprintf("rdb: cannot register the module type %q", name))
	}
	moduleNames = append(moduleNames, name)
	return firstModuleKind + Kind(len(moduleNames)-1)
}

// AppendModuleHead begins a value of a registered Kind. Each field is its tag, by
// AppendLen, and then its content. FieldEnd follows the last.
func AppendModuleHead(b []byte, kind Kind, version int) []byte {
	var id uint64
	for _, letter := range moduleNames[kind-firstModuleKind] {
		id = id<<6 | uint64(strings.IndexRune(moduleLetters, letter))
	}
	return AppendUint(b, id<<moduleVersionBits|uint64(version))
}

func moduleName(id uint64) string {
	var name [moduleNameLength]byte
	for i := range name {
		name[i] = moduleLetters[id>>(58-6*i)&63]
	}
	return string(name[:])
}

// moduleState is what a Value knows of a module's value beside its items.
type moduleState struct {
	version int
	tag     FieldTag
	bits    uint64
}

// ModuleVersion returns the version of its encoding that a module's value has.
func (v *Value) ModuleVersion() int { return v.module.version }

// ModuleField returns the tag of the last item that Next returned, and its bits
// if it is an integer.
func (v *Value) ModuleField() (FieldTag, uint64) { return v.module.tag, v.module.bits }

func (v *Value) openModule() {
	id := v.in.length()
	index := slices.Index(moduleNames, moduleName(id))
	if index < 0 {
		v.in.fail(fmt.Errorf("the module type %q is %w", moduleName(id), ErrUnsupported))
		return
	}
	v.Kind, v.typ, v.packing, v.left = firstModuleKind+Kind(index), typeModule, unpacked, 1
	v.module.version = int(id & (1<<moduleVersionBits - 1))
}

func (v *Value) nextModuleField() (item Item, ok bool) {
	tag := v.in.length()
	switch v.module.tag, v.module.bits = FieldTag(min(tag, math.MaxUint8)), 0; v.module.tag {
	case FieldEnd:
		v.left = 0
		return item, false
	case FieldSigned, FieldUnsigned:
		v.module.bits = v.in.length()
	case FieldFloat:
		item.Score = float64(math.Float32frombits(binary.LittleEndian.Uint32(v.in.fixed(4))))
	case FieldDouble:
		item.Score = math.Float64frombits(binary.LittleEndian.Uint64(v.in.fixed(8)))
	case FieldString:
		item.Member = v.in.string(&v.member)
	default:
		v.in.fail(fmt.Errorf("unknown tag %d in a module's value", tag))
	}
	return item, v.in.err == nil
}

package rdb

import (
	"bytes"
	"fmt"
	"strings"
)

// DefinitionsField is the auxiliary field that holds one of our modules' definitions,
// in its first format. Redis passes over it.
const DefinitionsField = "shoal-definitions-1"

// Of the modules that ship with Redis, only search saves records beside the keys.
// Each has a count, or nothing, and then that many things that start with their names.
// Some versions save them even when there is nothing to list.
var searchRecords = map[string]struct{ things, command string }{
	"ft_index0": {"indexes", "FT.CREATE"},
	"scdtype00": {"dictionaries", "FT.DICTADD"},
}

// readModuleAux passes over a record of the search module's, and warns of what it held.
func (r *Reader) readModuleAux() {
	module := moduleName(r.in.length())
	record, known := searchRecords[module]
	if !known {
		r.in.fail(fmt.Errorf("the data of the module type %q is %w", module, ErrUnsupported))
		return
	}
	fields := Value{in: &r.in}
	fields.nextModuleField() // whether it comes before the keys or after
	fields.nextModuleField()
	_, count := fields.ModuleField()
	var finder nameFinder
	for fields.module.tag != FieldEnd && r.in.err == nil {
		item, _ := fields.nextModuleField()
		finder.take(fields.module.tag, fields.module.bits, item.Member)
	}
	if count == 0 || r.in.err != nil || r.Warn == nil {
		return
	}
	names := strings.Join(finder.names, ", ")
	if uint64(len(finder.names)) != count && len(finder.names) > 0 {
		names = fmt.Sprintf("%s and %d more", finder.names[0], count-1)
	}
	r.Warn(fmt.Sprintf("the file's search %s are not carried over (%s); create them again with %s", record.things, names, record.command))
}

// nameFinder picks the names out of a list of indexes, whose layout differs
// between versions. The first is certain. Each other comes after its predecessor's
// kind of document, and before its own flags, count of fields and first field.
type nameFinder struct {
	names []string
	// candidate is the last string, and numbers counts the fitting fields since.
	candidate string
	numbers   int
	seeking   bool
}

func (f *nameFinder) take(tag FieldTag, bits uint64, text []byte) {
	const mostNames = 1000
	switch {
	case tag == FieldUnsigned && (f.numbers == 0 && bits > 1 || f.numbers == 1 && bits > 0):
		f.numbers++
	case tag != FieldString:
		f.numbers = -1
	default:
		if f.seeking && f.numbers == 2 && len(f.names) < mostNames {
			f.names, f.seeking = append(f.names, f.candidate), false
		}
		f.candidate, f.numbers = fmt.Sprintf("%.100q", bytes.TrimSuffix(text, []byte{0})), 0
		if f.names == nil {
			f.names = []string{f.candidate}
		} else if f.candidate == `"HASH"` || f.candidate == `"JSON"` {
			f.seeking = true
		}
	}
}

package rdb

import (
	"bytes"
	"fmt"
)

// Of the modules that ship with Redis, only search saves records beside the keys.
// Each has a count, or nothing, and then that many things that start with their names.
// Some versions save them even when there is nothing to list.
var searchRecords = map[string]string{"ft_index0": "search index", "scdtype00": "search dictionary"}

// readModuleAux passes over a module's record if it holds nothing of the user's.
func (r *Reader) readModuleAux() {
	module := moduleName(r.in.length())
	lists, known := searchRecords[module]
	if !known {
		r.in.fail(fmt.Errorf("the data of the module type %q is %w", module, ErrUnsupported))
		return
	}
	fields := Value{in: &r.in}
	fields.nextModuleField() // whether it comes before the keys or after
	for {
		item, more := fields.nextModuleField()
		if !more {
			return
		}
		if tag, count := fields.ModuleField(); tag != FieldUnsigned || count != 0 {
			if tag == FieldUnsigned {
				item, _ = fields.nextModuleField()
			}
			r.in.fail(fmt.Errorf("the %s %.100q (module type %q) is %w", lists, bytes.TrimSuffix(item.Member, []byte{0}), module, ErrUnsupported))
			return
		}
	}
}

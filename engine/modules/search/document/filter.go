package document

import (
	"github.com/shoal/shoal/engine/modules/search/expr"
	"github.com/shoal/shoal/engine/modules/search/schema"
)

// Filter is an index's FILTER. A nil one lets every key in.
type Filter struct {
	program    *expr.Program
	properties []property
}

type property struct {
	schema.Source
	field *schema.Field
	isKey bool
}

// NewFilter compiles that of a definition.
func NewFilter(x *schema.Index) (f *Filter, err error) {
	if x.Filter == "" {
		return nil, nil
	}
	f = new(Filter)
	f.program, err = expr.Compile(x.Filter, expr.Scope{Lenient: true, Property: func(name string) (int, error) {
		source, field := x.Resolve([]byte(name))
		f.properties = append(f.properties, property{source, field, name == "__key"})
		return len(f.properties) - 1, nil
	}})
	return f, err
}

// Passes reports whether the open key belongs in an index with a filter.
func (r *Reader) Passes(f *Filter) bool {
	if lasts := r.schema.JSON || r.hasLiveField(); !lasts || f == nil {
		return lasts
	}
	for i := range f.properties {
		value := expr.String(r.key.Name())
		if p := &f.properties[i]; !p.isKey {
			value, _ = r.Load(&p.Source, p.field)
		}
		r.items = append(r.items, value)
	}
	return f.program.Holds(r.items, &r.scratch)
}

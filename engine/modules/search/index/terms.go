package index

import (
	"github.com/shoal/shoal/engine/modules/search/query"
)

// Tags visits a field's tags, with how many documents have each. One may come more than once.
func (v View) Tags(field int, visit func(tag string, documents int)) error {
	return v.each(field, &pattern{mask: query.AllFields, fits: func([]byte) (bool, int) { return true, 0 }}, visit)
}

// Near does the same for the words within some edits of one.
func (v View) Near(word []byte, distance int, fields query.Mask, visit func(word string, documents int)) error {
	return v.each(-1, newPattern(&query.Node{Kind: query.Fuzzy, Distance: uint8(distance)}, word, fields, 0), visit)
}

func (v View) each(tagField int, p *pattern, visit func(string, int)) error {
	for _, v.slice = range v.slices {
		v.expand(tagField, p, p.mask, visit)
	}
	return v.err
}

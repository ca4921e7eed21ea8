package search

import (
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/search/schema"
)

// sheet is a map that is being written, whose size is known only at its end.
type sheet struct {
	w *extension.Reply
	// members counts names and values. In RESP2 it may be odd.
	members int
}

func (s sheet) write(fill func(*sheet)) {
	mark := s.w.Mark()
	fill(&s)
	s.w.Before(mark, func() {
		if s.w.RESP3 {
			s.w.Map(s.members / 2)
		} else {
			s.w.Array(s.members)
		}
	})
}

func (s *sheet) name(name string) *extension.Reply {
	s.w.Status(name)
	s.members += 2
	return s.w
}

func (s *sheet) text(name, value string) { s.name(name).BulkString(value) }

func (s *sheet) int(name string, value int64) { s.name(name).Int64(value) }

func (s *sheet) float(name string, value float64) { s.name(name).Double(value) }

func (s *sheet) nest(name string, fill func(*sheet)) { sheet{w: s.name(name)}.write(fill) }

func (s *sheet) list(name string, items []string) {
	s.name(name).Array(len(items))
	for _, item := range items {
		s.w.BulkString(item)
	}
}

func (s *sheet) eachField(name string, x *liveIndex, fill func(*sheet, *schema.Field)) {
	s.name(name).Array(len(x.Fields))
	for _, f := range x.Fields {
		sheet{w: s.w}.write(func(field *sheet) {
			field.text("identifier", string(f.Identifier))
			field.text("attribute", f.Name)
			fill(field, f)
		})
	}
}

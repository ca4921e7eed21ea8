package search

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/search/expr"
)

func (f *finding) reply() error {
	hits, err := f.ranking.finish()
	if err != nil {
		return err
	}
	w, page := f.Reply, f.page(hits)
	members := 1
	for _, sent := range [...]bool{f.withScores, f.withPayloads, f.withSortKeys, !f.noContent} {
		if sent {
			members++
		}
	}
	if w.RESP3 {
		w.Map(5)
		w.Status("attributes")
		w.Array(0)
		w.Status("format")
		w.Status(map[bool]string{false: "STRING", true: "EXPAND"}[f.expand])
		w.Status("results")
		w.Array(len(page))
	} else {
		w.Array(1 + members*len(page))
		w.Int(f.ranking.total)
	}
	for _, h := range page {
		if len(h.row) != len(f.table.columns) {
			return expr.ErrCorrupt
		} else if err := f.replyHit(h, members); err != nil {
			return err
		}
	}
	if w.RESP3 {
		w.Status("total_results")
		w.Int(f.ranking.total)
		w.Status("warning")
		w.Array(0)
	}
	return nil
}

func (f *finding) replyHit(h *hit, members int) error {
	w, row := f.Reply, h.row
	label := func(sent bool, name string) bool {
		if sent && w.RESP3 {
			w.Status(name)
		}
		return sent
	}
	last := func() (v *expr.Value) {
		v, row = &row[len(row)-1], row[:len(row)-1]
		return v
	}
	if w.RESP3 {
		w.Map(members + 1)
	}
	label(true, "id")
	w.BulkString(h.name)
	if label(f.withScores, "score") && f.explainScore {
		w.Array(2)
		w.Double(f.ranking.scoreOf(h))
		last().Write(w, false)
	} else if f.withScores {
		w.Double(f.ranking.scoreOf(h))
	}
	if label(f.withPayloads, "payload") {
		last().Write(w, false)
	}
	if label(f.withSortKeys, "sortkey") {
		replySortKey(w, &h.key)
	}
	if label(!f.noContent, "extra_attributes") {
		if err := f.replyContent(row); err != nil {
			return err
		}
	}
	if label(w.RESP3, "values") {
		w.Array(0)
	}
	return nil
}

func replySortKey(w *extension.Reply, key *expr.Value) {
	switch x, _ := key.Float(); key.Kind() {
	case expr.KindNumber:
		w.BulkString("#" + strconv.FormatFloat(x, 'g', 17, 64))
	case expr.KindString:
		w.BulkString("$" + string(key.Text()))
	default:
		w.Null()
	}
}

func (f *finding) replyContent(row []expr.Value) error {
	pairs := f.table.pairs[:0]
	for i, name := range f.names {
		if row[i].Kind() != expr.KindMissing {
			pairs = append(pairs, expr.String(name), row[i])
		}
	}
	if named := len(pairs); len(row) > len(f.names) {
		for pair := range slices.Chunk(row[len(f.names)].Items(), 2) {
			if !hasName(pairs[:named], pair[0].Text()) {
				pairs = append(pairs, pair...)
			}
		}
	}
	if f.table.pairs = pairs; f.marking.wanted() {
		if err := f.checkTime(); err != nil {
			return err
		}
		f.marking.mark(f, pairs)
	}
	content := expr.Map(pairs)
	content.Write(f.Reply, f.expand)
	return nil
}

func hasName(pairs []expr.Value, name []byte) bool {
	for i := 0; i < len(pairs); i += 2 {
		if bytes.Equal(pairs[i].Text(), name) {
			return true
		}
	}
	return false
}

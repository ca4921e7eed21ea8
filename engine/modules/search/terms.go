package search

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/index"
	"github.com/shoal/shoal/engine/modules/search/query"
	"github.com/shoal/shoal/engine/modules/search/text"
	"github.com/shoal/shoal/engine/modules/search/words"
)

// wordCounts is how many documents have each of some words or tags.
type wordCounts map[string]int

func (w wordCounts) add(word string, documents int) { w[word] += documents }

func (w wordCounts) encode(out *wire) {
	out.putInt(len(w))
	for word, documents := range w {
		out.putText(word)
		out.putInt(documents)
	}
}

func (w wordCounts) absorb(in *wire) error {
	for range in.count() {
		w.add(in.text(), in.int())
	}
	return nil
}

// tagListing is FT.TAGVALS.
type tagListing struct {
	request
	wordCounts
	field int
}

func newTagListing(*engine.Call) (job, error) { return &tagListing{wordCounts: wordCounts{}}, nil }

func (t *tagListing) read(args [][]byte) error {
	f := t.x.Field(args[0])
	if f == nil {
		return engine.Error("SEARCH_ATTR_BAD No such field")
	} else if f.Kind != query.TagField {
		return engine.Error("SEARCH_ATTR_BAD Not a tag field")
	}
	t.field, t.lastField = f.Number, f.Number
	return nil
}

func (t *tagListing) run(bool) error {
	return t.eachView(func(view index.View) error { return view.Tags(t.field, t.add) })
}

func (t *tagListing) reply() error {
	t.Reply.Set(len(t.wordCounts))
	for _, tag := range slices.Sorted(maps.Keys(t.wordCounts)) {
		t.Reply.BulkString(tag)
	}
	return nil
}

// spellCheck is FT.SPELLCHECK.
type spellCheck struct {
	request
	distance         int
	include, exclude [][]byte
	// near has the index's words for each of terms.
	terms     [][]byte
	fields    []query.Mask
	near      []wordCounts
	documents int
}

func newSpellCheck(*engine.Call) (job, error) { return &spellCheck{distance: 1}, nil }

func (s *spellCheck) read(rest [][]byte) error {
	const maxDistance = 4
	args := &words.Reader{Rest: rest[1:]}
	for args.More() {
		switch {
		case args.Take("distance"):
			s.distance = args.Int("DISTANCE", 1, maxDistance)
		case !args.Take("terms"):
			s.readOption(args)
		case args.Take("include"):
			s.include = append(s.include, args.Next("TERMS"))
		case args.Take("exclude"):
			s.exclude = append(s.exclude, args.Next("TERMS"))
		default:
			args.Fail(engine.Error("bad format, exclude/include operation was not given"))
		}
	}
	if args.Err != nil {
		return args.Err
	}
	tree, err := s.parse(rest[0])
	if err != nil {
		return err
	}
	s.lastField = len(s.x.Fields)
	seen := map[string]bool{}
	tree.Walk(func(n *query.Node) bool {
		if n.Kind == query.Term && !seen[string(n.Text)] {
			seen[string(n.Text)], s.terms, s.near = true, append(s.terms, n.Text), append(s.near, wordCounts{})
			s.fields = append(s.fields, n.Mask)
		}
		return n.Kind != query.Tag
	})
	return nil
}

func (s *spellCheck) run(bool) error {
	return s.eachView(func(view index.View) (err error) {
		s.documents += view.Count()
		for i := 0; i < len(s.terms) && err == nil; i++ {
			err = view.Near(s.terms[i], s.distance, s.fields[i], s.near[i].add)
		}
		return err
	})
}

func (s *spellCheck) encode(out *wire) {
	out.putInt(s.documents)
	for _, near := range s.near {
		near.encode(out)
	}
}

func (s *spellCheck) absorb(in *wire) (err error) {
	s.documents += in.int()
	for _, near := range s.near {
		err = cmp.Or(err, near.absorb(in))
	}
	return err
}

func (s *spellCheck) wordsOf(dictionaries [][]byte) (all [][]byte, err error) {
	for _, name := range distinct(dictionaries) {
		words, err := s.node.catalog.Load().dictionary(name)
		if err != nil || len(words) == 0 {
			return nil, cmp.Or[error](err, engine.Error("Dict does not exist: "+engine.Quotable(name)))
		}
		all = append(all, words...)
	}
	return distinct(all), nil
}

func (s *spellCheck) reply() error {
	included, err := s.wordsOf(s.include)
	if err != nil {
		return err
	}
	excluded, err := s.wordsOf(s.exclude)
	if err != nil {
		return err
	}
	var misspelt []int
	for i, term := range s.terms {
		if _, known := slices.BinarySearchFunc(excluded, term, bytes.Compare); known || s.near[i][string(term)] > 0 {
			continue
		} else if err := s.checkTime(); err != nil {
			return err
		}
		misspelt = append(misspelt, i)
		fuzzy := text.NewFuzzy(term, s.distance)
		for _, word := range included {
			if _, ok, _ := fuzzy.Match(text.Fold(word)); ok {
				s.near[i].add(string(word), 0)
			}
		}
	}
	if w := s.Reply; w.RESP3 {
		w.Map(1)
		w.Status("results")
		w.Map(len(misspelt))
	} else {
		w.Array(len(misspelt))
	}
	for _, i := range misspelt {
		s.replyTerm(s.terms[i], s.near[i])
	}
	return nil
}

func (s *spellCheck) replyTerm(term []byte, near wordCounts) {
	w := s.Reply
	if !w.RESP3 {
		w.Array(3)
		w.BulkString("TERM")
	}
	w.Bulk(term)
	w.Array(len(near))
	for _, word := range slices.SortedFunc(maps.Keys(near), func(a, b string) int { return cmp.Or(near[b]-near[a], cmp.Compare(a, b)) }) {
		if share := float64(near[word]) / float64(max(1, s.documents)); w.RESP3 {
			w.Map(1)
			w.BulkString(word)
			w.Double(share)
		} else {
			w.Array(2)
			w.Double(share)
			w.BulkString(word)
		}
	}
}

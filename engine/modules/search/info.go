package search

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/index"
	"github.com/shoal/shoal/engine/modules/search/query"
	"github.com/shoal/shoal/engine/modules/search/schema"
	"github.com/shoal/shoal/engine/modules/search/shape"
)

// status is an index on one node or on all. Unlike a query, it does not wait for a scan.
type status struct {
	index.Census
	Uses int64
	// Unscanned counts the keys that the Scanning lanes have yet to read, of all Keys.
	Scanning, Keys, Unscanned int
	// Failures has the index's, and then each field's.
	Failures []failure
	Dialects [maxDialect]bool
}

func (s *status) add(more *status) {
	s.Add(&more.Census)
	s.Uses = max(s.Uses, more.Uses)
	s.Scanning, s.Keys, s.Unscanned = s.Scanning+more.Scanning, s.Keys+more.Keys, s.Unscanned+more.Unscanned
	for i := range min(len(s.Failures), len(more.Failures)) {
		s.Failures[i].add(more.Failures[i])
	}
	for i, used := range more.Dialects {
		s.Dialects[i] = s.Dialects[i] || used
	}
}

func (f *failure) add(more failure) {
	if f.Count += more.Count; more.Cause != "" {
		f.Cause, f.Key = more.Cause, more.Key
	}
}

func answerInfo(c *engine.Call, lanes engine.Lanes, _ []byte) ([]byte, error) {
	v, err := visit(c)
	if err != nil {
		return nil, err
	}
	s := status{Uses: v.x.uses.Load(), Failures: make([]failure, 1+len(v.x.Fields))}
	for i := range s.Dialects {
		s.Dialects[i] = v.x.dialects[i].Load()
	}
	readable := func(f failure) failure {
		if !c.MayRead([]byte(f.Key)) {
			return failure{Count: f.Count}
		}
		return f
	}
	v.lanes, v.timeout, v.lastField = lanes, 0, -1
	err = v.eachView(func(view index.View) error {
		p, keys := v.x.parts[v.lane], c.LaneKeys(v.lane)
		s.Add(new(p.Census()))
		if s.Documents, s.Keys = s.Documents+int64(view.Count()), s.Keys+keys; p.scan != nil {
			s.Scanning, s.Unscanned = s.Scanning+1, s.Unscanned+max(0, keys-p.scan.seen)+len(p.scan.pending)
		}
		s.Failures[0].add(readable(p.last))
		for field, f := range p.byField {
			if field < len(v.x.Fields) {
				s.Failures[1+field].add(readable(f))
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return json.Marshal(s)
}

func leadInfo(c *engine.Call, shards engine.Shards) error {
	v, err := visit(c)
	if err != nil {
		return err
	}
	answers, err := shards.Ask(nil)
	s := status{Failures: make([]failure, 1+len(v.x.Fields))}
	for i := 0; i < len(answers) && err == nil; i++ {
		var more status
		err = json.Unmarshal(answers[i], &more)
		s.add(&more)
	}
	if err != nil {
		return err
	}
	sheet{w: c.Reply}.write(func(info *sheet) {
		v.x.describe(info)
		s.describe(info)
		info.nest("cursor_stats", func(cursors *sheet) {
			counts := v.node.cursors.Counts(v.x.id, c.Now())
			cursors.int("global_idle", int64(counts.GlobalIdle))
			cursors.int("global_total", int64(counts.GlobalTotal))
			cursors.int("index_capacity", int64(counts.IndexCapacity))
			cursors.int("index_total", int64(counts.IndexTotal))
		})
		s.describeFailures(info, v.x)
	})
	return nil
}

type flag struct {
	name string
	set  bool
}

func setFlags(flags ...flag) (names []string) {
	for _, f := range flags {
		if f.set {
			names = append(names, f.name)
		}
	}
	return names
}

func (x *liveIndex) describe(info *sheet) {
	info.text("index_name", x.name)
	info.list("index_options", setFlags(flag{"NOFREQS", x.NoFrequencies}, flag{"NOFIELDS", x.NoFields},
		flag{"NOOFFSETS", x.NoOffsets}, flag{"NOHL", x.NoHighlight}, flag{"MAXTEXTFIELDS", x.MaxTextFields}))
	info.nest("index_definition", func(s *sheet) {
		s.text("key_type", map[bool]string{false: "HASH", true: "JSON"}[x.JSON])
		prefixes := make([]string, max(1, len(x.Prefixes)))
		for i, prefix := range x.Prefixes {
			prefixes[i] = string(prefix)
		}
		if s.list("prefixes", prefixes); x.Filter != "" {
			s.text("filter", x.Filter)
		}
		if language := x.Language.String(); language != "english" {
			s.text("default_language", language)
		}
		source := func(name string, source *schema.Source) {
			if source != nil {
				s.text(name, string(source.Identifier))
			}
		}
		source("language_field", x.LanguageField)
		s.float("default_score", x.Score)
		source("score_field", x.ScoreField)
		source("payload_field", x.PayloadField)
		s.text("indexes_all", strconv.FormatBool(x.IndexAll))
	})
	info.eachField("attributes", x, describeField)
	if x.HasOwnStopWords() {
		info.list("stopwords_list", x.StopWords.Words())
	}
}

func describeField(s *sheet, f *schema.Field) {
	switch s.text("type", f.KindName()); f.Kind {
	case query.TextField:
		s.float("WEIGHT", f.Weight)
	case query.TagField:
		s.text("SEPARATOR", string([]byte{f.Separator}[:min(1, f.Separator)]))
	case query.ShapeField:
		s.text("coord_system", map[shape.System]string{shape.Flat: "FLAT", shape.Spherical: "SPHERICAL"}[f.System])
	case query.VectorField:
		v := f.Vector
		s.text("algorithm", map[bool]string{false: "FLAT", true: "HNSW"}[v.Graph])
		s.text("data_type", v.Type.Name)
		s.int("dim", int64(v.Dim))
		if s.text("distance_metric", schema.MetricNames[v.Metric]); v.Graph {
			s.int("M", int64(v.M))
			s.int("ef_construction", int64(v.EFConstruction))
		}
	default:
	}
	flags := setFlags(flag{"CASESENSITIVE", f.CaseSensitive}, flag{"SORTABLE", f.Sortable}, flag{"UNF", f.Unnormalized},
		flag{"NOSTEM", f.NoStem}, flag{"NOINDEX", f.NoIndex}, flag{"WITHSUFFIXTRIE", f.SuffixTrie},
		flag{"INDEXEMPTY", f.IndexEmpty}, flag{"INDEXMISSING", f.IndexMissing})
	if s.w.RESP3 {
		s.list("flags", flags)
		return
	}
	for _, name := range flags {
		s.w.Status(name)
		s.members++
	}
}

func (s *status) describe(info *sheet) {
	megabytes := func(name string, bytes int64) { info.float(name, float64(bytes)/(1<<20)) }
	mean := func(name string, sum, count int64) { info.float(name, float64(sum)/float64(max(1, count))) }
	info.int("num_docs", s.Documents)
	info.int("max_doc_id", s.Added)
	info.int("num_terms", s.Terms)
	info.int("num_records", s.Records)
	megabytes("inverted_sz_mb", s.PostingBytes-s.OffsetBytes)
	megabytes("vector_index_sz_mb", s.VectorBytes)
	megabytes("offset_vectors_sz_mb", s.OffsetBytes)
	megabytes("doc_table_size_mb", s.DocumentBytes)
	megabytes("sortable_values_size_mb", s.SortableBytes)
	megabytes("key_table_size_mb", s.KeyBytes)
	megabytes("text_overhead_sz_mb", s.TermBytes)
	megabytes("total_index_memory_sz_mb", s.Total()+s.VectorBytes)
	megabytes("geoshapes_sz_mb", s.ShapeBytes)
	mean("records_per_doc_avg", s.Records, s.Added)
	mean("bytes_per_record_avg", s.PostingBytes-s.OffsetBytes, s.Records)
	mean("offsets_per_term_avg", s.Offsets, s.Records)
	mean("offset_bits_per_record_avg", 8*s.OffsetBytes, s.Offsets)
	info.int("hash_indexing_failures", s.Failures[0].Count)
	info.int("indexing", int64(min(1, s.Scanning)))
	info.float("percent_indexed", 1-float64(min(s.Keys, s.Unscanned))/float64(max(1, s.Keys)))
	info.int("number_of_uses", s.Uses)
	info.nest("dialect_stats", func(dialects *sheet) {
		for i, used := range s.Dialects {
			dialects.name(fmt.Sprintf("dialect_%d", i+1)).Flag(used)
		}
	})
}

func (s *status) describeFailures(info *sheet, x *liveIndex) {
	describe := func(into *sheet, f failure) {
		into.nest("Index Errors", func(errors *sheet) {
			if f.Cause == "" {
				f.Cause, f.Key = "N/A", "N/A"
			}
			errors.int("indexing failures", f.Count)
			errors.text("last indexing error", f.Cause)
			if errors.text("last indexing error key", f.Key); into == info {
				errors.text("background indexing status", "OK") // A scan cannot fail.
			}
		})
	}
	describe(info, s.Failures[0])
	info.eachField("field statistics", x, func(field *sheet, f *schema.Field) { describe(field, s.Failures[1+f.Number]) })
}

// Info writes INFO's section.
func (n *node) Info(visit func(func(lane int)), field func(name, value string)) {
	var bytes, documents, failures int64
	scanning := map[*contents]bool{}
	visit(func(lane int) {
		bytes += n.lanes[lane].bytes
		for _, x := range n.catalog.Load().list {
			p := x.parts[lane]
			if documents, failures = documents+int64(p.Len()), failures+p.last.Count; p.scan != nil {
				scanning[x.contents] = true
			}
		}
	})
	number := func(name string, value int64) { field(name, strconv.FormatInt(value, 10)) }
	number("search_number_of_indexes", int64(len(n.catalog.Load().indexes)))
	number("search_number_of_active_indexes_indexing", int64(len(scanning)))
	number("search_total_num_docs_in_indexes", documents)
	number("search_used_memory_indexes", bytes)
	number("search_used_memory_cursors", n.LooseBytes())
	number("search_errors_indexing_failures", failures)
}

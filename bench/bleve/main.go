// Bleve is the baseline of the search benchmark. It reads jobs as JSON from standard input,
// runs each against an index in its own memory, and writes what that cost. Reading and
// writing are not counted. It is a module of its own, so that Shoal does not depend on bleve.
package main

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"syscall"
	"time"

	"github.com/blevesearch/bleve/v2"
	"github.com/blevesearch/bleve/v2/analysis/analyzer/custom"
	"github.com/blevesearch/bleve/v2/analysis/lang/en"
	"github.com/blevesearch/bleve/v2/analysis/token/lowercase"
	"github.com/blevesearch/bleve/v2/analysis/tokenizer/unicode"
	"github.com/blevesearch/bleve/v2/index/scorch"
	"github.com/blevesearch/bleve/v2/mapping"
)

type job struct {
	Documents []article
	Searches  []*bleve.SearchRequest
}

type article struct {
	ID       string
	Title    string
	Body     string
	Category string
	Author   string
	Price    float64
}

type outcome struct {
	CPU    time.Duration
	Totals []uint64
}

func main() {
	if err := serve(); err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	index, err := open()
	for in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); err == nil; {
		var j job
		var o outcome
		if err = in.Decode(&j); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			before := cpuTime()
			o.Totals, err = j.run(index)
			o.CPU = cpuTime() - before
			err = errors.Join(err, out.Encode(o))
		}
	}
	return err
}

// open uses scorch, which is much the faster of bleve's two formats, with no files.
func open() (bleve.Index, error) {
	m := bleve.NewIndexMapping()
	m.DefaultAnalyzer, m.ScoringModel, m.DefaultMapping = "english", "bm25", bleve.NewDocumentStaticMapping()
	add := func(name string, field *mapping.FieldMapping, positions, sortable bool) {
		field.IncludeInAll, field.IncludeTermVectors, field.DocValues = false, positions, sortable
		m.DefaultMapping.AddFieldMappingsAt(name, field)
	}
	add("Title", bleve.NewTextFieldMapping(), true, false)
	add("Body", bleve.NewTextFieldMapping(), true, false)
	add("Category", bleve.NewKeywordFieldMapping(), false, false)
	add("Author", bleve.NewKeywordFieldMapping(), false, false)
	add("Price", bleve.NewNumericFieldMapping(), false, true)
	if err := m.AddCustomAnalyzer("english", map[string]any{
		"type": custom.Name, "tokenizer": unicode.Name, "token_filters": []string{lowercase.Name, en.SnowballStemmerName},
	}); err != nil {
		return nil, err
	}
	return bleve.NewUsing("", m, scorch.Name, scorch.Name, nil)
}

func (j *job) run(index bleve.Index) (totals []uint64, err error) {
	for _, request := range j.Searches {
		result, err := index.Search(request)
		if err != nil {
			return nil, err
		}
		totals = append(totals, result.Total)
	}
	if len(j.Documents) == 0 {
		return totals, nil
	}
	batch := index.NewBatch()
	for i := range j.Documents {
		err = errors.Join(err, batch.Index(j.Documents[i].ID, &j.Documents[i]))
	}
	return nil, errors.Join(err, index.Batch(batch))
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only on a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

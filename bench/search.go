package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/launch"
)

// searchSuite takes half of -keys as the number of documents. The peers have no search, so the baseline
// is bleve, called within its own process, while Shoal's figures include the protocol and the socket.
func searchSuite(products []product) error {
	products = slices.DeleteFunc(slices.Clone(products), func(p product) bool { return p.isPeer })
	if len(products) == 0 || !slices.ContainsFunc(searchWorkloads, func(w searchWorkload) bool { return chosen(w.name) }) {
		return nil
	}
	contenders := configure(products, noPersistence+" --search-timeout 0", "")
	targets, err := startAll(contenders)
	if err != nil {
		return err
	}
	defer closeAll(targets)
	base, err := startBaseline()
	if err != nil {
		return err
	}
	defer base.close()
	bleve := contender{product: product{name: "bleve", isPeer: true}}
	columns := []contender{{product: product{name: "shoal, depth 1"}}, {product: product{name: "shoal, depth 16"}}, bleve}
	documents := articles(max(100, *itemCount/2))
	s := searchRun{
		shoal: targets[0], base: base,
		speed:  table{title: fmt.Sprintf("Search over %d documents: operations per server CPU-second", len(documents)), contenders: columns},
		memory: table{title: "Search: resident bytes per document, with its content", contenders: append(contenders, bleve), lowerIsBetter: true},
	}
	err = s.fill(documents)
	for _, w := range searchWorkloads {
		if err == nil && chosen(w.name) {
			err = s.timeQueries(w)
		}
	}
	fmt.Print(&s.speed, &s.memory)
	return err
}

var searchDepths = [2]int{1, 16}

type searchRun struct {
	shoal         *target
	base          *baseline
	speed, memory table
}

// fill gives each a tenth in turn, which is one batch for bleve. Shoal gets half of it at each depth.
func (s *searchRun) fill(documents []article) error {
	_, _, err := s.shoal.timeCommands(1, 1, func(int) []any {
		return anyOf(strings.Fields("FT.CREATE articles PREFIX 1 article: STOPWORDS 0 SCHEMA title TEXT body TEXT category TAG author TAG price NUMERIC SORTABLE"))
	})
	var spent [3]time.Duration
	for batch := range slices.Chunk(documents, len(documents)/10) {
		for i, depth := range searchDepths {
			half := batch[i*len(batch)/2 : (i+1)*len(batch)/2]
			_, cpu, shoalErr := s.shoal.timeCommands(len(half), depth, func(n int) []any {
				a := &half[n]
				return []any{"HSET", a.ID, "title", a.Title, "body", a.Body, "category", a.Category, "author", a.Author, "price", a.Price}
			})
			spent[i], err = spent[i]+2*cpu, errors.Join(err, shoalErr)
		}
		outcome, baseErr := s.base.do(baselineJob{Documents: batch})
		if spent[2] += outcome.CPU; err != nil || baseErr != nil {
			return errors.Join(err, baseErr)
		}
	}
	var rates, sizes []samples
	for _, cpu := range spent {
		rates = append(rates, samples{float64(len(documents)) / cpu.Seconds()})
	}
	for _, pid := range []int{s.shoal.primary().PID(), s.base.Process.Pid} {
		resident, residentErr := residentBytes(pid)
		sizes, err = append(sizes, samples{float64(resident) / float64(len(documents))}), errors.Join(err, residentErr)
	}
	s.speed.add("index", rates)
	s.memory.add("articles", sizes)
	return err
}

func anyOf(words []string) (args []any) {
	for _, word := range words {
		args = append(args, word)
	}
	return args
}

// timeQueries draws new queries for each run, and checks that both find as many documents.
func (s *searchRun) timeQueries(w searchWorkload) error {
	random, rates, found := rand.New(rand.NewPCG(3, 4)), make([]samples, 3), int64(0)
	for range *runCount {
		var baseCPU time.Duration
		for column, depth := range searchDepths {
			commands, job := w.drawAll(random)
			replies, cpu, shoalErr := s.shoal.timeCommands(w.count, depth, func(n int) []any { return commands[n] })
			outcome, baseErr := s.base.do(job)
			if err := errors.Join(shoalErr, baseErr); err != nil {
				return err
			}
			for i, reply := range replies {
				if found += totalOf(reply); totalOf(reply) != outcome.Totals[i] {
					return fmt.Errorf("%v finds %d documents, and bleve %d", commands[i], totalOf(reply), outcome.Totals[i])
				}
			}
			rates[column], baseCPU = append(rates[column], float64(w.count)/cpu.Seconds()), baseCPU+outcome.CPU
		}
		rates[2] = append(rates[2], 2*float64(w.count)/baseCPU.Seconds())
	}
	s.speed.add(fmt.Sprintf("%s, %d matches", w.name, found/int64(2*w.count**runCount)), rates)
	return nil
}

func (w searchWorkload) drawAll(random *rand.Rand) (commands [][]any, job baselineJob) {
	for range w.count {
		q := w.draw(random)
		command, search := []any{"FT.SEARCH", "articles", q.shoal, "DIALECT", 2}, baselineSearch{Query: q.bleve, Size: 10, Fields: []string{"*"}}
		if !w.content {
			command, search.Fields = append(command, "NOCONTENT"), nil
		}
		if w.byPrice {
			command, search.Sort = append(command, "SORTBY", "price"), []string{"Price"}
		}
		commands, job.Searches = append(commands, command), append(job.Searches, search)
	}
	return commands, job
}

func totalOf(reply redis.Cmder) (total int64) {
	switch value := reply.(*redis.Cmd).Val().(type) {
	case []any:
		total, _ = value[0].(int64)
	case map[any]any:
		total, _ = value["total_results"].(int64)
	}
	return total
}

// baseline is the program in bench/bleve, on the server's core.
type baseline struct {
	*exec.Cmd
	in   io.WriteCloser
	out  *json.Decoder
	home string
}

type baselineJob struct {
	Documents []article
	Searches  []baselineSearch
}

type baselineSearch struct {
	Query  bleveQuery `json:"query"`
	Size   int        `json:"size"`
	Fields []string   `json:"fields,omitempty"`
	Sort   []string   `json:"sort,omitempty"`
}

type baselineOutcome struct {
	CPU    time.Duration
	Totals []int64
}

func startBaseline() (b *baseline, err error) {
	b = new(baseline)
	root, err := launch.Root()
	if err != nil {
		return nil, err
	} else if b.home, err = os.MkdirTemp("", "shoal-bleve"); err != nil {
		return nil, err
	}
	b.Cmd = exec.Command(filepath.Join(b.home, "bleve"))
	if output, err := exec.Command("go", "-C", filepath.Join(root, "bench", "bleve"), "build", "-o", b.Path, ".").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("build the baseline: %w\n%s", errors.Join(err, os.RemoveAll(b.home)), output)
	}
	in, inErr := b.StdinPipe()
	out, outErr := b.StdoutPipe()
	b.in, b.out, b.Stderr = in, json.NewDecoder(out), os.Stderr
	started := make(chan error)
	go func() { started <- errors.Join(inErr, outErr, launch.PinThread([]int{*serverCPU}), b.Start()) }()
	return b, <-started
}

func (b *baseline) do(job baselineJob) (outcome baselineOutcome, err error) {
	if err = json.NewEncoder(b.in).Encode(job); err == nil {
		err = b.out.Decode(&outcome)
	}
	return outcome, err
}

func (b *baseline) close() {
	b.in.Close()
	_ = b.Wait() // It has said what went wrong, if anything did.
	os.RemoveAll(b.home)
}

package census

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shoal/shoal/internal/health"
	"github.com/shoal/shoal/internal/progress"
	"github.com/shoal/shoal/internal/remote"
)

// These are keys a second for each node. Redis has one thread, of which its rate takes about a fifth.
const shoalRate, redisRate = 400_000, 50_000

const shardsAtOnce = 16

type options struct {
	Grouping
	// rate is 0 for no limit, and negative for the product's.
	rate       int
	onReplicas bool
	// machineBytes stands in for what the nodes report, unless it is 0.
	machineBytes int64
	// old is the report to compare with, if any.
	old *Report
}

// census is one run.
type census struct {
	options
	seed     remote.Server
	state    health.State
	settings map[*health.Node]remote.Fields
	sources  []*source
	ledger   ledger
	report   Report
}

// take draws its progress on bar.
func take(ctx context.Context, seed remote.Server, o options, bar io.Writer) (*Report, error) {
	began := time.Now()
	reports, err := health.Gather(ctx, seed)
	if err != nil {
		return nil, err
	}
	c := &census{options: o, seed: seed, state: health.Assess(reports), settings: map[*health.Node]remote.Fields{}}
	c.report = Report{Format: reportFormat, Time: began.Round(time.Second), Address: seed.Address, Product: c.state.Product, Version: c.state.Version, Grouping: o.Grouping}
	c.ledger.tree.Grouping = o.Grouping
	if err := c.survey(ctx); err != nil {
		return nil, err
	}
	if err := c.chooseSources(); err != nil {
		return nil, err
	}
	if err := c.scanAll(ctx, bar); err != nil {
		return nil, err
	}
	if c.ledger.total.Keys == 0 && c.ledger.refusal != nil {
		return nil, c.ledger.refusal
	}
	c.ledger.writeTo(&c.report)
	for i := range c.report.Thresholds {
		c.report.Thresholds[i].Partial = slices.ContainsFunc(c.sources, func(s *source) bool { return s.partial })
	}
	if c.report.Pending, err = c.ledger.lookAgain(ctx); err != nil {
		return nil, err
	}
	for _, s := range c.sources {
		c.report.AddedHits += s.hits
	}
	if o.old != nil {
		c.report.compareWith(o.old)
	}
	c.advise()
	c.report.Shards, c.report.Seconds = len(c.sources), time.Since(began).Round(time.Millisecond).Seconds()
	return &c.report, nil
}

// serverOf keeps to the address that the user gave for a node that has no others beside it.
func (c *census) serverOf(node *health.Node) remote.Server {
	if !c.state.Clustered {
		return c.seed
	}
	return c.seed.At(node.Addr)
}

func (c *census) chooseSources() error {
	for _, shard := range c.state.Serving() {
		node := shard.Primary()
		if i := slices.IndexFunc(shard.Replicas(), func(n *health.Node) bool { return n.Figures != nil && (n.InSync || !c.state.Clustered) }); i >= 0 && (c.onReplicas || !c.state.Clustered) {
			node = shard.Replicas()[i]
		} else if c.onReplicas && c.state.Clustered {
			return fmt.Errorf("--replicas: %s has no replica in sync", node.Addr)
		} else if c.onReplicas {
			return fmt.Errorf("--replicas: %s is a standalone primary; give its replica's address", node.Addr)
		}
		if node.Figures == nil {
			return fmt.Errorf("a census needs every shard, and %s cannot be asked: %s", node.Addr, cmp.Or(node.Failure, "it has no address"))
		}
		c.sources = append(c.sources, &source{Node: node, server: c.serverOf(node), settings: c.settings[node]})
	}
	return nil
}

func (c *census) scanAll(ctx context.Context, out io.Writer) error {
	rate, total := c.rate, int64(0)
	if rate < 0 {
		if rate = redisRate; c.state.Product == "Shoal" {
			rate = shoalRate
		}
	}
	for _, s := range c.sources {
		total += s.Keys
	}
	bar := progress.New(out, "Counting", total, "keys")
	defer bar.Close()
	scans, ctx := errgroup.WithContext(ctx)
	scans.SetLimit(shardsAtOnce)
	for _, s := range c.sources {
		scans.Go(func() error {
			for db := range s.Info.Numbered("db") {
				walk := scan{source: s, ledger: &c.ledger, db: db, client: s.connect(db)}
				err := walk.run(ctx, rate, bar.Set)
				if walk.client.Close(); err != nil {
					return fmt.Errorf("%s: %w", s.Addr, err)
				}
			}
			return nil
		})
	}
	return scans.Wait()
}

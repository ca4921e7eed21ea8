// Mirror is a node with a toy indexer, which copies the hashes under some prefixes.
package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shoal/shoal/app"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/hash"
)

type mirror struct {
	prefixes []string
	lanes    []lane
}

type lane struct {
	copies   map[string]string
	bytes    int64
	scanning bool
	cursor   uint64
}

var (
	mirrors = extension.NewIndexer("mirror", func(lanes int) *mirror { return &mirror{lanes: make([]lane, lanes)} })
	weight  = extension.NewSetting("mirror-weight", 100, extension.Range(0, 1<<20), "Bytes that a copy counts as.")
	_       = extension.NewSetting("mirror-shiny", true, extension.YesNo(), "Is only read back.")
	_       = extension.NewSetting("mirror-shape", "oval", extension.Words("round", "oval"), "Is only read back.")
)

func (m *mirror) Install(definitions map[string]string) bool {
	m.prefixes = slices.Collect(maps.Values(definitions))
	for i := range m.lanes {
		m.Reset(i)
	}
	return len(definitions) > 0
}

func (m *mirror) Wants(name []byte) bool {
	return slices.ContainsFunc(m.prefixes, func(prefix string) bool { return strings.HasPrefix(string(name), prefix) })
}

func describe(k *engine.Key) string {
	var fields []string
	for f := range hash.Fields(k) {
		fields = append(fields, fmt.Sprintf("%s=%s/%d/%d", f.Name, f.Value, f.Deadline, k.Deadline()))
	}
	slices.Sort(fields)
	return strings.Join(fields, ",")
}

func (m *mirror) Refresh(c *engine.Call, i int, k *engine.Key) {
	l := &m.lanes[i]
	if l.copies[string(k.Name())] = describe(k); k.Type != hash.Type {
		delete(l.copies, string(k.Name()))
	}
	l.bytes = int64(len(l.copies)) * weight.Get(c)
}

func (m *mirror) Reset(i int) {
	m.lanes[i] = lane{copies: map[string]string{}, scanning: len(m.prefixes) > 0}
}

func (m *mirror) Bytes(i int) int64 { return m.lanes[i].bytes }

func (m *mirror) Step(c *engine.Call, i int) bool {
	l := &m.lanes[i]
	if l.scanning {
		l.cursor = m.scan(c, i, l.cursor, func(k *engine.Key) { m.Refresh(c, i, k) })
		l.scanning = l.cursor != 0
	}
	return l.scanning
}

func (m *mirror) scan(c *engine.Call, i int, cursor uint64, visit func(*engine.Key)) uint64 {
	return c.ScanLane(i, cursor, func(name []byte) {
		if m.Wants(name) {
			k := c.Glimpse(name)
			visit(k)
			k.Close()
		}
	})
}

func (m *mirror) Info(visit func(func(int)), field func(name, value string)) {
	copies := 0
	visit(func(i int) { copies += len(m.lanes[i].copies) })
	field("mirror_copies", strconv.Itoa(copies))
}

// check compares the copies with the keys, hidden and expired ones too.
func check(c *engine.Call) error {
	m, mode, state := mirrors.Of(c), c.Expiry, "OK"
	c.Expiry = engine.Ignore
	for i, l := range m.lanes {
		want := map[string]string{}
		for cursor, first := uint64(0), true; first || cursor != 0; first = false {
			cursor = m.scan(c, i, cursor, func(k *engine.Key) {
				if k.Type == hash.Type {
					want[string(k.Name())] = describe(k)
				}
			})
		}
		if l.scanning && state == "OK" {
			state = "SCANNING"
		} else if !l.scanning && !maps.Equal(want, l.copies) {
			state = fmt.Sprintf("lane %d has %v, want %v", i, l.copies, want)
		}
	}
	c.Expiry = mode
	c.Reply.Status(state)
	return nil
}

// each visits the copies that the answer covers.
func each(c *engine.Call, lanes engine.Lanes, visit func(name string, share engine.Share)) error {
	for i := range c.Stores {
		if err := lanes.Enter(i); err != nil {
			return err
		}
		for name := range mirrors.Of(c).lanes[i].copies {
			share := engine.Whole
			if !lanes.AllWhole() {
				share = lanes.Share(extension.Slot([]byte(name)))
			}
			if share != engine.NotServed && (c.MayReadAll() || c.MayRead([]byte(name))) {
				visit(name, share)
			}
		}
	}
	return nil
}

// count tells apart by name only the keys that are Split.
var count = engine.Gather{
	Answer: func(c *engine.Call, lanes engine.Lanes, _ []byte) (answer []byte, err error) {
		err = each(c, lanes, func(name string, share engine.Share) {
			if share == engine.Whole {
				name = "."
			}
			answer = append(answer, name+" "...)
		})
		return answer, err
	},
	Lead: func(c *engine.Call, shards engine.Shards) error {
		answers, err := shards.Ask(nil)
		total, seen := 0, map[string]bool{}
		for _, name := range strings.Fields(string(slices.Concat(answers...))) {
			if name == "." || !seen[name] {
				seen[name] = true
				total++
			}
		}
		c.Reply.Int(total)
		return err
	},
}

var purge = engine.Gather{
	Answer: func(c *engine.Call, lanes engine.Lanes, _ []byte) ([]byte, error) {
		return nil, each(c, lanes, func(name string, _ engine.Share) {
			k := c.WriteAny(0, []byte(name))
			k.Delete()
			k.Close()
			c.Effect("DEL", []byte(name))
		})
	},
	Lead: func(c *engine.Call, shards engine.Shards) error {
		_, err := shards.Ask(nil)
		c.Reply.OK()
		return err
	},
}

// spin keeps the lane of a key until the key exists.
func spin(c *engine.Call, shards engine.Shards) error {
	lanes, _ := shards.Local()
	err := lanes.Enter(extension.Slot(c.Args[2]) % len(c.Stores))
	for began := time.Now(); err == nil && time.Since(began) < 20*time.Second; err = lanes.Pause() {
		k := c.Glimpse(c.Args[2])
		if k.Close(); k.Exists() {
			c.Reply.OK()
			return nil
		}
	}
	return fmt.Errorf("ERR nobody wrote the key: %w", err)
}

func define(c *engine.Call, shards engine.Shards) error {
	c.Reply.OK()
	return shards.Define(func(draft engine.Draft) error {
		name := string(c.Args[2])
		if _, exists := draft.Get(name); len(c.Args) == 3 {
			draft.Remove(name)
		} else if exists && !draft.Repeats(name) {
			return engine.Errorf("ERR these exist: %s", draft.Names())
		} else {
			draft.Put(name, string(c.Args[3]))
		}
		return nil
	})
}

func prefixes(c *engine.Call) error {
	c.Reply.BulkString(strings.Join(slices.Sorted(slices.Values(mirrors.Of(c).prefixes)), " "))
	return nil
}

func weigh(c *engine.Call, _ engine.Shards) error {
	if err := weight.Set(c, string(c.Args[2])); err != nil {
		return engine.Errorf("ERR %v", err)
	}
	c.Reply.BulkString(weight.Text(c))
	return nil
}

func main() {
	extension.Register("mirror", 1, engine.Command{Name: "mirror", Arity: -2, Subcommands: []engine.Command{
		{Name: "mirror|define", Arity: -3, Flags: engine.Write | engine.DenyOOM, Gather: &engine.Gather{Lead: define}},
		{Name: "mirror|purge", Arity: 2, Flags: engine.Write, Gather: &purge},
		{Name: "mirror|count", Arity: 2, Flags: engine.ReadOnly, Gather: &count},
		{Name: "mirror|spin", Arity: 3, Flags: engine.ReadOnly, Gather: &engine.Gather{Lead: spin}},
		{Name: "mirror|weigh", Arity: 3, Gather: &engine.Gather{Lead: weigh}},
		{Name: "mirror|check", Arity: 2, Flags: engine.ReadOnly, Run: check},
		{Name: "mirror|prefixes", Arity: 2, Flags: engine.ReadOnly, Run: prefixes},
	}})
	app.Main()
}

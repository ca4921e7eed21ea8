package vectorset

import (
	"bytes"
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/hnsw"
)

var quantNames = [...]string{hnsw.Float: "f32", hnsw.Int8: "int8", hnsw.Binary: "bin"}

// withSet replies with one function or, if the key does not exist, the other.
func withSet(c *engine.Call, missing func(), reply func(*set)) error {
	_, s, err := sets.Read(c, c.Args[1])
	switch {
	case err != nil:
	case s == nil:
		missing()
	default:
		reply(s)
	}
	return err
}

// withElement replies with a null unless the element that follows the key exists.
func withElement(c *engine.Call, reply func(*set, hnsw.ID)) error {
	return withSet(c, c.Reply.Null, func(s *set) {
		if id, found := s.find(c.Args[2]); found {
			reply(s, id)
		} else {
			c.Reply.Null()
		}
	})
}

func cmdVcard(c *engine.Call) error {
	return withSet(c, func() { c.Reply.Int(0) }, func(s *set) { c.Reply.Int(s.len()) })
}

func cmdVdim(c *engine.Call) error {
	_, s, err := sets.Read(c, c.Args[1])
	switch {
	case err != nil:
		return err
	case s == nil:
		return engine.Error("ERR key does not exist")
	}
	c.Reply.Int(s.index.Dim)
	return nil
}

func cmdVismember(c *engine.Call) error {
	_, s, err := sets.Read(c, c.Args[1])
	if err == nil {
		_, found := s.find(c.Args[2])
		c.Reply.Bool(found)
	}
	return err
}

func cmdVinfo(c *engine.Call) error {
	return withSet(c, c.Reply.NullArray, func(s *set) {
		numbers := []struct {
			name  string
			value int
		}{
			{"hnsw-m", s.index.M}, {"vector-dim", s.index.Dim}, {"projection-input-dim", s.projection.inputs},
			{"size", s.len()}, {"max-level", s.index.TopLevel()}, {"attributes-count", s.attributed},
			{"vset-uid", int(s.uid)}, {"hnsw-max-node-uid", s.len()},
		}
		c.Reply.Map(1 + len(numbers))
		c.Reply.Status("quant-type")
		c.Reply.Status(quantNames[s.index.Quant])
		for _, n := range numbers {
			c.Reply.Status(n.name)
			c.Reply.Int(n.value)
		}
	})
}

func cmdVgetattr(c *engine.Call) error {
	return withElement(c, func(s *set, id hnsw.ID) { replyAttributes(c.Reply, s.attributes(id)) })
}

func cmdVemb(c *engine.Call) error {
	for _, option := range c.Args[3:] {
		if !engine.Is(option, "raw") {
			return engine.Error("ERR invalid option")
		}
	}
	return withElement(c, func(s *set, id hnsw.ID) {
		v := s.index.Vector(id)
		numbers := []float32{v.Norm}
		if len(c.Args) == 3 {
			numbers = s.index.Decode(make([]float32, 0, s.index.Dim), v)
			c.Reply.Array(len(numbers))
		} else {
			if s.index.Quant == hnsw.Int8 {
				numbers = append(numbers, v.Peak)
			}
			c.Reply.Array(2 + len(numbers))
			c.Reply.Status(quantNames[s.index.Quant])
			c.Reply.Bulk(v.Data)
		}
		for _, n := range numbers {
			c.Reply.Double(float64(n))
		}
	})
}

func cmdVlinks(c *engine.Call) error {
	scores := len(c.Args) > 3
	if len(c.Args) > 4 || scores && !engine.Is(c.Args[3], "withscores") {
		return engine.ErrArity("VLINKS")
	}
	return withElement(c, func(s *set, id hnsw.ID) {
		c.Reply.Array(s.index.Level(id) + 1)
		for layer := s.index.Level(id); layer >= 0; layer-- {
			links := s.index.Links(id, layer)
			if scores {
				c.Reply.Map(len(links))
			} else {
				c.Reply.Array(len(links))
			}
			for _, link := range links {
				if c.Reply.Bulk(s.name(link)); scores {
					c.Reply.Double(float64(float32(similarity(s.index.Distance(id, link)))))
				}
			}
		}
	})
}

func cmdVrandmember(c *engine.Call) error {
	pick := func(s *set) { c.Reply.Bulk(s.name(hnsw.ID(c.Random.IntN(s.len())))) }
	switch {
	case len(c.Args) == 2:
		return withSet(c, c.Reply.Null, pick)
	case len(c.Args) > 3:
		return engine.ErrArity("VRANDMEMBER")
	}
	count, err := between(c.Args[2], -math.MaxInt, math.MaxInt, "ERR COUNT value is not an integer")
	var s *set
	if err == nil && count != 0 {
		_, s, err = sets.Read(c, c.Args[1])
	}
	switch {
	case err != nil:
		return err
	case s == nil:
		c.Reply.Array(0)
	case count < 0:
		c.Reply.Array(-count)
		return extension.Repeat(c, int64(-count), func() { pick(s) })
	default:
		count = min(count, s.len())
		c.Reply.Array(count)
		for id := range extension.Sample(c, s.len(), count) {
			c.Reply.Bulk(s.name(hnsw.ID(id)))
		}
	}
	return nil
}

// A bound is "-", "+", or a name after "[" to include it or "(" to leave it out.
func isBound(arg []byte) bool {
	return string(arg) == "-" || string(arg) == "+" || len(arg) > 1 && (arg[0] == '[' || arg[0] == '(')
}

func cmdVrange(c *engine.Call) (err error) {
	start, end, count := c.Args[2], c.Args[3], -1
	if len(c.Args) == 5 {
		count, err = between(c.Args[4], math.MinInt, math.MaxInt, "ERR invalid COUNT value")
	}
	switch {
	case len(c.Args) > 5:
		return engine.ErrArity("VRANGE")
	case err != nil:
		return err
	case !isBound(start):
		return engine.Error("ERR invalid start range format")
	case !isBound(end):
		return engine.Error("ERR invalid end range format")
	case start[0] == '+' || end[0] == '-':
		return engine.Error("ERR '-' can only be used as first argument, '+' only as second")
	}
	return withSet(c, func() { c.Reply.Array(0) }, func(s *set) {
		at, found := s.seek(start[1:])
		if found && start[0] == '(' {
			at.at++
		}
		mark, listed := c.Reply.Mark(), 0
		for id := range s.order.from(at) {
			past := bytes.Compare(s.name(id), end[1:])
			if listed == count || end[0] == '[' && past > 0 || end[0] == '(' && past >= 0 {
				break
			}
			c.Reply.Bulk(s.name(id))
			listed++
		}
		c.Reply.Before(mark, func() { c.Reply.Array(listed) })
	})
}

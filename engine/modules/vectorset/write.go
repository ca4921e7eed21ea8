package vectorset

import (
	"cmp"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/hnsw"
)

const defaultBuildEF = 200

type addition struct {
	name       []byte
	attributes []byte // nil unless given
	reduce     int
	quant      hnsw.Quant
	m, ef      int
}

func (r *request) readAddition(args [][]byte) (a addition, err error) {
	a = addition{quant: hnsw.Int8, m: defaultM, ef: defaultBuildEF}
	if engine.Is(args[0], "reduce") {
		if a.reduce, err = between(args[1], 1, hnsw.MaxDim, errVector); err != nil {
			return a, err
		}
		args = args[2:]
	}
	switch args, err = r.readVector(args); {
	case err != nil || a.reduce > len(r.values):
		return a, errVector
	case len(args) == 0:
		return a, engine.ErrArity("VADD")
	}
	for a.name, args = args[0], args[1:]; len(args) > 0 && err == nil; args = args[1:] {
		switch option, more := args[0], len(args) > 1; {
		case engine.Is(option, "cas"): // Redis would use another thread.
		case engine.Is(option, "noquant"):
			a.quant = hnsw.Float
		case engine.Is(option, "q8"):
			a.quant = hnsw.Int8
		case engine.Is(option, "bin"):
			a.quant = hnsw.Binary
		case more && engine.Is(option, "ef"):
			args = args[1:]
			a.ef, err = between(args[0], 1, maxEF, errEF)
		case more && engine.Is(option, "m"):
			args = args[1:]
			a.m, err = between(args[0], hnsw.MinM, hnsw.MaxM, "ERR invalid M")
		case more && engine.Is(option, "setattr"):
			args = args[1:]
			if a.attributes = args[0]; a.attributes == nil {
				a.attributes = []byte{}
			}
		default:
			err = engine.Error("ERR invalid option after element")
		}
	}
	return a, err
}

// create returns a set that has no blocks yet.
func (r *request) create(c *engine.Call, key *engine.Key, a *addition) (*set, error) {
	weights := a.reduce * len(r.values)
	if weights > maxWeights {
		return nil, engine.Errorf("ERR the projection is too large: REDUCE times the dimensions may be at most %d", maxWeights)
	}
	if err := c.Reserve(4 * int64(weights)); err != nil {
		return nil, err
	}
	s := newSet(key.Arena, hnsw.Options{Dim: cmp.Or(a.reduce, len(r.values)), M: a.m, Quant: a.quant})
	if a.reduce > 0 {
		s.projection = newProjection(len(r.values), a.reduce)
	}
	return s, nil
}

func (r *request) checkFit(s *set, a *addition) error {
	switch projected := s.projection.inputs > 0; {
	case a.quant != s.index.Quant:
		return engine.Error("ERR asked quantization mismatch with existing vector set")
	case a.m != s.index.M:
		return engine.Error("ERR asked M value mismatch with existing vector set")
	case projected && a.reduce != s.index.Dim, !projected && len(r.values) != s.index.Dim:
		return r.errDim(s)
	case !projected && a.reduce > 0:
		return engine.Error("ERR cannot add projection to existing set without projection")
	}
	return nil
}

func cmdVadd(c *engine.Call) error {
	r := requests.Get().(*request)
	defer requests.Put(r)
	a, err := r.readAddition(c.Args[2:])
	if err != nil {
		return err
	}
	key, s, err := sets.Write(c, c.Args[1])
	switch {
	case err != nil:
	case s == nil:
		s, err = r.create(c, key, &a)
	default:
		err = r.checkFit(s, &a)
	}
	if err == nil && a.reduce > 0 {
		err = r.project(&s.projection)
	}
	if err != nil {
		return err
	}
	v, err := r.encode(s)
	if err = cmp.Or(err, c.Reserve(int64(len(a.name)+len(a.attributes)+len(v.Data)))); err != nil {
		return err
	}
	if !key.Exists() {
		sets.Set(key, s)
	}
	c.Reply.Bool(s.put(a.name, v, a.attributes, a.ef))
	sets.Changed(key)
	key.Notify(extension.Event, "vadd")
	return nil
}

func cmdVrem(c *engine.Call) error {
	key, s, err := sets.Write(c, c.Args[1])
	if err != nil {
		return err
	}
	id, found := s.find(c.Args[2])
	if c.Reply.Bool(found); !found {
		return nil
	}
	if s.len() == 1 {
		key.Delete()
	} else {
		s.remove(id)
		sets.Changed(key)
	}
	key.NotifyRemoval(extension.Event, "vrem")
	return nil
}

func cmdVsetattr(c *engine.Call) error {
	key, s, err := sets.Write(c, c.Args[1])
	if err = cmp.Or(err, c.Reserve(int64(len(c.Args[3])))); err != nil {
		return err
	}
	id, found := s.find(c.Args[2])
	if c.Reply.Bool(found); found {
		s.setAttributes(id, c.Args[3])
		sets.Changed(key)
		key.Notify(extension.Event, "vsetattr")
	}
	return nil
}

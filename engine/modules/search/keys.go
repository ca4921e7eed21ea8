package search

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/document"
	"github.com/shoal/shoal/engine/modules/search/expr"
)

// These older commands reach documents by their keys. Clients still send them.

func cmdDeleteDocument(c *engine.Call) error {
	if _, err := visit(c); err != nil {
		return err
	}
	k := c.WriteAny(c.DB, c.Args[2])
	if c.Reply.Flag(k.Exists()); k.Exists() {
		k.Delete()
		k.Notify(engine.GenericEvent, "del")
		c.Effect("DEL", c.Args[2])
	}
	return nil
}

func cmdGetDocuments(c *engine.Call) error {
	c.Reply.Array(len(c.Args) - 2)
	return cmdGetDocument(c)
}

func cmdGetDocument(c *engine.Call) error {
	v, err := visit(c)
	if err != nil {
		return err
	}
	var reader document.Reader
	for _, name := range c.Args[2:] {
		covered, k := false, c.Peek(name)
		v.node.catalog.Load().each(name, func(x *liveIndex) { covered = covered || x == v.x })
		var fields expr.Value
		if covered && reader.Open(v.x.Index, k, c.Now()) && reader.Passes(v.x.filter) {
			fields = expr.Array(reader.AppendAll(nil))
		}
		fields.Write(c.Reply, false)
		k.Close()
	}
	return nil
}

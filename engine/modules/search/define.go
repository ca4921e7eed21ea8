package search

import (
	"crypto/rand"
	"maps"
	"slices"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/index"
	"github.com/shoal/shoal/engine/modules/search/words"
)

const errAliasConflict engine.Error = "SEARCH_ALIAS_CONFLICT Alias conflicts with an existing index name"

// defining is a command that changes definitions and replies OK.
func defining(edit func(c *engine.Call, d engine.Draft) error) *engine.Gather {
	return &engine.Gather{Lead: func(c *engine.Call, shards engine.Shards) error {
		err := shards.Define(func(d engine.Draft) error { return edit(c, d) })
		if err == nil {
			c.Reply.OK()
		}
		return err
	}}
}

// forgiving replies OK in place of an error that starts with some text. Redis's log has such commands.
func forgiving(g *engine.Gather, text string) *engine.Gather {
	return &engine.Gather{Answer: g.Answer, Lead: func(c *engine.Call, shards engine.Shards) error {
		err := g.Lead(c, shards)
		if err != nil && strings.HasPrefix(err.Error(), text) {
			c.Reply.OK()
			return nil
		}
		return err
	}}
}

// drafted finds an index in a draft, by its name or an alias.
func drafted(d engine.Draft, asked []byte) (name string, s stored, err error) {
	name = string(asked)
	if target, ok := d.Get(aliasKind + name); ok {
		name = target
	}
	value, ok := d.Get(indexKind + name)
	if !ok {
		return name, s, errNoIndex(asked)
	}
	s, err = parseStored(value)
	return name, s, err
}

func create(c *engine.Call, d engine.Draft) error {
	const idLetters = 12
	name := string(c.Args[1])
	_, taken := d.Get(indexKind + name)
	_, aliased := d.Get(aliasKind + name)
	switch {
	case c.DB != 0:
		return engine.Error("Cannot create index on db != 0")
	case d.Repeats(indexKind + name):
		return nil
	case taken || aliased:
		return engine.Error("SEARCH_INDEX_EXISTS Index already exists")
	}
	return putIndex(d, name, stored{ID: rand.Text()[:idLetters], Words: c.Args[2:]})
}

func putIndex(d engine.Draft, name string, s stored) error {
	_, _, err := s.compile()
	if err == nil {
		d.Put(indexKind+name, s.text())
	}
	return err
}

func alter(c *engine.Call, d engine.Draft) error {
	name, s, err := drafted(d, c.Args[1])
	if err != nil || d.Repeats(indexKind+name) {
		return err
	}
	args := words.Reader{Rest: c.Args[2:]}
	if !args.Take("skipinitialscan") {
		s.Scans++
	}
	switch {
	case !args.Take("schema"):
		return engine.Error("ALTER must be followed by SCHEMA")
	case !args.Take("add"):
		return engine.Error("Unknown action passed to ALTER SCHEMA")
	case !args.More():
		return engine.Error("No fields provided")
	}
	s.Added = append(s.Added, args.Rest)
	return putIndex(d, name, s)
}

func pointAlias(replace bool) func(*engine.Call, engine.Draft) error {
	return func(c *engine.Call, d engine.Draft) error {
		alias, target := aliasKind+string(c.Args[1]), string(c.Args[2])
		if _, ok := d.Get(indexKind + target); !ok {
			return engine.Error("SEARCH_INDEX_NOT_FOUND Unknown index name (or name is an alias itself)")
		} else if _, ok := d.Get(indexKind + string(c.Args[1])); ok {
			return errAliasConflict
		} else if _, ok := d.Get(alias); ok && !replace && !d.Repeats(alias) {
			return engine.Error("SEARCH_INDEX_EXISTS Alias already exists")
		}
		d.Put(alias, target)
		return nil
	}
}

func deleteAlias(c *engine.Call, d engine.Draft) error {
	alias := aliasKind + string(c.Args[1])
	if _, ok := d.Get(alias); ok {
		d.Remove(alias)
	} else if !d.Repeats(alias) {
		return engine.Error("Alias does not exist")
	}
	return nil
}

func cmdList(c *engine.Call) error {
	names := slices.Sorted(maps.Keys(nodes.Of(c).catalog.Load().indexes))
	c.Reply.Set(len(names))
	for _, name := range names {
		c.Reply.BulkString(name)
	}
	return nil
}

// dropOrder is what FT.DROPINDEX or FT.DROP asks for.
type dropOrder struct {
	documents bool
	// keep overrules that. A Redis primary sends it, and deletes the keys by itself.
	keep bool
	// ifIdle makes it depend on a TEMPORARY index having expired on every shard.
	ifIdle bool
}

func readDropIndex(args *words.Reader) dropOrder {
	return dropOrder{documents: args.Take("dd"), keep: args.Take("_forcekeepdocs"), ifIdle: args.Take("ifidle")}
}

func readDrop(args *words.Reader) dropOrder {
	order := dropOrder{documents: !args.Take("keepdocs"), keep: args.Take("_forcekeepdocs")}
	args.Take("") // Some clients leave its place empty.
	return order
}

// The questions of a drop.
const (
	askIdle   = "idle "
	askDelete = "delete "
)

// dropping deletes the documents before the definition, so that a failure can be tried again.
func dropping(read func(*words.Reader) dropOrder) *engine.Gather {
	return &engine.Gather{Answer: answerDrop, Lead: func(c *engine.Call, shards engine.Shards) error {
		args := &words.Reader{Rest: c.Args[2:]}
		order := read(args)
		if args.More() {
			return engine.Error("SEARCH_ARG_UNRECOGNIZED Unknown argument " + words.Quote(args.Rest[0]))
		}
		v, err := visit(c)
		if err == nil && order.ifIdle {
			_, err = shards.Ask([]byte(askIdle + v.x.id))
		}
		if err == nil && !order.keep && (order.documents || v.x.IdleSeconds > 0) {
			_, err = shards.Ask([]byte(askDelete + v.x.id))
		}
		if err != nil && v.x != nil && v.x.err == nil {
			return err
		}
		return defining(drop).Lead(c, shards)
	}}
}

func drop(c *engine.Call, d engine.Draft) error {
	name, s, err := drafted(d, c.Args[1])
	if _, exists := d.Get(indexKind + name); !exists && d.Repeats(indexKind+name) {
		return nil
	} else if !exists {
		return err
	}
	for _, other := range d.Names() {
		if target, _ := d.Get(other); other == indexKind+name || strings.HasPrefix(other, synonymsOf(s.ID)) || strings.HasPrefix(other, aliasKind) && target == name {
			d.Remove(other)
		}
	}
	return nil
}

func answerDrop(c *engine.Call, lanes engine.Lanes, question []byte) ([]byte, error) {
	v, err := visit(c)
	switch v.lanes, v.timeout = lanes, 0; {
	case err != nil:
		return nil, err
	case string(question) == askDelete+v.x.id:
		return nil, v.eachView(v.deleteAll)
	case string(question) != askIdle+v.x.id:
		return nil, errOtherVersion
	case !v.x.isIdle(c.Now()):
		return nil, engine.Error("SEARCH_GENERIC The index is in use")
	}
	return nil, nil
}

// deleteAll deletes the keys that are still in the index, and that the user may write.
func (v *visitor) deleteAll(view index.View) error {
	db := v.DB
	defer func() { v.DB = db }()
	v.DB = 0
	return view.Each(func(s index.Segment, doc uint16) error {
		if name := []byte(s.Name(doc)); v.x.parts[v.lane].Has(name) && v.MayWrite(name) {
			k := v.WriteAny(0, name)
			if k.Exists() {
				k.Delete()
				k.Notify(engine.GenericEvent, "del")
				v.Effect("DEL", name)
			}
			k.Close()
		}
		return v.Pause()
	})
}

// isIdle reports whether a TEMPORARY index has gone unused on this node for its whole life.
func (x *liveIndex) isIdle(now int64) bool {
	x.lastUse.CompareAndSwap(0, now)
	return x.IdleSeconds > 0 && now-x.lastUse.Load() >= int64(x.IdleSeconds)*1000
}

// Chores drops the TEMPORARY indexes that have expired.
func (n *node) Chores(now int64) (commands [][][]byte) {
	// After a gap the node was a replica, and did not see the queries that its primary did.
	const gapMillis = 3000
	promoted := now-n.lastChores > gapMillis
	n.lastChores = now
	for _, x := range n.catalog.Load().list {
		if promoted {
			x.lastUse.Store(now)
		} else if x.isIdle(now) {
			commands = append(commands, [][]byte{[]byte("ft.dropindex"), []byte(x.name), []byte("ifidle")})
		}
	}
	return commands
}

package geo

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
	"github.com/shoal/shoal/engine/zset"
	"github.com/shoal/shoal/internal/num"
)

const (
	areaSyntax   = "FROMMEMBER member|FROMLONLAT longitude latitude BYRADIUS radius unit|BYBOX width height unit [ASC|DESC] [COUNT count [ANY]]"
	detailSyntax = " [WITHCOORD] [WITHDIST] [WITHHASH]"
	radiusSyntax = " radius " + units + detailSyntax + " [COUNT count [ANY]] [ASC|DESC]"
	storeSyntax  = " [STORE key|STOREDIST key]"
)

func storesAfter(first int) []engine.KeySpec {
	return []engine.KeySpec{collection.Accesses[0], destinationAfter(first, "store"), destinationAfter(first, "storedist")}
}

// destinationAfter finds the key of an option's last use, which is the one that counts.
func destinationAfter(first int, option string) engine.KeySpec {
	return engine.KeySpec{Flags: engine.OW | engine.Update, First: first, Keyword: option, Range: func(args [][]byte) (int, int) {
		at := 0
		for i := first; i+1 < len(args); i++ {
			if engine.Is(args[i], option) {
				at = i + 1
			}
			if isStoreOption(args[i]) {
				i++
			}
		}
		return max(at, 1), at
	}}
}

func isStoreOption(word []byte) bool { return engine.Is(word, "store") || engine.Is(word, "storedist") }

var searchCommands = []engine.Command{
	{Name: "geosearch", Arity: -7, Flags: collection.Reads, Keys: collection.Accesses, Run: cmdGeosearch,
		Syntax: "key " + areaSyntax + detailSyntax, Summary: "Lists the places in a circle or a box."},
	{Name: "geosearchstore", Arity: -8, Flags: collection.Grows, Run: cmdGeosearch,
		Keys:   []engine.KeySpec{engine.KeyAt(1, engine.OW|engine.Update), engine.KeyAt(2, engine.RO|engine.Access)},
		Syntax: "destination source " + areaSyntax + " [STOREDIST]", Summary: "Stores the result of GEOSEARCH."},
	{Name: "georadius", Arity: -6, Flags: collection.Grows, Keys: storesAfter(6), Run: cmdGeoradius(false),
		Syntax: "key longitude latitude" + radiusSyntax + storeSyntax, Summary: "The old form of GEOSEARCH FROMLONLAT BYRADIUS."},
	{Name: "georadius_ro", Arity: -6, Flags: collection.Reads, Keys: collection.Accesses, Run: cmdGeoradius(false),
		Syntax: "key longitude latitude" + radiusSyntax, Summary: "GEORADIUS without STORE, which a replica can run."},
	{Name: "georadiusbymember", Arity: -5, Flags: collection.Grows, Keys: storesAfter(5), Run: cmdGeoradius(true),
		Syntax: "key member" + radiusSyntax + storeSyntax, Summary: "The old form of GEOSEARCH FROMMEMBER BYRADIUS."},
	{Name: "georadiusbymember_ro", Arity: -5, Flags: collection.Reads, Keys: collection.Accesses, Run: cmdGeoradius(true),
		Syntax: "key member" + radiusSyntax, Summary: "GEORADIUSBYMEMBER without STORE, which a replica can run."},
}

func cmdGeosearch(c *engine.Call) (err error) {
	var q query
	args := c.Args[1:]
	if c.Command.Flags&engine.Write != 0 {
		q.destination, args = append([]byte{}, args[0]...), args[1:]
	}
	if q.source, err = c.Read(args[0], zset.Type); err != nil {
		return err
	}
	switch err := q.parseOptions(args[1:], q.searchOption, "GEOSEARCHSTORE"); {
	case err != nil:
		return err
	case !q.fromMember && !q.fromPoint:
		return engine.Errorf("ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for %s", c.Args[0])
	case !q.byRadius && !q.isBox:
		return engine.Errorf("ERR exactly one of BYRADIUS and BYBOX can be specified for %s", c.Args[0])
	}
	return q.run(c)
}

func cmdGeoradius(byMember bool) func(*engine.Call) error {
	return func(c *engine.Call) (err error) {
		var q query
		if q.source, err = c.Read(c.Args[1], zset.Type); err != nil {
			return err
		}
		rest := c.Args[3:]
		if byMember {
			err = q.centerOnMember(c.Args[2])
		} else {
			q.center, err = parsePoint(c.Args[2:])
			rest = rest[1:]
		}
		if err == nil && (q.source.Exists() || !byMember) {
			err = q.parseRadius(rest)
		}
		own := q.storeOption
		if c.Command.Flags&engine.Write == 0 {
			own = nil
		}
		if err == nil {
			err = q.parseOptions(rest[2:], own, "STORE option in GEORADIUS")
		}
		if err != nil {
			return err
		}
		return q.run(c)
	}
}

func (q *query) run(c *engine.Call) error {
	if q.anyCount && q.count == 0 {
		return engine.Error("ERR the ANY argument requires COUNT argument")
	}
	var hits []hit
	if q.source.Exists() {
		q.search(&q.source.Value, func(h hit) bool {
			h.distance /= q.unit
			hits = append(hits, h)
			return !q.anyCount || int64(len(hits)) < q.count
		})
	}
	if q.count != 0 && !q.anyCount {
		q.order = cmp.Or(q.order, 1)
	}
	if q.order != 0 {
		slices.SortFunc(hits, func(a, b hit) int {
			if a.distance != b.distance {
				return q.order * cmp.Compare(a.distance, b.distance)
			}
			return bytes.Compare(a.member, b.member)
		})
	}
	if q.count != 0 {
		hits = hits[:min(q.count, int64(len(hits)))]
	}
	if q.destination != nil {
		q.store(c, hits)
	} else {
		q.reply(c, hits)
	}
	return nil
}

// store logs its outcome, since another processor may round distances otherwise.
func (q *query) store(c *engine.Call, hits []hit) {
	added := [][]byte{q.destination}
	for i := range hits {
		if h := &hits[i]; q.storeDistance {
			h.score = exact.meters(q.center, pointOf(h.score)) / q.unit
		}
		if c.Logging {
			added = append(added, num.AppendFloat(nil, hits[i].score), hits[i].member)
		}
	}
	if c.Effect("DEL", q.destination); len(hits) > 0 {
		c.Effect("ZADD", added...)
	}
	event := "georadiusstore"
	if c.Command.Name == "geosearchstore" {
		event = c.Command.Name
	}
	zset.Store(c, q.destination, event, func(yield func([]byte, float64) bool) {
		for i := 0; i < len(hits) && yield(hits[i].member, hits[i].score); i++ {
		}
	})
}

func (q *query) reply(c *engine.Call, hits []hit) {
	parts := 1
	for _, with := range [...]bool{q.withDistance, q.withHash, q.withPoint} {
		if with {
			parts++
		}
	}
	c.Reply.Array(len(hits))
	for _, h := range hits {
		if parts > 1 {
			c.Reply.Array(parts)
		}
		if c.Reply.Bulk(h.member); q.withDistance {
			replyDistance(c, h.distance)
		}
		if q.withHash {
			c.Reply.Int64(int64(h.score))
		}
		if q.withPoint {
			replyPoint(c, pointOf(h.score))
		}
	}
}

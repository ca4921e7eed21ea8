package geo

import (
	"slices"
	"strconv"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
	"github.com/shoal/shoal/engine/zset"
)

// Commands are all of the package's.
var Commands = engine.Family(engine.InGeo, slices.Concat(placeCommands, searchCommands))

var placeCommands = []engine.Command{
	{Name: "geoadd", Arity: -5, Flags: collection.Grows, Keys: collection.Updates, Member: 4, Run: cmdGeoadd,
		Syntax: "key [NX|XX] [CH] longitude latitude member [longitude latitude member ...]", Summary: "Adds places, or moves them."},
	{Name: "geopos", Arity: -2, Flags: collection.Reads, Keys: collection.Accesses, Member: 2, Run: collection.Reading(zset.Type, cmdGeopos),
		Syntax: "key [member ...]", Summary: "Gives places' longitudes and latitudes."},
	{Name: "geohash", Arity: -2, Flags: collection.Reads, Keys: collection.Accesses, Member: 2, Run: collection.Reading(zset.Type, cmdGeohash),
		Syntax: "key [member ...]", Summary: "Gives places' standard geohashes."},
	{Name: "geodist", Arity: -4, Flags: collection.Reads, Keys: collection.Accesses, Member: 2, Run: cmdGeodist,
		Syntax: "key member1 member2 [" + units + "]", Summary: "Gives the distance between two places."},
}

const units = "M|KM|FT|MI"

// cmdGeoadd runs, and is logged, as a ZADD.
func cmdGeoadd(c *engine.Call) error {
	args, rest := slices.Clone(c.Args[:2]), c.Args[2:]
	var nx, xx bool
	for len(rest) > 0 && (engine.Is(rest[0], "nx") || engine.Is(rest[0], "xx") || engine.Is(rest[0], "ch")) {
		nx, xx = nx || engine.Is(rest[0], "nx"), xx || engine.Is(rest[0], "xx")
		args, rest = append(args, rest[0]), rest[1:]
	}
	if len(rest)%3 != 0 || nx && xx {
		return engine.ErrSyntax
	}
	for ; len(rest) > 0; rest = rest[3:] {
		p, err := parsePoint(rest)
		if err != nil {
			return err
		}
		args = append(args, strconv.AppendUint(nil, p.hash(maxLatitude), 10), rest[2])
	}
	c.Args = args
	err := zset.Add(c)
	if err == nil && c.Changed() {
		c.Effect("ZADD", args[1:]...)
	}
	return err
}

func replyPoint(c *engine.Call, p point) {
	c.Reply.Array(2)
	c.Reply.Double(p.longitude)
	c.Reply.Double(p.latitude)
}

func replyDistance(c *engine.Call, distance float64) {
	c.Scratch = strconv.AppendFloat(c.Scratch[:0], distance, 'f', 4, 64)
	c.Reply.Bulk(c.Scratch)
}

func cmdGeopos(c *engine.Call, k *engine.Key) {
	c.Reply.Array(len(c.Args) - 2)
	for _, member := range c.Args[2:] {
		if score, ok := zset.Score(&k.Value, member); ok {
			replyPoint(c, pointOf(score))
		} else {
			c.Reply.NullArray()
		}
	}
}

func cmdGeohash(c *engine.Call, k *engine.Key) {
	const alphabet = "0123456789bcdefghjkmnpqrstuvwxyz"
	c.Reply.Array(len(c.Args) - 2)
	for _, member := range c.Args[2:] {
		score, ok := zset.Score(&k.Value, member)
		if !ok {
			c.Reply.Null()
			continue
		}
		// The standard map runs from pole to pole. The last of its 11 digits is left 0.
		hash, text := pointOf(score).hash(90), []byte("00000000000")
		for i := range 10 {
			text[i] = alphabet[hash>>(2*steps-5-5*i)&31]
		}
		c.Reply.Bulk(text)
	}
}

func cmdGeodist(c *engine.Call) (err error) {
	unit := 1.0
	if len(c.Args) > 5 {
		return engine.ErrSyntax
	}
	if len(c.Args) == 5 {
		if unit, err = UnitMeters(c.Args[4]); err != nil {
			return err
		}
	}
	k, err := c.Read(c.Args[1], zset.Type)
	if err != nil {
		return err
	}
	from, hasFrom := zset.Score(&k.Value, c.Args[2])
	if to, hasTo := zset.Score(&k.Value, c.Args[3]); hasFrom && hasTo {
		replyDistance(c, meters(pointOf(from), pointOf(to))/unit)
	} else {
		c.Reply.Null()
	}
	return nil
}

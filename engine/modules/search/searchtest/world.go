// Package searchtest checks a server's search against a plain scan, over random schemas, data and queries.
//
// It shares no code with the search packages. The caller brings the server.
package searchtest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/shoal/shoal/engine/enginetest/replies"
)

// Server is what is being checked.
type Server struct {
	// Do sends a command to a node that takes it.
	Do func(args ...string) replies.Reply
	// Wait lets time pass.
	Wait func(time.Duration)
}

// World is an index on a server, and the model of its keys.
type World struct {
	t      testing.TB
	server Server
	random *rand.Rand
	seed   uint64

	name     string
	isJSON   bool
	filtered bool
	// fields has what documents hold. The schema has the first known of them.
	fields []*field
	known  int
	keys   int
	docs   map[string]*document
}

// New writes up to so many keys, and defines an index at some point among them. Worlds of different seeds may share a server.
func New(t testing.TB, server Server, seed uint64, keys int) *World {
	w := &World{t: t, server: server, random: rand.New(rand.NewPCG(seed, 8)), seed: seed, name: fmt.Sprint("x", seed), keys: keys, docs: map[string]*document{}}
	w.isJSON, w.filtered = seed%2 == 1, w.chance(4)
	w.chooseFields()
	early := w.random.IntN(keys)
	w.Change(early)
	create := []string{"FT.CREATE", w.name, "ON", map[bool]string{false: "HASH", true: "JSON"}[w.isJSON], "PREFIX", "1", w.name + ":"}
	if w.filtered {
		create = append(create, "FILTER", `!contains(@__key, "7.")`)
	}
	create = append(create, "SCHEMA")
	for _, f := range w.fields[:w.known] {
		create = append(create, f.definition(w.isJSON)...)
	}
	w.do(create...)
	w.Change(2*keys - early)
	return w
}

// Run changes the data and the schema for some rounds, and checks queries after each.
func (w *World) Run(rounds, queries int) {
	for range rounds {
		w.Check(queries)
		w.Change(w.keys / 2)
		if w.known < len(w.fields) {
			w.addField(w.fields[w.known])
		}
		w.expireSome()
	}
	w.Check(queries)
}

func (w *World) addField(f *field) {
	w.do(append([]string{"FT.ALTER", w.name, "SCHEMA", "ADD"}, f.definition(w.isJSON)...)...)
	// A key that is unfit for the field leaves when the scan reaches it, and only a query of the field waits for that.
	if w.known++; f.kind == numeric {
		w.do("FT.SEARCH", w.name, "@"+f.name+":[0 0]", "TIMEOUT", "0")
	}
}

func (w *World) do(args ...string) replies.Reply {
	reply := w.server.Do(args...)
	if reply.Kind == '-' || reply.Kind == 0 {
		w.t.Fatalf("seed %d: %q: %v", w.seed, args, reply)
	}
	return reply
}

// chance holds once in n times.
func (w *World) chance(n int) bool { return w.random.IntN(n) == 0 }

func pick[T any](w *World, from ...T) T { return from[w.random.IntN(len(from))] }

// keyIn names a key in one of a few slots, so that lanes get long lists and RENAME works on a cluster.
func (w *World) keyIn(slot int) string {
	prefix := w.name + ":"
	if w.chance(20) {
		prefix = w.name + "-"
	}
	return fmt.Sprintf("%s{%d}%d.", prefix, slot, w.random.IntN(w.keys/slots))
}

const slots = 6

// Change makes some random writes.
func (w *World) Change(count int) {
	for range count {
		slot := w.random.IntN(slots)
		key := w.keyIn(slot)
		old := w.docs[key]
		switch n := w.random.IntN(20); {
		case n == 0:
			w.do(pick(w, "DEL", "UNLINK"), key)
			delete(w.docs, key)
		case n == 1:
			w.do("SET", key, "of another type")
			delete(w.docs, key)
		case n == 2 && old != nil:
			to := w.keyIn(slot)
			w.do("RENAME", key, to)
			delete(w.docs, key)
			w.docs[to] = old
		case n == 3 && old != nil:
			if to := w.keyIn(slot); to != key {
				w.do("COPY", key, to, "REPLACE")
				w.docs[to] = &document{values: maps.Clone(old.values)}
			}
		case n == 4 && old != nil:
			w.do("EXPIRE", key, "100000")
		case n < 10 && old != nil:
			w.changeField(key, old, pick(w, w.fields...))
		default:
			w.replace(key)
		}
	}
}

func (w *World) replace(key string) {
	d := &document{values: map[*field][]value{}}
	hash, json := []string{"HSET", key, "other", "1"}, `{"other":1`
	for _, f := range w.fields {
		if w.chance(6) {
			continue
		}
		d.values[f] = w.valuesFor(f)
		hash, json = append(hash, f.name, f.inHash(d.values[f])), json+fmt.Sprintf(",%q:%s", f.name, f.inJSON(d.values[f]))
	}
	if w.docs[key] == nil || !w.isJSON {
		w.do("DEL", key)
	}
	if w.docs[key] = d; w.isJSON {
		w.do("JSON.SET", key, "$", json+"}")
	} else {
		w.do(hash...)
	}
}

func (w *World) changeField(key string, d *document, f *field) {
	values, removes := w.valuesFor(f), w.chance(3)
	switch {
	case removes && w.isJSON:
		w.do("JSON.DEL", key, "$."+f.name)
	case removes:
		w.do("HDEL", key, f.name)
	case w.isJSON:
		w.do("JSON.SET", key, "$."+f.name, f.inJSON(values))
	default:
		w.do("HSET", key, f.name, f.inHash(values))
	}
	if d.values[f] = values; removes {
		delete(d.values, f)
	}
}

// expireSome has keys and fields lapse, with no command that would notice it before the next query.
func (w *World) expireSome() {
	const life = 3 * time.Millisecond
	millis := strconv.Itoa(int(life.Milliseconds()))
	for _, key := range slices.Sorted(maps.Keys(w.docs)) {
		switch n, d, f := w.random.IntN(40), w.docs[key], pick(w, w.fields...); {
		case n == 0:
			w.do("PEXPIRE", key, millis)
			delete(w.docs, key)
		case w.isJSON:
		case n == 1:
			all := []string{"HPEXPIRE", key, millis, "FIELDS", strconv.Itoa(1 + len(w.fields)), "other"}
			for _, f := range w.fields {
				all = append(all, f.name)
			}
			w.do(all...)
			delete(w.docs, key)
		case n < 6:
			w.do("HPEXPIRE", key, millis, "FIELDS", "1", f.name)
			delete(d.values, f)
		}
	}
	w.server.Wait(2 * life)
}

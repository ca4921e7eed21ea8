// Command tally is Shoal with one more type: a tally of votes for named choices.
//
//	TALLY.ADD key choice   counts a vote, and returns that choice's count
//	TALLY.TOP key          returns the choice with the most votes
package main

import (
	"maps"
	"slices"

	"github.com/shoal/shoal/app"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
)

type tally struct {
	votes map[string]int64
	bytes int
}

func (t *tally) add(choice string, votes int64) int64 {
	const entryBytes = 48
	if _, known := t.votes[choice]; !known {
		t.bytes += len(choice) + entryBytes
	}
	t.votes[choice] += votes
	return t.votes[choice]
}

// choices are sorted, so that every node saves a tally alike and breaks ties alike.
func (t *tally) choices() []string { return slices.Sorted(maps.Keys(t.votes)) }

func (t *tally) Size() int { return t.bytes }

func (t *tally) Save(to *extension.Encoder) {
	to.Uint(uint64(len(t.votes)))
	for _, choice := range t.choices() {
		to.Bytes([]byte(choice))
		to.Int(t.votes[choice])
	}
}

var tallies = extension.NewObjectType("vote-list", 1, func(from *extension.Decoder, _ *extension.Arena) (*tally, error) {
	t := &tally{votes: map[string]int64{}}
	for left := from.Uint(); left > 0 && from.Err() == nil; left-- {
		t.add(string(from.Bytes()), from.Int())
	}
	return t, from.Err()
})

var category = engine.NewCategory("tally")

func init() {
	extension.Register("tally", 1,
		engine.Command{Name: "tally.add", Arity: 3, Flags: engine.Write | engine.DenyOOM | engine.Fast, Categories: category,
			Keys: engine.OneKey(engine.RW | engine.Update), Syntax: "key choice", Summary: "Counts a vote.", Run: add},
		engine.Command{Name: "tally.top", Arity: 2, Flags: engine.ReadOnly, Categories: category,
			Keys: engine.OneKey(engine.RO | engine.Access), Syntax: "key", Summary: "Gives the choice with the most votes.", Run: top},
	)
}

func add(c *engine.Call) error {
	key, t, err := tallies.Write(c, c.Args[1])
	if err != nil {
		return err
	}
	if !key.Exists() {
		t = &tally{votes: map[string]int64{}}
		tallies.Set(key, t)
	}
	c.Reply.Int64(t.add(string(c.Args[2]), 1))
	tallies.Changed(key)
	key.Notify(extension.Event, "tally.add")
	return nil
}

func top(c *engine.Call) error {
	key, t, err := tallies.Read(c, c.Args[1])
	if err != nil || !key.Exists() || len(t.votes) == 0 {
		c.Reply.Null()
		return err
	}
	c.Reply.BulkString(slices.MaxFunc(t.choices(), func(a, b string) int { return int(t.votes[a] - t.votes[b]) }))
	return nil
}

func main() { app.Main() }

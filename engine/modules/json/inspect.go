package json

import (
	"cmp"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/json/doc"
	"github.com/shoal/shoal/engine/modules/json/path"
)

// replyEach replies with an array, except for a legacy path, which has one match.
func (r *request) replyEach(matches []path.Match, reply func(doc.Value)) {
	if !r.path.Legacy {
		r.Reply.Array(len(matches))
	}
	for _, m := range matches {
		reply(m.Value)
	}
}

// query is a read of the values of one kind. A nil error stands for a null reply.
type query struct {
	kind  doc.Kind
	noKey error
	// These are for a legacy path.
	noLegacyKey, noMatch, otherKind error
}

// find returns no matches, and done, if there is nothing more to reply.
func (q *query) find(r *request) (matches []path.Match, done bool, err error) {
	switch matches, err = r.read(1); {
	case err != nil:
	case !r.root.Exists() && !r.path.Legacy:
		err = q.noKey
	case !r.root.Exists():
		err = q.noLegacyKey
	case !r.path.Legacy:
		return matches, false, nil
	case len(matches) == 0:
		err = q.noMatch
	case matches[0].Kind() != q.kind:
		err = q.otherKind
	default:
		return matches, false, nil
	}
	if err == nil {
		r.Reply.Null()
	}
	return nil, true, err
}

func (q *query) replyEach(r *request, matches []path.Match, reply func(doc.Value)) {
	r.replyEach(matches, func(v doc.Value) {
		if v.Kind() == q.kind {
			reply(v)
		} else {
			r.Reply.Null()
		}
	})
}

func (q *query) count(r *request, count func(doc.Value) int) error {
	matches, done, err := q.find(r)
	if !done {
		q.replyEach(r, matches, func(v doc.Value) { r.Reply.Int(count(v)) })
	}
	return err
}

var (
	strLenQuery   = query{doc.String, errNoKey, nil, errNoPath, errExpected(doc.String)}
	arrLenQuery   = query{doc.Array, errNoKey, nil, errNoPath, errNoArray}
	arrIndexQuery = query{doc.Array, errNoPath, errNoPath, errNoPath, errExpected(doc.Array)}
	objLenQuery   = query{doc.Object, errNoObject, nil, nil, errExpected(doc.Object)}
	objKeysQuery  = query{doc.Object, errNoKey, nil, nil, errNoObject}
)

func arrLen(r *request) error { return arrLenQuery.count(r, doc.Value.Len) }
func objLen(r *request) error { return objLenQuery.count(r, doc.Value.Len) }

func strLen(r *request) error {
	return strLenQuery.count(r, func(v doc.Value) int { return len(v.Text()) })
}

func objKeys(r *request) error {
	matches, done, err := objKeysQuery.find(r)
	if err = cmp.Or(err, r.weigh(matches)); done || err != nil {
		return err
	}
	objKeysQuery.replyEach(r, matches, func(v doc.Value) {
		r.Reply.Array(v.Len())
		for it := v.Items(); it.Next(); {
			r.Reply.Bulk(it.Key.Text())
		}
	})
	return nil
}

func arrIndex(r *request) (err error) {
	var bounds [2]int64
	if err = r.atMost(4 + len(bounds)); err != nil {
		return err
	}
	for i, arg := range r.Args[4:] {
		if bounds[i], err = parseInt(arg); err != nil {
			return err
		}
	}
	wanted, _, err := r.builder.Parse(r.Args[3], 0)
	if err != nil {
		return err
	}
	matches, done, err := arrIndexQuery.find(r)
	if done {
		return err
	}
	for _, m := range matches {
		if !r.finder.Spend(m.Size() / 2) {
			return path.ErrTooCostly
		}
	}
	arrIndexQuery.replyEach(r, matches, func(v doc.Value) { r.Reply.Int(indexOf(wanted, v, bounds[0], bounds[1])) })
	return nil
}

// indexOf searches up to stop, or with 0 to the end.
func indexOf(wanted, array doc.Value, start, stop int64) int {
	length := array.Len()
	if stop <= 0 {
		stop += int64(length)
	}
	i := nearestIndex(start, length)
	for it := array.ItemsFrom(i); int64(i) < stop && it.Next(); i++ {
		if wanted.Equal(it.Value, true) {
			return i
		}
	}
	return -1
}

func typeOf(r *request) error {
	matches, err := r.read(1)
	if err != nil {
		return err
	}
	if r.Reply.RESP3 {
		r.Reply.Array(1)
	}
	if !r.root.Exists() || r.path.Legacy && len(matches) == 0 {
		return r.null()
	}
	r.replyEach(matches, func(v doc.Value) { r.Reply.BulkString(v.Kind().String()) })
	return nil
}

func debug(r *request) error {
	switch {
	case engine.Is(r.Args[1], "help"):
		r.Reply.Array(2)
		r.Reply.BulkString("MEMORY <key> [path] - reports memory usage")
		r.Reply.BulkString("HELP                - this message")
		return nil
	case !engine.Is(r.Args[1], "memory"):
		return engine.Error("ERR unknown subcommand - try `JSON.DEBUG HELP`")
	case len(r.Args) < 3:
		return engine.ErrArity(r.Command.Name)
	}
	matches, err := r.read(2)
	switch {
	case err != nil:
		return err
	case !r.path.Legacy || len(matches) > 0:
		r.replyEach(matches, func(v doc.Value) { r.Reply.Int(v.Size()) })
	case r.root.Exists():
		return errNoPath
	default:
		r.Reply.Int(0)
	}
	return nil
}

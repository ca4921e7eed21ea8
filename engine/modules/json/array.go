package json

import (
	"cmp"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/json/doc"
)

func parseInt(arg []byte) (int64, error) {
	n, err := engine.Int(arg)
	if err != nil {
		return 0, engine.Error("Couldn't parse as integer")
	}
	return n, nil
}

// nearestIndex counts a negative index from the end, and brings any within the array, or to 0.
func nearestIndex(index int64, length int) int {
	if index < 0 {
		index += int64(length)
	}
	return int(max(0, min(index, int64(length)-1)))
}

func isArray(k doc.Kind) bool { return k == doc.Array }

func arrAppend(r *request) error {
	return r.insert("json.arrappend", r.Args[3:], func(length int) int64 { return int64(length) })
}

func arrInsert(r *request) error {
	index, err := parseInt(r.Args[3])
	if err != nil {
		return err
	}
	return r.insert("json.arrinsert", r.Args[4:], func(length int) int64 {
		if index < 0 {
			return index + int64(length)
		}
		return index
	})
}

func (r *request) insert(event string, texts [][]byte, indexIn func(length int) int64) error {
	deepest, bytes := 0, 0
	r.values = r.values[:0]
	for _, text := range texts {
		v, depth, err := r.builder.Parse(text, 0)
		if err != nil {
			return err
		}
		r.values, deepest, bytes = append(r.values, v), max(deepest, depth), bytes+v.Size()
	}
	if err := r.write(2); err != nil {
		return err
	}
	return r.applyAndReply(&update{
		event: event, suits: isArray, none: errNoArray, bytes: bytes,
	}, &edit{
		check: func(t *target) error {
			if length := t.value.Len(); uint64(indexIn(length)) > uint64(length) {
				return engine.Error("ERR index out of bounds")
			}
			if len(t.location)+1+deepest > doc.MaxDepth {
				return errDeep
			}
			return nil
		},
		change: func(_ *target, array doc.Value) (doc.Value, bool) {
			length := array.Len()
			r.editor.Splice(int(indexIn(length)), 0, r.values...)
			return r.builder.Int(int64(length + len(r.values))), true
		},
	}, expanded)
}

func arrPop(r *request) (err error) {
	f, pathAt, index := asText, 2, int64(-1)
	if len(r.Args) > 3 && engine.Is(r.Args[2], "format") {
		if f, err = parseFormat(r.Args[3], "STRINGS"); err != nil {
			return err
		}
		if pathAt += 2; !r.Reply.RESP3 && !r.replaying() {
			return errFormatRESP2
		}
	}
	if len(r.Args) > pathAt+1 {
		if index, err = parseInt(r.Args[pathAt+1]); err != nil {
			return err
		}
	}
	if err = cmp.Or(r.atMost(pathAt+2), r.write(pathAt)); err != nil {
		return err
	}
	if r.path.Legacy && f != asText {
		return engine.Error("Legacy paths are supported only with FORMAT STRINGS")
	}
	return r.applyAndReply(&update{
		event: "json.arrpop", suits: isArray, none: errNoArray, quotes: true,
	}, &edit{
		change: func(_ *target, array doc.Value) (doc.Value, bool) {
			length := array.Len()
			if length == 0 {
				return doc.Value{}, false
			}
			at := nearestIndex(index, length)
			popped := r.builder.Copy(array.Child(doc.Step{Index: int32(at)}))
			r.editor.Splice(at, 1)
			return popped, true
		},
	}, f)
}

func arrTrim(r *request) error {
	start, badStart := parseInt(r.Args[3])
	stop, badStop := parseInt(r.Args[4])
	if err := cmp.Or(badStart, badStop, r.write(2)); err != nil {
		return err
	}
	return r.applyAndReply(&update{
		event: "json.arrtrim", suits: isArray, none: errNoArray,
	}, &edit{
		change: func(t *target, array doc.Value) (doc.Value, bool) {
			length := array.Len()
			from, to := nearestIndex(start, length), nearestIndex(stop, length)+1
			if start >= int64(length) || from >= to || length == 0 {
				r.editor.Replace(doc.EmptyArray)
				return doc.Zero, true
			}
			r.editor.Splice(to, length-to)
			r.editor.Seek(r.key, t.location)
			r.editor.Splice(0, from)
			return r.builder.Int(int64(to - from)), true
		},
	}, expanded)
}

// Package json has the JSON commands. Package doc holds the documents, and package
// path finds values in them.
//
// A command finds and checks all of its matches before it changes any, so that an
// error leaves the document as it was. Each is logged as it came.
package json

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
)

func init() {
	const version = 80800
	const grows = engine.Write | engine.DenyOOM
	const reading, updating = engine.RO | engine.Access, engine.RW | engine.Access | engine.Update
	read, write := engine.OneKey(reading), engine.OneKey(updating)
	extension.Register("ReJSON", version, engine.Family(engine.NewCategory("json"), []engine.Command{
		{Name: "json.arrappend", Arity: -4, Flags: grows, Keys: write, Member: 2, Run: run(arrAppend),
			Syntax: "key path value [value ...]", Summary: "Appends values to JSON arrays."},
		{Name: "json.arrindex", Arity: -4, Flags: engine.ReadOnly, Keys: read, Member: 2, Run: run(arrIndex),
			Syntax: "key path value [start [stop]]", Summary: "Finds a value in JSON arrays."},
		{Name: "json.arrinsert", Arity: -5, Flags: grows, Keys: write, Member: 2, Run: run(arrInsert),
			Syntax: "key path index value [value ...]", Summary: "Inserts values into JSON arrays."},
		{Name: "json.arrlen", Arity: -2, Flags: engine.ReadOnly, Keys: read, Member: 2, Run: run(arrLen),
			Syntax: "key [path]", Summary: "Gives the lengths of JSON arrays."},
		{Name: "json.arrpop", Arity: -2, Flags: engine.Write, Keys: write, Member: 2, Run: run(arrPop),
			Syntax: "key [FORMAT STRINGS | EXPAND1 | EXPAND] [path [index]]", Summary: "Removes an element from JSON arrays, and gives it."},
		{Name: "json.arrtrim", Arity: 5, Flags: engine.Write, Keys: write, Member: 2, Run: run(arrTrim),
			Syntax: "key path start stop", Summary: "Keeps only a range of JSON arrays."},
		{Name: "json.clear", Arity: -2, Flags: engine.Write, Keys: write, Run: run(clearValues),
			Syntax: "key [path]", Summary: "Empties JSON containers, and sets numbers to 0."},
		{Name: "json.debug", Arity: -2, Flags: engine.ReadOnly, Keys: []engine.KeySpec{engine.KeyAt(2, reading)}, Run: run(debug),
			Syntax: "MEMORY key [path] | HELP", Summary: "Gives the bytes that JSON values take."},
		{Name: "json.del", Arity: -2, Flags: engine.Write, Keys: write, Run: run(del),
			Syntax: "key [path]", Summary: "Deletes JSON values."},
		{Name: "json.forget", Arity: -2, Flags: engine.Write, Keys: write, Run: run(del),
			Syntax: "key [path]", Summary: "Is the same as JSON.DEL."},
		{Name: "json.get", Arity: -2, Flags: engine.ReadOnly, Keys: read, Member: 2, Run: run(get),
			Syntax:  "key [INDENT indent] [NEWLINE newline] [SPACE space] [FORMAT STRING | EXPAND1 | EXPAND] [path ...]",
			Summary: "Gives the JSON values at some paths."},
		{Name: "json.merge", Arity: -4, Flags: grows, Keys: write, Member: 2, Run: run(merge),
			Syntax: "key path value", Summary: "Applies a merge patch to JSON values."},
		{Name: "json.mget", Arity: -3, Flags: engine.ReadOnly, Keys: []engine.KeySpec{engine.KeyRange(1, -2, 1, reading)}, Run: run(mget),
			Syntax: "key [key ...] path", Summary: "Gives the JSON values at a path in several keys."},
		{Name: "json.mset", Arity: -4, Flags: grows, Keys: []engine.KeySpec{engine.KeyRange(1, -1, 3, updating)}, Run: run(mset),
			Syntax: "key path value [key path value ...]", Summary: "Sets JSON values in several keys at once."},
		{Name: "json.numincrby", Arity: 4, Flags: engine.Write, Keys: write, Member: 2, Run: run(addition.apply),
			Syntax: "key path number", Summary: "Adds to JSON numbers."},
		{Name: "json.nummultby", Arity: 4, Flags: engine.Write, Keys: write, Member: 2, Run: run(multiplication.apply),
			Syntax: "key path number", Summary: "Multiplies JSON numbers."},
		{Name: "json.objkeys", Arity: -2, Flags: engine.ReadOnly, Keys: read, Member: 2, Run: run(objKeys),
			Syntax: "key [path]", Summary: "Gives the names in JSON objects."},
		{Name: "json.objlen", Arity: -2, Flags: engine.ReadOnly, Keys: read, Member: 2, Run: run(objLen),
			Syntax: "key [path]", Summary: "Counts the members of JSON objects."},
		{Name: "json.resp", Arity: -2, Flags: engine.ReadOnly, Keys: read, Run: run(asRESP),
			Syntax: "key [path]", Summary: "Gives JSON values as nested replies."},
		{Name: "json.set", Arity: -4, Flags: grows, Keys: write, Member: 2, Run: run(set),
			Syntax: "key path value [NX | XX] [FPHA FP16 | BF16 | FP32 | FP64]", Summary: "Sets a JSON document, or values in it."},
		{Name: "json.strappend", Arity: -3, Flags: grows, Keys: write, Member: 2, Run: run(strAppend),
			Syntax: "key [path] value", Summary: "Appends to JSON strings."},
		{Name: "json.strlen", Arity: -2, Flags: engine.ReadOnly, Keys: read, Member: 2, Run: run(strLen),
			Syntax: "key [path]", Summary: "Gives the lengths of JSON strings, in bytes."},
		{Name: "json.toggle", Arity: 3, Flags: engine.Write, Keys: write, Member: 2, Run: run(toggle),
			Syntax: "key path", Summary: "Flips JSON booleans."},
		{Name: "json.type", Arity: -2, Flags: engine.ReadOnly, Keys: read, Member: 2, Run: run(typeOf),
			Syntax: "key [path]", Summary: "Gives the types of JSON values."},
	})...)
}

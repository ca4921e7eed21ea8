// Package stdlib has the libraries that Redis gives its scripts: the parts of
// Lua 5.1's own that reach no file or process, and bit, struct, cjson and cmsgpack.
package stdlib

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/shoal/shoal/internal/lua"
)

// Libraries is one State's copy of them all.
type Libraries struct {
	// Globals says where loadstring's chunks find theirs.
	Globals func() *lua.Table

	shared *lua.Table
	json   jsonSettings
	random generator
}

// New makes the libraries, which are read-only.
func New(s *lua.State) *Libraries {
	l := &Libraries{json: defaultJSONSettings}
	l.random.shuffle()
	l.shared = s.Table(l.base(s))
	l.shared.RawSetString("_VERSION", lua.String("Lua 5.1"))
	started := time.Now()
	tables := map[string]*lua.Table{
		"string": s.Table(stringLibrary), "table": s.Table(tableLibrary), "math": s.Table(l.math()), "coroutine": s.Table(coroutineLibrary),
		"bit": s.Table(bitLibrary), "struct": s.Table(structLibrary), "cmsgpack": msgpackTable(s), "cjson": l.json.table(s),
		"os": s.Table(lua.Library{"clock": func(c lua.Call) int { return c.Return(lua.Number(time.Since(started).Seconds())) }}),
	}
	tables["math"].RawSetString("pi", lua.Number(math.Pi))
	tables["math"].RawSetString("huge", lua.Number(math.Inf(1)))
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		l.shared.RawSetString(name, lua.Freeze(tables[name]))
	}
	s.SetStringMethods(tables["string"])
	return l
}

// NewGlobals returns a table of all the libraries, which is not yet read-only.
func (l *Libraries) NewGlobals() *lua.Table {
	globals := lua.NewTable(0, 48)
	for name, value := range lua.All(l.shared) {
		globals.RawSetH(name, value)
	}
	globals.RawSetString("_G", globals)
	return globals
}

// Reset undoes a program's settings, so that they do not reach the next.
func (l *Libraries) Reset() {
	if l.json = defaultJSONSettings; l.random.seeded {
		l.random.shuffle()
	}
}

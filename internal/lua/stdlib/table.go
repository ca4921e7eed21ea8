package stdlib

import (
	"sort"

	"github.com/shoal/shoal/internal/lua"
)

var tableLibrary = lua.Library{
	"concat": concat, "insert": insert, "remove": remove, "sort": sortList, "maxn": maxn, "foreach": foreach, "foreachi": foreachi,
	"getn": func(c lua.Call) int { return c.Return(lua.Int(lua.Length(c.Table(1)))) },
	"setn": func(c lua.Call) int {
		c.Table(1)
		c.Errorf("'setn' is obsolete")
		return 0
	},
}

func concat(c lua.Call) int {
	separator, t := c.TextOr(2, ""), c.Table(1)
	first, last, out := c.IntOr(3, 1), c.IntOr(4, lua.Length(t)), c.Buffer()
	for i := first; i <= last; i++ {
		value := lua.GetInt(t, i)
		text, ok := lua.ToText(value)
		if !ok {
			c.Errorf("invalid value (%s) at index %d in table for 'concat'", lua.TypeName(value), i)
		}
		if out = c.Append(out, text); i < last {
			out = c.Append(out, separator)
		}
	}
	return c.Return(c.Finish(out))
}

func insert(c lua.Call) int {
	t := c.Table(1)
	switch c.Count() {
	case 2:
		c.SetInt(t, lua.Length(t)+1, c.Arg(2))
	case 3:
		c.InsertAt(t, c.Int(2), c.Arg(3))
	default:
		c.Errorf("wrong number of arguments to 'insert'")
	}
	return 0
}

func remove(c lua.Call) int {
	t := c.Table(1)
	last := lua.Length(t)
	at := c.IntOr(2, last)
	if at < 1 || at > last {
		return 0
	}
	return c.Return(c.RemoveAt(t, at))
}

// sortList sorts a copy, so that a comparison which changes the table, or
// contradicts itself, harms nothing.
func sortList(c lua.Call) int {
	const valueBytes = 16
	t, less := c.Table(1), c.Less
	if c.Arg(2) != lua.Nil {
		compare := c.Function(2)
		less = func(a, b lua.Value) bool { return lua.Truth(c.Invoke(compare, a, b)) }
	}
	c.Reserve(valueBytes * lua.Length(t))
	values := make([]lua.Value, lua.Length(t))
	for i := range values {
		values[i] = t.RawGetInt(i + 1)
	}
	sort.Slice(values, func(i, j int) bool {
		c.Spend(1)
		return less(values[i], values[j])
	})
	for i, value := range values {
		c.SetInt(t, i+1, value)
	}
	return 0
}

func maxn(c lua.Call) int {
	var most lua.Number
	for key := range lua.All(c.Table(1)) {
		c.Spend(1)
		if n, ok := key.(lua.Number); ok {
			most = max(most, n)
		}
	}
	return c.Return(most)
}

func foreach(c lua.Call) int {
	t, visit := c.Table(1), c.Function(2)
	for key, value := range lua.All(t) {
		c.Spend(1)
		if result := c.Invoke(visit, key, value); result != lua.Nil {
			return c.Return(result)
		}
	}
	return 0
}

func foreachi(c lua.Call) int {
	t, visit := c.Table(1), c.Function(2)
	for i := range lua.Length(t) {
		c.Spend(1)
		if result := c.Invoke(visit, lua.Int(i+1), t.RawGetInt(i+1)); result != lua.Nil {
			return c.Return(result)
		}
	}
	return 0
}

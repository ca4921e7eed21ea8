package lua

import (
	"iter"
	"math"

	vm "github.com/yuin/gopher-lua"
)

const readOnlyMessage = "Attempt to modify a readonly table"

// traits are what a table has beyond the machine's own. Such a table's
// Metatable is a stand-in: a copy of the real one, with the traits at index 1.
//
// The machine keeps every positive integer key in an array, however large the
// gap before it. So a key past the array's end goes into far instead, negated,
// and the stand-in's __index finds it there.
type traits struct {
	vm.LNilType
	metatable Value
	readOnly  bool
	// far is nil unless the table is sparse. Then the array ends at dense, and
	// far has farCount keys, none of them dense+1.
	far             *Table
	dense, farCount int
	// top is a position past which the array has only nils.
	top int
}

func traitsOf(t *Table) *traits {
	if standIn, ok := t.Metatable.(*Table); ok {
		found, _ := standIn.RawGetInt(1).(*traits)
		return found
	}
	return nil
}

var events = []string{"__index", "__call", "__add", "__sub", "__mul", "__div", "__pow", "__unm", "__eq", "__lt", "__le"}

func (tr *traits) attach(t *Table, s *State) {
	standIn := NewTable(1, 1)
	standIn.Append(tr)
	if metatable, ok := tr.metatable.(*Table); ok {
		for _, event := range events {
			standIn.RawSetString(event, metatable.RawGetString(event))
		}
	}
	if t.Metatable = standIn; tr.far != nil {
		standIn.RawSetString("__index", s.readFar)
		standIn.RawSetString("__len", s.runtime.Length)
	}
}

// NewTable makes a table with room for some positions and some names.
func NewTable(positions, names int) *Table { return (*Thread)(nil).CreateTable(positions, names) }

// Tagged makes a table of one field.
func Tagged(name string, value Value) *Table {
	t := NewTable(0, 1)
	t.RawSetString(name, value)
	return t
}

// Spare returns the table that build made for an earlier call, unless that has
// been changed since. A table with a name in it is slow to make. The caller
// must know that no program still has it.
func (c Call) Spare(build func() *Table) *Table {
	if c.state.spare == nil {
		c.state.spare = build()
	}
	return c.state.spare
}

// Freeze makes a table read-only, and returns it. It must not be sparse.
func Freeze(t *Table) *Table {
	(&traits{metatable: metatableOf(t), readOnly: true}).attach(t, nil)
	return t
}

// IsReadOnly reports whether a table has been frozen.
func IsReadOnly(t *Table) bool {
	tr := traitsOf(t)
	return tr != nil && tr.readOnly
}

func metatableOf(t *Table) Value {
	if tr := traitsOf(t); tr != nil {
		return tr.metatable
	}
	return t.Metatable
}

// Metatable returns a value's, or Nil.
func (c Call) Metatable(value Value) Value {
	switch value := value.(type) {
	case *Table:
		return metatableOf(value)
	case String:
		return c.state.stringMetatable
	}
	return Nil
}

// SetMetatable takes a table or Nil.
func (c Call) SetMetatable(t *Table, metatable Value) {
	if tr := c.writable(t); tr != nil {
		tr.metatable = metatable
		tr.attach(t, c.state)
	} else {
		t.Metatable = metatable
	}
}

// writable returns a table's traits if it is sparse.
func (c Call) writable(t *Table) *traits {
	if t == c.state.spare {
		c.state.spare = nil
	}
	tr := traitsOf(t)
	if tr != nil && tr.readOnly {
		c.Throw(String(readOnlyMessage))
	}
	return tr
}

// position returns 0 for a key that the machine would not keep in an array.
func position(key Value) int {
	if n, ok := key.(Number); ok && n > 0 && n < Number(vm.MaxArrayIndex) && Number(int(n)) == n {
		return int(n)
	}
	return 0
}

// Length is the # operator. The machine's own would pass over all the nils
// that end a sparse table's array, each time.
func Length(t *Table) int {
	tr := traitsOf(t)
	if tr == nil || tr.far == nil {
		return t.Len()
	}
	for tr.top > 0 && t.RawGetInt(tr.top) == Nil {
		tr.top--
	}
	return tr.top
}

// Get is rawget.
func Get(t *Table, key Value) Value {
	if at := position(key); at > 0 {
		return GetInt(t, at)
	}
	return t.RawGet(key)
}

// GetInt is Get for an integer.
func GetInt(t *Table, at int) Value {
	if value := t.RawGetInt(at); value != Nil {
		return value
	}
	if at <= 0 || at >= vm.MaxArrayIndex {
		return t.RawGetH(Number(at))
	}
	if tr := traitsOf(t); tr != nil && tr.far != nil {
		return tr.far.RawGetH(Number(-at))
	}
	return Nil
}

func readFar(c Call) int {
	t, key := c.Table(1), c.Arg(2)
	value, handler := Get(t, key), Metamethod(t, "__index")
	if _, isFunction := handler.(*Function); value == Nil && isFunction {
		value = c.Invoke(handler, t, key)
	} else if value == Nil && handler != Nil {
		value = c.Field(handler, key)
	}
	return c.Return(value)
}

// Set is rawset.
func (c Call) Set(t *Table, key, value Value) { c.set(t, key, value, 0) }

func (c Call) set(t *Table, key, value Value, blamedLevel int) {
	if at := position(key); at > 0 {
		c.SetInt(t, at, value)
		return
	}
	if n, ok := key.(Number); ok && math.IsNaN(float64(n)) {
		c.Throw(String(c.Where(blamedLevel) + "table index is NaN"))
	} else if key == Nil {
		c.Throw(String(c.Where(blamedLevel) + "table index is nil"))
	}
	if c.writable(t); t == c.state.drained && value != Nil && t.RawGetH(key) == Nil {
		c.state.front = Nil // The new key may lie before it.
		c.state.refills++
	}
	t.RawSetH(key, value)
}

// SetInt is Set for an integer.
func (c Call) SetInt(t *Table, at int, value Value) {
	tr := c.writable(t)
	if at <= 0 || at >= vm.MaxArrayIndex {
		c.set(t, Number(at), value, 0)
		return
	}
	if tr != nil {
		tr.set(t, at, value)
		return
	}
	switch length := t.Len(); {
	case at < length || value != Nil && at <= length+1:
		t.RawSetInt(at, value)
	case at == length:
		// Len passes over each nil at the array's end, so none may stay.
		for t.Remove(at); at > 1 && t.RawGetInt(at-1) == Nil; at-- {
			t.Remove(at - 1)
		}
	case value != Nil:
		tr = &traits{metatable: t.Metatable, far: NewTable(0, 0), dense: length, top: length}
		tr.attach(t, c.state)
		tr.set(t, at, value)
	}
}

// InsertAt moves the positions from at on up by one, and puts a value there.
func (c Call) InsertAt(t *Table, at int, value Value) {
	last := Length(t)
	if c.writable(t) == nil && at >= 1 && at <= last && last+1 < vm.MaxArrayIndex {
		c.Spend((last - at) / movesPerStep)
		t.Insert(at, value)
		return
	}
	for ; last >= at; last-- {
		c.Spend(1)
		c.SetInt(t, last+1, GetInt(t, last))
	}
	c.SetInt(t, at, value)
}

// RemoveAt moves the positions after at down by one. at is from 1 to the table's length.
func (c Call) RemoveAt(t *Table, at int) (removed Value) {
	last := Length(t)
	if c.Spend((last - at) / movesPerStep); c.writable(t) == nil && at < last {
		return t.Remove(at)
	}
	for removed = t.RawGetInt(at); at < last; at++ {
		t.RawSetInt(at, t.RawGetInt(at+1))
	}
	c.SetInt(t, last, Nil)
	return removed
}

const movesPerStep = 8

func (tr *traits) set(t *Table, at int, value Value) {
	switch {
	case at <= tr.dense:
		if t.RawSetInt(at, value); value != Nil {
			tr.top = max(tr.top, at)
		}
	case at > tr.dense+1:
		tr.swapFar(at, value)
	case value != Nil:
		for ; value != Nil; value = tr.swapFar(tr.dense+1, Nil) {
			tr.dense++
			t.RawSetInt(tr.dense, value)
		}
		if tr.top = tr.dense; tr.farCount == 0 {
			t.Metatable = tr.metatable
		}
	}
}

func (tr *traits) swapFar(at int, value Value) (old Value) {
	key := Value(Number(-at))
	if old = tr.far.RawGetH(key); old != Nil {
		tr.farCount--
	}
	if tr.far.RawSetH(key, value); value != Nil {
		tr.farCount++
	}
	return old
}

// Next returns the entry after a key, or after Nil the first. Past the last it
// returns Nil. Positions come first, then the rest in the order they were added.
func Next(t *Table, key Value) (next, value Value) {
	at := position(key)
	if at == 0 && key != Nil {
		return t.Next(key)
	}
	var end int
	tr := traitsOf(t)
	sparse := tr != nil && tr.far != nil
	if sparse {
		end = tr.dense
	} else {
		end = t.Len()
	}
	for i := at + 1; i <= end; i++ {
		if value := t.RawGetInt(i); value != Nil {
			return Int(i), value
		}
	}
	if sparse {
		if key = Nil; at > end {
			key = Number(-at)
		}
		if next, value = tr.far.Next(key); next != Nil {
			return -next.(Number), value
		}
	}
	if end == 0 {
		return t.Next(Nil)
	}
	return t.Next(Int(end))
}

// First is Next after Nil. The machine passes over every key that was ever
// removed, so emptying a table from its front would otherwise cost its square.
func (c Call) First(t *Table) (key, value Value) {
	s := c.state
	if t.Metatable != Nil || Length(t) > 0 {
		if t == s.drained {
			s.refills = 0 // Or a rebuild could come in the middle of this walk.
		}
		return Next(t, Nil)
	}
	if t != s.drained {
		s.refills = 0
	} else if s.refills > s.refillsDue {
		s.front, s.refills, s.refillsDue = Nil, 0, 16+rebuild(t)
	}
	if t != s.drained || s.front == Nil {
		key, value = t.Next(Nil)
	} else if key, value = s.front, t.RawGetH(s.front); value == Nil {
		key, value = t.Next(key)
	}
	if key != Nil {
		s.drained, s.front = t, key
	}
	return key, value
}

// rebuild sheds a table's removed keys, and counts the others. A walk that is
// under way would lose its place, so it is done only as one starts.
func rebuild(t *Table) (keys int) {
	fresh := NewTable(0, 0)
	for key, value := range All(t) {
		fresh.RawSet(key, value)
		keys++
	}
	*t = *fresh
	return keys
}

// All yields a table's entries in Next's order.
func All(t *Table) iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		for key, value := Next(t, Nil); key != Nil && yield(key, value); key, value = Next(t, key) {
		}
	}
}

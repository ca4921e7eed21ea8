package stdlib

import (
	"strings"

	"github.com/shoal/shoal/internal/lua"
	"github.com/shoal/shoal/internal/lua/pattern"
)

// search is the last match of a string function's first two arguments.
type search struct {
	pattern.Matcher
	anchored   bool
	start, end int
}

func (s *search) prepare(c lua.Call, mayAnchor bool) {
	s.Subject = c.Text(1)
	if s.Pattern, _, _ = strings.Cut(c.Text(2), "\x00"); mayAnchor {
		s.Pattern, s.anchored = strings.CutPrefix(s.Pattern, "^")
	}
}

// from reports whether there is a match at an offset or, unless anchored, after it.
func (s *search) from(c lua.Call, offset int) bool {
	const stepsPerSpend = 8
	var err error
	if s.Pause = func() { c.Spend(pattern.StepsPerPause / stepsPerSpend) }; s.anchored {
		s.start = offset
		s.end, err = s.At(offset)
	} else {
		s.start, s.end, err = s.Find(offset)
	}
	if err != nil {
		c.Errorf("%v", err)
	}
	return s.end >= 0
}

// capture counts the whole match as the first, if there are none.
func (s *search) capture(c lua.Call, index int) lua.Value {
	if index == 0 && s.Captures() == 0 {
		return lua.String(s.Subject[s.start:s.end])
	}
	found, err := s.Capture(index)
	if err != nil {
		c.Errorf("%v", err)
	}
	if found.End == pattern.Position {
		return lua.Int(found.Start + 1)
	}
	return lua.String(s.Subject[found.Start:found.End])
}

func (s *search) pushCaptures(c lua.Call, atLeast int) int {
	count := max(atLeast, s.Captures())
	for i := range count {
		c.Push(s.capture(c, i))
	}
	return count
}

func startOffset(c lua.Call, subject string) int {
	return min(max(0, absolute(c.IntOr(3, 1), subject)-1), len(subject))
}

func find(c lua.Call) int {
	subject, sought := c.Text(1), c.Text(2)
	offset := startOffset(c, subject)
	if beforeZero, _, _ := strings.Cut(sought, "\x00"); lua.Truth(c.Arg(4)) || !strings.ContainsAny(beforeZero, "^$*+?.([%-") {
		at := strings.Index(subject[offset:], sought)
		if at < 0 {
			c.Spend(len(subject) / 256)
			return c.Return(lua.Nil)
		}
		return c.Results(lua.Int(offset+at+1), lua.Int(offset+at+len(sought)))
	}
	var s search
	if s.prepare(c, true); !s.from(c, offset) {
		return c.Return(lua.Nil)
	}
	return c.Results(lua.Int(s.start+1), lua.Int(s.end)) + s.pushCaptures(c, 0)
}

func match(c lua.Call) int {
	var s search
	if s.prepare(c, true); !s.from(c, startOffset(c, s.Subject)) {
		return c.Return(lua.Nil)
	}
	return s.pushCaptures(c, 1)
}

func gmatch(c lua.Call) int {
	s, offset := new(search), 0
	s.prepare(c, false)
	return c.Return(c.State().Native(func(c lua.Call) int {
		if !s.from(c, offset) {
			return 0
		}
		offset = max(s.end, s.start+1)
		return s.pushCaptures(c, 1)
	}))
}

func gsub(c lua.Call) int {
	var s search
	s.prepare(c, true)
	most, with := c.IntOr(4, len(s.Subject)+1), c.Arg(3)
	switch with.(type) {
	case *lua.Table, *lua.Function, lua.String:
	case lua.Number:
		with = lua.String(c.Text(3))
	default:
		c.BadArg(3, "string/function/table expected")
	}
	out, copied, count := c.Buffer(), 0, 0
	for offset := 0; count < most && s.from(c, offset); offset = max(s.end, s.start+1) {
		out = s.replace(c, c.Append(out, s.Subject[copied:s.start]), with)
		if copied, count = s.end, count+1; s.anchored {
			break
		}
	}
	return c.Results(c.Finish(c.Append(out, s.Subject[copied:])), lua.Int(count))
}

func (s *search) replace(c lua.Call, out []byte, with lua.Value) []byte {
	var value lua.Value
	switch with := with.(type) {
	case lua.String:
		return s.expand(c, out, string(with))
	case *lua.Table:
		value = c.Field(with, s.capture(c, 0))
	default:
		c.Push(with)
		value = c.InvokePushed(s.pushCaptures(c, 1))
	}
	text, ok := lua.ToText(value)
	if !lua.Truth(value) {
		text = s.Subject[s.start:s.end]
	} else if !ok {
		c.Errorf("invalid replacement value (a %s)", lua.TypeName(value))
	}
	return c.Append(out, text)
}

func (s *search) expand(c lua.Call, out []byte, template string) []byte {
	for {
		text, rest, found := strings.Cut(template, "%")
		if out = c.Append(out, text); !found {
			return out
		}
		switch {
		case rest == "":
			return c.Append(out, "\x00")
		case rest[0] == '0':
			text = s.Subject[s.start:s.end]
		case rest[0]-'0' < 10:
			text, _ = lua.ToText(s.capture(c, int(rest[0]-'1')))
		default:
			text = rest[:1]
		}
		out, template = c.Append(out, text), rest[1:]
	}
}

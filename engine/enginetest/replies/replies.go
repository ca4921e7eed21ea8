// Package replies parses replies for tests. A package that the engine itself imports can use it.
package replies

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
)

// Reply is a decoded reply.
type Reply struct {
	// Kind is the protocol's type byte, or 0 if the reply was incomplete.
	Kind  byte
	Null  bool
	Text  string
	Items []Reply
}

// Parse decodes the reply at the front of data.
func Parse(data []byte) (reply Reply, rest []byte) {
	line, rest, ok := bytes.Cut(data, []byte("\r\n"))
	if !ok || len(line) == 0 {
		return Reply{}, data
	}
	reply = Reply{Kind: line[0], Text: string(line[1:])}
	count, _ := strconv.Atoi(reply.Text)
	switch sized := strings.IndexByte("$=*~%>", reply.Kind) >= 0; {
	case reply.Kind == '_' || sized && count < 0:
		reply.Null, reply.Text = true, ""
	case reply.Kind == '$' || reply.Kind == '=':
		if len(rest) < count+2 {
			return Reply{}, data
		}
		reply.Text, rest = string(rest[:count]), rest[count+2:]
	case sized:
		if reply.Text = ""; reply.Kind == '%' {
			count *= 2
		}
		for range count {
			var item Reply
			if item, rest = Parse(rest); item.Kind == 0 {
				return Reply{}, data
			}
			reply.Items = append(reply.Items, item)
		}
	}
	return reply, rest
}

// Texts returns the text of each item.
func (r Reply) Texts() []string {
	texts := make([]string, len(r.Items))
	for i, item := range r.Items {
		texts[i] = item.Text
	}
	return texts
}

// String writes a reply as scripts do: OK, 5, "bulk", nil, nil[] for a null
// array, -ERR text, ,1.5 for a double, [array], ~[set] and %[map].
func (r Reply) String() string { return r.Format(false) }

// Format is String, with the items of arrays in order if sorted is set.
func (r Reply) Format(sorted bool) string {
	switch {
	case r.Null && r.Kind == '*':
		return "nil[]"
	case r.Null:
		return "nil"
	case r.Kind == '+' || r.Kind == ':':
		return r.Text
	case r.Kind == '$' || r.Kind == '=':
		return strconv.Quote(r.Text)
	case strings.IndexByte("*~%>", r.Kind) < 0:
		return string(r.Kind) + r.Text
	}
	items := make([]string, len(r.Items))
	for i, item := range r.Items {
		items[i] = item.Format(sorted)
	}
	if sorted {
		slices.Sort(items)
	}
	return strings.TrimPrefix(string(r.Kind), "*") + "[" + strings.Join(items, " ") + "]"
}

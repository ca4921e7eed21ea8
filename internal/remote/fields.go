package remote

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Fields are the named values of a reply. A missing one reads as empty, or zero.
type Fields map[string]string

// ParseInfo reads the text of INFO or CLUSTER INFO.
func ParseInfo(text string) Fields { return split(text, "\n", ":") }

// FieldsOf reads a RESP2 map.
func FieldsOf(reply any) Fields {
	fields := Fields{}
	items, _ := reply.([]any)
	for pair := range slices.Chunk(items, 2) {
		fields[fmt.Sprint(pair[0])] = fmt.Sprint(pair[len(pair)-1])
	}
	return fields
}

// Int reads a whole number.
func (f Fields) Int(name string) int64 {
	number, _ := strconv.ParseInt(f[name], 10, 64)
	return number
}

// Inner reads a value such as keys=1,expires=0.
func (f Fields) Inner(name string) Fields { return split(f[name], ",", "=") }

// Numbered returns the inner fields of db0, db1 and the like, by number.
func (f Fields) Numbered(prefix string) map[int]Fields {
	found := map[int]Fields{}
	for name := range f {
		if digits, ok := strings.CutPrefix(name, prefix); ok {
			if number, err := strconv.Atoi(digits); err == nil {
				found[number] = f.Inner(name)
			}
		}
	}
	return found
}

func split(text, between, within string) Fields {
	fields := Fields{}
	for entry := range strings.SplitSeq(text, between) {
		if name, value, ok := strings.Cut(strings.TrimSuffix(entry, "\r"), within); ok {
			fields[name] = value
		}
	}
	return fields
}

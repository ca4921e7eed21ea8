package rdb

import (
	"strings"
	"testing"
)

func TestSearchRecords(t *testing.T) {
	const (
		indexes      = "\xf7\x81\x7e\xdf\xe2\x9d\xd7\xb1\xd0\x18\x02\x01"
		dictionaries = "\xf7\x81\xb1\xc7\x6d\xca\x97\xb4\xd0\x01\x02"
		key          = "\xfe\x00\x00\x01k\x01v"
		end          = "\xff\x00\x00\x00\x00\x00\x00\x00\x00"
	)
	// An index has a name, flags, one field, a kind of document, one prefix and some zeros.
	index := func(name string) string {
		return "\x05\x06" + name + "\x00\x02\x33\x02\x01\x05\x02f\x00\x02\x00\x05\x05HASH\x00\x02\x01\x05\x02p\x00\x02\x00\x02\x00"
	}
	for body, warning := range map[string]string{
		indexes + "\x02\x00\x00" + dictionaries + "\x01\x00" + key + dictionaries + "\x02\x02\x00\x00": "",
		indexes + "\x02\x02" + index("books") + index("films") + "\x00" + key:                          `the file's search indexes are not carried over ("books", "films"); create them again with FT.CREATE`,
		key + dictionaries + "\x02\x02\x03\x05\x06slang\x00\x00":                                       `the file's search dictionaries are not carried over ("slang" and 2 more); create them again with FT.DICTADD`,
	} {
		survey, err := Check(strings.NewReader("REDIS0012" + body + end))
		if err != nil || survey.Keys[0] != 1 || strings.Join(survey.Warnings, "") != warning {
			t.Errorf("%q: got %v and %v, want %s", body, survey, err, warning)
		}
	}
}

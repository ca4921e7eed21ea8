package rdb

import (
	"errors"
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
	for body, refusal := range map[string]string{
		indexes + "\x02\x00\x00" + dictionaries + "\x01\x00" + key + dictionaries + "\x02\x02\x00\x00": "",
		indexes + "\x02\x01\x05\x06books\x00" + key:                                                    `the search index "books" (module type "ft_index0")`,
		key + dictionaries + "\x02\x02\x01\x05\x06slang\x00":                                           `the search dictionary "slang"`,
	} {
		_, err := Check(strings.NewReader("REDIS0012" + body + end))
		if refusal == "" && err != nil || refusal != "" && (!errors.Is(err, ErrUnsupported) || !strings.Contains(err.Error(), refusal)) {
			t.Errorf("%q: got %v, want %s", body, err, refusal)
		}
	}
}

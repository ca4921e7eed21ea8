package rdb

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"
)

var customKind = RegisterModule("custom-01")

func TestModuleValues(t *testing.T) {
	b := AppendModuleHead(AppendKind(nil, customKind), customKind, 3)
	b = AppendUint(AppendLen(b, int(FieldUnsigned)), 1<<40)
	b = AppendString(AppendLen(b, int(FieldString)), []byte("text"))
	value, err := OpenDump(AppendDumpFooter(AppendLen(b, int(FieldEnd)), 0))
	if err != nil || value.Kind != customKind || value.ModuleVersion() != 3 {
		t.Fatalf("got %v, %v", value, err)
	}
	value.Next()
	if tag, bits := value.ModuleField(); tag != FieldUnsigned || bits != 1<<40 {
		t.Errorf("got tag %d, %d", tag, bits)
	}
	item, _ := value.Next()
	if _, more := value.Next(); string(item.Member) != "text" || more || value.Err() != nil {
		t.Errorf("got %q, %v, %v", item.Member, more, value.Err())
	}

	const id = "\x81\x69\xb7\x1d\x79\xf8\x21\x88\x00"
	for _, file := range []string{"REDIS0011\x07\x01k" + id, "REDIS0011\xf7" + id} {
		if _, err := Check(strings.NewReader(file)); !errors.Is(err, ErrUnsupported) || !strings.Contains(err.Error(), `"abcdefghi"`) {
			t.Errorf("got %v", err)
		}
	}
}

// digests hashes each key by way of its payload.
func digests(t *testing.T, name string) map[string]uint64 {
	file, err := os.ReadFile("testdata/" + name + ".rdb")
	if err != nil {
		t.Fatal(err)
	}
	r, err := NewReader(iotest.OneByteReader(bytes.NewReader(file)))
	if err != nil {
		t.Fatal(err)
	}
	all := map[string]uint64{}
	for r.KeepPayloads = true; ; {
		entry, err := r.Next()
		if errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			t.Fatal(err)
		}
		want, _ := entry.Value.Digest(0)
		value, err := OpenDump(r.Payload())
		if err != nil {
			t.Fatalf("%q: %v", entry.Key, err)
		}
		if got, err := value.Digest(0); got != want || err != nil {
			t.Errorf("%q: the payload differs from the value: %v", entry.Key, err)
		}
		all[string(entry.Key)] = want
	}
}

func TestDigestsTellValuesApartButNotEncodings(t *testing.T) {
	old, seen := digests(t, "redis-6.2"), map[uint64]string{}
	for key, digest := range digests(t, "valkey-9.1") {
		if other, taken := seen[digest]; taken || digest != old[key] {
			t.Errorf("%q has digest %x, as has %q; want %x", key, digest, other, old[key])
		}
		seen[digest] = key
	}
}

package json_test

import (
	"strings"
	"testing"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/engine/modules/json/doc"
	"github.com/shoal/shoal/internal/rdb"
)

func payload(version int, fields string) string {
	kind := doc.Type.Definition().Kind()
	b := append(rdb.AppendModuleHead(rdb.AppendKind(nil, kind), kind, version), fields...)
	return string(rdb.AppendDumpFooter(append(b, byte(rdb.FieldEnd)), 0))
}

func text(s string) string { return string(rdb.AppendString([]byte{byte(rdb.FieldString)}, []byte(s))) }
func unsigned(n uint64) string {
	return string(rdb.AppendUint([]byte{byte(rdb.FieldUnsigned)}, n))
}

var saved = []struct {
	version      int
	fields, want string
}{
	{0, unsigned(32) + unsigned(1) + unsigned(128) + text("a") + unsigned(64) + unsigned(5) + unsigned(1) + unsigned(2) + text("x") +
		unsigned(4) + "\x04\x00\x00\x00\x00\x00\x00\xf8\x3f" + unsigned(8) + unsigned(1<<64-2) + unsigned(16) + text("1"), `{"a":[null,"x",1.5,-2,true]}`},
	{2, text(`{"a":1}`) + unsigned(0), `{"a":1}`},
	{2, text(`{"a":1}`) + unsigned(1) + text("index") + text("field"), `{"a":1}`},
	{3, text(`[1,"x"]`), `[1,"x"]`},
	{4, text("\xa2\x61b\x85\xf6\xf5\x39\x03\xe7\xf9\x3e\x00\xfa\x47\xc3\x50\x00\x61a\x1b\xff\xff\xff\xff\xff\xff\xff\xff"),
		`{"b":[null,true,-1000,1.5,100000.0],"a":18446744073709551615}`},
	{4, text("\x85\xd8\x48\x42\x01\xff\xd8\x45\x42\xff\xff\xd8\x54\x42\x66\x2e\xda\x00\x01\x00\x00\x42\xc0\x3f\xd8\x55\x44\x9a\x99\x99\x3e"),
		`[[1,-1],[65535],[0.1],[1.5],[0.3]]`},
	{4, text("\x9b\xff\xff\xff\xff\xff\xff\xff\xff\x01"), ""},
	{4, text(strings.Repeat("\x81", 129) + "\x01"), ""},
	{4, text("\x61\xff"), ""},
	{0, unsigned(64) + unsigned(1<<60), ""},
	{3, text("[1"), ""},
	{5, text("1"), ""},
}

func TestEveryVersionLoads(t *testing.T) {
	n := enginetest.New(t)
	for _, s := range saved {
		n.Do("DEL", "k")
		reply := n.Do("RESTORE", "k", "0", payload(s.version, s.fields))
		if got := n.Do("JSON.GET", "k").Text; got != s.want || (reply.Kind == '-') != (s.want == "") {
			t.Errorf("%q: got %s and %s, want %s", s.fields, reply, got, s.want)
		}
	}
}

func TestSavesCBOR(t *testing.T) {
	n := enginetest.New(t)
	n.Do("JSON.SET", "k", "$", `{"a":[1.5],"b":-1}`, "FPHA", "FP16")
	if got, want := n.Do("DUMP", "k").Text, payload(4, text("\xa2\x61a\xd8\x54\x42\x00\x3e\x61b\x20")); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzLoad(f *testing.F) {
	for _, s := range saved {
		f.Add(uint8(s.version), s.fields)
	}
	store, err := engine.NewStore(1, 1)
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(store.Close)
	limits := engine.DefaultLimits()
	c := &engine.Call{Stores: []*engine.Store{store}, Limits: &limits}
	c.SetNow(enginetest.Start)
	f.Fuzz(func(t *testing.T, version uint8, fields string) {
		for _, fields := range []string{fields, text(fields)} {
			c.CloseAll()
			k := c.WriteAny(0, []byte("k"))
			if value, err := rdb.OpenDump([]byte(payload(int(version%5), fields))); err == nil && k.Restore(value, 0) == nil {
				if _, _, err := new(doc.Builder).Parse(doc.Of(k.Value).AppendJSON(nil), 0); err != nil {
					t.Fatal(err)
				}
			}
		}
	})
}

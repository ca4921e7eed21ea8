package notify

import (
	"slices"
	"testing"
)

func FuzzFlagsSurvivePrinting(f *testing.F) {
	for _, text := range []string{"", "KEA", "g$lshzxetdanocmKESTIV", "Anoc", "K?"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		flags, _ := Parse(text)
		if again, err := Parse(flags.String()); again != flags || err != nil {
			t.Errorf("%q is printed as %q", text, flags)
		}
	})
}

func TestMessages(t *testing.T) {
	var got []string
	x := Encoder{Publish: func(channel, payload []byte) { got = append(got, string(channel)+" "+string(payload)) }}
	x.Encode(&Event{"hset", 3, []byte("k"), [][]byte{[]byte("a,b"), nil}}, Channels)
	x.Encode(&Event{"hdel", 0, []byte("two\nlines"), [][]byte{[]byte("f")}}, SubkeyspaceItem)
	x.Encode(&Event{"del", 0, []byte("k"), nil}, SubkeyChannels)
	if want := []string{
		"__keyspace@3__:k hset", "__keyevent@3__:hset k",
		"__subkeyspace@3__:k hset|3:a,b,0:", "__subkeyevent@3__:hset 1:k|3:a,b,0:",
		"__subkeyspaceitem@3__:k\na,b hset", "__subkeyspaceitem@3__:k\n hset",
		"__subkeyspaceevent@3__:hset|k 3:a,b,0:",
	}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

package path

import (
	"testing"

	"github.com/shoal/shoal/engine/modules/json/doc"
)

// FuzzPath checks that each match of a path lies at its location.
func FuzzPath(f *testing.F) {
	for _, text := range []string{`$..a[1:-1:2]`, `.b["a",'c'].*`, `$..[?(@.a>=1.5&&($.b.c=~"x+"||@[0]!=null))]`, `a[-1,0]`, `$.*[?@==$..a]`} {
		f.Add([]byte(text))
	}
	var b doc.Builder
	root, _, _ := b.Parse([]byte(`{"a":[1,[2,{"a":3}],"x",null],"b":{"a":2.5,"c":"xx","":[true]}}`), 0)
	f.Fuzz(func(t *testing.T, text []byte) {
		var p Path
		if p.Parse(text) != nil {
			return
		}
		var finder Finder
		finder.Reset(true)
		matches, _ := finder.Locate(&p, root)
		for _, m := range matches {
			v := root
			for _, step := range finder.Location(m) {
				v = v.Child(step)
			}
			if !v.Equal(m.Value, true) {
				t.Fatalf("%s is not at %v", m.AppendJSON(nil), finder.Location(m))
			}
		}
	})
}

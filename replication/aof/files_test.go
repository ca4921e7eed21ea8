package aof

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestManifest(t *testing.T) {
	for manifest, want := range map[string]string{
		"file b seq 1 type i startoffset 9\n# note\n\nfile old seq 1 type h\nfile \"a a\" seq 2 type b": "a a|b",
		"file ../a seq 1 type b":                   "line 1 does not name a file in this folder",
		"file a seq 1 type b\nfile b seq 2 type b": "line 2 names neither the one base nor an increment",
		"file a seq 1 type i\nfile a seq 2 type i": "line 2 names a file again",
		"file a seq 1 type b\nfile b seq 2 type":   "line 2 does not name a file in this folder",
		"# nothing":                                "it names no file",
	} {
		names, err := parseManifest(strings.Split(manifest, "\n"))
		got := strings.Join(names, "|")
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q: got %q", manifest, got)
		}
	}
}

func FuzzManifest(f *testing.F) {
	f.Add("file a seq 1 type b\nfile \"b\\x41\" seq 1 type i")
	f.Fuzz(func(t *testing.T, manifest string) {
		names, _ := parseManifest(strings.Split(manifest, "\n"))
		for _, name := range names {
			if !filepath.IsLocal(name) {
				t.Errorf("%q lies outside the folder", name)
			}
		}
	})
}

package version

import (
	"runtime/debug"
	"testing"
)

func TestSource(t *testing.T) {
	checkout := []debug.BuildSetting{{Key: "vcs.revision", Value: "0123456789abcdef0123"}}
	for want, build := range map[string]debug.BuildInfo{
		"commit 0123456789ab":              {Settings: checkout},
		"commit 0123456789ab with changes": {Settings: append(checkout, debug.BuildSetting{Key: "vcs.modified", Value: "true"})},
		"commit fedcba987654":              {Main: debug.Module{Version: "v0.0.0-20270104170000-fedcba987654"}},
		"tag v0.2.0":                       {Settings: checkout, Deps: []*debug.Module{{Path: "github.com/shoal/shoal", Version: "v0.2.0"}}},
		"commit unknown":                   {Main: debug.Module{Version: "(devel)"}},
	} {
		if got := source(&build); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

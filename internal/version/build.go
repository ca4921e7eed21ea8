package version

import (
	"fmt"
	"runtime/debug"
	"strings"
)

// Line is what --version prints.
func Line() string {
	build, _ := debug.ReadBuildInfo()
	return fmt.Sprintf("Shoal %s, %s, compatible with Redis %s", Shoal, source(build), Redis)
}

// source reads what Go notes in a binary: the commit of a checkout, or the version of a
// downloaded module, which ends with its commit unless it is a tag.
func source(build *debug.BuildInfo) string {
	const module, shown = "github.com/shoal/shoal", 12
	if build == nil {
		return "commit unknown"
	}
	noted := map[string]string{}
	for _, setting := range build.Settings {
		noted[setting.Key] = setting.Value
	}
	version := build.Main.Version
	for _, dependency := range build.Deps {
		if dependency.Path == module { // The checkout is that of a binary with extensions.
			version, noted = dependency.Version, nil
		}
	}
	revision, last := noted["vcs.revision"], version[strings.LastIndexByte(version, '-')+1:]
	switch {
	case len(revision) >= shown && noted["vcs.modified"] == "true":
		return "commit " + revision[:shown] + " with changes"
	case len(revision) >= shown:
		return "commit " + revision[:shown]
	case len(last) == shown && last != version:
		return "commit " + last
	case strings.HasPrefix(version, "v"):
		return "tag " + version
	}
	return "commit unknown"
}

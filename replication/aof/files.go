// Package aof loads Redis's and Valkey's append-only files into a keyspace. It
// only ever reads them.
package aof

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/internal/words"
)

const manifestSuffix = ".manifest"

// Files are the parts of one log.
type Files struct {
	// Paths are in the order of loading.
	Paths []string
	Bytes int64
	// Modified is when the last write was made.
	Modified time.Time
}

// Find returns the log that Redis would load from a data folder under the settings
// appenddirname and appendfilename, or none.
func Find(dir, dirName, fileName string) (Files, error) {
	// The last is a single file that Redis 7 was moving into its folder.
	for _, path := range []string{filepath.Join(dir, dirName, fileName+manifestSuffix), filepath.Join(dir, fileName), filepath.Join(dir, dirName, fileName)} {
		if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
			return Open(path)
		}
	}
	if others, _ := os.ReadDir(filepath.Join(dir, dirName)); len(others) > 0 {
		return Files{}, fmt.Errorf("%s has files, but no %s: set appendfilename as Redis had it, or move that folder away",
			filepath.Join(dir, dirName), fileName+manifestSuffix)
	}
	return Files{}, nil
}

// Open takes a single file, a manifest, or a folder that has one manifest.
func Open(path string) (files Files, err error) {
	if entries, err := os.ReadDir(path); err == nil {
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool {
			return !strings.HasSuffix(e.Name(), manifestSuffix) || strings.HasPrefix(e.Name(), "temp-")
		})
		if len(entries) != 1 {
			return files, fmt.Errorf("%s has %d manifests: name an RDB file, an append-only file, its folder or its manifest", path, len(entries))
		}
		path = filepath.Join(path, entries[0].Name())
	}
	names := []string{filepath.Base(path)}
	if strings.HasSuffix(path, manifestSuffix) {
		lines, err := config.ReadLines(path)
		if err == nil {
			names, err = parseManifest(lines)
		}
		if err != nil {
			return files, fmt.Errorf("%s: %w", path, err)
		}
	}
	for _, name := range names {
		part := filepath.Join(filepath.Dir(path), name)
		info, err := os.Stat(part)
		if err != nil {
			return Files{}, err
		}
		files.Paths, files.Bytes = append(files.Paths, part), files.Bytes+info.Size()
		if info.ModTime().After(files.Modified) {
			files.Modified = info.ModTime()
		}
	}
	return files, nil
}

// parseManifest returns the names of the base, if there is one, and of the
// increments. A line is pairs of words: "file NAME seq N type b|i|h".
func parseManifest(lines []string) (names []string, err error) {
	var hasBase bool
	listed := map[string]bool{}
	for i, line := range lines {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		split, err := words.Split([]byte(line))
		fields := map[string]string{}
		for ; len(split) >= 2; split = split[2:] {
			fields[strings.ToLower(string(split[0]))] = string(split[1])
		}
		name, kind := fields["file"], fields["type"]
		switch {
		case err != nil || len(split) != 0 || name != filepath.Base(name) || !filepath.IsLocal(name):
			return nil, fmt.Errorf("line %d does not name a file in this folder", i+1)
		case kind == "h": // A newer base has replaced it.
			continue
		case listed[name]:
			return nil, fmt.Errorf("line %d names a file again", i+1)
		case kind == "b" && !hasBase:
			names, hasBase = slices.Insert(names, 0, name), true
		case kind == "i":
			names = append(names, name)
		default:
			return nil, fmt.Errorf("line %d names neither the one base nor an increment", i+1)
		}
		listed[name] = true
	}
	if len(names) == 0 {
		return nil, errors.New("it names no file")
	}
	return names, nil
}

package script

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// On a cluster, the libraries are the cluster's. Once Govern has been called,
// files and logs no longer change them, since those may be out of date.

// Sources returns each library's, by name.
func (e *Engine) Sources() map[string]string {
	e.libraries.mu.RLock()
	defer e.libraries.mu.RUnlock()
	return e.libraries.sources()
}

func (l *libraries) sources() map[string]string {
	sources := map[string]string{}
	for name, library := range l.byName {
		sources[name] = library.Source
	}
	return sources
}

// copyOf returns the libraries that keep accepts.
func (l *libraries) copyOf(keep func(*Library) bool) *libraries {
	kept := new(libraries)
	_ = kept.install(slices.DeleteFunc(slices.Collect(maps.Values(l.byName)), func(library *Library) bool { return !keep(library) }), flush)
	return kept
}

// Try returns the Sources that Change would leave if the libraries that absent
// names were not there. It changes nothing.
func (e *Engine) Try(args [][]byte, absent func(name string) bool) (loaded string, sources map[string]string, err error) {
	trial := e.libraries.copyOf(func(l *Library) bool { return !absent(l.Name) })
	loaded, err = e.change(trial, args, false)
	return loaded, trial.sources(), err
}

// Govern makes the libraries those of sources, in one step. One whose source is
// unchanged keeps its variables. One that cannot be built is left out and reported.
func (e *Engine) Govern(sources map[string]string) (err error) {
	next := e.libraries.copyOf(func(l *Library) bool { return sources[l.Name] == l.Source })
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		if next.byName[name] != nil {
			continue
		}
		if _, bad := e.load(next, sources[name], keep, true); bad != nil {
			err = errors.Join(err, fmt.Errorf("library %s: %s", name, strings.TrimPrefix(bad.Error(), "ERR ")))
		}
	}
	e.governed = true
	return errors.Join(err, e.libraries.install(slices.Collect(maps.Values(next.byName)), flush))
}

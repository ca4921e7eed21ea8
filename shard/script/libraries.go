package script

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/rdb"
)

// Library is what one FUNCTION LOAD made. It does not change.
type Library struct {
	Name, Source string
	Functions    []*Program

	bytes int64
}

// libraries is changed under both mu and all lanes, and read under either.
type libraries struct {
	mu     sync.RWMutex
	byName map[string]*Library
	// functions is keyed in lower case, as FCALL ignores case.
	functions map[string]*Program
	bytes     int64
}

// Function returns the one of a name, or nil.
func (e *Engine) Function(name []byte) *Program {
	l := &e.libraries
	l.mu.RLock()
	defer l.mu.RUnlock()
	if p := l.functions[string(name)]; p != nil {
		return p
	}
	var buffer [64]byte
	lower := append(buffer[:0], name...)
	for i, b := range lower {
		if b-'A' < 26 {
			lower[i] |= 0x20
		}
	}
	return l.functions[string(lower)]
}

// Libraries returns them all, by name.
func (e *Engine) Libraries() []*Library {
	e.libraries.mu.RLock()
	defer e.libraries.mu.RUnlock()
	return slices.SortedFunc(maps.Values(e.libraries.byName), func(a, b *Library) int { return strings.Compare(a.Name, b.Name) })
}

// LibraryStats counts the libraries, their functions, and about the memory of their code.
func (e *Engine) LibraryStats() (libraries, functions int, bytes int64) {
	l := &e.libraries
	l.mu.RLock()
	defer l.mu.RUnlock()
	return len(l.byName), len(l.functions), l.bytes
}

// AppendLibraries appends libraries as an RDB file has them.
func AppendLibraries(b []byte, libraries []*Library) []byte {
	for _, library := range libraries {
		b = rdb.AppendLibrary(b, []byte(library.Source))
	}
	return b
}

// policy says what becomes of the libraries that are there when others come.
type policy uint8

const (
	keep policy = iota
	replace
	flush
)

// install adds all of some libraries, or none.
func (l *libraries) install(added []*Library, old policy) error {
	leaving := map[*Library]bool{}
	for _, library := range added {
		if namesake := l.byName[library.Name]; namesake != nil && old == keep {
			return engine.Errorf("ERR Library %s already exists", library.Name)
		} else if namesake != nil {
			leaving[namesake] = true
		}
	}
	for _, library := range added {
		for _, f := range library.Functions {
			if other := l.functions[strings.ToLower(f.Name)]; other != nil && old != flush && !leaving[other.Library] {
				return engine.Errorf("ERR Function %s already exists", f.Name)
			}
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if old == flush || l.byName == nil {
		l.byName, l.functions, l.bytes, leaving = map[string]*Library{}, map[string]*Program{}, 0, nil
	}
	for library := range leaving {
		l.remove(library)
	}
	for _, library := range added {
		l.byName[library.Name], l.bytes = library, l.bytes+library.bytes
		for _, f := range library.Functions {
			l.functions[strings.ToLower(f.Name)] = f
		}
	}
	return nil
}

func (l *libraries) remove(library *Library) {
	delete(l.byName, library.Name)
	l.bytes -= library.bytes
	for _, f := range library.Functions {
		delete(l.functions, strings.ToLower(f.Name))
	}
}

// LoadStored adds a library from a file.
func (e *Engine) LoadStored(source []byte, replaces bool) error {
	if e.governed {
		if name, _, err := libraryName(string(source)); err == nil && e.libraries.byName[name] == nil && e.PassedOver != nil {
			e.PassedOver(name)
		}
		return nil
	}
	old := keep
	if replaces {
		old = replace
	}
	_, err := e.load(&e.libraries, string(source), old, true)
	return err
}

// FlushLibraries removes them all.
func (e *Engine) FlushLibraries() {
	if !e.governed {
		_ = e.libraries.install(nil, flush)
	}
}

func (e *Engine) load(into *libraries, source string, old policy, stored bool) (name string, err error) {
	if name, _, err = libraryName(source); err == nil && old == keep && into.byName[name] != nil {
		return "", engine.Errorf("ERR Library '%s' already exists", name)
	}
	library, err := e.build(source, stored)
	if err != nil {
		return "", err
	}
	return name, into.install([]*Library{library}, old)
}

// Change carries out FUNCTION LOAD, DELETE, FLUSH or RESTORE, whose arguments
// are not too many. It returns the name of a library that LOAD has added. stored
// says that the command comes from a log.
func (e *Engine) Change(args [][]byte, stored bool) (loaded string, err error) {
	if e.governed {
		return "", nil
	}
	return e.change(&e.libraries, args, stored)
}

func (e *Engine) change(l *libraries, args [][]byte, stored bool) (loaded string, err error) {
	switch subcommand, args := args[1], args[2:]; {
	case engine.Is(subcommand, "flush"):
		if len(args) > 0 && !engine.Is(args[0], "sync") && !engine.Is(args[0], "async") {
			return "", engine.Error("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
		}
		return "", l.install(nil, flush)
	case len(args) == 0:
	case engine.Is(subcommand, "load"):
		old := keep
		for _, option := range args[:len(args)-1] {
			if old = replace; !engine.Is(option, "replace") {
				return "", engine.Errorf("ERR Unknown option given: %s", option)
			}
		}
		return e.load(l, string(args[len(args)-1]), old, stored)
	case engine.Is(subcommand, "delete"):
		return "", l.delete(string(args[0]))
	case engine.Is(subcommand, "restore"):
		return "", e.restore(l, args, stored)
	}
	return "", engine.ErrSyntax
}

func (l *libraries) delete(name string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byName[name] == nil {
		return engine.Error("ERR Library not found")
	}
	l.remove(l.byName[name])
	return nil
}

func (e *Engine) restore(into *libraries, args [][]byte, stored bool) error {
	old := keep
	switch {
	case len(args) == 1 || engine.Is(args[1], "append"):
	case engine.Is(args[1], "replace"):
		old = replace
	case engine.Is(args[1], "flush"):
		old = flush
	default:
		return engine.Error("ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.")
	}
	sources, err := rdb.OpenLibraries(args[0])
	if errors.Is(err, rdb.ErrDumpFooter) {
		return engine.Errorf("ERR %v", err)
	} else if err != nil {
		return engine.Errorf("ERR failed loading the given functions payload: %v", err)
	}
	var restored libraries
	for _, source := range sources {
		if _, err := e.load(&restored, source, keep, stored); err != nil {
			return err
		}
	}
	return into.install(slices.Collect(maps.Values(restored.byName)), old)
}

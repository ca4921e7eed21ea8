package script

import (
	"slices"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/words"
)

// Flags are what a program declares about itself.
type Flags uint8

// The flags, in FUNCTION LIST's order.
const (
	NoWrites Flags = 1 << iota
	AllowOOM
	AllowStale
	NoCluster
	AllowCrossSlot
	// Undeclared marks a script with no shebang. It is refused command by
	// command, not before it starts.
	Undeclared
)

var flagNames = []string{"no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys"}

// Names returns the flags as they are declared.
func (f Flags) Names() (names []string) {
	for i, name := range flagNames {
		if f>>i&1 != 0 {
			names = append(names, name)
		}
	}
	return names
}

func (f *Flags) add(name string) bool {
	index := slices.Index(flagNames, name)
	if index >= 0 {
		*f |= 1 << index
	}
	return index >= 0
}

// Applied returns the flags of a command that runs such a program.
func (f Flags) Applied(command engine.Flags) engine.Flags {
	switch {
	case f&Undeclared != 0:
		return command
	case f&NoWrites != 0:
		return command &^ engine.MayReplicate
	case f&AllowOOM != 0:
		return command | engine.Write
	}
	return command | engine.Write | engine.DenyOOM
}

// shebang splits a first line into words. The rest starts with its line break,
// so that lines keep their numbers.
func shebang(source string) (fields []string, rest string, ended, wellFormed bool) {
	line, _, ended := strings.Cut(source, "\n")
	split, err := words.Split([]byte(line))
	for _, word := range split {
		fields = append(fields, string(word))
	}
	return fields, source[len(line):], ended, err == nil && len(fields) > 0
}

// declared returns a script's flags, and its code.
func declared(source string) (flags Flags, code string, err error) {
	if !strings.HasPrefix(source, "#!") {
		return Undeclared | AllowCrossSlot, source, nil
	}
	fields, code, ended, wellFormed := shebang(source)
	switch {
	case !ended:
		return 0, "", engine.Error("ERR Invalid script shebang")
	case !wellFormed:
		return 0, "", engine.Error("ERR Invalid engine in script shebang")
	case fields[0] != "#!lua":
		return 0, "", engine.Errorf("ERR Unexpected engine in script shebang: %s", fields[0])
	}
	for _, option := range fields[1:] {
		list, ok := strings.CutPrefix(option, "flags=")
		if !ok {
			return 0, "", engine.Errorf("ERR Unknown lua shebang option: %s", option)
		}
		for name := range strings.SplitSeq(list, ",") {
			if list != "" && !flags.add(name) {
				return 0, "", engine.Errorf("ERR Unexpected flag in script shebang: %s", name)
			}
		}
	}
	return flags, code, nil
}

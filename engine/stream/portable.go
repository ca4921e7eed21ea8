package stream

import (
	"slices"

	"github.com/shoal/shoal/engine"
)

// Portable rewrites a command from the log, in place, for a server that does not
// know the option NOW. It returns nil if that server has nothing to do.
func Portable(args [][]byte) [][]byte {
	// An idempotent addition starts XADD key NOW time IDMP producer token.
	const afterToken = 7
	switch name, n := args[0], len(args); {
	case engine.Is(name, "xadd") && n > afterToken && engine.Is(args[2], "now"):
		if string(args[afterToken]) == "*" {
			return nil // It was a duplicate.
		}
		return slices.Delete(args, 2, afterToken)
	case engine.Is(name, "xclaim") || engine.Is(name, "xautoclaim"):
		return args[:n-2]
	case engine.Is(name, "xreadgroup"):
		return withoutTimeOrWait(args)
	}
	return args
}

// withoutTimeOrWait drops XREADGROUP's BLOCK too, since a replica must never wait.
func withoutTimeOrWait(args [][]byte) [][]byte {
	for i := 1; i < len(args) && !engine.Is(args[i], "streams"); {
		switch {
		case engine.Is(args[i], "now") || engine.Is(args[i], "block"):
			args = slices.Delete(args, i, i+2)
		case engine.Is(args[i], "group"):
			i += 3
		case engine.Is(args[i], "noack"):
			i++
		default:
			i += 2
		}
	}
	return args
}

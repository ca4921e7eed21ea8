package hyperloglog_test

import (
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

func TestDebugCommands(t *testing.T) {
	enginetest.Script(t, `
		PFDEBUG GETREG h   -> -ERR The specified key does not exist
		PFADD h a b c      -> 1
		PFDEBUG foo h      -> -ERR Unknown PFDEBUG subcommand 'foo'
		PFDEBUG DECODE h   -> "Z:8436 v:1,1 Z:4274 v:2,1 Z:3068 v:1,1 Z:603"
		PFDEBUG ENCODING h -> sparse
		PFDEBUG TODENSE h  -> 1
		PFDEBUG TODENSE h  -> 0
		PFDEBUG ENCODING h -> dense
		PFDEBUG DECODE h   -> -ERR HLL encoding is not sparse
		PFCOUNT h          -> 3
		PFADD bad a        -> 1
		APPEND bad hello   -> 26
		PFDEBUG GETREG bad -> -INVALIDOBJ Corrupted HLL object detected
		PFDEBUG SIMD OFF   -> disabled
		PFSELFTEST         -> OK
	`)
}

// Package builtin gathers the commands of every type that Shoal ships with.
package builtin

import (
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/array"
	"github.com/shoal/shoal/engine/bitmap"
	"github.com/shoal/shoal/engine/geo"
	"github.com/shoal/shoal/engine/hash"
	"github.com/shoal/shoal/engine/hyperloglog"
	"github.com/shoal/shoal/engine/keys"
	"github.com/shoal/shoal/engine/list"
	_ "github.com/shoal/shoal/engine/modules/bloom"      // Registers itself.
	_ "github.com/shoal/shoal/engine/modules/countmin"   // Registers itself.
	_ "github.com/shoal/shoal/engine/modules/cuckoo"     // Registers itself.
	_ "github.com/shoal/shoal/engine/modules/json"       // Registers itself.
	_ "github.com/shoal/shoal/engine/modules/search"     // Registers itself.
	_ "github.com/shoal/shoal/engine/modules/tdigest"    // Registers itself.
	_ "github.com/shoal/shoal/engine/modules/timeseries" // It registers itself.
	_ "github.com/shoal/shoal/engine/modules/topk"       // Registers itself.
	_ "github.com/shoal/shoal/engine/modules/vectorset"  // Registers itself.
	"github.com/shoal/shoal/engine/set"
	"github.com/shoal/shoal/engine/sorting"
	"github.com/shoal/shoal/engine/str"
	"github.com/shoal/shoal/engine/stream"
	"github.com/shoal/shoal/engine/zset"
)

// All returns Commands and then those of every module.
func All() [][]engine.Command {
	families := [][]engine.Command{Commands}
	for _, module := range engine.Modules() {
		families = append(families, module.Commands)
	}
	return families
}

// Commands are those of the core types. They must not be changed.
var Commands = slices.Concat(
	keys.Commands,
	array.Commands,
	bitmap.Commands,
	geo.Commands,
	hash.Commands,
	hyperloglog.Commands,
	hyperloglog.DebugCommands,
	list.Commands,
	set.Commands,
	sorting.Commands,
	str.Commands,
	stream.Commands,
	zset.Commands,
)

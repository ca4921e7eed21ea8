// Package builtin gathers the commands of every type that Shoal ships with.
package builtin

import (
	"slices"

	"github.com/shoal/shoal/engine/array"
	"github.com/shoal/shoal/engine/bitmap"
	"github.com/shoal/shoal/engine/geo"
	"github.com/shoal/shoal/engine/hash"
	"github.com/shoal/shoal/engine/hyperloglog"
	"github.com/shoal/shoal/engine/keys"
	"github.com/shoal/shoal/engine/list"
	"github.com/shoal/shoal/engine/set"
	"github.com/shoal/shoal/engine/sorting"
	"github.com/shoal/shoal/engine/str"
	"github.com/shoal/shoal/engine/stream"
	"github.com/shoal/shoal/engine/zset"
)

// Commands must not be changed.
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

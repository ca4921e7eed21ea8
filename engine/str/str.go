// Package str has the commands on strings.
package str

import (
	"slices"

	"github.com/shoal/shoal/engine"
)

// Commands are all of the package's.
var Commands = engine.Family(engine.InString, slices.Concat(getCommands, setCommands, counterCommands, editCommands, lcsCommands))

const (
	readFast  = engine.ReadOnly | engine.Fast
	grows     = engine.Write | engine.DenyOOM
	growsFast = grows | engine.Fast
)

var (
	readsKey   = engine.OneKey(engine.RO | engine.Access)
	updatesKey = engine.OneKey(engine.RW | engine.Access | engine.Update)
)

func replyValue(c *engine.Call, k *engine.Key) {
	if k.Exists() {
		c.Reply.Bulk(k.Bytes)
	} else {
		c.Reply.Null()
	}
}

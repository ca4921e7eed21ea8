package server

import (
	"fmt"
	"testing"
)

func TestSlotStats(t *testing.T) {
	n := start(t, "--cluster-enabled", "yes")
	c := n.dial()
	n.converse(c, `
		CLUSTER ADDSLOTSRANGE 3300 3301 7365 7365    -> OK
		MSET {c}1 v {c}2 v                           -> OK
		CONFIG SET cluster-slot-stats-enabled net    -> OK
		SET b 1                                      -> OK
		CLUSTER SLOT-STATS SLOTSRANGE 0 3300         -> [[3300 ["key-count" 1 "network-bytes-in" 27 "network-bytes-out" 5]]]
		CONFIG RESETSTAT                             -> OK
		CLUSTER SLOT-STATS SLOTSRANGE 0 3300         -> [[3300 ["key-count" 1 "network-bytes-in" 0 "network-bytes-out" 0]]]
		CONFIG SET cluster-slot-stats-enabled no     -> OK
		CLUSTER SLOT-STATS ORDERBY KEY-COUNT         -> [[7365 ["key-count" 2]] [3300 ["key-count" 1]] [3301 ["key-count" 0]]]
		CONFIG SET cluster-slot-stats-enabled mem    -> OK
	`)
	n.converse(c, fmt.Sprintf(`CLUSTER SLOT-STATS SLOTSRANGE 0 3300 -> [[3300 ["key-count" 1 "memory-bytes" %s]]]`, c.Do("MEMORY", "USAGE", "b")))
}

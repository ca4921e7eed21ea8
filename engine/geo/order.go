package geo

import (
	"math"
	"slices"
)

// Redis promises no order for a search without ASC or DESC, but programs have come
// to expect the one it has: by score within each of nine large cells, the center's
// first. A search here reads smaller cells, and takes them in that order.

// compass lists those nine, as steps east and north.
var compass = [][2]int64{{0, 0}, {0, 1}, {0, -1}, {1, 0}, {-1, 0}, {1, 1}, {-1, 1}, {1, -1}, {-1, -1}}

// neighbourhood is a large cell, of 1<<scale finest cells each way.
type neighbourhood struct {
	scale       int
	column, row int64
}

func (a *area) neighbourhood() neighbourhood {
	const mercatorMeters = 20037726.37
	radius, latitude := a.east, math.Abs(a.center.latitude)
	if a.isBox {
		radius = math.Hypot(a.east, a.north)
	}
	level := int(min(math.Ceil(math.Log2(mercatorMeters/radius)), 2*steps)) - 1
	for _, narrower := range []float64{66, 80} {
		if latitude > narrower {
			level--
		}
	}
	at := func(level int) neighbourhood {
		scale := steps - min(max(level, 1), steps)
		return neighbourhood{scale, int64(cell(a.center.longitude, maxLongitude)) >> scale, int64(cell(a.center.latitude, maxLatitude)) >> scale}
	}
	n := at(level)
	north := a.north / earthMeters / radians
	east := a.east / earthMeters / math.Cos((latitude+north)*radians) / radians
	if n.covers(n.column, a.center.longitude, east, maxLongitude) && n.covers(n.row, a.center.latitude, north, maxLatitude) {
		return n
	}
	return at(steps - n.scale - 1)
}

func (n neighbourhood) wrap(index int64) int64 { return index & (1<<(steps-n.scale) - 1) }

// covers reports whether the cells on both sides of one reach far enough.
func (n neighbourhood) covers(index int64, center, reach, limit float64) bool {
	return float64(n.wrap(index-1)<<n.scale) <= cell(center-reach, limit) && float64((n.wrap(index+1)+1)<<n.scale) >= cell(center+reach, limit)
}

// rank says which of the nine a finest cell lies in, or returns 9.
func (n neighbourhood) rank(column, row int64) uint64 {
	return uint64(min(uint(slices.IndexFunc(compass, func(step [2]int64) bool {
		return n.wrap(n.column+step[0]) == column>>n.scale && n.wrap(n.row+step[1]) == row>>n.scale
	})), uint(len(compass))))
}

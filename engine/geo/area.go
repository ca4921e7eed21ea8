package geo

import (
	"math"
	"math/bits"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/zset"
)

// area is a circle or a box. Its sizes are in meters from the center.
type area struct {
	center      point
	isBox       bool
	east, north float64
}

// distance also reports whether a point is inside.
func (a *area) distance(p point) (float64, bool) {
	if metersNorth(p.latitude, a.center.latitude) > a.north*(1+1e-9) ||
		a.isBox && (metersNorth(p.latitude, a.center.latitude) > a.north || meters(p, point{a.center.longitude, p.latitude}) > a.east) {
		return 0, false
	}
	distance := meters(a.center, p)
	return distance, a.isBox || distance <= a.east
}

// reach returns how many degrees the area may extend from its center.
func (a *area) reach() (east, north float64) {
	north = a.north / earthMeters / radians
	narrowest := math.Cos(min(math.Abs(a.center.latitude)+north, maxLatitude) * radians)
	// From the haversine formula, with the parallels as short as they get here.
	sine := math.Sin(min(a.east/earthMeters, math.Pi)/2) / narrowest
	if sine >= 1 {
		return maxLongitude, north
	}
	return 2 * math.Asin(sine) / radians, north
}

// hit is a member inside an area.
type hit struct {
	member          []byte
	score, distance float64
}

// search visits the members of a set that lie in the area, until visit returns
// false. It reads the cells of a grid over the area, at most five by five.
func (a *area) search(v *engine.Value, visit func(hit) bool) {
	east, north := a.reach()
	bound := func(degrees, limit, margin float64) int64 { return int64(math.Floor(cell(degrees, limit) + margin)) }
	left, right := bound(a.center.longitude-east, maxLongitude, -1), bound(a.center.longitude+east, maxLongitude, 1)
	bottom, top := bound(max(a.center.latitude-north, -maxLatitude), maxLatitude, -1), bound(min(a.center.latitude+north, maxLatitude), maxLatitude, 1)
	scale := max(0, min(steps-1, bits.Len64(uint64(max(right-left, top-bottom)))-2))
	cells := int64(1) << (steps - scale)
	left, right = left>>scale, min(right>>scale, left>>scale+cells-1)
	var distance float64
	isInside := func(score float64) (inside bool) {
		distance, inside = a.distance(pointOf(score))
		return inside
	}
	scan := func(low, high uint64) bool {
		for member, score := range zset.Between(v, float64(low), float64(high), isInside) {
			if !visit(hit{member, score, distance}) {
				return false
			}
		}
		return true
	}
	// Each has its rank in the top bits, and then its first score.
	const rankShift = 60
	starts, large := make([]uint64, 0, 25), a.neighbourhood()
	for column := left; column <= right; column++ {
		for row := max(bottom, 0) >> scale; row <= min(top>>scale, cells-1); row++ {
			x, y := column&(cells-1)<<scale, row<<scale
			starts = append(starts, large.rank(x, y)<<rankShift|interleave(uint64(x), uint64(y)))
		}
	}
	slices.Sort(starts)
	for i := 0; i < len(starts); i++ {
		first, end := starts[i], starts[i]+1<<(2*scale)
		for ; i+1 < len(starts) && starts[i+1] == end; i++ {
			end += 1 << (2 * scale)
		}
		if !scan(first%(1<<rankShift), end%(1<<rankShift)) {
			return
		}
	}
	// A point on the map's very top or right edge gets a cell past the last.
	if top >= 1<<steps-1 || left <= 0 || right >= cells-1 {
		scan(1<<(2*steps), 1<<(2*steps+2))
	}
}

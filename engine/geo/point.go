// Package geo keeps places in a sorted set. A member's score is its geohash:
// 26 bits each of longitude and latitude, interleaved, so that a cell of the
// map at any scale is one range of scores.
package geo

import (
	"math"
	"strconv"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/num"
)

const (
	steps        = 26
	maxLongitude = 180
	// The map ends where Web Mercator's does.
	maxLatitude = 85.05112878
	earthMeters = 6372797.560856
	radians     = math.Pi / 180
)

type point struct{ longitude, latitude float64 }

func parsePoint(args [][]byte) (p point, err error) {
	var ok1, ok2 bool
	p.longitude, ok1 = num.ParseFloat(args[0])
	p.latitude, ok2 = num.ParseFloat(args[1])
	switch {
	case !ok1 || !ok2:
		return p, engine.ErrNotFloat
	case math.Abs(p.longitude) > maxLongitude || math.Abs(p.latitude) > maxLatitude:
		return p, engine.Errorf("ERR invalid longitude,latitude pair %s,%s", sixPlaces(p.longitude), sixPlaces(p.latitude))
	}
	return p, nil
}

func sixPlaces(x float64) []byte {
	if math.IsInf(x, 0) {
		return num.AppendFloat(nil, x)
	}
	return strconv.AppendFloat(nil, x, 'f', 6, 64)
}

// spread puts a zero above each bit, and gather undoes that.
func spread(x uint64) uint64 {
	for i := len(spreadMasks) - 2; i >= 0; i-- {
		x = (x | x<<(1<<i)) & spreadMasks[i]
	}
	return x
}

func gather(x uint64) uint64 {
	x &= spreadMasks[0]
	for i, mask := range spreadMasks[1:] {
		x = (x | x>>(1<<i)) & mask
	}
	return x
}

var spreadMasks = [...]uint64{
	0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f, 0x00ff00ff00ff00ff, 0x0000ffff0000ffff, 0x00000000ffffffff,
}

func interleave(column, row uint64) uint64 { return spread(column)<<1 | spread(row) }

// cell numbers the finest cells from -limit to limit.
func cell(degrees, limit float64) float64 { return (degrees + limit) / (2 * limit) * (1 << steps) }

func (p point) hash(latitudeLimit float64) uint64 {
	return interleave(uint64(cell(p.longitude, maxLongitude)), uint64(cell(p.latitude, latitudeLimit)))
}

// middle is the inverse of cell. The conversions keep a processor from fusing
// steps, which would change the last digit.
func middle(index uint64, limit float64) float64 {
	edge := func(i uint64) float64 { return float64(float64(i)/(1<<steps)*(2*limit)) - limit }
	return min((edge(index)+edge(index+1))/2, limit)
}

func hashOf(score float64) uint64 { return uint64(min(max(score, 0), 1<<63)) }

func pointOf(score float64) point {
	hash := hashOf(score)
	return point{middle(gather(hash>>1), maxLongitude), middle(gather(hash), maxLatitude)}
}

func metersNorth(a, b float64) float64 {
	return earthMeters * math.Abs(float64(b*radians)-float64(a*radians))
}

// meters is the distance on a sphere, by the haversine formula.
func meters(a, b point) float64 { return trigonometry{math.Sin, math.Cos, math.Asin}.meters(a, b) }

// Meters is the distance between two places, given in degrees.
func Meters(longitude1, latitude1, longitude2, latitude2 float64) float64 {
	return meters(point{longitude1, latitude1}, point{longitude2, latitude2})
}

func (t trigonometry) meters(a, b point) float64 {
	east := t.sin((float64(b.longitude*radians) - float64(a.longitude*radians)) / 2)
	if east == 0 {
		return metersNorth(a.latitude, b.latitude)
	}
	from, to := float64(a.latitude*radians), float64(b.latitude*radians)
	north := t.sin((to - from) / 2)
	return 2 * earthMeters * t.asin(min(1, math.Sqrt(float64(north*north)+float64(t.cos(from)*t.cos(to)*east*east))))
}

// UnitMeters reads a unit of length.
func UnitMeters(arg []byte) (float64, error) {
	for i, name := range [...]string{"m", "km", "ft", "mi"} {
		if engine.Is(arg, name) {
			return [...]float64{1, 1000, 0.3048, 1609.34}[i], nil
		}
	}
	return 0, engine.Error("ERR unsupported unit provided. please use M, KM, FT, MI")
}

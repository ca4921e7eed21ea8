package shape

import (
	"bytes"
	"math"

	"github.com/golang/geo/s1"
	"github.com/golang/geo/s2"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/geo"
)

const (
	maxPointBytes = 128
	// A GEO field covers what GEOADD does.
	maxIndexedLatitude = 85.05112878

	errLongPoint   engine.Error = "SEARCH_PARSE_ARGS Geo string cannot be longer than 128 bytes"
	errPoint       engine.Error = "SEARCH_PARSE_ARGS Invalid geo string"
	errCoordinates engine.Error = "SEARCH_GEO_COORDINATES_INVALID Invalid geo coordinates"
)

// Point is the value of a GEO field, in degrees.
type Point struct{ Lon, Lat float64 }

// ParsePoint reads "lon,lat" or "lon lat". It leaves the range to Check.
func ParsePoint(text []byte) (Point, error) {
	if len(text) > maxPointBytes {
		return Point{}, errLongPoint
	}
	text = bytes.TrimSpace(text)
	at := bytes.IndexByte(text, ',')
	if at < 0 {
		at = bytes.IndexByte(text, ' ')
	}
	if at < 0 {
		return Point{}, errPoint
	}
	lon, ok1 := extension.ParseFloat(bytes.TrimSpace(text[:at]))
	lat, ok2 := extension.ParseFloat(bytes.TrimSpace(text[at+1:]))
	if !ok1 || !ok2 {
		return Point{}, errPoint
	}
	return Point{lon, lat}, nil
}

// Check refuses a point that a GEO field cannot hold.
func (p Point) Check() error {
	if math.Abs(p.Lon) <= 180 && math.Abs(p.Lat) <= maxIndexedLatitude {
		return nil
	}
	return errCoordinates
}

// Meters is the distance to another point, by GEODIST's formula.
func (p Point) Meters(to Point) float64 { return geo.Meters(p.Lon, p.Lat, to.Lon, to.Lat) }

// Around returns a box that holds every point within a distance of p.
func (p Point) Around(meters float64) Box {
	angle := s1.Angle(meters/geo.Meters(0, 0, 0, 1)) * s1.Degree
	return boxOf(s2.CapFromCenterAngle(p.onSphere(), angle).RectBound())
}

func (p Point) onSphere() s2.Point { return s2.PointFromLatLng(s2.LatLngFromDegrees(p.Lat, p.Lon)) }

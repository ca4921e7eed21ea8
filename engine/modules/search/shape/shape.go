// Package shape reads and compares the values of GEO and GEOSHAPE fields.
//
// A Shape never changes, so goroutines may share it.
package shape

import (
	"bytes"

	"github.com/peterstace/simplefeatures/geom"

	"github.com/shoal/shoal/engine"
)

// MaxVertices limits a polygon, with its holes.
const MaxVertices = 1 << 14

// maxTextBytes leaves room for coordinates of any useful length.
const maxTextBytes = 128 * MaxVertices

// System says what coordinates mean.
type System uint8

const (
	// Spherical coordinates are longitude and latitude. An edge is the shorter
	// arc of a great circle, and a ring encloses the smaller of its two sides.
	Spherical System = iota
	// Flat coordinates lie on a plane.
	Flat
)

// Box bounds a shape. One that would cross the antimeridian spans all longitudes.
type Box struct{ MinX, MinY, MaxX, MaxY float64 }

// Intersects reports whether two boxes share a point. Shapes whose boxes do
// not are disjoint, so neither is within the other.
func (b Box) Intersects(o Box) bool {
	return b.MinX <= o.MaxX && o.MinX <= b.MaxX && b.MinY <= o.MaxY && o.MinY <= b.MaxY
}

// Has reports whether a point lies in the box.
func (b Box) Has(p Point) bool { return b.Intersects(Box{p.Lon, p.Lat, p.Lon, p.Lat}) }

// Shape is a point or a polygon. Shapes that are compared must be of one System.
type Shape struct {
	box      Box
	vertices int
	flat     geom.Geometry
	sphere   *spherical // Nil when flat.
}

func invalid(cause string) error {
	return engine.Errorf("SEARCH_VALUE_BAD Invalid geoshape: %.200s", cause)
}

// Parse reads a POINT or POLYGON in well-known text. A ring may run either
// way, and is closed if it was left open.
func Parse(wkt []byte, system System) (*Shape, error) {
	if len(wkt) > maxTextBytes || bytes.Count(wkt, []byte{','}) >= MaxVertices {
		return nil, engine.Errorf("SEARCH_LIMIT_OVER A geoshape may have at most %d vertices and %d bytes", MaxVertices, maxTextBytes)
	}
	// Looking first also keeps nested collections from the parser.
	word, _, _ := bytes.Cut(wkt, []byte{'('})
	if word = bytes.TrimSpace(word); !engine.Is(word, "point") && !engine.Is(word, "polygon") {
		return nil, invalid("expected POINT(x y) or POLYGON((x y, ...))")
	}
	g, err := geom.UnmarshalWKT(string(wkt), geom.NoValidate{})
	if err != nil {
		return nil, invalid(err.Error())
	}
	if polygon, ok := g.AsPolygon(); ok {
		g = closeRings(polygon).AsGeometry()
	}
	s := &Shape{vertices: g.DumpCoordinates().Length()}
	if system == Spherical {
		if s.sphere, err = newSpherical(g); err != nil {
			return nil, err
		}
		s.box = s.sphere.box()
		return s, nil
	}
	if err := g.Validate(); err != nil {
		return nil, invalid(err.Error())
	}
	low, high, ok := g.Envelope().MinMaxXYs()
	if !ok {
		return nil, invalid("it is empty")
	}
	s.flat, s.box = g, Box{low.X, low.Y, high.X, high.Y}
	return s, nil
}

func closeRings(polygon geom.Polygon) geom.Polygon {
	var rings []geom.LineString
	for _, ring := range polygon.Coordinates() {
		var xys []float64
		for i := range ring.Length() {
			xys = append(xys, ring.GetXY(i).X, ring.GetXY(i).Y)
		}
		if n := ring.Length(); n > 0 && ring.GetXY(0) != ring.GetXY(n-1) {
			xys = append(xys, xys[0], xys[1])
		}
		rings = append(rings, geom.NewLineString(geom.NewSequence(xys, geom.DimXY)))
	}
	return geom.NewPolygon(rings)
}

// Box returns the shape's bounds.
func (s *Shape) Box() Box { return s.box }

// Bytes estimates the memory that the shape holds.
func (s *Shape) Bytes() int {
	if s.sphere != nil && s.sphere.polygon != nil {
		return 1500 + 190*s.vertices
	}
	return 160 + 20*s.vertices
}

// Within reports whether s has no point outside o, and some inside it. A point
// on a polygon's edge is not within it.
func (s *Shape) Within(o *Shape) bool {
	if !s.box.Intersects(o.box) {
		return false
	}
	if s.sphere != nil {
		return s.sphere.within(o.sphere)
	}
	if s.box.MinX < o.box.MinX || s.box.MinY < o.box.MinY || s.box.MaxX > o.box.MaxX || s.box.MaxY > o.box.MaxY {
		return false
	}
	// The full relation is costly, and needed only where s meets o's edges.
	if o.flat.IsPolygon() && !geom.Intersects(s.flat, o.flat.Boundary()) && (s.flat.IsPoint() || o.flat.MustAsPolygon().NumInteriorRings() == 0) {
		return geom.Intersects(s.flat, o.flat)
	}
	within, err := geom.Within(s.flat, o.flat)
	return within && err == nil
}

// Contains reports whether o is within s.
func (s *Shape) Contains(o *Shape) bool { return o.Within(s) }

// Intersects reports whether the shapes share a point, if only on their edges.
func (s *Shape) Intersects(o *Shape) bool {
	if !s.box.Intersects(o.box) {
		return false
	}
	if s.sphere != nil {
		return s.sphere.intersects(o.sphere)
	}
	return geom.Intersects(s.flat, o.flat)
}

// Disjoint reports whether the shapes share no point.
func (s *Shape) Disjoint(o *Shape) bool { return !s.Intersects(o) }

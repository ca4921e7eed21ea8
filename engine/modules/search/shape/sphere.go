package shape

import (
	"cmp"
	"math"
	"slices"

	"github.com/golang/geo/s1"
	"github.com/golang/geo/s2"
	"github.com/peterstace/simplefeatures/geom"
)

// touchingRadians is the distance, some micrometres, below which things meet. Degrees
// are rounded on their way to the sphere, so a point on a meridian misses it.
const touchingRadians = 1e-12

var touching = s1.ChordAngleFromAngle(touchingRadians)

// spherical is a polygon or, without one, a point.
type spherical struct {
	point   s2.Point // Of a polygon, a vertex.
	polygon *s2.Polygon
	index   *s2.ShapeIndex
}

func onSphere(coordinates geom.Sequence) ([]s2.Point, error) {
	points := make([]s2.Point, coordinates.Length())
	for i := range points {
		xy := coordinates.GetXY(i)
		if valid := math.Abs(xy.X) <= 180 && math.Abs(xy.Y) <= 90; !valid {
			return nil, invalid("a longitude must lie from -180 to 180, and a latitude from -90 to 90")
		}
		points[i] = Point{xy.X, xy.Y}.onSphere()
	}
	return slices.CompactFunc(points, s2.Point.ApproxEqual), nil
}

func newSpherical(g geom.Geometry) (*spherical, error) {
	if g.IsEmpty() {
		return nil, invalid("it is empty")
	}
	if g.IsPoint() {
		points, err := onSphere(g.DumpCoordinates())
		if err != nil {
			return nil, err
		}
		return &spherical{point: points[0]}, nil
	}
	var loops []*s2.Loop
	for _, ring := range g.MustAsPolygon().Coordinates() {
		loop, err := newLoop(ring)
		if err != nil {
			return nil, err
		}
		loops = append(loops, loop)
	}
	shell := loops[0]
	s := &spherical{point: shell.Vertex(0), polygon: s2.PolygonFromLoops(loops), index: s2.NewShapeIndex()}
	for _, loop := range s.polygon.Loops() {
		if loop.IsHole() == (loop == shell) {
			return nil, invalid("a hole lies outside the polygon")
		}
	}
	if crossesItself(s.polygon) {
		return nil, invalid("its edges cross")
	}
	s.index.Add(s.polygon)
	return s, nil
}

// crossesItself sweeps from south to north. A query of the index for each edge
// takes several times as long where many edges lie close together.
func crossesItself(polygon *s2.Polygon) bool {
	type boundedEdge struct {
		s2.Edge
		s2.Rect
	}
	edges := make([]boundedEdge, polygon.NumEdges())
	for i := range edges {
		edge, bounder := polygon.Edge(i), s2.NewRectBounder()
		bounder.AddPoint(edge.V0)
		bounder.AddPoint(edge.V1)
		edges[i] = boundedEdge{edge, bounder.RectBound()}
	}
	slices.SortFunc(edges, func(a, b boundedEdge) int { return cmp.Compare(a.Lat.Lo, b.Lat.Lo) })
	for i, a := range edges {
		crosser := s2.NewEdgeCrosser(a.V0, a.V1)
		for j := i + 1; j < len(edges) && edges[j].Lat.Lo <= a.Lat.Hi; j++ {
			if b := &edges[j]; a.Lng.Intersects(b.Lng) && crosser.CrossingSign(b.V0, b.V1) == s2.Cross {
				return true
			}
		}
	}
	return false
}

func newLoop(ring geom.Sequence) (*s2.Loop, error) {
	points, err := onSphere(ring)
	if err != nil {
		return nil, err
	}
	if len(points) < 4 {
		return nil, invalid("a ring needs three different points")
	}
	points = points[:len(points)-1]
	seen := make(map[s2.Point]bool, len(points))
	for _, p := range points {
		if seen[p] {
			return nil, invalid("a ring passes a point twice")
		}
		seen[p] = true
	}
	loop := s2.LoopFromPoints(points)
	if err := loop.Validate(); err != nil {
		return nil, invalid(err.Error())
	}
	loop.Normalize()
	return loop, nil
}

func (s *spherical) box() Box {
	if s.polygon == nil {
		return boxOf(s.point.RectBound())
	}
	return boxOf(s.polygon.RectBound())
}

func boxOf(r s2.Rect) Box {
	const margin = 1e-7 // Degrees, to cover rounding and touching.
	b := Box{r.Lo().Lng.Degrees() - margin, r.Lo().Lat.Degrees() - margin, r.Hi().Lng.Degrees() + margin, r.Hi().Lat.Degrees() + margin}
	if r.Lng.IsInverted() || b.MinX <= -180 || b.MaxX >= 180 || b.MinY <= -90 || b.MaxY >= 90 {
		b.MinX, b.MaxX = -180, 180
	}
	return b
}

func (s *spherical) edges() *s2.EdgeQuery {
	s.index.Build() // Only the first call does any work. The query would not wait for it.
	return s2.NewClosestEdgeQuery(s.index, s2.NewClosestEdgeQueryOptions().IncludeInteriors(false))
}

func touches(edges *s2.EdgeQuery, p s2.Point) bool {
	return edges.IsDistanceLess(s2.NewMinDistanceToPointTarget(p), touching)
}

// touchesVertexOf reports whether a vertex of o lies on an edge of s.
func (s *spherical) touchesVertexOf(o *spherical) bool {
	edges := s.edges()
	for i := range o.polygon.NumEdges() {
		if touches(edges, o.polygon.Edge(i).V0) {
			return true
		}
	}
	return false
}

func (s *spherical) within(o *spherical) bool {
	switch {
	case o.polygon == nil:
		return s.polygon == nil && s2.ChordAngleBetweenPoints(s.point, o.point) < touching
	case s.polygon == nil:
		return o.polygon.ContainsPoint(s.point) && !touches(o.edges(), s.point)
	}
	// Along a shared edge, rounding would decide which polygon reaches further.
	return o.polygon.Contains(s.polygon) || o.intersects(&spherical{point: s.point}) && o.polygon.Contains(s.shrunk())
}

// shrunk returns the polygon with each edge moved inward by touchingRadians.
func (s *spherical) shrunk() *s2.Polygon {
	var loops []*s2.Loop
	for _, loop := range s.polygon.Loops() {
		points := make([]s2.Point, loop.NumVertices())
		for i := range points {
			v := loop.Vertex(i + 1)
			// These point to the left of the edges, which for a hole is outward.
			before, after := loop.Vertex(i).PointCross(v).Normalize(), v.PointCross(loop.Vertex(i+2)).Normalize()
			step := float64(loop.Sign()) * touchingRadians / max(1+before.Dot(after), 1e-8)
			points[i] = s2.Point{Vector: v.Add(before.Add(after).Mul(step)).Normalize()}
		}
		loops = append(loops, s2.LoopFromPoints(points))
	}
	return s2.PolygonFromLoops(loops)
}

func (s *spherical) intersects(o *spherical) bool {
	switch {
	case s.polygon == nil && o.polygon == nil:
		return s.within(o)
	case s.polygon == nil:
		return o.intersects(s)
	case o.polygon == nil:
		return s.polygon.ContainsPoint(o.point) || touches(s.edges(), o.point)
	}
	return s.polygon.Intersects(o.polygon) || s.touchesVertexOf(o) || o.touchesVertexOf(s)
}

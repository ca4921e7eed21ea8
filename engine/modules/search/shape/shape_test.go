package shape

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
)

func parse(t testing.TB, wkt string, system System) *Shape {
	t.Helper()
	s, err := Parse([]byte(wkt), system)
	if err != nil {
		t.Fatalf("%s: %v", wkt, err)
	}
	return s
}

func relation(a, b *Shape) string {
	switch {
	case a.Within(b) && a.Contains(b):
		return "equal"
	case a.Within(b):
		return "within"
	case a.Contains(b):
		return "contains"
	case a.Disjoint(b) && b.Disjoint(a):
		return "disjoint"
	case a.Intersects(b) && b.Intersects(a):
		return "intersects"
	}
	return "inconsistent"
}

const (
	square = "POLYGON((0 0, 0 10, 10 10, 10 0, 0 0))"
	frame  = "POLYGON((0 0, 10 0, 10 10, 0 10, 0 0), (4 4, 6 4, 6 6, 4 6, 4 4))"
)

func TestRelations(t *testing.T) {
	for _, c := range [][3]string{
		{"POINT(5 5)", square, "within"},
		{"POINT(0 5)", square, "intersects"},
		{"POINT(10 10)", square, "intersects"},
		{"POINT(11 5)", square, "disjoint"},
		{"POINT(5 5)", frame, "disjoint"},
		{"POINT(2 2)", frame, "within"},
		{"point (1 2)", " POINT(1 2)\r\n", "equal"},
		{"POINT(1 2)", "POINT(1 3)", "disjoint"},
		{square, "POLYGON((0 0, 10 0, 10 10, 0 10))", "equal"},
		{square, frame, "contains"},
		{"POLYGON((1 1, 1 9, 9 9, 9 1, 1 1))", square, "within"},
		{"POLYGON((1 1, 1 9, 9 9, 9 1, 1 1))", frame, "intersects"},
		{"POLYGON((1 1, 1 2, 2 2, 1 1))", frame, "within"},
		{"POLYGON((4.5 4.5, 4.5 5, 5 5, 4.5 4.5))", frame, "disjoint"},
		{"POLYGON((10 2, 10 3, 12 3, 10 2))", square, "intersects"},
		{"POLYGON((0 0, 0 5, 5 5, 5 0, 0 0))", square, "within"},
		{"POLYGON((10 2, 10 3, 8 3, 10 2))", square, "within"},
		{"POLYGON((0 2, 0 3, 8 3, 0 2))", square, "within"},
		{"POLYGON((4 4, 6 4, 6 6, 4 6, 4 4))", frame, "intersects"},
		{"POLYGON((-1 4, -1 5, 11 5, 11 4, -1 4))", square, "intersects"},
	} {
		for _, system := range []System{Flat, Spherical} {
			if got := relation(parse(t, c[0], system), parse(t, c[1], system)); got != c[2] {
				t.Errorf("system %d: %s to %s is %s, want %s", system, c[0], c[1], got, c[2])
			}
		}
	}
}

func TestSphere(t *testing.T) {
	const pacific, bulging = "POLYGON((170 -10, -170 -10, -170 10, 170 10, 170 -10))", "POLYGON((-60 50, 60 50, 60 60, -60 60, -60 50))"
	for _, c := range [][3]string{
		{"POINT(180 0)", pacific, "within"},
		{"POINT(-175 0)", pacific, "within"},
		{"POINT(0 0)", pacific, "disjoint"},
		{"POINT(180 5)", "POINT(-180 5)", "equal"},
		{"POINT(0 70)", bulging, "within"},
		{"POINT(0 55)", bulging, "disjoint"},
		{"POINT(45 89)", "POLYGON((0 80, 120 80, -120 80, 0 80))", "within"},
	} {
		if got := relation(parse(t, c[0], Spherical), parse(t, c[1], Spherical)); got != c[2] {
			t.Errorf("%s to %s is %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

// Rectangles on a grid meet at edges and corners often, and need no geometry to compare.
func TestRectanglesAgainstModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	rectangle := func() (Box, string) {
		x, y := float64(random.IntN(5)), float64(random.IntN(5))
		b := Box{x, y, x + 1 + float64(random.IntN(4)), y + 1 + float64(random.IntN(4))}
		return b, fmt.Sprintf("POLYGON((%[1]v %[2]v, %[3]v %[2]v, %[3]v %[4]v, %[1]v %[4]v))", b.MinX, b.MinY, b.MaxX, b.MaxY)
	}
	for range 2000 {
		a, textA := rectangle()
		b, textB := rectangle()
		within := a.MinX >= b.MinX && a.MinY >= b.MinY && a.MaxX <= b.MaxX && a.MaxY <= b.MaxY
		for _, system := range []System{Flat, Spherical} {
			// Of the parallels, only the equator is a great circle.
			if y := []float64{b.MinY, b.MaxY}; system == Spherical && (a.MinY != 0 && (a.MinY == y[0] || a.MinY == y[1]) || a.MaxY == y[0] || a.MaxY == y[1]) {
				continue
			}
			sa, sb := parse(t, textA, system), parse(t, textB, system)
			if sa.Within(sb) != within || sa.Intersects(sb) != a.Intersects(b) {
				t.Fatalf("system %d: %s to %s is %s", system, textA, textB, relation(sa, sb))
			}
		}
	}
}

// The library builds its indexes on first use.
func TestGoroutinesShareALargePolygon(t *testing.T) {
	var corners []string
	for i := range 200 {
		sin, cos := math.Sincos(float64(i) * math.Pi / 100)
		corners = append(corners, fmt.Sprint(50*cos, 50*sin))
	}
	circle := parse(t, "POLYGON(("+strings.Join(corners, ",")+"))", Spherical)
	var users sync.WaitGroup
	for i, corner := range corners {
		point, inner := parse(t, "POINT("+corner+")", Spherical), parse(t, "POLYGON((1 1, 0 0, "+corners[i/2*2]+"))", Spherical)
		users.Go(func() {
			if relation(point, circle) != "intersects" || relation(inner, circle) != "within" {
				t.Errorf("%s: %s, %s", corner, relation(point, circle), relation(inner, circle))
			}
		})
	}
	users.Wait()
}

var refused = []string{
	"", "POINT EMPTY", "POINT(1)", "POINT(1 2) x", "POINT(NaN 1)", "LINESTRING(0 0, 1 1)", "POLYGON(EMPTY)", "POLYGON((0 0, 1 1, 0 0))",
	"POLYGON((0 0, 2 2, 2 0, 0 2, 0 0))",
	"POLYGON((0 0, 0 2, 2 2, 2 0, 0 0), (5 5, 5 6, 6 6, 5 5))",
	"POLYGON((0 0, 0 2, 2 2, 2 0, 0 0), (1 1, 1 6, 6 5, 1 1))",
	"POLYGON((" + strings.Repeat("0 0,", MaxVertices) + "0 0))",
}

func TestRefusals(t *testing.T) {
	for _, wkt := range refused {
		for _, system := range []System{Flat, Spherical} {
			if _, err := Parse([]byte(wkt), system); err == nil {
				t.Errorf("system %d took %.60s", system, wkt)
			}
		}
	}
	if _, err := Parse([]byte("POINT(1 100)"), Spherical); err == nil {
		t.Error("took a latitude of 100")
	}
}

func TestPoints(t *testing.T) {
	for _, text := range []string{"1.5,-2", "1.5 -2", " 1.5 , -2 "} {
		if p, err := ParsePoint([]byte(text)); err != nil || p != (Point{1.5, -2}) || p.Check() != nil {
			t.Errorf("%q gave %v, %v", text, p, err)
		}
	}
	for _, text := range []string{"", "1", "1,", "1,2,3", "a,b", "nan,1", "181,0", "0,86"} {
		if p, err := ParsePoint([]byte(text)); err == nil && p.Check() == nil {
			t.Errorf("took %q", text)
		}
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 5000 {
		a := Point{random.Float64()*360 - 180, random.Float64()*170 - 85}
		reach := math.Pow(10, random.Float64()*5-2.5)
		b := Point{math.Remainder(a.Lon+random.NormFloat64()*reach, 360), max(-85, min(85, a.Lat+random.NormFloat64()*reach))}
		if box := a.Around(a.Meters(b)); !box.Has(b) {
			t.Fatalf("%v around %v lacks %v", box, a, b)
		}
	}
	if box := (Point{}).Around(math.Inf(1)); !box.Has(Point{180, 85}) {
		t.Error(box)
	}
}

func FuzzParse(f *testing.F) {
	for _, wkt := range append(refused[:len(refused)-1:len(refused)-1], square, frame, "POINT(1 1)") {
		f.Add(wkt, true)
		f.Add(wkt, false)
	}
	f.Fuzz(func(t *testing.T, wkt string, isFlat bool) {
		system := Spherical
		if isFlat {
			system = Flat
		}
		if s, err := Parse([]byte(wkt), system); err == nil {
			if o := parse(t, frame, system); relation(s, o) == "inconsistent" || s.Within(o) && s.Disjoint(o) {
				t.Error("its relations contradict each other")
			}
		}
	})
}

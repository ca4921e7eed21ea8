package expr

import (
	"math"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/shape"
)

type function struct {
	least, most int    // Arguments.
	kinds       []Kind // What the first arguments must be.
	run         func(args []Value, s *Scratch) Value
}

const anyKind = KindMissing

var allStrings = []Kind{KindString, KindString, KindString}

var functions = map[string]function{
	"abs":   numeric(math.Abs),
	"ceil":  numeric(math.Ceil),
	"exp":   numeric(math.Exp),
	"floor": numeric(math.Floor),
	"log":   numeric(math.Log),
	"log2":  numeric(math.Log2),
	"sqrt":  numeric(math.Sqrt),

	"contains":   {2, 2, allStrings, occurrences},
	"format":     {1, math.MaxUint16, allStrings[:1], format},
	"lower":      recase('A'),
	"split":      {1, 3, allStrings, split},
	"startswith": {2, 2, allStrings, startsWith},
	"strlen":     {1, 1, allStrings, stringLength},
	"substr":     {3, 3, []Kind{KindString, KindNumber, KindNumber}, substring},
	"upper":      recase('a'),

	"minute":      calendar(func(t time.Time) int64 { return t.Truncate(time.Minute).Unix() }),
	"hour":        calendar(func(t time.Time) int64 { return t.Truncate(time.Hour).Unix() }),
	"day":         calendar(func(t time.Time) int64 { return t.Truncate(24 * time.Hour).Unix() }),
	"month":       calendar(func(t time.Time) int64 { return time.Date(t.Year(), t.Month(), 1, 0, 0, 0, 0, time.UTC).Unix() }),
	"year":        calendar(time.Time.Year),
	"dayofweek":   calendar(time.Time.Weekday),
	"dayofmonth":  calendar(time.Time.Day),
	"dayofyear":   calendar(func(t time.Time) int { return t.YearDay() - 1 }),
	"monthofyear": calendar(func(t time.Time) time.Month { return t.Month() - 1 }),
	"timefmt":     {1, 2, []Kind{anyKind, KindString}, formatTime},
	"parsetime":   {2, 2, allStrings, parseTime},

	"case":          {least: 3, most: 3}, // See choice.
	"exists":        {1, 1, nil, func(args []Value, _ *Scratch) Value { return Bool(args[0].kind != KindMissing) }},
	"geodistance":   {2, 4, nil, geoDistance},
	"matched_terms": {0, 1, nil, matchedTerms},
	"to_number":     {1, 1, nil, toNumber},
	"to_str":        {1, 1, nil, toString},
}

func numeric(f func(float64) float64) function {
	return function{1, 1, nil, func(args []Value, _ *Scratch) Value {
		if x, ok := args[0].Float(); ok {
			return Number(f(x))
		}
		return Number(math.NaN())
	}}
}

func toNumber(args []Value, s *Scratch) Value {
	x, ok := args[0].Float()
	if !ok {
		return s.fail(engine.Errorf("SEARCH_PARSE_ARGS to_number: cannot convert string '%.100s'", args[0].text))
	}
	return Number(x)
}

// matchedTerms gets the terms from the parser, before the user's argument.
func matchedTerms(args []Value, _ *Scratch) Value {
	terms, most := args[0].Items(), 100
	if len(terms) == 0 {
		return Null()
	}
	if n, ok := args[len(args)-1].Float(); ok && n >= 1 && n <= 100 {
		most = int(n)
	}
	return Array(terms[:min(most, len(terms))])
}

// geoDistance takes each of two points as one string or as two numbers.
func geoDistance(args []Value, _ *Scratch) Value {
	var points [2]shape.Point
	for i := range points {
		if len(args) == 0 {
			return Number(math.NaN())
		}
		lon, ok := args[0].Float()
		if ok && len(args) > 1 {
			points[i].Lon = lon
			points[i].Lat, ok = args[1].Float()
			args = args[2:]
		} else {
			point, err := shape.ParsePoint(args[0].text)
			points[i], ok, args = point, err == nil, args[1:]
		}
		if !ok || i == 1 && len(args) > 0 {
			return Number(math.NaN())
		}
	}
	return Number(math.Round(points[0].Meters(points[1])*100) / 100)
}

// maxTimeBytes bounds a time's format and its text. Beyond it, the result is null.
const maxTimeBytes = 1023

func timeOf(v *Value) (time.Time, bool) {
	const farthestSeconds = 1 << 55
	seconds, ok := v.Float()
	return time.Unix(int64(seconds), 0).UTC(), ok && math.Abs(seconds) < farthestSeconds
}

func calendar[N ~int | ~int64](part func(time.Time) N) function {
	return function{1, 1, nil, func(args []Value, _ *Scratch) Value {
		if t, ok := timeOf(&args[0]); ok && t.Unix() >= 0 {
			return Number(float64(part(t)))
		}
		return Null()
	}}
}

func formatTime(args []Value, s *Scratch) Value {
	layout := "%Y-%m-%dT%H:%M:%SZ"
	if len(args) > 1 {
		layout = string(args[1].text[:min(len(args[1].text), maxTimeBytes+1)])
	}
	t, ok := timeOf(&args[0])
	if !ok || layout == "" || len(layout) > maxTimeBytes {
		return Null()
	}
	start := len(s.text)
	// C's strftime calls this zone GMT.
	if s.text = timefmt.AppendFormat(s.text, t.In(greenwich), layout); len(s.text)-start > maxTimeBytes {
		s.text = s.text[:start]
		return Null()
	}
	s.write(nil) // Checks the limit.
	return s.since(start)
}

var greenwich = time.FixedZone("GMT", 0)

func parseTime(args []Value, _ *Scratch) Value {
	if len(args[0].text) > maxTimeBytes || len(args[1].text) > maxTimeBytes {
		return Null()
	}
	t, err := timefmt.Parse(string(args[0].text), string(args[1].text))
	if err != nil {
		return Null()
	}
	return Number(float64(t.Unix()))
}

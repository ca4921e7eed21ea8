package geo

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/zset"
	"github.com/shoal/shoal/internal/num"
)

// query is the arguments of any of the searches.
type query struct {
	area
	source *engine.Key
	unit   float64

	withDistance, withHash, withPoint bool
	// order is 1 for nearest first, and -1 for farthest.
	order    int
	count    int64
	anyCount bool

	destination   []byte // nil unless the result is stored
	storeDistance bool

	// These say which of GEOSEARCH's exclusive options have come.
	fromMember, fromPoint, byRadius bool
}

func (q *query) centerOnMember(member []byte) error {
	score, ok := zset.Score(&q.source.Value, member)
	if q.center = pointOf(score); !ok && q.source.Exists() {
		return engine.Error("ERR could not decode requested zset member")
	}
	return nil
}

func (q *query) parseRadius(args [][]byte) (err error) {
	radius, ok := num.ParseFloat(args[0])
	switch {
	case !ok:
		return engine.Error("ERR need numeric radius")
	case radius < 0:
		return engine.Error("ERR radius cannot be negative")
	}
	q.unit, err = UnitMeters(args[1])
	q.east, q.north = radius*q.unit, radius*q.unit
	return err
}

func (q *query) parseBox(args [][]byte) (err error) {
	width, hasWidth := num.ParseFloat(args[0])
	height, hasHeight := num.ParseFloat(args[1])
	switch {
	case !hasWidth:
		return engine.Error("ERR need numeric width")
	case !hasHeight:
		return engine.Error("ERR need numeric height")
	case width < 0 || height < 0:
		return engine.Error("ERR height or width cannot be negative")
	}
	q.unit, err = UnitMeters(args[2])
	q.isBox, q.east, q.north = true, width*q.unit/2, height*q.unit/2
	return err
}

// commonOption returns how many arguments it took, which is 0 if it knows none.
func (q *query) commonOption(args [][]byte) (taken int, err error) {
	switch word := args[0]; {
	case engine.Is(word, "withdist"):
		q.withDistance = true
	case engine.Is(word, "withhash"):
		q.withHash = true
	case engine.Is(word, "withcoord"):
		q.withPoint = true
	case engine.Is(word, "any"):
		q.anyCount = true
	case engine.Is(word, "asc"):
		q.order = 1
	case engine.Is(word, "desc"):
		q.order = -1
	case engine.Is(word, "count") && len(args) > 1:
		if q.count, err = engine.Int(args[1]); err == nil && q.count <= 0 {
			err = engine.Error("ERR COUNT must be > 0")
		}
		return 2, err
	default:
		return 0, nil
	}
	return 1, nil
}

func (q *query) searchOption(args [][]byte) (taken int, err error) {
	switch word := args[0]; {
	case engine.Is(word, "storedist") && q.destination != nil:
		q.storeDistance = true
		return 1, nil
	case engine.Is(word, "frommember") && len(args) > 1 && !q.fromPoint:
		q.fromMember = true
		return 2, q.centerOnMember(args[1])
	case engine.Is(word, "fromlonlat") && len(args) > 2 && !q.fromMember:
		q.fromPoint = true
		q.center, err = parsePoint(args[1:])
		return 3, err
	case engine.Is(word, "byradius") && len(args) > 2 && !q.isBox:
		q.byRadius = true
		return 3, q.parseRadius(args[1:])
	case engine.Is(word, "bybox") && len(args) > 3 && !q.byRadius:
		return 4, q.parseBox(args[1:])
	}
	return 0, nil
}

func (q *query) storeOption(args [][]byte) (taken int, err error) {
	if len(args) < 2 || !isStoreOption(args[0]) {
		return 0, nil
	}
	q.destination, q.storeDistance = append([]byte{}, args[1]...), engine.Is(args[0], "storedist")
	return 2, nil
}

// parseOptions takes the common options and those of own, which may be nil.
func (q *query) parseOptions(args [][]byte, own func([][]byte) (int, error), storingName string) error {
	for len(args) > 0 {
		taken, err := q.commonOption(args)
		if taken == 0 && own != nil {
			taken, err = own(args)
		}
		if err != nil {
			return err
		}
		if taken == 0 {
			return engine.ErrSyntax
		}
		args = args[taken:]
	}
	if q.destination != nil && (q.withDistance || q.withHash || q.withPoint) {
		return engine.Errorf("ERR %s is not compatible with WITHDIST, WITHHASH and WITHCOORD options", storingName)
	}
	return nil
}

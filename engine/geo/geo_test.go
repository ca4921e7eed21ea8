package geo_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

func TestCommands(t *testing.T) {
	enginetest.Script(t, `
		GEOADD g 13.361389 38.115556 P 15.087269 37.502669 C  -> 2
		GEOADD g 200 1 x                                      -> -ERR invalid longitude,latitude pair 200.000000,1.000000
		GEOPOS g P none                                       -> [["13.361389338970184" "38.1155563954963"] nil[]]
		GEOHASH g P none                                      -> ["sqc8b49rny0" nil]
		GEODIST g P C km                                      -> "166.2742"
		GEOSEARCH g FROMLONLAT 15 37 BYRADIUS 200 km COUNT 1 WITHDIST WITHHASH -> [["C" "56.4413" 3479447370796909]]
		GEOSEARCH g FROMMEMBER P BYBOX 400 100 km             -> ["P"]
		GEOSEARCHSTORE d g FROMMEMBER P BYRADIUS 200 km STOREDIST -> 2
		GEOADD b 2.1909389952632 41.433791470673 near        -> 1
		GEORADIUS b 2.191 41.433 1000 m STOREDIST d           -> 1
		ZSCORE d near                                         -> "88.05060698409301"
		GEORADIUS g 15 37 100 km STORE g                      -> 1
		GEORADIUSBYMEMBER_RO g P 1 m                          -> -ERR could not decode requested zset member
	`)
}

func TestSearchFindsWhatMeasuringEveryPlaceDoes(t *testing.T) {
	n, random := enginetest.New(t), rand.New(rand.NewPCG(5, 6))
	// Places crowd towards the edges of the map, where cells wrap and narrow.
	coordinate := func(limit float64) string {
		return fmt.Sprint(float64(1-2*random.IntN(2)) * limit * (1 - float64(random.IntN(1000)>>random.IntN(11))/1000))
	}
	const places = 300
	for i := range places {
		n.Do("GEOADD", "g", coordinate(180), coordinate(85.05112878), strconv.Itoa(i))
	}
	for center := range places {
		radius := float64(int64(1)<<random.IntN(26)) + 0.123456
		var want []string
		for i := range places {
			if distance, _ := strconv.ParseFloat(n.Do("GEODIST", "g", strconv.Itoa(center), strconv.Itoa(i)).Text, 64); distance <= radius {
				want = append(want, strconv.Itoa(i))
			}
		}
		got := n.Do("GEOSEARCH", "g", "FROMMEMBER", strconv.Itoa(center), "BYRADIUS", fmt.Sprint(radius), "m").Texts()
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Fatalf("within %v m of %d: got %v, want %v", radius, center, got, want)
		}
	}
}

package search_test

import (
	"strconv"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

func TestANewSynonymGroupReadsNoOther(t *testing.T) {
	n, groups := enginetest.New(t), 0
	n.Do("FT.CREATE", "x", "SCHEMA", "t", "TEXT")
	add := func() {
		groups++
		n.Do("FT.SYNUPDATE", "x", "g"+strconv.Itoa(groups), "a"+strconv.Itoa(groups), "b"+strconv.Itoa(groups))
	}
	for range 300 {
		add()
	}
	if allocations := testing.AllocsPerRun(5, add); allocations > float64(groups) {
		t.Errorf("adding to %d groups made %v allocations", groups, allocations)
	}
}

func TestSynonymsKeepTheirOrderHoweverTheyCame(t *testing.T) {
	enginetest.Script(t, `
		FT.CREATE x SCHEMA t TEXT             -> OK
		FT.SYNUPDATE x 2 hat cap              -> OK
		FT.SYNUPDATE x 3 SKIPINITIALSCAN hat  -> OK
		FT.SYNUPDATE x 1 hat                  -> OK
		FT.SYNDUMP x                          -> ["cap" ["2"] "hat" ["1" "2" "3"]]
		FT.SYNUPDATE x 1 cap                  -> OK
		FT.SYNDUMP x                          -> ["cap" ["1" "2"] "hat" ["1" "2" "3"]]`)
}

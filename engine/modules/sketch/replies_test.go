package sketch_test

import (
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

// The chunks are those that Redis's command reference shows.
func TestHashesAreRedis(t *testing.T) {
	n := enginetest.New(t)
	for family, test := range map[string][2]string{"BF": {"0.1 10", "\x01\b\x00\x80\x00\x04 \x00"}, "CF": {"8", "\x00\x00\x00\x00\a\x00\x00\x00"}} {
		do(n, "%s.RESERVE %[1]s %s", family, test[0])
		do(n, "%s.ADD %[1]s item1", family)
		if got := do(n, "%s.SCANDUMP %[1]s 1", family).Items[1].Text; got != test[1] {
			t.Errorf("%s: got %q", family, got)
		}
	}
}

func TestReplies(t *testing.T) {
	enginetest.Script(t, `
		BF.ADD b a                        -> 1
		BF.INFO b SIZE                    -> [240]
		TYPE b                            -> MBbloom--
		BF.RESERVE b 0.1 10               -> -ERR item exists
		BF.INSERT full CAPACITY 1 NONSCALING ITEMS a b c -> [1 -ERR non scaling filter is full]
		CF.ADD b a                        -> -WRONGTYPE Operation against a key holding the wrong kind of value
		CF.RESERVE c 4 EXPANSION 0        -> OK
		CF.INSERT c ITEMS a a a           -> [1 1 -1]
		CF.ADD c a                        -> -Filter is full
		CF.COUNT c a                      -> 2
		CMS.INITBYDIM m 100 5             -> OK
		CMS.INCRBY m a 5 b 4294967296     -> [5 -CMS: INCRBY overflow]
		CMS.MERGE m 2 m m                 -> -CMS: MERGE overflow
		CMS.MERGE m 2 m m WEIGHTS 2 -1    -> OK
		CMS.QUERY m a c                   -> [5 0]
		TOPK.RESERVE k 1 1 1 1            -> OK
		TOPK.INCRBY k a 40000 b 100000    -> [nil "a"]
		TOPK.LIST k WITHCOUNT             -> ["b" 60001]
		TDIGEST.CREATE t                  -> OK
		TDIGEST.QUANTILE t 0.5            -> ["nan"]
		TDIGEST.TRIMMED_MEAN t 0 1        -> "nan"
		TDIGEST.ADD t 10 10 10 10 20 20   -> OK
		TDIGEST.RANK t 10 20 5 30         -> [2 5 -1 6]
		TDIGEST.REVRANK t 10 20 5 30      -> [4 1 6 -1]
		TDIGEST.BYREVRANK t 0 2 6         -> ["20" "10" "-inf"]
	`)
}

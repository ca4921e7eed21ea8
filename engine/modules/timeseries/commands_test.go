package timeseries_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/internal/rdb"
)

func TestAdding(t *testing.T) {
	enginetest.Script(t, `
		TS.CREATE s RETENTION 100 LABELS a 1 -> OK
		TYPE s                        -> TSDB-TYPE
		TS.CREATE s                   -> -ERR TSDB: key already exists
		TS.CREATE t CHUNK_SIZE 50     -> -ERR TSDB: CHUNK_SIZE value must be a multiple of 8 in the range [48 .. 1048576]
		TS.ADD t 1 1 RETENTON 5       -> -ERR TSDB: unknown argument 'RETENTON'
		TS.ADD t 1 inf                -> -ERR TSDB: invalid value
		TS.ADD t -1 1                 -> -ERR TSDB: invalid timestamp, must be a nonnegative integer
		TS.GET t                      -> -ERR TSDB: the key does not exist
		TS.GET s                      -> []
		TS.MADD s 10 1 t 10 1 s 50 2  -> [10 -ERR TSDB: the key is not a TSDB key 50]
		TS.ADD s 10 5 ON_DUPLICATE SUM   -> 10
		TS.ADD s 10 9 ON_DUPLICATE MIN   -> 10
		TS.ADD s 50 9 ON_DUPLICATE FIRST -> 50
		TS.ADD s 50 2.5 ON_DUPLICATE MAX -> 50
		TS.RANGE s - +                -> [[10 6] [50 2.5]]
		TS.ADD s 150 nan              -> 150
		TS.ADD s 49 1                 -> -ERR TSDB: Timestamp is older than retention
		TS.INCRBY s 1                 -> -ERR TSDB: cannot increment/decrement NaN value
		TS.DEL s 150 150              -> 1
		TS.ALTER s RETENTION 0        -> OK
		TS.RANGE s - +                -> [[50 2.5]]
		TS.INCRBY s 2 TIMESTAMP 50    -> 50
		TS.DECRBY s 1 TIMESTAMP *     -> 1800000000000
		TS.INCRBY s 1 TIMESTAMP 60    -> -ERR TSDB: timestamp must be equal to or higher than the maximum existing timestamp
		@advance 5ms
		TS.ADD s * 1                  -> 1800000000005
		TS.REVRANGE s - + FILTER_BY_VALUE 2 9 -> [[1800000000000 3.5] [50 4.5]]
		TS.ADD i 10 1 DUPLICATE_POLICY LAST IGNORE 5 0.5 -> 10
		TS.ADD i 15 1.5               -> 10
		TS.ADD i 15 1.6               -> 15
		TS.RANGE i - + FILTER_BY_TS 15 3 AGGREGATION min,count 10 BUCKETTIMESTAMP + -> [[20 1.6 1]]
		TS.ADD i 9223372036854775807 1 -> 9223372036854775807
		TS.RANGE i - + AGGREGATION count 1 EMPTY -> -ERR TSDB: EMPTY would give more than 4194304 buckets
		TS.RANGE i 0 2000000 AGGREGATION min,max,sum,avg 1 EMPTY -> -ERR TSDB: EMPTY would give more than 1048576 buckets
		TS.REVRANGE i - + COUNT 2 AGGREGATION count 1 EMPTY -> [[9223372036854775807 1] [9223372036854775806 0]]
		TS.RANGE i - + AGGREGATION count 9223372036854775807 EMPTY -> [[0 2] [9223372036854775807 1]]
	`)
}

func TestRulesFollowTheirKeys(t *testing.T) {
	enginetest.Script(t, `
		TS.ADD s 1 100 -> 1
		TS.CREATE d    -> OK
		TS.CREATE e    -> OK
		TS.CREATERULE s d AGGREGATION sum 10 -> OK
		TS.CREATERULE e d AGGREGATION sum 10 -> -ERR TSDB: the destination key already has a src rule
		TS.CREATERULE d e AGGREGATION sum 10 -> -ERR TSDB: the source key already has a source rule
		TS.CREATERULE e s AGGREGATION sum 10 -> -ERR TSDB: the destination key already has a dst rule
		TS.MADD s 2 1 s 3 2 s 11 4 -> [2 3 11]
		TS.RANGE d - +             -> [[0 3]]
		TS.GET d LATEST            -> [10 4]
		COPY s copy                -> 1
		RENAME s s2                -> OK
		TS.ADD copy 99 1           -> 99
		TS.GET d                   -> [0 3]
		RENAME d d2                -> OK
		TS.ADD s2 21 1             -> 21
		TS.GET d2                  -> [10 4]
		TS.DELETERULE s2 e         -> -ERR TSDB: compaction rule does not exist
		DEL d2                     -> 1
		TS.CREATE d                -> OK
		TS.ADD s2 31 1             -> 31
		TS.GET d                   -> []
		TS.CREATERULE e s2 AGGREGATION max 5 -> OK
		TS.DELETERULE e s2         -> OK
	`)
}

func TestFindingByLabels(t *testing.T) {
	enginetest.Script(t, `
		TS.ADD a 1 10 LABELS kind temp room hall -> 1
		TS.ADD b 1 20 LABELS kind temp room loft -> 1
		TS.ADD c 2 30 LABELS kind wind           -> 2
		TS.QUERYINDEX kind=(temp,wind) room!=hall -> ["b" "c"]
		TS.QUERYINDEX kind=(temp,wind) room=      -> ["c"]
		TS.QUERYINDEX room!=                      -> -ERR TSDB: please provide at least one matcher
		TS.QUERYINDEX kind=(a,,b)                 -> -ERR TSDB: failed parsing labels: at offset 8 of 'kind=(a,,b)'
		TS.MGET SELECTED_LABELS room FILTER kind=wind -> [["c" [["room" nil]] [2 30]]]
		TS.MRANGE - + WITHLABELS FILTER kind=temp GROUPBY kind REDUCE avg -> [["kind=temp" [["kind" "temp"] ["__reducer__" "avg"] ["__source__" "a,b"]] [[1 15]]]]
		TS.ALTER a LABELS kind wind -> OK
		RENAME c z                  -> OK
		MOVE b 1                    -> 1
		TS.MREVRANGE - + FILTER kind=(temp,wind) -> [["a" [] [[1 10]]] ["z" [] [[2 30]]]]
		PEXPIRE a 1                 -> 1
		@advance 2ms
		TS.QUERYINDEX kind=wind     -> ["z"]
		SWAPDB 0 1                  -> OK
		TS.QUERYINDEX kind=(temp,wind) -> ["b"]
	`)
}

func FuzzRestoreAndQuery(f *testing.F) {
	n := enginetest.New(f)
	for _, command := range []string{"TS.ADD s 5 1.5 LABELS a b", "TS.CREATE d", "TS.CREATERULE s d AGGREGATION twa 9", "TS.MADD s 7 0.123456789123 s 99 2"} {
		n.Do(strings.Fields(command)...)
	}
	dump := n.Do("DUMP", "s").Text
	f.Add([]byte(dump[:len(dump)-10]), "- + COUNT 5 ALIGN 3 AGGREGATION twa,last 7 EMPTY FILTER a=(b,c) c!= GROUPBY a REDUCE max")
	f.Add([]byte(dump[:len(dump)-10]), "0 9223372036854775807 LATEST AGGREGATION twa 4611686018427387904 EMPTY FILTER a=b")
	f.Fuzz(func(t *testing.T, saved []byte, query string) {
		n := enginetest.New(t)
		n.Do("RESTORE", "s", "0", string(rdb.AppendDumpFooter(saved[:len(saved):len(saved)], 0)))
		n.Do("TS.ADD", "s", "120", "1")
		n.Do(strings.Fields("TS.MREVRANGE " + query)...)
	})
}

func TestOnDuplicateDecidesWhatIsIgnored(t *testing.T) {
	enginetest.Script(t, `
		TS.ADD s 1 5 DUPLICATE_POLICY LAST -> 1
		TS.ADD s 1 5 ON_DUPLICATE SUM      -> 1
		TS.GET s                           -> [1 10]
		TS.ADD b 1 5 IGNORE 9 9            -> 1
		TS.ADD b 2 5 ON_DUPLICATE LAST     -> 1
		TS.ADD b 2 5                       -> 2
	`)
}

func TestOptionsAfterLabels(t *testing.T) {
	enginetest.Script(t, `
		TS.INCRBY s 1 LABELS a b RETENTION 10 TIMESTAMP 50 -> 50
		TS.ADD s 39 1                 -> -ERR TSDB: Timestamp is older than retention
		TS.MGET WITHLABELS FILTER a=b -> [["s" [["a" "b"]] [50 1]]]
	`)
}

// If each sample cost a pass over those before it, either series would take minutes.
func TestTimeWeightedRulesDoNotRescan(t *testing.T) {
	const samples = 200_000
	n := enginetest.New(t)
	enginetest.Converse(t, n.Do, `
		TS.CREATE gaps -> OK
		TS.CREATE a    -> OK
		TS.CREATERULE gaps a AGGREGATION twa 1 -> OK
		TS.CREATE twice DUPLICATE_POLICY LAST  -> OK
		TS.CREATE b    -> OK
		TS.CREATERULE twice b AGGREGATION twa 3600000 -> OK`)
	for i := range samples {
		n.Do("TS.MADD", "gaps", strconv.Itoa(i), "nan", "twice", strconv.Itoa(i/2), strconv.Itoa(i%2*7))
	}
	enginetest.Converse(t, n.Do, "TS.GET a -> []\nTS.GET b LATEST -> [0 7]")
}

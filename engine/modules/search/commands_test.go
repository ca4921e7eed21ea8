package search_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

const shop = `
	FT.CREATE x PREFIX 1 p SCHEMA t TEXT g TAG n NUMERIC SORTABLE at GEO v VECTOR FLAT 6 TYPE UINT8 DIM 1 DISTANCE_METRIC L2 -> OK
	HSET p1 t "Red running shoes" g sport,Sale n 30 at 2.35,48.85 v a -> 5
	HSET p2 t "A red hat" g sale n 12.50 v c -> 4
	HSET p3 t "Shoes that run" -> 1
	HSET other t red -> 1
`

func TestDefinitions(t *testing.T) {
	enginetest.Script(t, shop+`
		FT.CREATE x SCHEMA t TEXT          -> -SEARCH_INDEX_EXISTS Index already exists
		FT._CREATEIFNX x SCHEMA t TEXT     -> OK
		FT.CREATE y ON SET SCHEMA t TEXT   -> -SEARCH_ADD_ARGS Invalid rule type: SET
		FT.CREATE y PREFIX 1 p NOHL        -> -SEARCH_PARSE_ARGS No schema found
		FT.CREATE y SCHEMA t TEXT t TAG    -> -SEARCH_QUERY_BAD Duplicate field in schema - t
		FT.CREATE y SCORE 2 SCHEMA t TEXT  -> -SEARCH_ADD_ARGS Invalid score
		FT.CREATE y ON JSON SCHEMA $[ TEXT -> -SEARCH_PATH_BAD Invalid JSONPath '$[' in attribute '$['
		FT.CREATE y SCHEMA v VECTOR FLAT 2 DIM 2 -> -SEARCH_PARSE_ARGS Missing mandatory parameter: cannot create FLAT index without specifying TYPE argument
		FT.CREATE y SKIPINITIALSCAN SCHEMA t TEXT -> OK
		FT.SEARCH y red                    -> [0]
		FT.ALTER y SCHEMA ADD g TAG        -> OK
		FT.SEARCH y red LIMIT 0 0          -> [3]
		FT.ALTER y SCHEMA ADD g TEXT       -> -SEARCH_QUERY_BAD Duplicate field in schema - g
		FT._ALTERIFNX y SCHEMA ADD g TEXT  -> OK
		FT.ALTER y SCHEMA DROP g           -> -Unknown action passed to ALTER SCHEMA
		FT.ALIASADD a x                    -> OK
		FT.ALIASADD a y                    -> -SEARCH_INDEX_EXISTS Alias already exists
		FT._ALIASADDIFNX a y               -> OK
		FT.ALIASADD y x                    -> -SEARCH_ALIAS_CONFLICT Alias conflicts with an existing index name
		FT.SEARCH a red LIMIT 0 0          -> [2]
		FT.ALIASUPDATE a y                 -> OK
		FT.SEARCH a red LIMIT 0 0          -> [3]
		FT._LIST                           -> ["x" "y"]
		FT.DROPINDEX a                     -> OK
		FT.ALIASDEL a                      -> -Alias does not exist
		FT._ALIASDELIFX a                  -> OK
		FT.DROPINDEX y                     -> -SEARCH_INDEX_NOT_FOUND Index not found: y
		FT._DROPINDEXIFX y                 -> OK
		FT._DROPIFX y                      -> OK
		FT.MGET x p3 other                 -> [["t" "Shoes that run"] nil]
		FT.DEL x p3                        -> 1
		FT.GET x p3                        -> nil
		FT.DROP x                          -> OK
		KEYS *                             -> ["other"]
		@resp3
		FT._LIST                           -> ~[]`)
}

func TestSearchOptions(t *testing.T) {
	enginetest.Script(t, shop+`
		FT.SEARCH x hat                                 -> [1 "p2" ["t" "A red hat" "g" "sale" "n" "12.50" "v" "c"]]
		FT.SEARCH x hat RETURN 5 n t AS u __key         -> [1 "p2" ["n" "12.5" "u" "A red hat" "__key" "p2"]]
		FT.SEARCH x run NOCONTENT                       -> [2 "p3" "p1"]
		FT.SEARCH x run NOCONTENT VERBATIM              -> [1 "p3"]
		FT.SEARCH x * SORTBY n WITHSORTKEYS RETURN 0    -> [3 "p2" "#12.5" "p1" "#30" "p3" nil]
		FT.SEARCH x "shoes red" NOCONTENT SLOP 0        -> [0]
		FT.SEARCH x "shoes red" NOCONTENT SLOP 1        -> [1 "p1"]
		FT.SEARCH x "shoes red" NOCONTENT INORDER       -> [0]
		FT.SEARCH x red NOCONTENT INKEYS 2 p1 p3        -> [1 "p1"]
		FT.SEARCH x red NOCONTENT INFIELDS 1 g          -> [0]
		FT.SEARCH x red NOCONTENT FILTER n 0 (30        -> [1 "p2"]
		FT.SEARCH x * NOCONTENT GEOFILTER at 2 49 50 km -> [1 "p1"]
		FT.SEARCH x hat NOCONTENT WITHSCORES SCORER DOCSCORE -> [1 "p2" "1"]
		FT.SEARCH x "red run" RETURN 1 t HIGHLIGHT      -> [1 "p1" ["t" "<b>Red</b> <b>running</b> shoes"]]
		FT.SEARCH x "*=>[KNN 1 @v $v]" RETURN 1 __v_score PARAMS 2 v f DIALECT 2 -> [1 "p2" ["__v_score" "9"]]
		FT.SEARCH x "*=>[KNN 1 @v $v]" PARAMS 2 v ff DIALECT 2 -> -SEARCH_QUERY_BAD Error parsing vector similarity query: query vector blob size (2) does not match index's expected size (1).
		FT.SEARCH x "red @n:[1 z]" DIALECT 2            -> -SEARCH_SYNTAX Syntax error at offset 10 near z
		FT.SEARCH x red LIMIT 0 1000001                 -> -SEARCH_LIMIT_OVER LIMIT exceeds maximum of 1000000
		FT.SEARCH x red LIMIT 0 z                       -> -SEARCH_PARSE_ARGS LIMIT needs two numeric arguments
		FT.SEARCH x red SCORER z                        -> -SEARCH_QUERY_BAD No such scorer z
		FT.SEARCH x red PARAMS 1 z                      -> -SEARCH_ADD_ARGS Parameters must be specified in PARAM VALUE pairs
		FT.SEARCH x red FORMAT EXPAND                   -> -SEARCH_VALUE_BAD EXPAND format is only supported with JSON
		FT.EXPLAIN x "red -@g:{sale}" VERBATIM          -> "INTERSECT {\n  red\n  NOT{\n    TAG:@g {\n      sale\n    }\n  }\n}\n"
		FT.EXPLAINCLI x red VERBATIM                    -> ["red" ""]
		@resp3
		FT.SEARCH x hat RETURN 1 g WITHSCORES SCORER DOCSCORE -> %[attributes [] format STRING results [%[id "p2" score ,1 extra_attributes %["g" "sale"] values []]] total_results 1 warning []]`)
}

func TestParametersStayValues(t *testing.T) {
	enginetest.Script(t, shop+`
		HSET p4 g "a}|@g:{sale" -> 1
		FT.SEARCH x @g:{$p} NOCONTENT PARAMS 2 p "a}|@g:{sale" DIALECT 2 -> [1 "p4"]
		FT.SEARCH x @g:{$p} PARAMS 2 p sa* DIALECT 2       -> [0]
		FT.SEARCH x @g:{$p} PARAMS 2 p "" DIALECT 2        -> [0]
		FT.SEARCH x $p PARAMS 2 p "hat|shoes" DIALECT 2    -> [0]
		FT.SEARCH x $p PARAMS 2 p * DIALECT 2              -> [0]
		FT.SEARCH x $p PARAMS 4 p $q q hat DIALECT 2       -> [0]
		FT.AGGREGATE x hat APPLY $p AS a PARAMS 2 p @n+1 DIALECT 2 -> [1 ["a" "@n+1"]]`)
}

func TestAggregatesAndHybrids(t *testing.T) {
	enginetest.Script(t, shop+`
		FT.AGGREGATE x red APPLY @n*2 AS d SORTBY 2 @d DESC LIMIT 0 1 -> [2 ["n" "30" "d" "60"]]
		FT.AGGREGATE x red LOAD 1 g APPLY split(lower(@g)) AS g GROUPBY 1 @g REDUCE COUNT 0 AS c SORTBY 1 @c -> [2 ["g" "sport" "c" "1"] ["g" "sale" "c" "2"]]
		FT.AGGREGATE x * GROUPBY 0 REDUCE MODE 0   -> -SEARCH_REDUCER_NOT_FOUND No such reducer: MODE
		FT.AGGREGATE x hat LOAD 1 __key WITHCURSOR -> [[1 ["__key" "p2"]] 0]
		FT.CURSOR READ x 7                         -> -Cursor not found, id: 7
		FT.CURSOR DEL x z                          -> -Bad cursor ID
		FT.PROFILE x SEARCH red NOCONTENT          -> -The QUERY keyword is expected
		FT.HYBRID x SEARCH red VSIM @t $v PARAMS 2 v a -> -SEARCH_SYNTAX Expected a VECTOR field `+"`t`"+`
		@resp3
		FT.AGGREGATE x hat LOAD 1 g -> %[attributes [] format STRING results [%[extra_attributes %["g" "sale"] values []]] total_results 1 warning []]`)

	n := enginetest.New(t)
	enginetest.Converse(t, n.Do, shop)
	for request, want := range map[string]string{
		"FT.HYBRID x SEARCH hat VSIM @v $v COMBINE RRF 2 CONSTANT 0 PARAMS 2 v a": `[["__key" "p2" "__score" "1.5"] ["__key" "p1" "__score" "1"]]`,
		"FT.PROFILE x SEARCH QUERY hat NOCONTENT":                                 `[[1 "p2"] ["Shards" [["Total profile time"`,
		"FT.SEARCH x hat NOCONTENT WITHSCORES EXPLAINSCORE":                       `"hat: 1.04 from IDF 0.98 and frequency 1"`,
	} {
		if got := n.Do(strings.Fields(request)...).String(); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s in it", request, got, want)
		}
	}
	cursor := n.Do(strings.Fields("FT.AGGREGATE x * LOAD 1 __key WITHCURSOR COUNT 1")...).Items[1].Text
	enginetest.Converse(t, n.Do, strings.ReplaceAll(`
		FT.CURSOR READ x ID -> [[3 ["__key" "p2"]] ID]
		FT.CURSOR DEL x ID  -> OK
		FT.CURSOR READ x ID -> -Cursor not found, id: ID`, " ID", " "+cursor))
}

func TestVocabulary(t *testing.T) {
	enginetest.Script(t, shop+`
		FT.SYNUPDATE x 1 Hat cap     -> OK
		FT.SEARCH x cap NOCONTENT    -> [1 "p2"]
		FT.SYNDUMP x                 -> ["cap" ["1"] "hat" ["1"]]
		FT.TAGVALS x g               -> ["sale" "sport"]
		FT.TAGVALS x t               -> -SEARCH_ATTR_BAD Not a tag field
		FT.DICTADD d hot hut hot     -> 2
		FT.DICTDEL d hut none        -> 1
		FT.DICTDUMP d                -> ["hot"]
		FT.ALTER x SCHEMA ADD u TEXT -> OK
		HSET p4 u hit                -> 1
		FT.SPELLCHECK x "red het" TERMS INCLUDE d -> [["TERM" "het" [["0.25" "hat"] ["0.25" "hit"] ["0" "hot"]]]]
		FT.SPELLCHECK x @u:het       -> [["TERM" "het" [["0.25" "hit"]]]]
		FT.SPELLCHECK x hot TERMS EXCLUDE d -> []
		FT.SPELLCHECK x hot TERMS EXCLUDE e -> -Dict does not exist: e
		@resp3
		FT.SPELLCHECK x @u:het       -> %[results %["het" [%["hit" ,0.25]]]]
		FT.SYNDUMP x                 -> %["cap" ["1"] "hat" ["1"]]
		FT.TAGVALS x g               -> ~["sale" "sport"]
		FT.DICTDUMP d                -> ~["hot"]`)
}

func TestSettings(t *testing.T) {
	enginetest.Script(t, shop+`
		FT.CONFIG GET timeout             -> [[TIMEOUT "500"]]
		FT.CONFIG SET none 1              -> -SEARCH_OPTION_INVALID Invalid option
		FT.CONFIG SET MAXEXPANSIONS 1     -> OK
		FT.SEARCH x ru*                   -> -SEARCH_LIMIT_OVER 'ru' stands for more than 1 words (search-max-prefix-expansions)
		FT.CONFIG SET MAXSEARCHRESULTS 1  -> OK
		FT.SEARCH x red NOCONTENT         -> [2 "p2"]
		FT.CONFIG SET MAXSEARCHRESULTS -1 -> OK
		FT.SEARCH x hat NOCONTENT LIMIT 0 2000000 -> [1 "p2"]
		FT.CONFIG SET MAXRESULTBYTES 1024 -> OK
		FT.SEARCH x *                     -> -SEARCH_LIMIT_OVER The results would take more than 1024 bytes (search-max-result-bytes)
		@resp3
		FT.CONFIG GET DEFAULT_DIALECT     -> %[DEFAULT_DIALECT "1"]`)
}

func TestJSONDocuments(t *testing.T) {
	enginetest.Script(t, `
		FT.CREATE x ON JSON FILTER "@kind=='[1]'" SCHEMA $t AS t TEXT $.kind AS kind TAG NOINDEX $.v AS v VECTOR FLAT 6 TYPE INT8 DIM 1 DISTANCE_METRIC L2 -> OK
		JSON.SET a $ '{"kind":[1],"t":["red hat","blue"]}' -> OK
		FT.SEARCH x red RETURN 2 t $.t[1]           -> [1 "a" ["t" "[\"red hat\",\"blue\"]" "$.t[1]" "blue"]]
		FT.SEARCH x red RETURN 1 $.t[*] DIALECT 3   -> [1 "a" ["$.t[*]" "[\"red hat\",\"blue\"]"]]
		JSON.ARRAPPEND a $.t '"green"'              -> [3]
		FT.SEARCH x "hat green" NOCONTENT           -> [1 "a"]
		FT.SEARCH x "hat blue" NOCONTENT SLOP 98    -> [0]
		FT.SEARCH x "hat blue" NOCONTENT SLOP 99    -> [1 "a"]
		@resp3
		FT.SEARCH x red RETURN 1 $.kind FORMAT EXPAND DIALECT 3 -> %[attributes [] format EXPAND results [%[id "a" extra_attributes %["$.kind" [[1]]] values []]] total_results 1 warning []]
		JSON.SET a $.v [128]                        -> OK
		FT.TAGVALS x kind                           -> ~[]
		FT.DROPINDEX x DD                           -> OK
		EXISTS a                                    -> 1`)
}

func TestExpiredFieldsCountAsAbsent(t *testing.T) {
	enginetest.Script(t, `
		FT.CREATE x FILTER !exists(@hold) SCHEMA n NUMERIC -> OK
		HSET held n 1 hold 1            -> 2
		HSET unfit n z other 1          -> 2
		HSET brief other 1              -> 1
		HPEXPIRE held 5 FIELDS 1 hold   -> [1]
		HPEXPIRE unfit 5 FIELDS 1 n     -> [1]
		HPEXPIRE brief 5 FIELDS 1 other -> [1]
		@advance 5ms
		FT.SEARCH x * NOCONTENT         -> [1 "brief"]
		@advance 1ms
		FT.SEARCH x * NOCONTENT SORTBY n -> [2 "held" "unfit"]`)
}

func TestTemporaryIndexGetsANewLifeOnPromotion(t *testing.T) {
	n := enginetest.New(t)
	enginetest.Converse(t, n.Do, "FT.CREATE x TEMPORARY 2 SCHEMA t TEXT -> OK\nHSET a t red -> 1")
	for second, want := range []int{0, 0, 1} {
		if chores := n.Call.Extensions.Chores(enginetest.Start + 60_000 + 1000*int64(second)); len(chores) != want {
			t.Errorf("%d s after the promotion, the chores are %q", second, chores)
		}
	}
}

func TestInfoShowsProgressAndFailures(t *testing.T) {
	const count = 4000
	n := enginetest.New(t)
	n.ManualSteps = true
	for i := range count {
		n.Do("HSET", strconv.Itoa(i), "n", "1")
	}
	enginetest.Converse(t, n.Do, "HSET unfit n z -> 1\nFT.CREATE x SCHEMA n NUMERIC -> OK")
	info := func(name string) string {
		reply := n.Do("FT.INFO", "x")
		return reply.Items[slices.Index(reply.Texts(), name)+1].String()
	}
	shown := []string{info("indexing") + " " + info("percent_indexed")}
	for n.Call.Reply.RESP3 = true; n.Step(); {
		shown = append(shown, info("percent_indexed"))
	}
	if shown[0] != `1 "0"` || !slices.ContainsFunc(shown, func(share string) bool { return strings.HasPrefix(share, ",0.") }) {
		t.Errorf("the progress was %q", shown)
	}
	for name, want := range map[string]string{
		"indexing": "0", "percent_indexed": ",1", "num_docs": strconv.Itoa(count),
		"attributes":   `[%[identifier "n" attribute "n" type "NUMERIC" flags []]]`,
		"Index Errors": `%[indexing failures 1 last indexing error "SEARCH_NUMERIC_VALUE_INVALID Invalid numeric value: 'z'" last indexing error key "unfit" background indexing status "OK"]`,
	} {
		if got := info(name); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

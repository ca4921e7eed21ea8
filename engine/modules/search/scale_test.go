package search_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

func TestALaneWithSeveralSegments(t *testing.T) {
	const count = 70_000
	n := enginetest.New(t)
	n.ManualSteps = true
	n.Do(strings.Fields("FT.CREATE x SCHEMA t TEXT n NUMERIC SORTABLE")...)
	n.Do(strings.Fields("FT.CONFIG SET TIMEOUT 0")...)
	for i := range count {
		n.Do("HSET", "{a}"+strconv.Itoa(i), "t", []string{"red hat", "hat red"}[i%2], "n", strconv.Itoa(i))
	}
	enginetest.Converse(t, n.Do, `
		FT.SEARCH x '"red hat" @n:[65533 65538]' NOCONTENT -> [3 "{a}65534" "{a}65536" "{a}65538"]
		FT.SEARCH x ha* NOCONTENT SORTBY n LIMIT 65535 2   -> [70000 "{a}65535" "{a}65536"]
		HSET {a}0 t blue                                   -> 0
		DEL {a}65535                                       -> 1
		FT.SEARCH x -hat NOCONTENT                         -> [1 "{a}0"]
		FT.SEARCH x red LIMIT 0 0                          -> [69998]
		FLUSHALL                                           -> OK`)
}

func TestGraphFindsWhatAFlatFieldDoes(t *testing.T) {
	const keys, queries = 4000, 30
	n, random := enginetest.New(t), rand.New(rand.NewPCG(7, 8))
	n.Do(strings.Fields(`FT.CREATE x SCHEMA n NUMERIC v AS flat VECTOR FLAT 6 TYPE INT8 DIM 4 DISTANCE_METRIC L2
		v AS graph VECTOR HNSW 8 TYPE INT8 DIM 4 DISTANCE_METRIC L2 EF_CONSTRUCTION 32`)...)
	vector := func() string {
		return string([]byte{byte(random.Uint32()), byte(random.Uint32()), byte(random.Uint32()), byte(random.Uint32())})
	}
	for i := range 2 * keys {
		if key := strconv.Itoa(random.IntN(keys)); i%10 == 0 {
			n.Do("DEL", key)
		} else {
			n.Do("HSET", key, "v", vector(), "n", strconv.Itoa(i%7))
		}
	}
	for _, query := range []string{"*=>[KNN 10 @F $v]", "@n:[1 6]=>[KNN 10 @F $v]", "@F:[VECTOR_RANGE 900 $v]"} {
		shared, all := 0, 0
		for range queries {
			v := vector()
			ask := func(field string) []string {
				return n.Do("FT.SEARCH", "x", strings.Replace(query, "@F", field, 1), "NOCONTENT", "LIMIT", "0", "100", "PARAMS", "2", "v", v, "DIALECT", "2").Texts()[1:]
			}
			exact, found := ask("@flat"), ask("@graph")
			all, shared = all+max(len(exact), len(found)), shared+len(slices.DeleteFunc(found, func(key string) bool { return !slices.Contains(exact, key) }))
		}
		if all < queries || shared < all*9/10 {
			t.Errorf("%s: the graph found %d of %d", query, shared, all)
		}
	}
}

func TestScorers(t *testing.T) {
	n := enginetest.New(t)
	enginetest.Converse(t, n.Do, `
		FT.CREATE x SCORE_FIELD s PAYLOAD_FIELD p SCHEMA t TEXT -> OK
		HSET a t "red red big hat" s 0.5 p 3 -> 3
		HSET b t "hat" -> 1
		HSET c t "cap" -> 1`)
	// Of three documents with a mean length of 2, one has red, which a has twice in four words.
	standard := 0.5 * math.Log(1+2.5/1.5) * 2 * 2.2 / (2 + 1.2*(0.25+0.75*4/2))
	for scorer, want := range map[string]float64{
		"BM25STD": standard, "BM25STD.NORM": 1, "BM25STD.TANH": math.Tanh(standard / 4), "BM25": 0.5 * 2 * 2 / (2 + 1.2*(0.5+0.5*2)),
		"TFIDF": 0.5 * 2 * 2 / 2, "TFIDF.DOCNORM": 0.5 * 2 * 2 / 4, "DISMAX": 2, "DOCSCORE": 0.5, "HAMMING": 1.0 / 3,
	} {
		reply := n.Do("FT.SEARCH", "x", "red", "WITHSCORES", "SCORER", scorer, "PAYLOAD", "0")
		if got, _ := strconv.ParseFloat(reply.Items[2].Text, 64); math.Abs(got-want) > 1e-6 {
			t.Errorf("%s gives %v, want %v", scorer, got, want)
		}
	}
}

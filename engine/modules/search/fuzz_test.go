package search_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

// fuzzed has requests that work, with commas between their arguments. The first few set the scene.
var fuzzed = strings.Split(strings.TrimSpace(`
FT.CREATE,h,PREFIX,1,h,SCORE_FIELD,sc,PAYLOAD_FIELD,p,LANGUAGE_FIELD,l,SCHEMA,t,TEXT,PHONETIC,dm:en,INDEXEMPTY,SORTABLE,g,TAG,INDEXMISSING,n,NUMERIC,SORTABLE,at,GEO,s,GEOSHAPE,FLAT,v,VECTOR,HNSW,6,TYPE,INT8,DIM,2,DISTANCE_METRIC,COSINE
FT.CREATE,j,ON,JSON,FILTER,@n<9,SCHEMA,$.t,AS,t,TEXT,$..g,AS,g,TAG,SORTABLE,$.n[*],AS,n,NUMERIC,$.v,AS,v,VECTOR,FLAT,6,TYPE,INT8,DIM,2,DISTANCE_METRIC,L2
HSET,h1,t,red houses stand,g,a,n,1,at,1 2,s,POINT(1 2),v,ab,p,xy,sc,0.5,l,german
HSET,h2,t,red red house,n,inf,v,cd
JSON.SET,j1,$,{"t":["red"]}
JSON.MERGE,j1,$,{"n":[2]}
FT.DICTADD,d,rod,rid
FT.SYNUPDATE,h,1,red,crimson
FT.CREATE,k,ON,HASH,TEMPORARY,5,STOPWORDS,1,red,NOOFFSETS,NOFIELDS,NOFREQS,LANGUAGE,chinese,SCORE,0,SCHEMA,t,AS,u,TEXT,WEIGHT,0,NOSTEM,g,TAG,SEPARATOR,;,SORTABLE,UNF,NOINDEX
FT.ALTER,h,SKIPINITIALSCAN,SCHEMA,ADD,w,VECTOR,HNSW,10,TYPE,FLOAT16,DIM,1,DISTANCE_METRIC,IP,M,1,EF_RUNTIME,1
FT.SEARCH,h,red hous* | -@g:{a} ~%rad%,WITHSCORES,EXPLAINSCORE,WITHPAYLOADS,WITHSORTKEYS,SORTBY,n,DESC,LIMIT,0,5,SCORER,TFIDF,SLOP,1,INORDER
FT.SEARCH,h,"red houses",HIGHLIGHT,FIELDS,1,t,TAGS,<,>,SUMMARIZE,FRAGS,1,LEN,2,SEPARATOR,..,RETURN,3,t,AS,u,INFIELDS,1,t,INKEYS,1,h1,LANGUAGE,german
FT.SEARCH,h,*,FILTER,n,(0,inf,GEOFILTER,at,1,2,3,km,SCORER,HAMMING,PAYLOAD,xy,WITHSCORES,EXPANDER,sbstem,NOCONTENT
FT.SEARCH,h,(@s:[WITHIN $s] | ismissing(@g))=>[KNN 2 @v $v AS d],SORTBY,d,PARAMS,4,v,ab,s,POINT(1 2),DIALECT,3
FT.SEARCH,j,@v:[VECTOR_RANGE 9 $v]=>{$yield_distance_as:d} | red,RETURN,2,$..t,d,PARAMS,2,v,ab,DIALECT,2,FORMAT,EXPAND
FT.AGGREGATE,h,red,ADDSCORES,SCORER,BM25STD.NORM,LOAD,2,@g,@__key,APPLY,matched_terms(),AS,m,FILTER,@n>0,GROUPBY,1,@g,REDUCE,QUANTILE,2,@n,0.5,REDUCE,FIRST_VALUE,4,@t,BY,@n,DESC,AS,f,SORTBY,2,@f,ASC,MAX,2,LIMIT,0,1
FT.AGGREGATE,j,*=>[KNN 1 @v $v],LOAD,*,WITHCURSOR,COUNT,1,MAXIDLE,5,PARAMS,2,v,ab,DIALECT,2,TIMEOUT,0
FT.HYBRID,h,SEARCH,red,SCORER,DISMAX,YIELD_SCORE_AS,a,VSIM,@v,$v,KNN,2,K,2,FILTER,@n:[0 5],COMBINE,LINEAR,4,ALPHA,1,BETA,2,LOAD,1,@t,APPLY,matched_terms(),AS,m,PARAMS,2,v,ab
FT.PROFILE,h,HYBRID,LIMITED,QUERY,SEARCH,re*,VSIM,@v,$v,RANGE,2,RADIUS,1,PARAMS,2,v,ab,WITHCURSOR
FT.PROFILE,h,SEARCH,QUERY,@t:"" | w'r?d' | *ouse*,DIALECT,2
FT.EXPLAINCLI,h,@at:[1 2 3 m] (red house)=>{$slop:1;$weight:2},VERBATIM
FT.SPELLCHECK,h,@t:rad,DISTANCE,2,TERMS,INCLUDE,d,TERMS,EXCLUDE,d
FT.CURSOR,READ,h,1,COUNT,1
FT.TAGVALS,h,g
FT.INFO,h
FT.MGET,j,j1,h1
FT.DEL,h,h1
FT.ALIASUPDATE,a,h
FT.DICTDEL,d,rod
FT.SYNDUMP,h
FT.CONFIG,HELP,*
FT.DROPINDEX,k,DD`), "\n")

const sceneLength = 8

func newScene(t testing.TB) *enginetest.Node {
	n := enginetest.New(t)
	for _, request := range fuzzed[:sceneLength] {
		if reply := n.Do(strings.Split(request, ",")...); reply.Kind == '-' {
			t.Fatal(request, reply)
		}
	}
	return n
}

// FuzzCommands relies on the node's checks: no panic, one whole reply, and a replica that agrees.
func FuzzCommands(f *testing.F) {
	for i, request := range fuzzed {
		f.Add(request, i%2 == 0)
	}
	f.Fuzz(func(t *testing.T, request string, resp3 bool) {
		if !strings.HasPrefix(request, "FT.") {
			return
		}
		n := newScene(t)
		n.Call.Reply.RESP3 = resp3
		n.Do(strings.Split(request, ",")...)
		n.Do("FT.SEARCH", "k", "*")
	})
}

// TestShuffledArguments changes whole arguments, which the fuzzer seldom does.
func TestShuffledArguments(t *testing.T) {
	pool := slices.Concat(strings.Split(strings.Join(fuzzed, ","), ","),
		slices.Repeat([]string{"", "0", "-1", "2147483647", "9223372036854775807", "1e308", "nan", "\xff\xfe", "a\r\nb", "@", "$", "*", "k", "j", "h"}, 8))
	for seed := range *seeds {
		n, random, accepted := newScene(t), rand.New(rand.NewPCG(seed, 0)), 0
		for range 1000 {
			args := strings.Split(fuzzed[random.IntN(len(fuzzed))], ",")
			for edits := random.IntN(3); edits > 0 && len(args) > 1; edits-- {
				at, word := 1+random.IntN(len(args)-1), pool[random.IntN(len(pool))]
				args = [][]string{
					slices.Concat(args[:at], []string{word}, args[at+1:]), slices.Concat(args[:at], []string{word}, args[at:]),
					slices.Concat(args[:at], args[min(at+1+random.IntN(4), len(args)):]), args[:at],
				}[random.IntN(4)]
			}
			if n.Call.Reply.RESP3 = random.IntN(2) == 0; n.Do(args...).Kind != '-' {
				accepted++
			}
		}
		if accepted < 100 {
			t.Errorf("seed %d: only %d requests were accepted", seed, accepted)
		}
	}
}

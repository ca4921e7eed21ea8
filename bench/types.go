package main

import "fmt"

// typeWorkloads time the probabilistic types and time series. A small row has a value for
// each 1,000 items, and a large row has one value of about 100 MB.
func typeWorkloads() []workload {
	const small = 1000
	// A script makes each value once, since making it again is an error.
	row := func(name string, collectionSize int, create, fill string, commands ...string) workload {
		if len(commands) == 0 {
			commands = []string{fill}
		}
		w := workload{name: name, fill: fill, commands: commands, collectionSize: collectionSize, versusSet: true}
		if create != "" {
			w.fill, w.then = fmt.Sprintf(`EVAL "redis.pcall(ARGV[1], KEYS[1], unpack(ARGV, 2)) return 1" 1 val:{key} %s`, create), fill
		}
		return w
	}
	const (
		bfAdd, cfAdd, cmsAdd = "BF.ADD val:{key} mem:{item}", "CF.ADD val:{key} mem:{item}", "CMS.INCRBY val:{key} mem:{item} 1"
		bfLarge, cfLarge     = "BF.RESERVE 0.01 70000000", "CF.RESERVE 100000000"
		observe              = "TDIGEST.ADD val:{key} {score}"
		sample               = "TS.ADD ts:{key} 1{item} {score} LABELS sensor {key}"
	)
	return []workload{
		row("bf.add-small", small, "BF.RESERVE 0.01 1000", bfAdd),
		row("bf.add-scaled", small, "", bfAdd),
		row("bf.add-large", 0, bfLarge, bfAdd, "BF.ADD val:{key} {random:14}"),
		row("bf.exists-large", 0, bfLarge, bfAdd, "BF.EXISTS val:{key} mem:{item}"),
		row("cf.add/del-large", 0, cfLarge, cfAdd, cfAdd, "CF.DEL val:{key} mem:{item}"),
		row("cf.exists-large", 0, cfLarge, cfAdd, "CF.EXISTS val:{key} mem:{item}"),
		row("cms.incrby-small", small, "CMS.INITBYPROB 0.01 0.01", cmsAdd),
		row("cms.incrby-large", 0, "CMS.INITBYDIM 4000000 7", cmsAdd),
		row("topk.add", 0, "TOPK.RESERVE 100 2000 7 0.925", "TOPK.ADD val:{key} mem:{item}"),
		row("tdigest.add", small, "TDIGEST.CREATE", observe),
		row("tdigest.quantile", small, "TDIGEST.CREATE", observe, "TDIGEST.QUANTILE val:{key} 0.99"),
		row("ts.add", small, "", "TS.ADD ts:{key} * {score} ON_DUPLICATE LAST"),
		row("ts.add-rising", 0, "", "", "TS.ADD ts:{conn} 1{serial} {score} ON_DUPLICATE LAST"),
		row("ts.get", small, "", sample, "TS.GET ts:{key}"),
		row("ts.range-1000", small, "", sample, "TS.RANGE ts:{key} - + AGGREGATION avg 100"),
		row("ts.mget-1", small, "", sample, "TS.MGET FILTER sensor={key}"),
	}
}

// queryWorkloads time what search does beyond the queries that bleve is compared on. Each index has a tenth of the items.
func queryWorkloads() []workload {
	const (
		hashIndex = "FT.CREATE idx PREFIX 1 doc: SCHEMA kind TAG n NUMERIC SORTABLE"
		hashDoc   = "HSET doc:{key} kind {random:2} n {score}"
		jsonIndex = "FT.CREATE idx ON JSON PREFIX 1 doc: SCHEMA $.kind AS kind TAG CASESENSITIVE $.n AS n NUMERIC"
		jsonDoc   = `JSON.SET doc:{key} $ '{"kind":"{random:2}","n":{score}}'`
		vectorDoc = "HSET doc:{key} v {random:64}"
	)
	row := func(name, first, fill, command string) workload {
		return workload{name: name, first: first, fill: fill, commands: []string{command}, collectionSize: 10, versusSet: true}
	}
	vectors := func(kind string) string {
		return "FT.CREATE idx PREFIX 1 doc: SCHEMA v VECTOR " + kind + " 6 TYPE UINT8 DIM 64 DISTANCE_METRIC L2"
	}
	const nearest = `FT.SEARCH idx "*=>[KNN 10 @v $v]" PARAMS 2 v {random:64} NOCONTENT DIALECT 2`
	return []workload{
		row("ft-hash-write", hashIndex, hashDoc, hashDoc),
		row("ft-json-write", jsonIndex, jsonDoc, jsonDoc),
		row("ft-json-search", jsonIndex, jsonDoc, `FT.SEARCH idx "@n:[{score} +inf] @kind:{AB}"`),
		row("ft-aggregate-1%", hashIndex, hashDoc, `FT.AGGREGATE idx "@n:[1000000 1090000]" APPLY "@n % 10" AS digit GROUPBY 1 @digit REDUCE AVG 1 @n`),
		row("ft-knn-flat", vectors("FLAT"), vectorDoc, nearest),
		row("ft-knn-hnsw", vectors("HNSW"), vectorDoc, nearest),
		row("ft-suggest", "", "FT.SUGADD words {random:8} 1", "FT.SUGGET words {random:1} MAX 5"),
	}
}

func querySuite(products []product) error {
	return compareStandalone("Indexed writes and other queries, against the peers' plain SET", products, queryWorkloads())
}

func typeSuite(products []product) error {
	return compareStandalone("Probabilistic types and time series, against the peers' plain SET", products, typeWorkloads())
}

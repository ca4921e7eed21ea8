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
	}
}

func typeSuite(products []product) error {
	return compareStandalone("Probabilistic types and time series, against the peers' plain SET", products, typeWorkloads())
}

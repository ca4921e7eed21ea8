package main

import (
	"fmt"
	"slices"
	"strings"
)

// jsonDocument is 1 KB of text. Every third of its 30 members has a name that {field} can give.
func jsonDocument() string {
	var members []string
	for i := range 10 {
		members = append(members,
			fmt.Sprintf(`"label%d":"{value:24}"`, i),
			fmt.Sprintf(`"more%d":{"n":{score},"tags":["a","b"]}`, i),
			fmt.Sprintf(`"f%05d":"{value:16}"`, i))
	}
	return "'{" + strings.Join(members, ",") + "}'"
}

func jsonWorkloads() []workload {
	small := func(name string, commands ...string) workload {
		return workload{name: name, fill: "JSON.SET doc:{key} $ " + jsonDocument() + " NX", commands: commands, collectionSize: 10, versusSet: true}
	}
	large := func(name string, commands ...string) workload {
		return workload{name: name, fill: "JSON.SET doc:{key} $ {} NX", then: "JSON.SET doc:{key} $.f{field} {score}", commands: commands, collectionSize: 100_000, versusSet: true}
	}
	const set = "JSON.SET doc:{key} $.f{field} "
	return []workload{
		small("json-get-field", "JSON.GET doc:{key} $.f{field}"),
		small("json-set-field", set+`'"{random:16}"'`),
		small("json-resize-field", set+`'"{random:8}"'`, set+`'"{random:80}"'`),
		small("json-numincrby", "JSON.NUMINCRBY doc:{key} $.more5.n 1"),
		small("json-get-1k", "JSON.GET doc:{key}"),
		small("json-set-1k", "JSON.SET doc:{key} $ "+jsonDocument()),
		small("json-filter-1k", "JSON.GET doc:{key} $[?(@.n>5000000)].n"),
		large("json-get-of-100000", "JSON.GET doc:{key} $.f{field}"),
		large("json-resize-of-100000", set+"1", set+"{int}"),
		{name: "json-arrappend", fill: "JSON.SET doc:{key} $ [] NX", commands: []string{"JSON.ARRAPPEND doc:{key} $ {score}"}, collectionSize: 100_000, versusSet: true},
	}
}

var jsonShapes = []workload{
	{name: "json-of-63-bytes", fill: `JSON.SET doc:{item} $ '{"id":{score},"name":"{random:16}","tags":["a","b"],"n":1}'`},
	{name: "json-member-of-17-bytes", fill: "JSON.SET doc:{key} $ {} NX", then: "JSON.SET doc:{key} $.f{field} {score}", collectionSize: 100_000},
}

// jsonSuite has the peers, which may be built without JSON, run plain SET.
func jsonSuite(products []product) error {
	if err := compareStandalone("JSON, beside the peers' SET", products, jsonWorkloads()); err != nil {
		return err
	}
	products = slices.DeleteFunc(slices.Clone(products), func(p product) bool { return p.isPeer })
	if len(products) == 0 {
		return nil
	}
	return compareMemory("JSON: growth in resident bytes per document or member, persistence off", products, jsonShapes)
}

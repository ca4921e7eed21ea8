package main

import (
	"fmt"
	"slices"
	"strings"
)

// Indexes start with a 1, since a server reads a number with leading zeros more slowly.
func arrayWorkloads() []workload {
	value := fmt.Sprintf("{value:%d}", *valueBytes)
	set, ring := "ARSET arr:{key} 1{field} "+value, "ARRING arr:{key} 1000 "+value
	words := "ARSET arr:{key} 1{field} w{field}:element"
	return []workload{
		{name: "arget", fill: set, commands: []string{"ARGET arr:{key} 1{field}"}, collectionSize: 100_000},
		{name: "arset", fill: set, commands: []string{set}, collectionSize: 100_000},
		{name: "arring", fill: ring, commands: []string{ring}, collectionSize: 1000},
		{name: "argetrange-100", fill: set, commands: []string{"ARGETRANGE arr:{key} 100000 100099"}, collectionSize: 1000},
		{name: "arop-sum-100", fill: "ARSET arr:{key} 1{field} {score}", commands: []string{"AROP arr:{key} 100000 100099 SUM"}, collectionSize: 1000},
		{name: "arop-floats-100", fill: "ARSET arr:{key} 1{field} {score}.{field}", commands: []string{"AROP arr:{key} 100000 100099 SUM"}, collectionSize: 1000},
		{name: "argrep-match-1000", fill: words, commands: []string{"ARGREP arr:{key} - + MATCH w0012"}, collectionSize: 1000},
		{name: "argrep-exact-1000", fill: words, commands: []string{"ARGREP arr:{key} - + EXACT w00123:element"}, collectionSize: 1000},
		{name: "argrep-re-1000", fill: words, commands: []string{"ARGREP arr:{key} - + RE w0+12[0-9]"}, collectionSize: 1000},
	}
}

var arrayShapes = []workload{
	{name: "array-of-10", fill: "ARINSERT arr:{key} {random:20}", collectionSize: 10},
	{name: "array-of-10000", fill: "ARINSERT arr:{key} {random:20}", collectionSize: 10_000},
	{name: "array-of-ints", fill: "ARINSERT arr:{key} {int}", collectionSize: 10_000},
	{name: "array-sparse", fill: "ARSET arr:{key} {int} {random:20}", collectionSize: 10_000},
}

// arraySuite leaves out Valkey, which has no arrays.
func arraySuite(products []product) error {
	products = slices.DeleteFunc(slices.Clone(products), func(p product) bool { return strings.HasPrefix(p.name, "valkey") })
	if len(products) == 0 {
		return nil
	}
	if err := compareStandalone("Arrays", products, arrayWorkloads()); err != nil {
		return err
	}
	return compareMemory("Arrays: growth in resident bytes per element, persistence off", products, arrayShapes)
}

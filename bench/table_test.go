package main

import (
	"strings"
	"testing"
)

func TestTableComparesWithTheBetterPeer(t *testing.T) {
	results := &table{title: "T", contenders: []contender{
		{product: product{name: "shoal"}}, {product: product{name: "a", isPeer: true}}, {product: product{name: "b", isPeer: true}},
	}}
	results.add("x", []samples{{90, 70, 80}, {10, 10, 10}, {5, 5, 5}})
	results.add("y", []samples{{20}, {4}, {10}})
	want := "T shoal a b shoal / better peer x 80 ±12% 10 ± 0% 5 ± 0% 8.00 y 20.0 4.0 10.0 2.00 geometric mean 4.00"
	if got := strings.Join(strings.Fields(results.String()), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if got := results.ratio(row{cells: []samples{{2, 60, 80}, {1, 30, 10}, {1, 1, 1}}}, 0); got != 2 {
		t.Errorf("ratio round by round = %v, want 2", got)
	}
	results.lowerIsBetter = true
	if got := results.ratio(results.rows[0], 0); got != 16 {
		t.Errorf("ratio to the lower peer = %v, want 16", got)
	}
}

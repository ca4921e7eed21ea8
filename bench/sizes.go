package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

var sizesPage = flag.String("page", "", "Markdown `file` in which the sizes suite replaces its table")

// sizeMark stands before and after the table in that file.
const sizeMark = "<!-- sizes -->\n"

// sizedTypes have items of 12 bytes, and any value is 12 more.
var sizedTypes = []workload{
	{name: "Hash", fill: "HSET key:{key} f:{item} {random:12}"},
	{name: "Set", fill: "SADD key:{key} m:{item}"},
	{name: "Set of integers", fill: "SADD key:{key} {int}"},
	{name: "Sorted set", fill: "ZADD key:{key} {score} m:{item}"},
	{name: "List", fill: "RPUSH key:{key} {random:12}"},
	{name: "Array", fill: "ARINSERT key:{key} {random:12}"},
	{name: "Stream", fill: "XADD key:{key} * f {random:12}"},
}

var typeSizes = []int{1, 10, 100, 1000, 10_000, 1_000_000}

// sizeSuite prints each type's encoding and bytes for an item, as Markdown. Valkey, which has no arrays, is left out.
func sizeSuite(products []product) error {
	products = slices.DeleteFunc(slices.Clone(products), func(p product) bool { return strings.HasPrefix(p.name, "valkey") })
	targets, err := startAll(configure(products, noPersistence, noPersistence))
	if err != nil {
		return err
	}
	defer closeAll(targets)
	var text strings.Builder
	text.WriteString("| Items in a key | |")
	for _, size := range typeSizes {
		fmt.Fprintf(&text, " %d |", size)
	}
	text.WriteString("\n|---|---|" + strings.Repeat("---|", len(typeSizes)) + "\n")
	for _, w := range sizedTypes {
		for i, t := range targets {
			fmt.Fprintf(&text, "| %s | %s |", []string{w.name, ""}[min(i, 1)], t.name)
			for _, w.collectionSize = range typeSizes {
				encoding, bytes, err := t.weigh(w)
				if err != nil {
					return t.blame(err)
				}
				fmt.Fprintf(&text, " %.0f `%s` |", bytes, encoding)
			}
			text.WriteString("\n")
		}
	}
	if fmt.Print("\nEncodings, and growth in used_memory per item\n", &text); *sizesPage == "" {
		return nil
	}
	page, err := os.ReadFile(*sizesPage)
	parts := strings.Split(string(page), sizeMark)
	if err != nil || len(parts) != 3 {
		return cmp.Or(err, fmt.Errorf("%s must have the line %q twice", *sizesPage, sizeMark))
	}
	parts[1] = "\n" + text.String() + "\n"
	return os.WriteFile(*sizesPage, []byte(strings.Join(parts, sizeMark)), 0o600)
}

// weigh fills enough keys of one size to outweigh what the server keeps anyway.
func (t *target) weigh(w workload) (encoding string, bytesPerItem float64, err error) {
	ctx, control, items := context.Background(), t.primary().control, max(w.collectionSize, 200_000)
	used := func() float64 {
		info, infoErr := control.InfoMap(ctx, "memory").Result()
		total, totalErr := strconv.ParseFloat(info["Memory"]["used_memory"], 64)
		clients, _ := strconv.ParseFloat(info["Memory"]["mem_clients_normal"], 64)
		if err = errors.Join(err, infoErr, totalErr); t.isPeer {
			return total - clients
		}
		return total
	}
	err = errors.Join(control.Do(ctx, "FLUSHALL", "SYNC").Err(), t.settle())
	before := used()
	err = errors.Join(err, t.preload(w, items))
	grown := used() - before
	encoding, encodingErr := control.ObjectEncoding(ctx, "key:0000000000").Result()
	return encoding, grown / float64(items), errors.Join(err, encodingErr)
}

package soak

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// looks has the reads that show all of a value, for the types whose DUMP depends on their past.
var looks = map[string]string{
	"none":      "EXISTS @",
	"string":    "GET @",
	"hash":      "HGETALL @ ; HPEXPIRETIME @ FIELDS 8 m0 m1 m2 m3 m4 m5 m6 m7",
	"list":      "LRANGE @ 0 -1",
	"set":       "SMEMBERS @",
	"zset":      "ZRANGE @ 0 -1 WITHSCORES",
	"stream":    "XRANGE @ - + ; XINFO GROUPS @",
	"array":     "ARSCAN @ 0 1000000000 ; ARNEXT @",
	"ReJSON-RL": "JSON.GET @",
	"TSDB-TYPE": "TS.RANGE @ - +",
}

// unordered says how many items make one element, in the replies whose order is open.
var unordered = map[string]int{"HGETALL": 2, "SMEMBERS": 1, "SINTER": 1, "FT.TAGVALS": 1}

// spell gives equal text for replies that mean the same.
func spell(c command, r reply) string {
	items, isArray := r.([]any)
	if unordered[c[0]] == 0 || !isArray {
		return fmt.Sprint(r)
	}
	var elements []string
	for element := range slices.Chunk(items, unordered[c[0]]) {
		elements = append(elements, fmt.Sprint(element))
	}
	slices.Sort(elements)
	return strings.Join(elements, " ")
}

// contents is the type, deadline and value of some keys, as text.
type contents map[string]string

// reader runs reads, and returns a reply for each.
type reader func(request) ([]reply, error)

func describe(read reader, keys []string) (contents, error) {
	var reads request
	for _, key := range keys {
		reads = append(reads, command{"TYPE", key})
	}
	types, err := read(reads)
	if err != nil {
		return nil, err
	}
	var subjects []string
	reads = nil
	for i, key := range keys {
		look, known := looks[fmt.Sprint(types[i])]
		if !known {
			look = "DUMP @"
		}
		for text := range strings.SplitSeq("TYPE @ ; PEXPIRETIME @ ; "+look, ";") {
			reads, subjects = append(reads, strings.Fields(strings.Replace(text, "@", key, 1))), append(subjects, key)
		}
	}
	replies, err := read(reads)
	found := contents{}
	for i, r := range replies {
		if err := errorIn(r); err != nil {
			return nil, fmt.Errorf("%v: %w", reads[i], err)
		}
		found[subjects[i]] += spell(reads[i], r) + " "
	}
	return found, err
}

// describeNode reads every key of a primary or a replica.
func describeNode(ctx context.Context, addr string) (contents, error) {
	node := connect(addr)
	defer node.Close()
	keys, err := node.Keys(ctx, "*").Result()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", addr, err)
	}
	all := contents{}
	for batch := range slices.Chunk(keys, 200) {
		found, err := describe(direct(ctx, node), batch)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", addr, err)
		}
		maps.Copy(all, found)
	}
	return all, nil
}

// direct ignores the reply to READONLY, which the twin refuses and does not need.
func direct(ctx context.Context, node *redis.Client) reader {
	return func(r request) ([]reply, error) {
		replies, err := exchange(ctx, node, append(words("READONLY"), r...))
		if err != nil {
			return nil, err
		}
		return replies[1:], nil
	}
}

func (got contents) differsFrom(want contents) error {
	for _, side := range []contents{got, want} {
		for key := range side {
			if got[key] != want[key] {
				return fmt.Errorf("%s differs %s", key, difference(got[key], want[key]))
			}
		}
	}
	return nil
}

func difference(got, want string) string {
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	from := max(0, same-60)
	return fmt.Sprintf("at byte %d:\n\t got %.200q (%d bytes)\n\twant %.200q (%d bytes)", same, got[from:], len(got), want[from:], len(want))
}

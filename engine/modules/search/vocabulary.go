package search

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/text"
)

func updateSynonyms(c *engine.Call, d engine.Draft) error {
	_, x, err := drafted(d, c.Args[1])
	if err != nil {
		return err
	}
	name, added := synonymsOf(x.ID)+string(c.Args[2]), c.Args[3:]
	group, err := wordList(d.Get(name))
	skips := engine.Is(added[0], "skipinitialscan")
	later := slices.Concat(group.Added...)
	for i, word := range added {
		if i > 0 || !skips {
			later = append(later, text.Fold(word))
		}
	}
	if group.Added = nil; skips {
		group.Added = [][][]byte{withoutWords(distinct(later), group.Words)}
	} else {
		group.Words = withWords(group.Words, later)
	}
	if err == nil {
		d.Put(name, group.text())
	}
	return err
}

func wordList(value string, defined bool) (stored, error) {
	if !defined {
		return stored{}, nil
	}
	return parseStored(value)
}

func distinct(words [][]byte) [][]byte {
	slices.SortFunc(words, bytes.Compare)
	return slices.CompactFunc(words, bytes.Equal)
}

func cmdSynonyms(c *engine.Call) error {
	v, err := visit(c)
	if err != nil {
		return err
	}
	c.Reply.Map(len(v.x.Synonyms))
	for _, word := range slices.Sorted(maps.Keys(v.x.Synonyms)) {
		c.Reply.BulkString(word)
		c.Reply.Array(len(v.x.Synonyms[word]))
		for _, group := range v.x.Synonyms[word] {
			c.Reply.BulkString(group.Name)
		}
	}
	return nil
}

// A dictionary is cut into buckets, so that adding a word logs only a part of it.
const dictionaryBuckets = 64

func bucketName(dictionary []byte, bucket uint64) string {
	return fmt.Sprintf("%s%d:%s", dictionaryKind, bucket, dictionary)
}

// changingDictionary replies with how many words were added or removed.
func changingDictionary(change func(held, named [][]byte) [][]byte) *engine.Gather {
	return &engine.Gather{Lead: func(c *engine.Call, shards engine.Shards) error {
		named, changed := map[string][][]byte{}, 0
		for _, word := range distinct(slices.Clone(c.Args[2:])) {
			name := bucketName(c.Args[1], xxh3.Hash(word)%dictionaryBuckets)
			named[name] = append(named[name], word)
		}
		err := shards.Define(func(d engine.Draft) error {
			changed = 0
			for name, words := range named {
				bucket, err := wordList(d.Get(name))
				if err != nil {
					return err
				}
				before := len(bucket.Words)
				if bucket.Words = change(bucket.Words, words); len(bucket.Words) > 0 {
					d.Put(name, bucket.text())
				} else if before > 0 {
					d.Remove(name)
				}
				changed += max(before-len(bucket.Words), len(bucket.Words)-before)
			}
			return nil
		})
		if err == nil {
			c.Reply.Int(changed)
		}
		return err
	}}
}

func withWords(held, named [][]byte) [][]byte { return distinct(append(held, named...)) }

func withoutWords(held, named [][]byte) [][]byte {
	return slices.DeleteFunc(held, func(word []byte) bool {
		_, found := slices.BinarySearchFunc(named, word, bytes.Compare)
		return found
	})
}

// dictionary returns its words in order.
func (c *catalog) dictionary(name []byte) (words [][]byte, err error) {
	for bucket := range uint64(dictionaryBuckets) {
		value, defined := c.definitions[bucketName(name, bucket)]
		list, err := wordList(value, defined)
		if err != nil {
			return nil, err
		}
		words = append(words, list.Words...)
	}
	return distinct(words), nil
}

func cmdDictionary(c *engine.Call) error {
	words, err := nodes.Of(c).catalog.Load().dictionary(c.Args[1])
	c.Reply.Set(len(words))
	for _, word := range words {
		c.Reply.Bulk(word)
	}
	return err
}

package bucket

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/table"
)

// Words is a set of 32-bit numbers, at about 5 bytes each. A bucket is a header
// and its words, in no order.
type Words struct{ directory }

const wordCapacity = 31

type wordLayout struct{}

// HashWord hashes a word as Words does.
func HashWord(word uint32) uint64 {
	var key [4]byte
	binary.NativeEndian.PutUint32(key[:], word)
	return table.Hash(key[:])
}

func wordBlockBytes(count int) int { return (4 + 4*count + 15) &^ 15 }

func wordsIn(a *arena.Arena, bucket arena.Ref) []uint32 {
	return arena.Glance[[wordCapacity]uint32](a, bucket, 4)[:headerOf(a, bucket).count]
}

func newWordBucket(a *arena.Arena, words []uint32) arena.Ref {
	bucket := a.Alloc(wordBlockBytes(len(words)))
	*headerOf(a, bucket) = header{count: uint8(len(words))}
	copy(wordsIn(a, bucket), words)
	return bucket
}

func (wordLayout) capacity() int { return wordCapacity }

func (wordLayout) split(a *arena.Arena, whole arena.Ref, bit uint32) (low, high arena.Ref) {
	words, lows := wordsIn(a, whole), 0
	for i, word := range words {
		if position(HashWord(word))&bit == 0 {
			words[i], words[lows] = words[lows], word
			lows++
		}
	}
	low, high = newWordBucket(a, words[:lows]), newWordBucket(a, words[lows:])
	a.Free(whole)
	return low, high
}

func (wordLayout) join(a *arena.Arena, low, high arena.Ref) arena.Ref {
	var room [wordCapacity]uint32
	whole := newWordBucket(a, append(append(room[:0], wordsIn(a, low)...), wordsIn(a, high)...))
	a.Free(low)
	a.Free(high)
	return whole
}

// Has reports whether the set has a word.
func (w *Words) Has(a *arena.Arena, word uint32) bool {
	return w.count > 0 && slices.Contains(wordsIn(a, w.at(a, position(HashWord(word)))), word)
}

// Add reports whether the word is new.
func (w *Words) Add(a *arena.Arena, word uint32) bool {
	if w.count == 0 {
		w.start(a, newWordBucket(a, nil))
	}
	at := position(HashWord(word))
	bucket := w.at(a, at)
	if slices.Contains(wordsIn(a, bucket), word) {
		return false
	}
	for headerOf(a, bucket).count == wordCapacity {
		bucket = w.split(a, at, wordLayout{})
	}
	count := int(headerOf(a, bucket).count)
	if size := wordBlockBytes(count + 1); size != wordBlockBytes(count) {
		bucket = w.resize(a, at, bucket, wordBlockBytes(count), size)
	}
	headerOf(a, bucket).count++
	wordsIn(a, bucket)[count] = word
	w.count++
	return true
}

// Remove reports whether the word was there.
func (w *Words) Remove(a *arena.Arena, word uint32) bool {
	if w.count == 0 {
		return false
	}
	at := position(HashWord(word))
	bucket := w.at(a, at)
	words := wordsIn(a, bucket)
	i, last := slices.Index(words, word), len(words)-1
	if i < 0 {
		return false
	}
	words[i] = words[last]
	headerOf(a, bucket).count--
	if size := wordBlockBytes(last); size != wordBlockBytes(last+1) {
		w.resize(a, at, bucket, size, size)
	}
	w.removed(a, at, wordLayout{})
	return true
}

// Each yields the words until yield returns false, and reports whether it never
// did. yield must not change the set.
func (w *Words) Each(a *arena.Arena, yield func(uint32) bool) bool {
	for bucket := range w.buckets(a) {
		for _, word := range wordsIn(a, bucket) {
			if !yield(word) {
				return false
			}
		}
	}
	return true
}

// Scan is like that of Strings.
func (w *Words) Scan(a *arena.Arena, cursor uint32, visit func(uint32)) uint32 {
	if w.count == 0 {
		return 0
	}
	bucket, whole, next := w.scan(a, cursor)
	for _, word := range wordsIn(a, bucket) {
		if whole || position(HashWord(word)) >= cursor {
			visit(word)
		}
	}
	return next
}

// Random returns a word of a set that is not empty, each with equal chance.
func (w *Words) Random(a *arena.Arena, random *rand.Rand) (uint32, Place) {
	place := w.random(a, random, wordCapacity)
	return wordsIn(a, place.bucket)[place.index], place
}

// Free leaves the set empty.
func (w *Words) Free(a *arena.Arena) { w.free(a, nil) }

// MemoryUsage returns the size of the set's blocks. It estimates from about that
// many members, unless samples is 0.
func (w *Words) MemoryUsage(a *arena.Arena, samples int) int {
	return w.memoryUsage(a, samples, a.Size)
}

// Compact offers blocks to arena.Move until the step is over, and reports whether it reached the end.
func (w *Words) Compact(a *arena.Arena, at arena.Cursor) bool { return w.compact(a, at, nil) }

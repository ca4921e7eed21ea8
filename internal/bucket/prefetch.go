package bucket

import (
	"math/bits"

	"github.com/shoal/shoal/internal/arena"
)

// These follow a lookup ahead of time, one cache miss to a step, so that the
// misses of a batch overlap. They need no lock: whatever they read while the set
// changes can only make them prefetch the wrong line.

const lineBytes = 64

// PrefetchEntry is the first step. It returns where the directory's entry for a hash is.
func (d *directory) PrefetchEntry(a *arena.Arena, hash uint64) (entries arena.Ref, offset uint32) {
	entries, offset = d.entries, d.indexOf(position(hash))*refBytes
	a.Prefetch(entries, offset)
	return entries, offset
}

// PrefetchBucket is the second step, and the last for Words. It returns the bucket.
func PrefetchBucket(a *arena.Arena, entries arena.Ref, offset uint32, ofWords bool) arena.Ref {
	bucket := *arena.Glance[arena.Ref](a, entries, offset)
	if a.Prefetch(bucket, 0); ofWords {
		a.Prefetch(bucket, lineBytes)
		a.Prefetch(bucket, lineBytes*3/2)
	}
	return bucket
}

// PrefetchString is the last step for Strings.
func PrefetchString(a *arena.Arena, bucket arena.Ref, hash uint64, length int) {
	b := indexAt(a, bucket)
	if found := b.match(byte(hash)); found != 0 {
		at := uint32(b.offsetOf(bits.TrailingZeros32(found)))
		a.Prefetch(bucket, at)
		a.Prefetch(bucket, at+uint32(min(length, maxInsideBytes)))
		return
	}
	prefetchEntries(a, bucket) // An insertion may copy them.
}

func prefetchEntries(a *arena.Arena, bucket arena.Ref) {
	const mostBytes = 8 * lineBytes
	for at := uint32(indexBytes); at < indexBytes+min(uint32(headerOf(a, bucket).bytes), mostBytes); at += lineBytes {
		a.Prefetch(bucket, at)
	}
}

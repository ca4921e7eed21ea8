package arena

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func newArena(t *testing.T) *Arena {
	t.Helper()
	a, err := New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(a.Close)
	return a
}

func TestClassesFitTheirSizes(t *testing.T) {
	for size := 1; size <= maxClassBytes; size++ {
		got := int(classes[classOf(size)].size)
		if got != Round(size) || got < size || got-size > max(3, size/16) || size%64 == 0 && got%64 != 0 {
			t.Fatalf("size %d: class of %d bytes, Round gives %d", size, got, Round(size))
		}
	}
}

func TestBlocksKeepTheirContents(t *testing.T) {
	type block struct {
		ref  Ref
		size int
		fill byte
	}
	a, random := newArena(t), rand.New(rand.NewPCG(1, 2))
	var live []block
	var used int64
	freeOne := func() {
		i := random.IntN(len(live))
		b := live[i]
		if bytes.Count(a.Bytes(b.ref, 0, b.size), []byte{b.fill}) != b.size {
			t.Fatalf("block %+v was overwritten", b)
		}
		a.Free(b.ref)
		used -= int64(Round(b.size))
		live[i] = live[len(live)-1]
		live = live[:len(live)-1]
	}
	for step := range 60000 {
		if growing := step/10000%2 == 0; len(live) > 0 && random.IntN(10) < map[bool]int{true: 3, false: 7}[growing] {
			freeOne()
		} else {
			limit := 1 << random.IntN(15)
			if step%500 == 0 {
				limit = 3 * maxClassBytes
			}
			b := block{size: 1 + random.IntN(limit), fill: byte(1 + random.IntN(255))}
			b.ref = a.Alloc(b.size)
			copy(a.Bytes(b.ref, 0, b.size), bytes.Repeat([]byte{b.fill}, b.size))
			if a.Size(b.ref) != Round(b.size) {
				t.Fatalf("Size = %d for a request of %d", a.Size(b.ref), b.size)
			}
			live, used = append(live, b), used+int64(Round(b.size))
		}
		if len(live) > 0 {
			b := &live[step%len(live)]
			b.ref = a.Relocate(b.ref)
		}
		if step%700 == 0 {
			a.Trim()
			if promote := a.NextPromotion(); promote != nil {
				promote()
			}
		}
		if a.Used() != used {
			t.Fatalf("step %d: Used = %d, want %d", step, a.Used(), used)
		}
	}
	for len(live) > 0 {
		freeOne()
	}
	a.Trim()
	a.Trim()
	if a.pages.inUse != 0 || countBits(a.pages.resident) != 0 {
		t.Errorf("an empty arena has %d pages in use and %d resident", a.pages.inUse, countBits(a.pages.resident))
	}
}

func TestGlanceIsSafeAnywhere(t *testing.T) {
	a := newArena(t)
	a.Alloc(100)
	a.Reset()
	for _, ref := range []Ref{0, 1 << 12, 1 << 31, firstLargeRef, ^Ref(0)} {
		for _, offset := range []uint32{0, ^uint32(0)} {
			if line := *Glance[[64]byte](a, ref, offset); line != [64]byte{} {
				t.Errorf("untouched memory at %#x+%d is not zero", ref, offset)
			}
		}
	}
}

package set

import (
	"encoding/binary"
	"math"
	"sort"

	"github.com/shoal/shoal/engine"
)

// A small set of integers is a sorted array of them, in the key's record. Its
// form is 1, 2 or 3, for integers of 2, 4 or 8 bytes.
type intset struct{ *engine.Value }

const narrowest engine.Form = 1

func isIntset(v *engine.Value) bool { return v.Form >= narrowest && v.Form < engine.Indexed }

func formFor(n int64) engine.Form {
	switch {
	case n >= math.MinInt16 && n <= math.MaxInt16:
		return 1
	case n >= math.MinInt32 && n <= math.MaxInt32:
		return 2
	}
	return 3
}

func (s intset) len() int { return len(s.Bytes) >> s.Form }

func (s intset) at(i int) int64 {
	switch s.Form {
	case 1:
		return int64(int16(binary.LittleEndian.Uint16(s.Bytes[i*2:])))
	case 2:
		return int64(int32(binary.LittleEndian.Uint32(s.Bytes[i*4:])))
	}
	return int64(binary.LittleEndian.Uint64(s.Bytes[i*8:]))
}

func (s intset) put(i int, n int64) {
	var bytes [8]byte
	binary.LittleEndian.PutUint64(bytes[:], uint64(n))
	copy(s.Bytes[i<<s.Form:], bytes[:1<<s.Form])
}

func (s intset) search(n int64) (i int, found bool) {
	i = sort.Search(s.len(), func(i int) bool { return s.at(i) >= n })
	return i, i < s.len() && s.at(i) == n
}

// detached returns a copy that outlives a change of the key.
func (s intset) detached() intset { return intset{new(s.Detached())} }

func insertInt(k *engine.Key, i int, n int64) {
	s := intset{&k.Value}
	if form := formFor(n); form > k.Form {
		narrow := s.detached()
		k.Reform(form, narrow.len()<<form)
		for j := range narrow.len() {
			s.put(j, narrow.at(j))
		}
	}
	k.Splice(i<<k.Form, 0, 1<<k.Form)
	s.put(i, n)
}

package list

import "github.com/shoal/shoal/engine/dict"

// A run is elements stored one after another. Each is a stored string followed
// by its length's bytes in reverse, so a run can be read from either end.

func entrySize(element []byte) int { return 2*dict.Size(element) - len(element) }

// putEntry fills b, which has the entry's size.
func putEntry(b, element []byte) {
	for i := range len(dict.Put(b, element)) {
		b[len(b)-1-i] = b[i]
	}
}

// after returns the element that starts at an offset, and the offset after it.
func after(run []byte, at int) (element []byte, next int) {
	element, end := dict.Cut(run, at)
	return element, 2*end - at - len(element)
}

// before returns the element that ends at an offset, and where it starts.
func before(run []byte, end int) (element []byte, start int) {
	length := 0
	for at, shift := end-1, 0; ; at, shift = at-1, shift+7 {
		length |= int(run[at]) & 0x7f << (shift & 63)
		if run[at] < 0x80 {
			return run[at-length : at], at - length - (end - at)
		}
	}
}

// offsetOf returns where the nth of a run's count elements starts.
func offsetOf(run []byte, count, n int) (at int) {
	if n <= count/2 {
		for range n {
			_, at = after(run, at)
		}
		return at
	}
	for at = len(run); count > n; count-- {
		_, at = before(run, at)
	}
	return at
}

// removeFrom takes up to limit copies of an element out of a run, starting at
// one end. It returns the part of the run that the rest now fill.
func removeFrom(run, element []byte, from end, limit int) (start, stop, removed int) {
	if from == head {
		at := 0
		for at < len(run) && removed < limit {
			candidate, next := after(run, at)
			if string(candidate) == string(element) {
				removed++
			} else if stop += next - at; removed > 0 {
				copy(run[stop-(next-at):], run[at:next])
			}
			at = next
		}
		return 0, stop + copy(run[stop:], run[at:]), removed
	}
	at := len(run)
	for start = at; at > 0 && removed < limit; {
		candidate, previous := before(run, at)
		if string(candidate) == string(element) {
			removed++
		} else if start -= at - previous; removed > 0 {
			copy(run[start:], run[previous:at])
		}
		at = previous
	}
	return start - copy(run[start-at:], run[:at]), len(run), removed
}

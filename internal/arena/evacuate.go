package arena

import "math"

// An evacuation closes sparse spans. It marks them as leaving, which keeps new
// blocks out of them; the owner then offers every block that it can reach to
// Move, in as many steps as it likes. A block that it misses only keeps its
// span open until the next time.
type evacuation struct {
	spans []uint32
	// stubborn is the slack that the last evacuation had no way to recover.
	stubborn int64
	missed   int
	// crowded says that the classes' last spans alone passed the slackLimit.
	crowded bool

	work, offeredBytes int
}

// leaving is the prev of a span that is being evacuated.
const leaving = math.MaxUint32

// slack is the room in the spans.
func (a *Arena) slack() int64 { return int64(a.pages.inUse)*pageBytes + a.largeBytes - a.used }

// LimitSlack bounds the room that the last span of each class may leave, over all
// classes, or with 0 does not. An arena past that is crowded: its blocks share
// spans with larger ones, and count as that large.
func (a *Arena) LimitSlack(bytes int64) {
	if bytes != a.slackLimit {
		a.slackLimit, a.evacuation.stubborn, a.evacuation.crowded = bytes, 0, false
		a.pages.limited = bytes != 0
	}
}

// BeginEvacuation picks as many spans as the others have room for, if that will
// free at least worthBytes. It takes the emptiest and, among those about as
// empty, the highest, so that free pages lie together.
func (a *Arena) BeginEvacuation(worthBytes int64) bool {
	const grades = 8
	e := &a.evacuation
	if e.stubborn = min(e.stubborn, a.slack()); a.slack()-e.stubborn < max(worthBytes, pageBytes) {
		return false
	}
	a.closeSpares()
	var room [classCount]int
	var taken [classCount][grades]int32
	gradeOf := func(span *page) int { return int(span.live) * grades / int(classes[span.class].blocks) }
	for _, span := range a.openSpans {
		room[span.class] += int(classes[span.class].blocks - span.live)
		taken[span.class][gradeOf(span)]++
	}
	var closable [classCount]int32
	var gain int64
	for index := 1; index < classCount; index++ {
		closable[index], room[index] = int32(room[index]/int(classes[index].blocks)), room[index]%int(classes[index].blocks)
		gain += int64(closable[index]) * classes[index].spanBytes()
	}
	if e.crowded = a.slackLimit != 0 && a.slack()-gain > a.slackLimit; e.crowded {
		gain += mergeClasses(&room, &closable)
	}
	for index, left := range closable {
		for grade, count := range taken[index] {
			taken[index][grade] = min(count, left)
			left -= taken[index][grade]
		}
	}
	if e.stubborn = a.slack() - gain; gain < max(worthBytes, pageBytes) {
		return false
	}
	for head, span := range a.openSpans {
		if left := &taken[span.class][gradeOf(span)]; *left > 0 {
			*left--
			a.unlink(span)
			span.prev, e.spans = leaving, append(e.spans, head)
		}
	}
	return true
}

// mergeClasses closes one more span of each class whose hosts have room for what
// it holds, and returns the bytes of those spans.
func mergeClasses(room *[classCount]int, closable *[classCount]int32) (gain int64) {
	for index := classCount - 1; index > 0; index-- {
		guests, offered := int(classes[index].blocks)-room[index], 0
		for host := range hostsOf(index) {
			offered += room[host]
		}
		if room[index] == 0 || offered < guests {
			continue
		}
		for host := range hostsOf(index) {
			taken := min(guests, room[host])
			guests, room[host] = guests-taken, room[host]-taken
		}
		room[index], gain = 0, gain+classes[index].spanBytes()
		closable[index]++
	}
	return gain
}

// openSpans yields the spans with room, highest first.
func (a *Arena) openSpans(yield func(uint32, *page) bool) {
	for p := uint32(len(a.pages.info)); p > 1; {
		if p--; a.pages.free[p/64]>>(p%64)&1 != 0 {
			continue
		}
		p = a.pages.info[p].head
		if span := &a.pages.info[p]; span.live < classes[span.class].blocks && !yield(p, span) {
			return
		}
	}
}

// Evacuating reports whether an evacuation has begun and not ended. Reset ends it.
func (a *Arena) Evacuating() bool { return a.evacuation.spans != nil }

// EndEvacuation opens the spans that are still in use again.
func (a *Arena) EndEvacuation() {
	e := &a.evacuation
	e.missed = 0
	var missedBytes int64
	for _, head := range e.spans {
		if span := &a.pages.info[head]; span.prev == leaving {
			e.missed, missedBytes = e.missed+1, missedBytes+classes[span.class].spanBytes()
			a.link(head)
		}
	}
	// An evacuation that mostly failed would fail again.
	if e.missed > len(e.spans)/2 {
		e.stubborn += missedBytes
	}
	e.spans = nil
}

// MissedSpans counts those that the last evacuation failed to empty.
func (a *Arena) MissedSpans() int { return a.evacuation.missed }

// Leaving reports whether Move would move a block.
func (a *Arena) Leaving(ref Ref) bool {
	return ref != 0 && ref < firstLargeRef && a.pages.info[a.pages.info[ref>>pageRefShift].head].prev == leaving
}

// Move takes a block out of a span that is leaving, and reports whether it was
// in one. The reference may be zero. The caller corrects any other copies of it.
func (a *Arena) Move(ref *Ref) bool {
	const moveWork, bytesPerWork = 4, 64
	if *ref == 0 {
		return false
	}
	e, size := &a.evacuation, a.Size(*ref)
	if e.work, e.offeredBytes = e.work-1, e.offeredBytes+size; !a.Leaving(*ref) {
		return false
	}
	e.work -= moveWork + size/bytesPerWork
	*ref = a.copyAndFree(*ref, size)
	return true
}

// BeginStep allows some work, whose unit is a block offered and not moved.
func (a *Arena) BeginStep(work int) { a.evacuation.work, a.evacuation.offeredBytes = work, 0 }

// Spend counts work done to correct references.
func (a *Arena) Spend(work int) { a.evacuation.work -= work }

// StepOver reports that the step's work has been done.
func (a *Arena) StepOver() bool { return a.evacuation.work <= 0 }

// OfferedBytes returns the size of the blocks given to Move in this step.
func (a *Arena) OfferedBytes() int { return a.evacuation.offeredBytes }

// A Cursor is how far a walk over nested structures has come. Each keeps its
// place in the first number, hands the rest to those within it, and leaves zero
// when it is done. They may change between steps, so any number must be safe.
type Cursor []uint64

// InTurn walks several structures, and reports whether the last is done.
func (at Cursor) InTurn(walks ...func(Cursor) bool) bool {
	for ; at[0] < uint64(len(walks)); at[0]++ {
		if !walks[at[0]](at[1:]) {
			return false
		}
	}
	at[0] = 0
	return true
}

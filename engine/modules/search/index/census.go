package index

// Census is the size of segments, with their dead documents. A term counts once for each segment that has it.
type Census struct {
	// Documents is the caller's to set.
	Documents, Added, Terms, Records, Offsets int64

	DocumentBytes, KeyBytes, PostingBytes, TermBytes, SortableBytes, ShapeBytes int64
	// OffsetBytes is a part of PostingBytes. VectorBytes is no part of Total.
	OffsetBytes, VectorBytes int64
}

// Total returns the bytes of the segments.
func (c *Census) Total() int64 {
	return c.DocumentBytes + c.KeyBytes + c.PostingBytes + c.TermBytes + c.SortableBytes + c.ShapeBytes
}

func (c *Census) members() [13]*int64 {
	return [...]*int64{&c.Documents, &c.Added, &c.Terms, &c.Records, &c.Offsets,
		&c.DocumentBytes, &c.KeyBytes, &c.PostingBytes, &c.TermBytes, &c.SortableBytes, &c.ShapeBytes, &c.OffsetBytes, &c.VectorBytes}
}

// Add adds another.
func (c *Census) Add(more *Census) {
	sums := c.members()
	for i, n := range more.members() {
		*sums[i] += *n
	}
}

// Census returns the part's size.
func (p *Part) Census() (c Census) {
	for _, s := range p.segments {
		c.Add(&s.sizes)
		c.Added, c.Terms = c.Added+int64(len(s.docs)), c.Terms+int64(len(s.words.terms))
	}
	for _, store := range p.vectors {
		c.VectorBytes += store.bytes()
	}
	return c
}

package arena

// Sizes describes an arena's memory, in bytes. Each includes the one before.
type Sizes struct {
	// Blocks are those that are live.
	Blocks int64
	// Active adds the room left in the pages that hold them.
	Active int64
	// Held adds the free pages that have not gone back to the system.
	Held int64
}

// Sizes measures the arena.
func (a *Arena) Sizes() Sizes {
	active := int64(a.pages.inUse)*pageBytes + a.largeBytes
	return Sizes{a.used, active, active + int64(a.pages.loose)*pageBytes}
}

// Add adds another arena's sizes.
func (s *Sizes) Add(more Sizes) {
	s.Blocks, s.Active, s.Held = s.Blocks+more.Blocks, s.Active+more.Active, s.Held+more.Held
}

package stopwatch

// ticks reads the time-stamp counter without the fence that the system's clock
// puts before it, which would stall the cache misses that a batch overlaps.
func ticks() uint64

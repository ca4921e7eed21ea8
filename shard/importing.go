package shard

// SetImporting says whether the session replays another server's writes. Those
// arrive late, and may prolong a key whose deadline has passed here. So the session
// sees no key as expired, and no search for expired keys runs while there is one.
func (s *Session) SetImporting(importing bool) {
	if importing == s.importing {
		return
	}
	// With a copy of its gate, the session catches up before its next command.
	if s.importing, s.gate = importing, new(*s.gate); importing {
		s.keyspace.importers.Add(1)
	} else {
		s.keyspace.importers.Add(-1)
	}
}

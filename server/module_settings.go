package server

import "github.com/shoal/shoal/internal/config"

// takeAlteredSettings brings into the config what modules' commands have set. They
// cannot do so themselves, as they may hold lanes. It runs under configuring.
func (s *Server) takeAlteredSettings() {
	for number, value := range s.keyspace.Extensions().TakeAltered() {
		pair := config.ExtendedPair(number, value)
		if next, err := s.config.Load().With(pair, true); err == nil {
			s.config.Store(next)
			s.layers.setOwn(pair)
		}
	}
}

package server

// Ready is closed once Run has loaded the data, and the node takes commands.
func (s *Server) Ready() <-chan struct{} { return s.started }

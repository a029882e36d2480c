package rpc

import "slices"

// Dispatch answers a message without HTTP.
func (s *Server) Dispatch(message []byte) []byte {
	answer := s.newBuffer()
	defer answer.release()
	s.dispatch(&exchange{ctx: s.ctx}, message, answer)
	return slices.Clone(answer.bytes)
}

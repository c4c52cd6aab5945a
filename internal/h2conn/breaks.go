package h2conn

import "edgego/internal/clock"

// BreaksOff waits until due for the end of content that fits the window, and
// returns the failure that comes in its place, if one does. It takes no content.
func (s *Stream) BreaksOff(due clock.Time) error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	for s.recvErr == nil && s.expected > 0 && s.awaitInput(due) {
	}
	if s.complete() {
		return nil
	}
	return s.recvErr
}

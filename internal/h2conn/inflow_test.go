package h2conn

import (
	"testing"

	"edgego/internal/msg"
)

func TestWindowsShrinkAsMemoryRunsOut(t *testing.T) {
	c := &Conn{inflow: inflow{firstWindow: minWindow, window: maxWindow}}
	c.scheduled = true // nothing is sent
	refill := func(s *Stream) int {
		s.window.credit = 0
		s.grant()
		return s.window.credit
	}
	streams := make([]Stream, 200)
	for i := range streams {
		s := &streams[i]
		s.conn, s.open, s.expected = c, true, msg.UnknownLength
		if size := refill(s); i == 0 && size != maxWindow || size < minWindow || committed.Load() > memoryLimit {
			t.Fatalf("stream %d gets %d, and %d are committed", i, size, committed.Load())
		}
	}
	if size := refill(&streams[0]); size > maxWindow/3 {
		t.Errorf("the first stream keeps %d", size)
	}
	for i := range streams {
		streams[i].dropInput()
	}
	if left := committed.Load(); left != 0 || refill(&streams[199]) != maxWindow {
		t.Errorf("%d stay committed, and the last stream gets %d", left, streams[199].window.credit)
	}
	streams[199].dropInput()
}

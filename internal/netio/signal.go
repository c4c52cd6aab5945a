package netio

import "sync"

// Signal lets one task or goroutine wait for a change of state under a mutex.
// A task waits without detaching: its loop goes on, and resumes it. The mutex
// must never be held for long, since loops take it.
type Signal struct {
	task    *Task
	sleeper sync.Cond
	asleep  bool // a goroutine is
	source  Conn
}

// Wait unlocks mu until Notify is called. t is the caller's task, or nil. The
// change is expected from the loop of source, if that is set.
func (s *Signal) Wait(t *Task, mu *sync.Mutex, source Conn) {
	if t.attached() {
		s.task = t
		t.suspend(mu)
		return
	}
	s.sleeper.L, s.asleep, s.source = mu, true, source
	s.sleeper.Wait()
}

// Notify ends the wait, if there is one. The mutex is held.
func (s *Signal) Notify() {
	if t := s.task; t != nil {
		s.task = nil
		t.wakeUp()
	} else if s.asleep {
		if s.source != nil {
			s.source.giveWay()
		}
		s.asleep, s.source = false, nil
		s.sleeper.Signal()
	}
}

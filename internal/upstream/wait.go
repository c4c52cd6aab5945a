package upstream

import (
	"sync"
	"time"

	"edgego/internal/msg"
)

// waitTimer is a timer that also fires when a request's client has gone. It is
// pooled, since an overloaded pool has every request wait.
type waitTimer struct {
	*time.Timer
	cancel *msg.Cancel
}

var waitTimers = sync.Pool{New: func() any { return &waitTimer{Timer: time.NewTimer(time.Hour)} }}

// beginWait detaches a request. The result must be ended.
func beginWait(req *msg.Request, most time.Duration) *waitTimer {
	req.Detach()
	t := waitTimers.Get().(*waitTimer)
	t.Reset(most)
	t.cancel = req.Cancel
	t.cancel.Watch(t)
	return t
}

// Abort implements msg.Aborter.
func (t *waitTimer) Abort() { t.Reset(0) }

func (t *waitTimer) end() {
	t.cancel.Unwatch()
	t.Stop()
	t.cancel = nil
	waitTimers.Put(t)
}

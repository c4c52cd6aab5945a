package netio

import "sync/atomic"

// maxIdleWorkers bounds the goroutines that are kept for their warm stacks.
const maxIdleWorkers = 512

// workers runs the std engine's jobs, each at once.
type workers struct {
	handOver chan Job
	stop     chan struct{}
	idle     atomic.Int32
}

func (w *workers) run(j Job) {
	select {
	case w.handOver <- j:
	default:
		go w.work(j)
	}
}

func (w *workers) work(j Job) {
	for j != nil {
		j.Run(nil)
		if j = nil; w.idle.Add(1) <= maxIdleWorkers {
			select {
			case j = <-w.handOver:
			case <-w.stop:
			}
		}
		w.idle.Add(-1)
	}
}

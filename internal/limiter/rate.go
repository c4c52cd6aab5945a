package limiter

import (
	"sync"
	"time"

	"edgego/internal/clock"
)

const (
	// samples is how many keys are looked at to choose one to forget.
	samples = 8
	// idleAfter is how long a key without debt stays while there is room, to spare regular clients the churn.
	idleAfter = time.Minute
)

// Rate limits how often each key may be used. A request puts its key one interval
// in debt, time pays that off, and the debt may reach a burst of intervals (GCRA).
type Rate struct {
	link
	interval, credit time.Duration
	shardSize        int
	used             chan struct{} // tells the sharing that there is something to send
	shards           [shards]rateShard
}

type rateShard struct {
	mu       sync.Mutex
	accounts map[Key]account
	unsent   map[Key]int // the requests that Redis has yet to hear of
	_        [40]byte    // fills the cache line
}

type account struct {
	paidAt  clock.Time // when the debt is gone
	refused bool       // since the debt began
}

// NewRate returns a limit that remembers at most about so many keys.
func NewRate(interval time.Duration, burst, keys int, s Sharing) *Rate {
	r := &Rate{link: newLink(s, "rate"), interval: interval, credit: time.Duration(burst) * interval, shardSize: (keys + shards - 1) / shards}
	if s.Redis != nil {
		r.used = make(chan struct{}, 1)
		go r.share()
	}
	return r
}

// Take counts a request and returns 0, or returns how long it would have to wait.
func (r *Rate) Take(key Key, now clock.Time) time.Duration {
	s := &r.shards[key%shards]
	s.mu.Lock()
	defer s.mu.Unlock()
	a, known := s.accounts[key]
	if wait := r.wait(a, now); wait > 0 {
		if !a.refused {
			s.accounts[key] = account{a.paidAt, true}
		}
		return wait
	}
	if !known {
		r.makeRoom(s, now)
	}
	s.accounts[key] = account{max(a.paidAt, now).Add(r.interval), a.refused && a.paidAt > now}
	if r.used != nil {
		r.noteUnsent(s, key)
	}
	return 0
}

// Return undoes a Take, for a request that another limit has refused.
func (r *Rate) Return(key Key) {
	s := &r.shards[key%shards]
	s.mu.Lock()
	defer s.mu.Unlock()
	if a, known := s.accounts[key]; known {
		s.accounts[key] = account{a.paidAt.Add(-r.interval), a.refused}
	}
	if s.unsent[key] > 0 {
		s.unsent[key]--
	}
}

// Peek returns what Take would, and counts nothing.
func (r *Rate) Peek(key Key, now clock.Time) time.Duration {
	s := &r.shards[key%shards]
	s.mu.Lock()
	defer s.mu.Unlock()
	return r.wait(s.accounts[key], now)
}

func (r *Rate) wait(a account, now clock.Time) time.Duration {
	return max(a.paidAt.Sub(now)+r.interval-r.credit, 0)
}

// makeRoom forgets one key of a full shard: one without debt if it meets one, else
// the one that matters least. So a flood of new keys displaces only its own kind.
func (r *Rate) makeRoom(s *rateShard, now clock.Time) {
	if s.accounts == nil {
		s.accounts = map[Key]account{}
	}
	if len(s.accounts) < r.shardSize {
		s.forgetIdle(now)
		return
	}
	var victim Key
	var least account
	seen := 0
	for key, a := range s.accounts { // which starts at random
		if seen == 0 || a.paidAt <= now || a.mattersLess(least) {
			victim, least = key, a
		}
		if seen++; seen == samples || a.paidAt <= now {
			break
		}
	}
	delete(s.accounts, victim)
}

// forgetIdle looks at a few keys for each new one, so that memory follows the
// number of recent clients, and not of all there have been.
func (s *rateShard) forgetIdle(now clock.Time) {
	seen := 0
	for key, a := range s.accounts {
		if now.Sub(a.paidAt) > idleAfter {
			delete(s.accounts, key)
		}
		if seen++; seen == samples {
			return
		}
	}
}

func (a account) mattersLess(b account) bool {
	if a.refused != b.refused {
		return b.refused
	}
	return a.paidAt < b.paidAt
}

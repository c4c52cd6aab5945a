package balance

import "edgego/internal/clock"

// Status describes a pool, for the admin API. Counts run from when it was first configured.
type Status struct {
	Name          string           `json:"name"`
	Servers       []ServerStatus   `json:"servers"`
	Breaker       string           `json:"breaker,omitempty"` // closed, open or half_open
	Queued        int64            `json:"queued"`
	Retries       int64            `json:"retries"`
	RetriesDenied int64            `json:"retries_denied"`
	Shed          map[string]int64 `json:"shed"` // by reason
	LookupFailure string           `json:"lookup_failure,omitempty"`
}

// ServerStatus describes a server.
type ServerStatus struct {
	URL      string `json:"url"`
	Up       bool   `json:"up"`
	Cause    string `json:"cause,omitempty"` // why it is not
	Weight   int    `json:"weight"`
	Backup   bool   `json:"backup"`
	Draining bool   `json:"draining"`
	Active   int64  `json:"active"`
	Requests int64  `json:"requests"`
	Failures int64  `json:"failures"`
}

// Status describes the pool now.
func (p *Pool[T]) Status() Status {
	s := Status{
		Name: p.config.Name, Servers: []ServerStatus{}, Retries: p.retries.Load(), RetriesDenied: p.denied.Load(), Shed: map[string]int64{},
	}
	for why := range reasons {
		s.Shed[why.String()] = p.shed[why].Load()
	}
	if p.Breaker != nil {
		s.Breaker = p.Breaker.State(clock.Now())
	}
	if p.Queue != nil {
		s.Queued = p.Queue.waiting.Load()
	}
	p.mu.Lock()
	for _, a := range p.answers {
		s.LookupFailure = max(s.LookupFailure, a.failure)
	}
	p.mu.Unlock()
	for _, m := range p.Members() {
		server := ServerStatus{
			URL: m.Name, Up: p.standing(m, 0) < lastResort, // one that is due a trial is not up yet
			Weight: m.weight, Backup: m.tier >= backupTier, Draining: m.drain,
			Active: m.Active(), Requests: m.begun.Load(), Failures: m.failed.Load(),
		}
		if !server.Up {
			m.mu.Lock()
			server.Cause = m.cause
			m.mu.Unlock()
		}
		s.Servers = append(s.Servers, server)
	}
	return s
}

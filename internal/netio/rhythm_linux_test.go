package netio

import (
	"testing"
	"time"

	"edgego/internal/clock"
)

func TestAcceptsFollowTheCostOfJobs(t *testing.T) {
	var r rhythm
	now := clock.Now()
	r.advance(now)
	for _, p := range []struct {
		name           string
		jobs           int
		worked, waited time.Duration
		want           int
	}{
		{"cheap jobs on a full loop", 200, period, 0, maxAccepts},
		{"a flood of handshakes", 64, 64 * 250 * time.Microsecond, 0, 8},
		{"a period without jobs, which tells nothing", 0, period, 0, 8},
		{"a cheap job after a long sleep", 1, 20 * time.Microsecond, time.Minute, maxAccepts},
		{"a full loop of costly jobs", 256, 256 * time.Millisecond, 0, 16},
	} {
		r.jobs, r.waited, now = p.jobs, p.waited, now.Add(p.worked+p.waited)
		if r.advance(now); r.accepts != p.want {
			t.Errorf("after %s, a listener accepts %d, want %d", p.name, r.accepts, p.want)
		}
	}
}

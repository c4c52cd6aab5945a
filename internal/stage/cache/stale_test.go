package cache

import (
	"testing"
	"time"

	"edgego/internal/freshness"
	"edgego/internal/msg"
)

const tag = `ETag: "1"`

// expire stores "old" and lets its minute pass.
func (r *rig) expire(fields ...string) {
	r.prime("old", append(fields, fresh, tag)...)
	time.Sleep(time.Minute)
}

func TestAgeShortensTheLifetime(t *testing.T) {
	run(t, defaults, func(r *rig) {
		r.prime("old", fresh, "Age: 50")
		time.Sleep(9 * time.Second)
		r.get().wants(200, "old").has(msg.Age, "59").says("hit; ttl=1")
		time.Sleep(time.Second)
		c := r.get()
		r.ask().answer(200, "new", fresh)
		c.wants(200, "new").says("fwd=stale; stored")
	})
}

func TestRevalidationKeepsItsCookieToItself(t *testing.T) {
	run(t, defaults, func(r *rig) {
		r.expire()
		clients := r.gets(2)
		a := r.ask()
		if got := a.field(msg.IfNoneMatch); got != `"1"` {
			r.Errorf("If-None-Match is %q", got)
		}
		a.answer(304, "", "Cache-Control: max-age=90", "Set-Cookie: id=1", "Content-Encoding: gzip")
		clients[0].wants(200, "old").has(msg.SetCookie, "id=1").says("fwd=stale; fwd-status=304; ttl=90")
		clients[1].wants(200, "old").has(msg.SetCookie, "").says("fwd=stale; fwd-status=304; ttl=90; collapsed")
		r.get().wants(200, "old").has(msg.SetCookie, "").has(msg.ContentEncoding, "").says("hit; ttl=90")
	})
}

func TestRevalidationThatTurnsPrivate(t *testing.T) {
	run(t, defaults, func(r *rig) {
		r.expire()
		clients := r.gets(2)
		r.ask().answer(304, "", "Cache-Control: private")
		clients[0].wants(200, "old").has(msg.Age, "0").says("fwd=stale; fwd-status=304; ttl=0; detail=private")
		r.ask().answer(200, "own", "Cache-Control: private")
		clients[1].wants(200, "own").says("fwd=uri-miss; detail=private")
	})
}

func TestNotModifiedForAnotherVersionConfirmsNothing(t *testing.T) {
	run(t, defaults, func(r *rig) {
		r.expire()
		c := r.get()
		r.ask().answer(304, "", `ETag: "2"`)
		r.ask().answer(200, "new", fresh, `ETag: "2"`)
		c.wants(200, "new").says("fwd=uri-miss; stored")
	})
}

func TestPurgeBeatsARevalidation(t *testing.T) {
	run(t, defaults, func(r *rig) {
		r.expire()
		clients := r.gets(2)
		a := r.ask()
		r.purge()
		a.answer(304, "", fresh)
		r.ask().answer(200, "new", fresh)
		clients[1].wants(200, "new")
		r.get().wants(200, "new")
	})
}

func TestStaleWhileRevalidate(t *testing.T) {
	run(t, defaults, func(r *rig) {
		r.expire("Cache-Control: stale-while-revalidate=30")
		for _, c := range r.gets(3) {
			c.wants(200, "old").says("hit; ttl=0")
		}
		r.ask().answer(503, "busy")
		r.get().wants(200, "old")
		r.asks(0)
		time.Sleep(firstBackOff)
		r.get().wants(200, "old").says("hit; ttl=-1")
		r.ask().answer(200, "new", fresh, "Cache-Control: stale-while-revalidate=30")
		r.get().wants(200, "new").says("hit; ttl=60")

		time.Sleep(90 * time.Second)
		c := r.get().check(false, nil, 0, "")
		r.ask().answer(200, "newer", fresh)
		if c.wants(200, "newer"); r.reports.Load() != 1 {
			r.Errorf("%d failures were reported, want 1", r.reports.Load())
		}
	})
}

func TestStaleIfErrorBacksOff(t *testing.T) {
	run(t, defaults, func(r *rig) {
		r.expire("Cache-Control: stale-if-error=100")
		clients := r.gets(3)
		r.ask().answer(503, "busy")
		clients[0].wants(200, "old").says("fwd=stale; fwd-status=503; ttl=0; detail=origin-error")
		clients[2].wants(200, "old").says("hit; ttl=0; detail=origin-error")
		for _, seconds := range []int{1, 2, 4, 8, 8} {
			time.Sleep(time.Duration(seconds)*time.Second - time.Millisecond)
			r.get().wants(200, "old")
			time.Sleep(time.Millisecond)
			c := r.get()
			r.ask().fail(errDown)
			c.wants(200, "old")
		}
		time.Sleep(100 * time.Second)
		c := r.get()
		r.ask().fail(errDown)
		c.wants(502, "502 Bad Gateway\n")
	})
}

func TestStaleIsNotServedAfterAPurgeOrAgainstMustRevalidate(t *testing.T) {
	for _, purged := range []bool{false, true} {
		run(t, freshness.Options{Stale: time.Hour}, func(r *rig) {
			r.expire(map[bool]string{false: "Cache-Control: must-revalidate", true: "Cache-Control: stale-while-revalidate=0"}[purged])
			c := r.get()
			if purged {
				r.purge()
			}
			r.ask().fail(errDown)
			c.wants(502, "502 Bad Gateway\n")
		})
	}
}

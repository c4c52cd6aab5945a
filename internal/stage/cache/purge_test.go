package cache

import (
	"testing"
	"time"

	"edgego/internal/freshness"
	"edgego/internal/msg"
	"edgego/internal/purge"
)

const tagged = "Surrogate-Key: /items/1 news,sport"

var coveringPurges = []Purge{
	{URLs: []string{"example.com/a"}}, {Prefixes: []string{"example.com/"}}, {Prefixes: []string{"example.com/a"}},
	{Hosts: []string{"example.com"}}, {Tags: []string{"sport"}}, {Tags: []string{"/items/1"}},
	{Tags: []string{"news"}, Site: "our site"}, {All: true, Site: "our site"}, {All: true},
}

func TestPurgeCoversWhatItNames(t *testing.T) {
	for _, p := range coveringPurges {
		run(t, defaults, func(r *rig) {
			r.prime("old", fresh, tagged)
			r.purges(Purge{
				URLs: []string{"example.com/", "example.com/a?", "example.com:81/a"}, Prefixes: []string{"example.com/a/", "example.com/b"},
				Hosts: []string{"www.example.com"}, Tags: []string{"/items", "new"},
			})
			r.purges(Purge{Tags: []string{"news"}, All: true, Site: "another site"})
			r.get().wants(200, "old")
			r.purges(p)
			r.prime("new", fresh, tagged)
			r.get().wants(200, "new")
		})
	}
}

func TestPurgeCoversEverySuffix(t *testing.T) {
	run(t, defaults, func(r *rig) {
		for _, body := range []string{"old", "new"} {
			req := newRequest("GET")
			req.KeySuffix = []byte("slice 7")
			c := r.start(req, nil)
			r.ask().answer(200, body, fresh)
			c.wants(200, body)
			r.purge()
		}
		r.stage.sweepMemory()
	})
}

func TestEveryKindOfPurgeBeatsAFetch(t *testing.T) {
	for _, p := range coveringPurges {
		for _, p.Soft = range []bool{false, true} {
			run(t, defaults, func(r *rig) {
				early := r.get()
				first := r.ask()
				r.purges(p)
				late := r.get()
				first.answer(200, "old", fresh, tagged)
				early.wants(200, "old")
				r.ask().answer(200, "new", fresh, tagged)
				late.wants(200, "new")
				r.get().wants(200, "new")
			})
		}
	}
}

func TestPurgeOfATagThatARevalidationDrops(t *testing.T) {
	run(t, defaults, func(r *rig) {
		r.prime("old", fresh, tagged, `ETag: "1"`)
		time.Sleep(time.Minute)
		early := r.get()
		revalidation := r.ask()
		r.purges(Purge{Tags: []string{"news"}})
		revalidation.answer(304, "", fresh, "Surrogate-Key: other")
		early.wants(200, "old")
		r.prime("new", fresh)
	})
}

func TestSoftPurgeLeavesAStaleCopy(t *testing.T) {
	for _, p := range coveringPurges {
		run(t, freshness.Options{Stale: 10 * time.Second}, func(r *rig) {
			p.Soft = true
			r.prime("body", fresh, tagged, `ETag: "1"`)
			r.purges(p)
			if c := r.get().wants(200, "body"); string(c.header.Get(msg.CacheStatus)) == "edgego; hit; ttl=60" {
				r.Error("the copy is still fresh")
			}
			r.ask().answer(304, "", fresh)
			r.get().says("hit; ttl=60")

			r.purges(p)
			time.Sleep(12 * time.Second) // the window counts from the purge
			clients := r.gets(3)
			r.ask().answer(304, "", fresh)
			clients[2].wants(200, "body").says("fwd=stale; fwd-status=304; ttl=60; collapsed")
		})
	}
}

func TestSweepFreesPurgedObjects(t *testing.T) {
	run(t, defaults, func(r *rig) {
		r.prime("old", fresh, tagged)
		r.purges(Purge{Tags: []string{"news"}})
		time.Sleep(time.Second)
		r.holds(0)
	})
}

func TestAFloodOfPurgesCostsNoOtherObject(t *testing.T) {
	run(t, defaults, func(r *rig) {
		r.prime("kept", fresh, tagged)
		if r.purges(floodOf(purge.Capacity + 5000)); r.stage.ledger.Len() > purge.Capacity {
			r.Errorf("the ledger has %d marks", r.stage.ledger.Len())
		}
		r.get().wants(200, "kept")
	})
}

func TestATracedRequestStoresNothing(t *testing.T) {
	run(t, defaults, func(r *rig) {
		req, trace := newRequest("GET"), new(msg.Trace)
		req.Trace = trace
		c := r.start(req, nil)
		r.ask().answer(200, "body", fresh)
		c.wants(200, "body").says("fwd=uri-miss; stored")
		if r.holds(0); len(trace.Steps) != 1 || trace.Steps[0].Text != "http://example.com/a" {
			r.Errorf("got the steps %q", trace.Steps)
		}
	})
}

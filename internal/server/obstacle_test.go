package server

import (
	"testing"

	"edgego/internal/msg"
	"edgego/internal/pipeline"
)

func TestEveryReasonIsExplained(t *testing.T) {
	named := func(r msg.CacheReason) (ok bool) {
		defer func() { _ = recover() }() // past the last one
		return r.String() != ""
	}
	reason := msg.NoReason + 1
	for ; named(reason); reason++ {
		if o := obstacleOf(&pipeline.Answer{Status: 200, Cache: msg.CacheResult{Reason: reason}}); o.cause == "" || o.advice == "" {
			t.Errorf("%s has the words %q", reason, o)
		}
	}
	if reason <= msg.ReasonUnknownKey {
		t.Errorf("stopped at %d", reason)
	}
}

package metrics

import (
	"fmt"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

func TestShardsAreSummedAndCountsSurviveReloads(t *testing.T) {
	r := NewRegistry(2, []string{"none", "hit"})
	r.Gauge("answer", "A value.", func() int64 { return 42 })
	r.Route("a", "/").Count(0, &Sample{Status: 200, Outcome: 1, BodyBytes: 10, Duration: 100 * time.Microsecond})
	r.Route("gone", "/").Count(0, &Sample{Status: 200, Outcome: 1})
	r.Retain([]*Route{r.Route("a", "/")})
	r.Route("a", "/").Count(1, &Sample{Status: 999, BodyBytes: 5, Duration: time.Minute, OriginFailed: true})

	registry := prometheus.NewRegistry()
	registry.MustRegister(r)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, family := range families {
		for _, m := range family.Metric {
			if h := m.Histogram; h != nil {
				got[family.GetName()] += fmt.Sprint(h.GetSampleCount(), h.GetSampleSum(), h.Bucket[0].GetCumulativeCount())
			} else {
				got[family.GetName()] += fmt.Sprint(m.Counter.GetValue()+m.Gauge.GetValue(), " ")
			}
		}
	}
	want := map[string]string{
		"edgego_answer": "42 ", "edgego_requests_total": "0 1 0 0 1 ", "edgego_cache_requests_total": "1 ",
		"edgego_response_bytes_total": "15 ", "edgego_origin_errors_total": "1 ", "edgego_request_duration_seconds": "2 60.0001 1",
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("\n got %q\nwant %q", got, want)
	}
	if outcomes := r.Outcomes(); outcomes[0] != 1 || outcomes[1] != 2 {
		t.Errorf("outcomes since the start: %v", outcomes)
	}
}

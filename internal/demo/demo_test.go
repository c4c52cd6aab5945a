package demo

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestStops(t *testing.T) {
	for _, tt := range []struct {
		path, cacheControl, second string
		takes                      time.Duration
	}{
		{"/cached", sharedForAMinute, "answer number 2,", 0},
		{"/slow", sharedForAMinute, "answer number 2,", 2 * time.Second},
		{"/private", "private, no-store", "answer number 2,", 0},
		{"/stream", "no-store", "data: tick 5 of 6\n\ndata: tick 6 of 6\n\n", 2500 * time.Millisecond},
	} {
		t.Run(tt.path, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := newHandler()
				h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, tt.path, nil))
				w, start := httptest.NewRecorder(), time.Now()
				h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, tt.path, nil))

				if took := time.Since(start); took != tt.takes {
					t.Errorf("took %v, want %v", took, tt.takes)
				}
				if got := w.Header().Get("Cache-Control"); got != tt.cacheControl {
					t.Errorf("Cache-Control = %q, want %q", got, tt.cacheControl)
				}
				if !strings.Contains(w.Body.String(), tt.second) {
					t.Errorf("the second body is %q, want %q in it", w.Body, tt.second)
				}
			})
		})
	}
}

func TestPageOffersEveryStop(t *testing.T) {
	origin, err := Start()
	if err != nil {
		t.Fatal(err)
	}
	defer origin.Close()
	resp, err := http.Get(origin.URL())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = resp.Body.Close() }()
	page, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	if got := resp.Header.Get("Content-Type"); got != "text/html; charset=utf-8" {
		t.Errorf("Content-Type = %q", got)
	}
	for _, stop := range Tour() {
		if !strings.Contains(string(page), `<button value="`+stop.Path+`"`) {
			t.Errorf("the page has no button for %s", stop.Path)
		}
	}
}

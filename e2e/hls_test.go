package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// However many poll a live playlist, it is fetched once for each of its lifetimes, and none sees it go back.
func TestLivePlaylistCollapses(t *testing.T) {
	const viewers, editions = 12, 3
	eachSetupWhere(t, setup.isSample, func(t *testing.T, s setup) {
		for name, config := range map[string]string{"whole": cached, "sliced": sliced} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				var fetches, polls atomic.Int64
				e := s.configure(t, config, func(w http.ResponseWriter, r *http.Request) {
					time.Sleep(50 * time.Millisecond) // so that requests pile up
					w.Header().Set("Cache-Control", "max-age=1")
					w.Header().Set("Content-Type", "application/vnd.apple.mpegurl")
					list := fmt.Sprintf("#EXTM3U\n#EXT-X-MEDIA-SEQUENCE:%d\n", fetches.Add(1)) + strings.Repeat("#EXTINF:1,\nsegment.ts\n", 20)
					http.ServeContent(w, r, "", time.Time{}, strings.NewReader(list))
				}).run(t)
				var audience sync.WaitGroup
				start := time.Now()
				for range viewers {
					audience.Go(func() {
						for seen := 0; seen < editions; time.Sleep(20 * time.Millisecond) {
							polls.Add(1)
							v, previous := e.view("GET", "/live.m3u8"), seen
							if _, err := fmt.Sscanf(string(v.body), "#EXTM3U\n#EXT-X-MEDIA-SEQUENCE:%d", &seen); err != nil || seen < previous {
								t.Errorf("after edition %d came %d %q: %v", previous, v.status, v.body, v.err)
								return
							}
						}
					})
				}
				audience.Wait()
				// A slow machine only lengthens the run, and the allowance with it.
				if took := time.Since(start); fetches.Load() > int64(took/time.Second)+2 {
					t.Errorf("%d fetches for %d polls in %v", fetches.Load(), polls.Load(), took)
				}
				t.Logf("%d fetches for %d polls", fetches.Load(), polls.Load())
			})
		}
	})
}

package pressure

import "testing"

func TestRoomForGarbage(t *testing.T) {
	for name, c := range map[string]struct {
		free, spare, live int64 // of 256 MiB, whose reserve is 64
		cutting           bool
		room              int64
	}{
		"all but the reserve":                {200, 8, 20, false, 144},
		"no less while clients are cut":      {200, 8, 20, true, 144},
		"a quarter of what is left":          {30, 10, 40, false, 10},
		"more of it while clients are cut":   {30, 10, 40, true, 24},
		"a large heap is not marked forever": {8, 0, 160, false, 20},
		"nor a small one":                    {1, 0, 8, true, 4},
	} {
		if room := garbageRoom(reading{256 * mib, c.free * mib}, c.spare*mib, c.live*mib, c.cutting); room != c.room*mib {
			t.Errorf("%s: %d bytes, want %d MiB", name, room, c.room)
		}
	}
}

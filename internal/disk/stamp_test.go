package disk

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestStampByNameAndByDescriptorAgree(t *testing.T) {
	f, err := os.Create(filepath.Join(t.TempDir(), "f"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	info, err := os.Stat(f.Name())
	if err != nil {
		t.Fatal(err)
	}
	if stamp, err := Restamp(f); err != nil || stamp != StampOf(info) || stamp == (Stamp{}) {
		t.Errorf("got %v, %v; want %v", stamp, err, StampOf(info))
	}
}

func TestUnsettled(t *testing.T) {
	coarse := time.Unix(1e9, 0)
	fine := coarse.Add(1)
	for _, c := range []struct {
		changed   time.Time
		age, want time.Duration
	}{
		{fine, 0, Tick}, {fine, Tick / 4, Tick * 3 / 4}, {fine, Tick, 0}, {fine, -time.Hour, 0},
		{coarse, time.Second, time.Second}, {coarse, coarseTick, 0}, {time.Unix(0, 0), time.Hour, 0},
	} {
		if got := (Stamp{Changed: c.changed.UnixNano()}).Unsettled(c.changed.Add(c.age)); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

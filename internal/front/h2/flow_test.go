package h2

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"edgego/internal/msg"
)

// turns returns the order in which streams got content, once so many have ended.
func (c *client) turns(streams int) (order []uint32) {
	received := map[uint32]int{}
	for streams > 0 {
		f := await[*http2.DataFrame](c)
		if !bytes.HasPrefix(content[received[f.StreamID]:], f.Data()) {
			c.Fatalf("stream %d has wrong bytes after %d", f.StreamID, received[f.StreamID])
		}
		if received[f.StreamID] += len(f.Data()); f.StreamEnded() {
			streams--
		}
		order = append(order, f.StreamID)
	}
	return slices.Compact(order)
}

func TestPriorities(t *testing.T) {
	onEachEngine(t, func(r *rig) {
		// The windows stay shut until all responses compete.
		compete := func(update string, priorities ...string) []uint32 {
			c := r.dial(window(0))
			r.check(c.WriteWindowUpdate(0, 1<<30))
			for i, p := range priorities {
				c.request(uint32(2*i+1), "GET", "/1000000", p)
				c.wantStatus(uint32(2*i+1), "200")
			}
			if update != "" {
				r.check(c.WriteRawFrame(0x10, 0, 0, []byte(update)))
			}
			r.check(c.WriteSettings(window(1 << 30)))
			return c.turns(len(priorities))
		}
		if got := compete("", "priority u=5", "priority u=2", "priority foo, u=0;x", "priority u=2"); !slices.Equal(got, []uint32{5, 3, 7, 1}) {
			r.Errorf("by urgency and then by id, the order is %v", got)
		}
		if got := compete("\x00\x00\x00\x01u=7", "priority u=0", "priority u=6"); !slices.Equal(got, []uint32{3, 1}) {
			r.Errorf("after an update, the order is %v", got)
		}
		for _, sharing := range []string{"priority u=3, i", "x-none 1"} {
			if got := compete("", sharing, sharing); len(got) < 100 {
				r.Errorf("with %q, the only turns are %v", sharing, got)
			}
		}
	})
}

func TestAShutStreamHoldsUpNoOther(t *testing.T) {
	onEachEngine(t, func(r *rig) {
		r.settings.Patience.Stall = 300 * time.Millisecond
		c := r.dial(window(10))
		c.request(1, "GET", "/11", "priority u=0")
		if f := await[*http2.DataFrame](c); len(f.Data()) != 10 {
			r.Fatalf("a window of 10 took %d bytes", len(f.Data()))
		}
		c.request(3, "GET", "/10")
		c.turns(1)
		c.wantReset(1, http2.ErrCodeCancel)
		if a, b := r.outcome(), r.outcome(); a.Err != nil || b.Err != msg.ErrSlowReader {
			r.Errorf("the outcomes are %v and %v", a.Err, b.Err)
		}
	})
}

func TestAFullSocketStopsNeitherReadingNorTheLoop(t *testing.T) {
	onEachEngine(t, func(r *rig) {
		c := r.dial(window(1 << 30))
		r.check(c.WriteWindowUpdate(0, 1<<30))
		for id := uint32(1); id < 40; id += 2 {
			c.request(id, "GET", "/4000000")
		}
		c.flush()
		time.Sleep(100 * time.Millisecond)
		other := r.dial()
		other.request(1, "GET", "/1")
		other.wantStatus(1, "200")
		r.outcome()
		r.check(c.WriteRSTStream(39, http2.ErrCodeCancel))
		if c.flush(); r.outcome().Err != msg.ErrClientGone {
			r.Error("the reset was not acted on")
		}
		c.turns(19)
	})
}

// upload sends as fast as the windows allow, over a path with the given delay, and
// returns the most that it was ever allowed to have under way.
func (c *client) upload(id uint32, size int, delay time.Duration) (largest int) {
	c.request(id, "POST", "/count")
	for stream, conn := 65535, 65535; size > 0; {
		largest = max(largest, min(stream, conn))
		for n := min(stream, conn, size, 16<<10); n > 0; n = min(stream, conn, size, 16<<10) {
			stream, conn, size = stream-n, conn-n, size-n
			c.check(c.WriteData(id, size == 0, content[:n]))
		}
		c.flush()
		time.Sleep(delay)
		c.check(c.WritePing(false, [8]byte{}))
		var pings [][8]byte
		for answered := size == 0; !answered; {
			switch f := await[http2.Frame](c).(type) {
			case *http2.WindowUpdateFrame:
				if f.StreamID == 0 {
					conn += int(f.Increment)
				} else {
					stream += int(f.Increment)
				}
			case *http2.PingFrame:
				if answered = f.IsAck(); !answered {
					pings = append(pings, f.Data)
				}
			}
		}
		for _, data := range pings {
			c.check(c.WritePing(true, data))
		}
	}
	return largest
}

func TestTheWindowGrowsOnALongPath(t *testing.T) {
	onEachEngine(t, func(r *rig) {
		c := r.dial()
		if largest := c.upload(1, 40<<20, 50*time.Millisecond); largest < 2<<20 {
			r.Errorf("the window grew to %d only", largest)
		}
		c.wantStatus(1, "240")
	})
}

func TestUnreadUploadsAreBounded(t *testing.T) {
	onEachEngine(t, func(r *rig) {
		c := r.dial()
		c.request(1, "POST", "/hang")
		for range 4 {
			r.check(c.WriteData(1, false, content[:16<<10]))
		}
		c.wantReset(1, http2.ErrCodeFlowControl)
	})
}

func TestUnreadUploadsHoldUpNoOther(t *testing.T) {
	onEachEngine(t, func(r *rig) {
		c := r.dial()
		for id := uint32(1); id < 199; id += 2 {
			c.request(id, "POST", "/hang")
			for range 3 {
				r.check(c.WriteData(id, false, content[:16<<10]))
			}
		}
		c.request(199, "POST", "/count")
		r.check(c.WriteData(199, true, content[:16<<10]))
		c.wantStatus(199, "200")
	})
}

package cache

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"edgego/internal/msg"
)

// numbered is the body of one version: its number as a byte, over and over.
type numbered struct {
	rig   *rig
	piece []byte
	left  int
	end   error
}

func (n *numbered) Next() ([]byte, error) {
	runtime.Gosched()
	if n.left--; n.left < 0 {
		return nil, n.end
	}
	return n.piece, nil
}

func (n *numbered) Ready() bool          { return n.left%2 == 0 }
func (n *numbered) Trailer() *msg.Header { return nil }
func (n *numbered) Release()             { n.rig.openBodies.Add(-1) }

// moodyOrigin gives each response another size, policy and ending. Its ETag says
// what the body is, and its Location for whom a private one was made.
func moodyOrigin(r *rig) msg.HandlerFunc {
	var serial atomic.Uint64
	return func(req *msg.Request) (*msg.Response, error) {
		version := serial.Add(1)
		random := rand.New(rand.NewPCG(1, version))
		runtime.Gosched()
		resp := req.Respond(304)
		parseFields(&resp.Header, []string{"Cache-Control: max-age=60, stale-if-error=60", [...]string{
			"Age: 0", "Age: 60", "Age: 60", "Cache-Control: stale-while-revalidate=60\r\nAge: 60", "Cache-Control: no-cache", "Vary: Referer",
		}[random.IntN(6)]})
		switch mood := random.IntN(10); {
		case mood == 0:
			return nil, errDown
		case mood < 5 && req.Header.Has(msg.IfNoneMatch):
			return resp, nil
		case mood == 5:
			parseFields(&resp.Header, []string{"Cache-Control: private", "Location: " + string(req.Header.Get(msg.UserAgent))})
		}
		body := &numbered{r, bytes.Repeat([]byte{byte(version)}, [...]int{10, 9000, 90_000}[random.IntN(3)]), random.IntN(7), io.EOF}
		size := int64(body.left * len(body.piece))
		if random.IntN(10) == 0 {
			body.left, body.end = body.left/2, errDown
		}
		r.openBodies.Add(1)
		parseFields(&resp.Header, []string{fmt.Sprintf("ETag: %d %d", byte(version), size)})
		resp.Status, resp.Body = 200, msg.Body{Length: [...]int64{size, msg.UnknownLength}[random.IntN(2)], Stream: body, Owner: body}
		return resp, nil
	}
}

func TestNoWrongByteUnderStress(t *testing.T) {
	run(t, defaults, func(r *rig) {
		r.stage.next = moodyOrigin(r)
		var workers sync.WaitGroup
		var whole atomic.Int32
		for worker := range 8 {
			workers.Go(func() {
				random, name := rand.New(rand.NewPCG(2, uint64(worker))), fmt.Sprint(worker)
				for range 300 {
					c, req := &client{rig: r}, newRequest("GET", "User-Agent: "+name, fmt.Sprint("Referer: ", worker%2))
					switch req.Cancel = &c.cancel; random.IntN(8) {
					case 0:
						workers.Go(c.cancel.Fire)
					case 1:
						r.purge()
					}
					if c.run(req); c.status != 200 || errors.Is(c.err, errDown) || errors.Is(c.err, msg.ErrClientGone) {
						continue
					}
					var version byte
					var size int
					if _, err := fmt.Sscan(string(c.header.Get(msg.ETag)), &version, &size); err != nil || !bytes.Equal(c.body, bytes.Repeat([]byte{version}, size)) {
						r.Errorf("the %d bytes (error %v) are not those of %s", len(c.body), c.err, c.header.Get(msg.ETag))
					}
					if owner := c.header.Get(msg.Location); owner != nil && string(owner) != name {
						r.Errorf("client %s got the private response of %s", name, owner)
					}
					whole.Add(1)
				}
			})
		}
		workers.Wait()
		if synctest.Wait(); whole.Load() < 1000 {
			r.Errorf("only %d responses were whole", whole.Load())
		}
	})
}

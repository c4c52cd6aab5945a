package netio

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Every way of writing meets detaching, the watchdog, aborts and peers that leave.
// A peer may get less than all only with an error, and never other bytes.
func TestStressKeepsBytesAndReleasesOwners(t *testing.T) {
	content := randomBytes(7, 1<<20)
	for _, name := range Engines() {
		t.Run(name, func(t *testing.T) {
			e, file, owner := openEngine(t, name, 3), tempFile(t, content), new(counted)
			var lent, seeds atomic.Int64
			address, _ := serve(t, e, func(c Conn, task *Task) (err error) {
				random := rand.New(rand.NewPCG(uint64(seeds.Add(1)), 0))
				for at := 0; at < len(content) && err == nil; {
					piece := content[at:min(at+1+random.IntN(1<<random.IntN(19)), len(content))]
					switch random.IntN(4) {
					case 0:
						_, err = c.Write(piece)
					case 1:
						lent.Add(1)
						err = c.Send(nil, piece, owner)
					default:
						r := FileRange{File: file, Offset: int64(at), Length: int64(len(piece))}
						if lent.Add(1); random.IntN(2) == 0 {
							r.Mapped = piece
						}
						err = c.WriteFile(r, owner)
					}
					at += len(piece)
					switch random.IntN(300) {
					case 0, 1:
						task.Detach()
					case 2:
						time.Sleep(25 * time.Millisecond) // long enough for the watchdog
					case 3:
						go c.Abort()
					case 4, 5, 6:
						go c.Wake()
					}
				}
				return err
			})
			var clients sync.WaitGroup
			for client := range 16 {
				clients.Go(func() {
					for i := range 8 {
						c, err := net.Dial("tcp", address)
						if err != nil {
							t.Error(err)
							return
						}
						_ = c.SetDeadline(time.Now().Add(patience))
						_, _ = c.Write([]byte{0})
						want := len(content)
						if (client+i)%4 == 0 {
							want /= 3
						}
						got, err := io.ReadAll(io.LimitReader(c, int64(want)))
						_ = c.Close()
						if !bytes.HasPrefix(content, got) || err == nil && len(got) != want {
							t.Errorf("got %d of %d bytes (a prefix: %v) and %v", len(got), want, bytes.HasPrefix(content, got), err)
						}
					}
				})
			}
			clients.Wait()
			eventually(t, "all are closed and each owner is released", func() bool {
				return e.Accepted() == 0 && owner.Load() == lent.Load()
			})
		})
	}
}

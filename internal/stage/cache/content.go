package cache

import (
	"errors"
	"io"
	"net/http"
	"time"

	"edgego/internal/msg"
	"edgego/internal/store"
)

// laggardLimit is how long one reader of a relayed body may keep the others waiting.
const laggardLimit = 10 * time.Second

var errLaggard = msg.Refuse(http.StatusRequestTimeout, "the client fell behind the others that share a response too large to store")

// content is a fill's body, which grows in the store while it is read. If the
// store cannot take it all, the rest is relayed: each piece is held until every
// reader has had it. The fill's mutex guards it.
type content struct {
	writer  *store.Writer
	written int64
	object  *store.Object // once stored
	trailer msg.Header
	bodyErr error // io.EOF once whole

	relaying bool
	piece    []byte // being relayed
	pieceAt  int64
	behind   int // readers that have yet to get all of the piece
}

// size is how much of the body has arrived.
func (c *content) size() int64 {
	if c.relaying {
		return c.pieceAt + int64(len(c.piece))
	}
	return c.written
}

// receive takes over the origin's body. A small one is usually at hand and is
// stored right here, which saves starting a goroutine and switching to it.
func (f *fill) receive(body *msg.Body) {
	overflow, err := f.store(body, true)
	if overflow == nil && err != nil {
		f.finish(body, err, true)
		return
	}
	f.endHead(f.sharing(), nil)
	body.Unbind()
	go func() {
		defer func() { f.finish(body, err, false) }()
		defer msg.Recover(&err)
		if overflow == nil {
			overflow, err = f.store(body, false)
		}
		for ; err == nil; overflow, err = body.Stream.Next() {
			f.relay(overflow)
		}
	}()
}

// store copies the body to the writer up to its end or, if ready is set, the
// first wait. It returns the first piece that does not fit.
func (f *fill) store(body *msg.Body, ready bool) (overflow []byte, err error) {
	if body.Stream == nil {
		if f.write(body.Bytes) {
			return nil, io.EOF
		}
		return nil, store.ErrNoRoom
	}
	for !ready || body.Stream.Ready() {
		piece, err := body.Stream.Next()
		if err != nil {
			return nil, err
		} else if !f.write(piece) {
			return piece, nil
		}
	}
	return nil, nil
}

func (f *fill) write(piece []byte) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.writer.Write(piece) != nil {
		return false
	}
	f.written += int64(len(piece))
	f.changed.Broadcast()
	return true
}

// relay hands a piece to every reader. One that holds up the others is cut off.
func (f *fill) relay(piece []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.relaying {
		f.stage.uncacheable.set(f.id, uncacheableFor)
	}
	f.piece, f.pieceAt, f.relaying, f.behind = piece, f.size(), true, 0
	f.abandonIfUnwanted()
	for _, r := range f.readers {
		if r.behind = r.position < f.size(); r.behind {
			f.behind++
		}
	}
	f.changed.Broadcast()
	var limit *time.Timer
	for f.behind > 0 {
		if end := f.size(); limit == nil && f.behind < len(f.readers) {
			limit = time.AfterFunc(laggardLimit, func() { f.cutOff(end) })
			defer limit.Stop()
		}
		f.changed.Wait()
	}
}

// caughtUp notes that a reader has reached a position. f.mu is held.
func (f *fill) caughtUp(r *reader, position int64) {
	if r.behind && position >= f.size() {
		r.behind = false
		// The first to catch up starts the others' time; the last frees the piece.
		if f.behind--; f.behind == 0 || f.behind >= len(f.readers)-1 {
			f.changed.Broadcast()
		}
	}
}

func (f *fill) cutOff(position int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := len(f.readers) - 1; i >= 0 && f.behind < len(f.readers); i-- {
		if r := f.readers[i]; r.behind && r.position < position {
			f.dismiss(r, errLaggard)
		}
	}
	f.changed.Broadcast()
}

// finish stores a whole body and ends the fill; with headToo, before anyone has
// seen its head.
func (f *fill) finish(body *msg.Body, err error, headToo bool) {
	var (
		object  *store.Object
		trailer msg.Header
	)
	if err == io.EOF && body.Stream != nil && body.Stream.Trailer() != nil { //nolint:errorlint // a wrapped EOF is a failure
		trailer = body.Stream.Trailer().Clone()
	}
	body.Release()
	if err == io.EOF && !f.relaying { //nolint:errorlint // as above
		key := f.key
		key.Variant = f.variant
		var refusal error
		if object, refusal = f.writer.Commit(key, f.meta, f.since); errors.Is(refusal, store.ErrTooLarge) {
			f.stage.uncacheable.set(f.id, uncacheableFor)
		}
	}
	f.mu.Lock()
	f.object, f.trailer = object, trailer
	f.mu.Unlock()
	if headToo {
		f.endHead(f.sharing(), nil)
	}
	f.endBody(err)
}

// endBody ends the fetch. A nil error stands for the end of the body.
func (f *fill) endBody(err error) {
	if err == nil {
		err = io.EOF
	}
	f.unlist()
	f.mu.Lock()
	f.bodyErr = err
	f.changed.Broadcast()
	f.mu.Unlock()
	f.release()
}

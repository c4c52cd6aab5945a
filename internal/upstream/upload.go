package upstream

import (
	"errors"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"edgego/internal/clock"
	"edgego/internal/h1conn"
	"edgego/internal/msg"
)

// continueWait is how long an origin has to answer Expect: 100-continue before
// we invite the body ourselves.
const continueWait = time.Second

// upload sends a streamed request body on its own goroutine, so that the
// response can flow at the same time. A nil upload is one that has ended well.
type upload struct {
	client    msg.Client
	inviteDue clock.Time // set while the client awaits a 100

	ended atomic.Int64 // a clock.Time; err is valid once it is set
	err   error
	done  chan struct{}
}

func (f *flight) startUpload(req *msg.Request, send func(*msg.Body) error) {
	req.Detach()
	u := &upload{client: req.Client, done: make(chan struct{})}
	if req.AwaitsContinue {
		u.inviteDue = clock.Now().Add(continueWait)
	}
	f.upload = u
	body := req.Body
	go func() {
		defer close(u.done)
		func() {
			defer msg.Recover(&u.err)
			u.err = send(&body)
		}()
		// After a failure to write, the origin's response may still be there to read.
		if u.ended.Store(int64(clock.Now())); u.clientError() != nil {
			f.wire.Abort()
		}
	}()
}

func (u *upload) running() bool { return u != nil && u.ended.Load() == 0 }

// clientError returns the failure to read the body, if that ended the upload.
func (u *upload) clientError() error {
	if u == nil || u.running() {
		return nil
	}
	if _, writing := errors.AsType[*h1conn.WriteError](u.err); writing {
		return nil
	}
	return u.err
}

// invite reports whether the client still awaits a 100, which it is about to get.
func (u *upload) invite() bool {
	if u == nil || u.inviteDue == 0 {
		return false
	}
	u.inviteDue = 0
	return true
}

// nextCheck returns when a wait for the response must pause for checkUpload.
func (u *upload) nextCheck(due clock.Time) clock.Time {
	if u != nil && u.inviteDue != 0 && (due == 0 || u.inviteDue < due) {
		return u.inviteDue
	}
	return due
}

// checkUpload decides how much longer to wait for a response.
func (f *flight) checkUpload(req *msg.Request, due clock.Time) (clock.Time, error) {
	if f.upload.inviteDue.Expired() {
		return due, f.inform(req, http.StatusContinue, nil)
	}
	if due = f.originDue(); due.Expired() {
		return 0, os.ErrDeadlineExceeded
	}
	return due, nil
}

// originDue is the earliest that an origin which takes an upload can be called
// silent. Its time starts when it has the whole request.
func (f *flight) originDue() clock.Time {
	from := clock.Time(f.upload.ended.Load())
	if from == 0 {
		from = clock.Now()
	}
	if f.accepted {
		return from.Add(f.waits.body)
	}
	return from.Add(f.waits.head)
}

// endUpload waits for the upload, and reports whether all of it was sent. An
// origin that has answered with success may still be reading; otherwise the
// rest of the body is not wanted.
func (f *flight) endUpload(wanted bool) bool {
	u := f.upload
	if u == nil {
		return true
	}
	stop := u.running() && (!wanted || u.inviteDue != 0)
	if stop {
		u.client.StopUpload()
		f.wire.Abort()
	}
	<-u.done
	return u.err == nil && !stop
}

package static

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"syscall"

	"edgego/internal/encoding"
	"edgego/internal/msg"
	"edgego/internal/wire/http1"
)

var (
	errNotFound     = msg.Refuse(http.StatusNotFound, "no such file")
	errMethod       = msg.Refuse(http.StatusMethodNotAllowed, "files take only GET and HEAD")
	errPrecondition = msg.Refuse(http.StatusPreconditionFailed, "the file is not the version that was asked for")

	// aboutVersion are the fields of a file that do not hold for it as an error page.
	aboutVersion = msg.Fields(msg.ETag, msg.LastModified, msg.AcceptRanges, msg.CacheControl)
)

// blame gives an error its status, and says which root it is about.
func (t *tree) blame(err error) *msg.Error {
	if e, ok := errors.AsType[*msg.Error](err); ok {
		return e
	}
	status := http.StatusInternalServerError
	switch {
	case errors.Is(err, fs.ErrPermission):
		status = http.StatusForbidden
	case errors.Is(err, errChanged), errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		status = http.StatusServiceUnavailable
	}
	return &msg.Error{Status: status, Fault: msg.ServerFault, Err: fmt.Errorf("static %s: %w", t.root, err)}
}

// errorPage returns the route's page for a status, or nil if it has none to give.
func (o *Origin) errorPage(req *msg.Request, status int) *msg.Response {
	name := o.errorPages[status]
	if name == nil {
		return nil
	}
	f, _ := o.find(req, name)
	if f == nil {
		return nil
	}
	resp, err := o.respond(req, f, encoding.Choose)
	if err != nil {
		return nil
	}
	http1.Unpack(resp)
	resp.Status = status
	resp.Header.Del(aboutVersion)
	resp.Header.Add(msg.CacheControl, noStore)
	keepOffLoop(req, resp)
	return resp
}

var noStore, allow, allowed = []byte("no-store"), []byte("Allow"), []byte("GET, HEAD")

func (o *Origin) refuseMethod(req *msg.Request) *msg.Response {
	resp := o.errorPage(req, errMethod.Status)
	if resp == nil {
		resp, _ = msg.Run(msg.HandlerFunc(func(*msg.Request) (*msg.Response, error) { return nil, errMethod }), req)
	}
	resp.Header.Append(msg.Other, allow, allowed)
	return resp
}

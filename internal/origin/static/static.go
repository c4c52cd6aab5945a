// Package static is the origin that answers from the files in a folder.
//
// A name leads to a file: one version of it, with a form for each content
// coding. Files lie in a Cache, and are compared with the disk once a second.
package static

import (
	"bytes"
	"errors"
	"net/http"
	"strings"

	"edgego/internal/conditional"
	"edgego/internal/config"
	"edgego/internal/encoding"
	"edgego/internal/msg"
)

// attempts is how often a request starts over when its file changes under it.
const attempts = 4

// Origin serves the files of one route.
type Origin struct {
	*tree
	index, fallback [][]byte
	errorPages      map[int][]byte
	stripBytes      int  // of the decoded path
	subtree         bool // the route also matches its path with a slash
}

// New returns the origin of a static route.
func New(route *config.Route, cache *Cache) *Origin {
	s := settings{root: route.Static.Root, cacheControl: route.Static.CacheControl, precompressed: route.Static.Precompressed, compress: route.Compress}
	o := &Origin{tree: newTree(s, cache), errorPages: map[int][]byte{}, subtree: strings.HasSuffix(route.Path, "/")}
	o.stripBytes = len(route.StrippedPrefix())
	for _, name := range route.Static.Index {
		o.index = append(o.index, []byte(name))
	}
	for _, path := range route.Static.Fallback {
		o.fallback = append(o.fallback, []byte(path[1:]))
	}
	for status, path := range route.Static.Errors {
		o.errorPages[status] = []byte(path[1:])
	}
	return o
}

// Serve implements msg.Handler.
func (o *Origin) Serve(req *msg.Request) (*msg.Response, error) {
	if req.Method != "GET" && req.Method != "HEAD" {
		return o.refuseMethod(req), nil
	}
	resp, err := o.answer(req)
	for try := 1; err != nil && try < attempts && errors.Is(err, errChanged); try++ {
		resp, err = o.answer(req)
	}
	if err == nil {
		return resp, nil
	}
	failure := o.blame(err)
	if resp = o.errorPage(req, failure.Status); resp == nil {
		return nil, failure
	}
	o.cache.report(req, failure)
	return resp, nil
}

func (o *Origin) answer(req *msg.Request) (*msg.Response, error) {
	path, ok := filePath(req)
	if !ok {
		return nil, errNotFound
	}
	name := bytes.TrimPrefix(path[o.stripBytes:], []byte("/"))
	if IsHidden(name) {
		return nil, errNotFound
	}
	f, isFolder, err := o.locate(req, name)
	if err != nil {
		return nil, err
	} else if isFolder && o.subtree && path[len(path)-1] != '/' {
		return RedirectToFolder(req, path), nil
	}
	resp, err := o.respond(req, f, encoding.ChooseStored)
	if err != nil {
		return nil, err
	} else if !conditional.Holds(req, resp) {
		resp.Body.Release()
		return nil, errPrecondition
	}
	conditional.Apply(req, resp)
	keepOffLoop(req, resp)
	return resp, nil
}

// locate returns the file for a name: its own, a folder's index, or a fallback.
func (o *Origin) locate(req *msg.Request, name []byte) (f *file, isFolder bool, err error) {
	if len(name) > 0 && name[len(name)-1] != '/' {
		if f, err = o.find(req, name); f != nil || err != nil {
			return f, false, err
		}
		name = append(append(req.Buffer(len(name)+1), name...), '/')
	}
	for _, index := range o.index {
		if f, err = o.find(req, append(append(req.Buffer(len(name)+len(index)), name...), index...)); f != nil || err != nil {
			return f, true, err
		}
	}
	for _, fallback := range o.fallback {
		if f, err = o.find(req, fallback); f != nil || err != nil {
			return f, false, err
		}
	}
	return nil, false, errNotFound
}

// respond starts a 200 with the form of f that suits the request.
func (o *Origin) respond(req *msg.Request, f *file, choose chooser) (*msg.Response, error) {
	form, err := o.formFor(req, f, choose)
	if err != nil {
		return nil, err
	}
	resp := req.Respond(http.StatusOK)
	resp.Block = form.block
	resp.Header.Add(msg.Date, msg.Dates.Format(req.Start))
	if resp.Body, err = o.bodyOf(req, f, form); err != nil {
		return nil, err
	}
	return resp, nil
}

// collected owns bytes that never change and need no release, so that they are
// sent without a copy.
type collected struct{}

func (collected) Release() {}

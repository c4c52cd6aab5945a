// Package script has the stages that decide what answers a request on a php route:
// which script, under whose guards, or else a file.
package script

import (
	"bytes"
	"net/http"
	"slices"
	"sync"

	"edgego/internal/config"
	"edgego/internal/msg"
	"edgego/internal/origin/php"
	"edgego/internal/origin/static"
)

var errElsewhere = msg.Refuse(http.StatusForbidden, "this path leads to a script that another route guards")

// Routes returns the route that a request would take if it had this clean path, and its stages.
type Routes func(req *msg.Request, path []byte) (*config.Route, msg.Handler, error)

// Resolver is the first stage of a php route. It sets the request's Script, and
// sees to it that no other path to a script gets round that script's guards.
type Resolver struct {
	locator
	route    *config.Route
	routes   Routes
	next     msg.Handler
	passages sync.Map // of config.Passage, by the other *config.Route
}

// NewResolver returns the stage for a route.
func NewResolver(route *config.Route, routes Routes, files *static.Cache, next msg.Handler) *Resolver {
	r := &Resolver{locator: locator{PHP: route.PHP, prefix: route.StrippedPrefix()}, route: route, routes: routes, next: next}
	if route.PHP.Root != "" {
		r.names = static.NewNames(route.PHP.Root, files)
	}
	return r
}

// Serve implements msg.Handler.
func (r *Resolver) Serve(req *msg.Request) (*msg.Response, error) {
	if req.Script != nil { // handed over by a route of the same application
		if r.forbids(req, req.Script[len(r.prefix)+1:]) {
			return nil, errNoExec
		}
		return r.next.Serve(req)
	}
	path, _, err := req.CleanPath()
	if err == nil {
		req.Script, err = r.locate(req, path)
	}
	if req.Trace != nil {
		explain(req, err)
	}
	next := r.next
	if req.Script != nil && !bytes.Equal(req.Script, path) {
		next, err = r.guardian(req, path)
	}
	if err != nil {
		return nil, err
	}
	return next.Serve(req)
}

func explain(req *msg.Request, err error) {
	switch {
	case err != nil:
		req.Trace.Note("php", "refused: %v", err)
	case req.Script == nil:
		req.Trace.Note("php", "no script answers this path, so it is looked for as a file")
	default:
		req.Trace.Note("php", "the script is %s", req.Script)
	}
}

// guardian returns the stages that must admit a request for a script by another path than its own.
func (r *Resolver) guardian(req *msg.Request, path []byte) (msg.Handler, error) {
	other, passage := r.passageTo(req, req.Script)
	if info := php.PathInfo(path, req.Script); info != nil && r.mayBeFrontController(req.Script) {
		// A front controller takes /index.php/admin/ for /admin/.
		meant := append(append(req.Buffer(len(path)), folderOf(req.Script)...), info...)
		if third, onward := r.passageTo(req, meant); passage == config.StayHere {
			other, passage = third, onward
		} else if onward != config.StayHere {
			passage = config.NoPassage
		}
	}
	switch passage {
	case config.StayHere:
		return r.next, nil
	case config.HandOver:
		if req.Trace != nil {
			req.Trace.Note("php", "another route guards it, and takes over")
		}
		return other, nil
	}
	return nil, errElsewhere
}

// mayBeFrontController includes every folder's index, which may be another route's.
func (r *Resolver) mayBeFrontController(script []byte) bool {
	return slices.Contains(r.Fallback, string(script[len(r.prefix):])) || slices.Contains(r.Index, string(script[len(folderOf(script))+1:]))
}

// passageTo says what the route for another path means for the request, and returns its stages.
func (r *Resolver) passageTo(req *msg.Request, path []byte) (msg.Handler, config.Passage) {
	other, stages, err := r.routes(req, path)
	switch {
	case err != nil && msg.AsError(err).Status != http.StatusNotFound:
		return nil, config.NoPassage
	case err != nil, other == r.route:
		return nil, config.StayHere
	}
	passage, known := r.passages.Load(other)
	if !known {
		passage = r.route.PassageTo(other)
		r.passages.Store(other, passage)
	}
	return stages, passage.(config.Passage)
}

// folderOf returns a script's path up to, and without, its last slash.
func folderOf(script []byte) []byte { return script[:bytes.LastIndexByte(script, '/')] }

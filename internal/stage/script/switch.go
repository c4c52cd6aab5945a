package script

import (
	"bytes"
	"slices"

	"edgego/internal/config"
	"edgego/internal/msg"
	"edgego/internal/origin/static"
)

// Switch sends a request that the Resolver has seen to the files or to the scripts.
type Switch struct {
	route   *config.Route
	files   msg.Handler // nil if they are elsewhere
	scripts msg.Handler
}

// NewSwitch returns the stage that follows a route's guards. Scripts are the stages that end in its origin.
func NewSwitch(route *config.Route, files *static.Cache, scripts msg.Handler) *Switch {
	s := &Switch{route: route, scripts: scripts}
	if app := route.PHP; app.Root != "" {
		pages := slices.DeleteFunc(slices.Clone(app.Index), func(name string) bool { return static.IsHidden([]byte(name)) })
		asStatic := *route
		asStatic.Static = &config.Static{Root: app.Root, Index: pages, Precompressed: true, CacheControl: app.CacheControl}
		s.files = static.New(&asStatic, files)
	}
	return s
}

// Serve implements msg.Handler.
func (s *Switch) Serve(req *msg.Request) (*msg.Response, error) {
	switch {
	case req.Script == nil && s.files == nil:
		return nil, errNotFound
	case req.Script == nil:
		return s.files.Serve(req)
	}
	// A folder's script expects the final slash, unless its route has none.
	if path, _, _ := req.CleanPath(); bytes.Equal(path, folderOf(req.Script)) && string(path) != s.route.Path {
		return static.RedirectToFolder(req, path), nil
	}
	if s.route.Cache != nil { // a URL changes its script when files come and go
		req.KeySuffix = append(append(req.Buffer(len(req.KeySuffix)+len(req.Script)), req.KeySuffix...), req.Script...)
	}
	return s.scripts.Serve(req)
}
